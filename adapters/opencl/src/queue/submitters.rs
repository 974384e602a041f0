//! Keeps waiting threads out of a driver with [`Quirk::LostWaiters`].
//!
//! That costs the waiting thread's core, so it is done only where another thread may add work.

use crate::Device;
use crate::quirks::Quirk;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const NOBODY: usize = 0;
const SEVERAL: usize = 1;

pub struct Submitters {
    has_fault: bool,
    /// One of the two above, or the only thread so far.
    known: AtomicUsize,
}

impl Submitters {
    pub fn new(device: &Device, in_order: bool) -> Self {
        Self { has_fault: !in_order && device.has(Quirk::LostWaiters), known: NOBODY.into() }
    }

    /// Call it under the lock that orders the queue's submissions.
    #[inline]
    pub fn note_this_thread(&self) {
        if self.has_fault {
            self.add_this_thread();
        }
    }

    /// Another thread will let some of the queue's work go. Call it under that lock too.
    pub fn note_another_thread(&self) {
        if self.has_fault {
            self.known.store(SEVERAL, Relaxed);
        }
    }

    #[cold]
    #[inline]
    fn add_this_thread(&self) {
        let (known, this) = (self.known.load(Relaxed), this_thread());
        self.known.store(if known == NOBODY || known == this { this } else { SEVERAL }, Relaxed);
    }

    #[inline]
    pub fn must_wait_aside(&self) -> bool {
        let known = self.known.load(Relaxed);
        known != NOBODY && known != this_thread()
    }
}

#[inline]
fn this_thread() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}
