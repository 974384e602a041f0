//! Whether a queue's commands go into a graph instead of running.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// A queue's part in a capture. The adapter only keeps it.
#[derive(Default)]
pub struct Capture {
    is_on: AtomicBool,
}

impl Capture {
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }
}
