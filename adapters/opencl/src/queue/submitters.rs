//! Which threads add work. Some drivers' waits are unsafe beside another thread that does: see
//! [`Quirk::LostWaiters`] and [`Quirk::RacyBlockingFree`]. Going without them has a price, so rur does
//! that only where there is such a thread.

use crate::Device;
use crate::quirks::Quirk;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const NOBODY: usize = 0;
const SEVERAL: usize = 1;

/// One of the two above, or the only thread so far.
pub struct Threads(AtomicUsize);

/// For the blocking free, which looks at the queues of all UR contexts over a native one.
pub static ALL_SUBMITTERS: Threads = Threads(AtomicUsize::new(NOBODY));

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
    watch: Option<Watch>,
    own: Threads,
}

#[derive(Clone, Copy, PartialEq)]
enum Watch {
    Queue,
    Process,
}

impl Submitters {
    pub fn new(device: &Device, in_order: bool) -> Self {
        let watch = match !in_order && device.has(Quirk::LostWaiters) {
            true => Some(Watch::Queue),
            false => device.has(Quirk::RacyBlockingFree).then_some(Watch::Process),
        };
        Self { watch, own: Threads(NOBODY.into()) }
    }

    /// Call it under the lock that orders the queue's submissions.
    #[inline]
    pub fn note_this_thread(&self) {
        if let Some(watch) = self.watch {
            std::hint::cold_path();
            if watch == Watch::Queue { &self.own } else { &ALL_SUBMITTERS }.add_this();
        }
    }

    /// Another thread will let some of the queue's work go. Call it under that lock too.
    pub fn note_another_thread(&self) {
        if self.watch == Some(Watch::Queue) {
            self.own.0.store(SEVERAL, Relaxed);
        }
    }

    #[inline]
    pub fn must_wait_aside(&self) -> bool {
        self.own.has_another()
    }
}

#[inline]
fn this_thread() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}
