//! Waits that the application has not asked for. The work may be waiting for the very thread that
//! waits for it, so each has a limit.

use crate::host_tasks;
use std::time::{Duration, Instant};

const SHORT: Duration = Duration::from_secs(2);
const WHILE_HELD: Duration = Duration::from_secs(5);
/// A kernel may spin until the host writes to memory, which nothing shows.
const LONGEST: Duration = Duration::from_secs(600);
const PAUSES: (Duration, Duration) = (Duration::from_micros(20), Duration::from_millis(1));

/// Waits for a short time, and says whether that was enough.
pub fn patiently(is_over: impl FnMut() -> bool) -> bool {
    poll(is_over, || SHORT)
}

/// Waits for memory, and says whether it has come. That takes long only for work that the host
/// cannot be holding up: with a host task, or with native code's event if it `is_exposed`.
pub fn persistently(is_exposed: bool, is_over: impl FnMut() -> bool) -> bool {
    poll(is_over, || if is_exposed || host_tasks::are_unfinished() { WHILE_HELD } else { LONGEST })
}

fn poll(mut is_over: impl FnMut() -> bool, limit: impl Fn() -> Duration) -> bool {
    let (start, mut pause) = (Instant::now(), PAUSES.0);
    while !is_over() {
        if start.elapsed() > limit() {
            return false;
        }
        std::thread::sleep(pause);
        pause = PAUSES.1.min(pause * 2);
    }
    true
}
