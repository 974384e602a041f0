//! Waits for what nothing announces.

use std::time::{Duration, Instant};

/// A sleep takes longer than this, so the wait starts by yielding.
const YIELDING: Duration = Duration::from_micros(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// Polls until `is_over`, and says whether that came within the limit, which may change meanwhile.
pub fn poll_for(limit: impl Fn() -> Duration, mut is_over: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !is_over() {
        match start.elapsed() {
            waited if waited > limit() => return false,
            waited if waited < YIELDING => std::thread::yield_now(),
            waited => std::thread::sleep(LONGEST_PAUSE.min(waited / 4)),
        }
    }
    true
}
