//! Which threads add work. Some drivers' waits are unsafe beside another thread that does: see
//! [`Quirk::LostWaiters`] and [`Quirk::RacyBlockingFree`]. Going without them has a price, so rur does
//! that only where there is such a thread.

use crate::quirks::Quirk;
use crate::{Context, Device};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const NOBODY: usize = 0;
const SEVERAL: usize = 1;

/// One of the two above, or the only thread so far.
#[derive(Default)]
pub struct Threads(AtomicUsize);

impl Threads {
    #[cold]
    #[inline]
    pub fn add_this(&self) {
        let (known, this) = (self.0.load(Relaxed), this_thread());
        let is_first =
            || known == NOBODY && self.0.compare_exchange(NOBODY, this, Relaxed, Relaxed).is_ok();
        if known != this && known != SEVERAL && !is_first() {
            self.0.store(SEVERAL, Relaxed);
        }
    }

    #[inline]
    pub fn has_another(&self) -> bool {
        let known = self.0.load(Relaxed);
        known != NOBODY && known != this_thread()
    }
}

/// A queue's part in that.
pub struct Submitters {
    /// Its own, or its context's.
    threads: Option<Arc<Threads>>,
    loses_waiters: bool,
}

impl Submitters {
    pub fn new(context: &Context, device: &Device, in_order: bool) -> Self {
        let loses_waiters = !in_order && device.has(Quirk::LostWaiters);
        let threads = match loses_waiters {
            true => Some(Arc::default()),
            false => context.submitters.clone(),
        };
        Self { threads, loses_waiters }
    }

    /// Call it under the lock that orders the queue's submissions.
    #[inline]
    pub fn note_this_thread(&self) {
        if let Some(threads) = &self.threads {
            threads.add_this();
        }
    }

    /// Another thread will let some of the queue's work go. Call it under that lock too.
    pub fn note_another_thread(&self) {
        if let Some(threads) = self.threads.as_ref().filter(|_| self.loses_waiters) {
            threads.0.store(SEVERAL, Relaxed);
        }
    }

    #[inline]
    pub fn must_wait_aside(&self) -> bool {
        self.loses_waiters && self.threads.as_ref().is_some_and(|it| it.has_another())
    }
}

#[inline]
fn this_thread() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}
