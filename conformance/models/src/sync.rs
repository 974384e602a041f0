//! `std::sync` on loom. loom's own types cannot be statics, and lack some of the methods.

pub use std::sync::{Mutex, Once};

use self::atomic::{
    AtomicU32,
    Ordering::{Acquire, Release},
};
use std::cell::Cell;

/// Runs `test` under each order of its threads that has up to `preemptions` forced switches.
pub fn model(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        atomic::start_run();
        test()
    });
}

pub mod atomic {
    pub use std::sync::atomic::Ordering;

    use std::cell::RefCell;
    use std::marker::PhantomData;
    use std::rc::Rc;

    type Word = Rc<loom::sync::atomic::AtomicU64>;
    type Taken = (usize, Word);

    std::thread_local! {
        /// The words that no atomic has taken, and those that have been, by the atomic's address.
        /// All are made before a run has threads, since loom takes the making of one for a write.
        static WORDS: RefCell<(Vec<Word>, Vec<Taken>)> = RefCell::default();
    }

    pub(super) fn start_run() {
        WORDS.set(((0..16).map(|_| Word::default()).collect(), Vec::new()));
    }

    pub trait Bits: Copy {
        fn bits(self) -> u64;
        fn from_bits(bits: u64) -> Self;
    }

    macro_rules! bits {
        ($([$($generic:ident)?] $ty:ty, $from:expr;)*) => {$(
            impl<$($generic)?> Bits for $ty {
                fn bits(self) -> u64 {
                    self as _
                }

                fn from_bits(bits: u64) -> Self {
                    $from(bits)
                }
            }
        )*};
    }

    bits! {
        [] bool, |bits| bits != 0;
        [] u32, |bits| bits as u32;
        [] u64, |bits| bits;
        [T] *mut T, |bits| bits as *mut T;
    }

    pub type AtomicBool = Atomic<bool>;
    pub type AtomicU32 = Atomic<u32>;
    pub type AtomicU64 = Atomic<u64>;
    pub type AtomicPtr<T> = Atomic<*mut T>;

    /// Its word holds the distance from its first value, so each run starts a static anew. It must
    /// not move once it has been used.
    pub struct Atomic<T>(T, PhantomData<std::cell::Cell<()>>);

    // SAFETY: the field never changes, and a pointer in it is only an address.
    unsafe impl<T> Sync for Atomic<T> {}
    // SAFETY: as for `Sync`.
    unsafe impl<T> Send for Atomic<T> {}

    impl<T: Bits> Atomic<T> {
        pub const fn new(value: T) -> Self {
            Self(value, PhantomData)
        }

        fn word(&self) -> Word {
            let address = std::ptr::from_ref(self).addr();
            WORDS.with_borrow_mut(|(free, taken)| match taken.iter().find(|it| it.0 == address) {
                Some((_, word)) => word.clone(),
                None => taken.push_mut((address, free.pop().unwrap())).1.clone(),
            })
        }

        fn distance(&self, value: T) -> u64 {
            value.bits().wrapping_sub(self.0.bits())
        }

        fn value(&self, distance: u64) -> T {
            T::from_bits(distance.wrapping_add(self.0.bits()))
        }

        pub fn load(&self, order: Ordering) -> T {
            self.value(self.word().load(order))
        }

        pub fn store(&self, value: T, order: Ordering) {
            self.word().store(self.distance(value), order)
        }

        pub fn swap(&self, value: T, order: Ordering) -> T {
            self.value(self.word().swap(self.distance(value), order))
        }

        pub fn fetch_add(&self, value: T, order: Ordering) -> T {
            self.value(self.word().fetch_add(value.bits(), order))
        }

        /// Right only for bits that no count reaches, since the word holds a distance.
        pub fn fetch_or(&self, value: T, order: Ordering) -> T {
            self.value(self.word().fetch_or(value.bits(), order))
        }

        pub fn compare_exchange(
            &self,
            old: T,
            new: T,
            set: Ordering,
            get: Ordering,
        ) -> Result<T, T> {
            let was =
                self.word().compare_exchange(self.distance(old), self.distance(new), set, get);
            was.map(|it| self.value(it)).map_err(|it| self.value(it))
        }

        pub fn fetch_update(
            &self,
            set: Ordering,
            get: Ordering,
            mut update: impl FnMut(T) -> Option<T>,
        ) -> Result<T, T> {
            let update = |old| update(self.value(old)).map(|new| self.distance(new));
            let was = self.word().fetch_update(set, get, update);
            was.map(|it| self.value(it)).map_err(|it| self.value(it))
        }
    }
}

pub struct OnceLock<T> {
    /// Empty, being filled, full.
    state: AtomicU32,
    value: std::sync::OnceLock<T>,
}

impl<T> OnceLock<T> {
    pub const fn new() -> Self {
        Self { state: AtomicU32::new(0), value: std::sync::OnceLock::new() }
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        if self.state.compare_exchange(0, 1, Acquire, Acquire).is_ok() {
            self.value.get_or_init(make);
            self.state.store(2, Release);
        }
        while self.state.load(Acquire) != 2 {
            loom::thread::yield_now();
        }
        self.value.get().unwrap()
    }
}

impl<T> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// A channel with no bound, whose waits have no limit.
pub mod mpsc {
    pub use std::sync::mpsc::RecvTimeoutError;

    use loom::sync::{Condvar, Mutex};
    use std::collections::VecDeque;
    use std::sync::Arc;

    pub struct End<T>(Arc<(Mutex<VecDeque<T>>, Condvar)>);

    pub type Sender<T> = End<T>;
    pub type SyncSender<T> = End<T>;

    pub fn channel<T>() -> (End<T>, End<T>) {
        let shared = Arc::new((Mutex::new(VecDeque::new()), Condvar::new()));
        (End(shared.clone()), End(shared))
    }

    pub fn sync_channel<T>(_: usize) -> (End<T>, End<T>) {
        channel()
    }

    impl<T> End<T> {
        pub fn send(&self, item: T) -> Result<(), T> {
            self.0.0.lock().unwrap().push_back(item);
            self.0.1.notify_one();
            Ok(())
        }

        pub fn recv(&self) -> Result<T, RecvTimeoutError> {
            let mut items = self.0.0.lock().unwrap();
            loop {
                match items.pop_front() {
                    Some(item) => return Ok(item),
                    None => items = self.0.1.wait(items).unwrap(),
                }
            }
        }

        pub fn recv_timeout(&self, _: std::time::Duration) -> Result<T, RecvTimeoutError> {
            self.recv()
        }
    }
}

/// loom reports one that is leaked, or is made from the pointer of one that is gone.
pub use loom::sync::Arc;

/// loom has no weak references, so no model can make one.
pub struct Weak<T>(std::convert::Infallible, std::marker::PhantomData<T>);

#[allow(dead_code)]
impl<T> Weak<T> {
    pub fn upgrade(&self) -> Option<Arc<T>> {
        match self.0 {}
    }

    pub fn strong_count(&self) -> usize {
        match self.0 {}
    }

    pub fn as_ptr(&self) -> *const T {
        match self.0 {}
    }
}

pub trait Downgrade<T> {
    fn downgrade(_: &Self) -> Weak<T> {
        panic!("loom has no weak references")
    }
}

impl<T> Downgrade<T> for Arc<T> {}

pub struct Local<T: 'static>(pub &'static loom::thread::LocalKey<T>);

impl<T> Local<T> {
    pub fn try_with<R>(&self, act: impl FnOnce(&T) -> R) -> Result<R, ()> {
        self.0.try_with(act).map_err(drop)
    }
}

impl<T: Copy> Local<Cell<T>> {
    pub fn get(&self) -> T {
        self.0.with(Cell::get)
    }
}

/// Data with no guard of its own. loom reports a use that is not ordered after a write.
#[derive(Default)]
pub struct Plain(loom::cell::UnsafeCell<u32>);

// SAFETY: loom runs one thread at a time, and reports a race before it happens.
unsafe impl Sync for Plain {}

impl Plain {
    pub fn get(&self) -> u32 {
        // SAFETY: as for `Sync`.
        self.0.with(|value| unsafe { *value })
    }

    pub fn set(&self, value: u32) {
        // SAFETY: as for `Sync`.
        self.0.with_mut(|place| unsafe { *place = value })
    }
}
