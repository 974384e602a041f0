//! The lock of the objects that every launch takes.
//!
//! Taking and leaving it are one instruction and one branch each. With its poisoning, `std`'s mutex
//! needs five times as many, and `parking_lot`'s twice. A panic leaves the value usable, as
//! [`lock`](crate::lock) does.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const HELD: u32 = 1;
/// A thread may be asleep, so whoever leaves must wake one.
const AWAITED: u32 = 2;
/// About as long as a launch holds the lock on a fast driver.
const SPINS: usize = 100;

#[derive(Default)]
pub struct QuickLock<T> {
    state: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: one thread at a time reaches the value, through a guard.
unsafe impl<T: Send> Sync for QuickLock<T> {}

pub struct Guard<'a, T> {
    lock: &'a QuickLock<T>,
    /// A guard may be shared only if the value may.
    _value: PhantomData<&'a mut T>,
}

impl<T> QuickLock<T> {
    pub const fn new(value: T) -> Self {
        Self { state: AtomicU32::new(0), value: UnsafeCell::new(value) }
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        if self.state.fetch_or(HELD, Acquire) & HELD != 0 {
            std::hint::cold_path();
            return None;
        }
        Some(Guard { lock: self, _value: PhantomData })
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        if self.state.fetch_or(HELD, Acquire) & HELD != 0 {
            self.wait_and_take();
        }
        Guard { lock: self, _value: PhantomData }
    }

    /// A C function cannot unwind, which spares its callers the code for that.
    #[cold]
    #[inline(never)]
    extern "C" fn wait_and_take(&self) {
        let state = &self.state;
        for _ in 0..SPINS {
            match state.load(Relaxed) {
                0 if state.fetch_or(HELD, Acquire) & HELD == 0 => return,
                0 | HELD => std::hint::spin_loop(),
                _ => break,
            }
        }
        // A thread that was woken cannot know that it was the last, so it sets the flag again.
        while state.swap(HELD | AWAITED, Acquire) & HELD != 0 {
            futex(state, libc::FUTEX_WAIT, HELD | AWAITED);
        }
    }

    #[cold]
    #[inline(never)]
    extern "C" fn wake_one(&self) {
        self.state.fetch_and(!AWAITED, Relaxed);
        futex(&self.state, libc::FUTEX_WAKE, 1);
    }
}

/// A wait that ends early or not at all for a changed value only sends its caller round again.
fn futex(state: &AtomicU32, operation: i32, value: u32) {
    let (operation, no_limit) = (operation | libc::FUTEX_PRIVATE_FLAG, std::ptr::null::<()>());
    // SAFETY: the word is live, and the kernel only reads it.
    unsafe { libc::syscall(libc::SYS_futex, state.as_ptr(), operation, value, no_limit) };
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.lock.state.fetch_sub(HELD, Release) != HELD {
            self.lock.wake_one();
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: the guard shows that the lock is held.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the guard shows that the lock is held.
        unsafe { &mut *self.lock.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_try_leaves_the_lock_with_its_holder() {
        let lock = QuickLock::new(());
        let held = lock.lock();
        assert!(lock.try_lock().is_none() && lock.try_lock().is_none());
        drop(held);
        assert!(lock.try_lock().is_some());
    }

    #[test]
    fn threads_that_spin_sleep_and_barge_lose_no_update_and_all_end() {
        const TURNS: usize = 20_000;
        let lock = QuickLock::new(0);
        let count = |thread: usize| {
            for turn in 0..TURNS {
                let tried = (thread == 0).then(|| lock.try_lock()).flatten();
                let mut held = tried.unwrap_or_else(|| lock.lock());
                let seen = *held;
                if turn % 2000 == thread {
                    std::thread::sleep(std::time::Duration::from_micros(200));
                }
                *held = seen + 1;
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|it| _ = scope.spawn(move || count(it))));
        assert_eq!(*lock.lock(), 8 * TURNS);
        assert_eq!(lock.state.load(Relaxed), 0);
    }

    #[test]
    fn a_panic_leaves_the_lock_free() {
        let lock = QuickLock::new(1);
        let fail = || {
            let _held = lock.lock();
            panic!("with the lock held");
        };
        assert!(std::thread::scope(|scope| scope.spawn(fail).join()).is_err());
        assert_eq!(lock.try_lock().as_deref(), Some(&1));
    }
}
