//! Keeps waiting threads out of a driver with [`Quirk::LostWaiters`].
//!
//! That costs the waiting thread's core, so it is done only on a queue that several threads have
//! used.

use crate::Device;
use crate::quirks::Quirk;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const NOBODY: usize = 0;
const SEVERAL: usize = 1;
/// The queue does not have the fault.
const ANYONE: usize = 2;

/// One of the three above, or the only thread so far.
pub struct Submitters(AtomicUsize);

impl Submitters {
    pub fn new(device: &Device, in_order: bool) -> Self {
        let has_fault = !in_order && device.has(Quirk::LostWaiters);
        Self(if has_fault { NOBODY } else { ANYONE }.into())
    }

    /// Call it under the lock that orders the queue's submissions.
    #[inline]
    pub fn note_this_thread(&self) {
        let known = self.0.load(Relaxed);
        if known != ANYONE {
            self.add_this_thread(known);
        }
    }

    #[inline(never)]
    fn add_this_thread(&self, known: usize) {
        thread_local!(static PLACE: u8 = const { 0 });
        let this = PLACE.with(|place| std::ptr::from_ref(place).addr());
        self.0.store(if known == NOBODY || known == this { this } else { SEVERAL }, Relaxed);
    }

    #[inline]
    pub fn must_wait_aside(&self) -> bool {
        self.0.load(Relaxed) == SEVERAL
    }
}
