//! Other people's tools, which are told when each call begins and ends.
//!
//! The `urLoaderInit` that starts the layer gets both callbacks, and both lines of the log, just before
//! it returns.

use crate::calls;
use std::cell::Cell;
use std::ffi::{CString, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, PoisonError, RwLock};
use std::time::{Duration, Instant};
use ur_api::reflect::Signature;
use ur_api::sys::{Code, Function, SIGNATURES};

/// Is told of every call, on the thread that makes it.
///
/// It may use the runtime; no subscriber is told of those calls. A panic ends the callback alone.
pub trait Subscriber: Send + Sync + 'static {
    /// Runs before the call. What it returns is given to [`Self::end`].
    fn begin(&self, call: &Call) -> u64 {
        let _ = call;
        0
    }

    /// Runs after the call, once for each [`Self::begin`].
    fn end(&self, call: &Call, result: Code, from_begin: u64);
}

/// A call to Unified Runtime that is under way.
pub struct Call<'a> {
    signature: &'static Signature,
    params: &'a [*const c_void],
}

impl Call<'_> {
    /// As in C: `urEnqueueUSMMemcpy`.
    pub fn name(&self) -> &'static str {
        self.signature.c_name
    }

    /// The address of each argument's value, in the order of the C function.
    pub fn arguments(&self) -> &[*const c_void] {
        self.params
    }
}

/// Dropping it unsubscribes. A call that has begun still gets its end.
#[must_use = "dropping it unsubscribes"]
pub struct Subscription(Arc<Member>);

struct Member {
    subscriber: Box<dyn Subscriber>,
    /// Each callback holds it for reading.
    is_open: RwLock<bool>,
}

/// How long [`remove_and_wait`] lets calls run that have begun. One may wait for the very thread
/// that unsubscribes, or for a kernel that never ends.
const GRACE: Duration = Duration::from_secs(1);

/// The process that turned the layer on.
static PROCESS: AtomicU32 = AtomicU32::new(0);

/// Replaced as a whole, so that no lock is held during a callback.
type List = Arc<[Arc<Member>]>;

static ALL: LazyLock<RwLock<List>> = LazyLock::new(RwLock::default);

thread_local! {
    static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

fn all() -> List {
    ALL.read().unwrap_or_else(PoisonError::into_inner).clone()
}

fn change(edit: impl FnOnce(&mut Vec<Arc<Member>>)) {
    let mut all = ALL.write().unwrap_or_else(PoisonError::into_inner);
    let mut list = all.to_vec();
    edit(&mut list);
    calls::tell_subscribers(!list.is_empty());
    *all = list.into();
}

pub(crate) fn start() {
    let _ = PROCESS.compare_exchange(0, std::process::id(), Relaxed, Relaxed);
}

pub fn are_any() -> bool {
    !all().is_empty()
}

/// The loader must see to it that the layer is on.
pub fn add(subscriber: impl Subscriber) -> Subscription {
    let member = Member { subscriber: Box::new(subscriber), is_open: RwLock::new(true) };
    let subscription = Subscription(Arc::new(member));
    change(|list| list.push(subscription.0.clone()));
    subscription
}

impl Drop for Subscription {
    fn drop(&mut self) {
        change(|list| list.retain(|other| !Arc::ptr_eq(other, &self.0)));
    }
}

/// Unsubscribes, and returns when no callback runs or will run. Within a callback it cannot wait,
/// nor in a forked child for its parent's threads.
pub fn remove_and_wait(subscription: Subscription) {
    let member = subscription.0.clone();
    drop(subscription);
    if IS_IN_CALLBACK.get() || PROCESS.load(Relaxed) != std::process::id() {
        return;
    }
    // A call that has begun holds a list with the member.
    let began = Instant::now();
    while Arc::strong_count(&member) > 1 && began.elapsed() < GRACE {
        std::thread::sleep(Duration::from_micros(200));
    }
    *member.is_open.write().unwrap_or_else(PoisonError::into_inner) = false;
}

impl Member {
    fn call_back<T: Default>(&self, callback: impl FnOnce(&dyn Subscriber) -> T) -> T {
        let is_open = self.is_open.read().unwrap_or_else(PoisonError::into_inner);
        if !*is_open {
            return T::default();
        }
        IS_IN_CALLBACK.set(true);
        let outcome = catch_unwind(AssertUnwindSafe(|| callback(&*self.subscriber)));
        IS_IN_CALLBACK.set(false);
        outcome.unwrap_or_default()
    }
}

pub(crate) fn around(
    signature: &'static Signature,
    params: &[*const c_void],
    run: impl FnOnce() -> Code,
) -> Code {
    fn nest(rest: &[Arc<Member>], call: &Call, run: impl FnOnce() -> Code) -> Code {
        let Some((first, rest)) = rest.split_first() else { return run() };
        let token = first.call_back(|subscriber| subscriber.begin(call));
        let result = nest(rest, call, run);
        first.call_back(|subscriber| subscriber.end(call, result, token));
        result
    }
    if IS_IN_CALLBACK.get() { run() } else { nest(&all(), &Call { signature, params }, run) }
}

/// `rur_call_t` of `rur_subscribe.h`.
#[repr(C)]
pub struct CCall {
    name: *const c_char,
    function: Function,
    count: u32,
    params: *const *const c_void,
}

pub type CBegin = Option<unsafe extern "C" fn(*const CCall, *mut c_void) -> u64>;
pub type CEnd = Option<unsafe extern "C" fn(*const CCall, Code, u64, *mut c_void)>;

pub struct CSubscriber {
    begin: CBegin,
    end: CEnd,
    data: usize,
}

impl CSubscriber {
    /// # Safety
    /// The callbacks must be callable with `data` on any thread.
    pub unsafe fn new(begin: CBegin, end: CEnd, data: *mut c_void) -> Self {
        Self { begin, end, data: data.expose_provenance() }
    }
}

impl From<&Call<'_>> for CCall {
    fn from(Call { signature, params }: &Call) -> Self {
        static NAMES: LazyLock<Vec<CString>> = LazyLock::new(|| {
            SIGNATURES.iter().map(|it| CString::new(it.c_name).unwrap_or_default()).collect()
        });
        let name = SIGNATURES.element_offset(*signature).map_or(c"", |index| &NAMES[index]);
        let (function, count) = (signature.id, params.len() as u32);
        Self { name: name.as_ptr(), function, count, params: params.as_ptr() }
    }
}

impl Subscriber for CSubscriber {
    fn begin(&self, call: &Call) -> u64 {
        // SAFETY: `new` was promised this.
        self.begin.map_or(0, |begin| unsafe { begin(&call.into(), self.data as *mut _) })
    }

    fn end(&self, call: &Call, result: Code, from_begin: u64) {
        if let Some(end) = self.end {
            // SAFETY: `new` was promised this.
            unsafe { end(&call.into(), result, from_begin, self.data as *mut _) };
        }
    }
}
