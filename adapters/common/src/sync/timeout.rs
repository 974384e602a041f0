//! Waits that the application has not asked for. The work may be waiting for the very thread that
//! waits for it, so each has a limit. Reaching it may fail a call, and never frees USM.

use crate::host_tasks;
use std::time::Duration;

pub use ur_api::poll::poll_for;

/// For a marker on a queue that may be empty.
pub const MARKER: Duration = Duration::from_millis(2);
pub const SHORT: Duration = Duration::from_secs(2);
const WHILE_HELD: Duration = Duration::from_secs(5);
/// A kernel may spin until the host writes to memory, which nothing shows.
const LONGEST: Duration = Duration::from_secs(600);

/// How long an allocation, or a change of a mapping, waits. It is long only for work that the host
/// cannot be holding up: with a host task, or with native code's event if the context `is_exposed`.
pub fn for_memory(is_exposed: bool) -> Duration {
    if is_exposed || host_tasks::are_unfinished() { WHILE_HELD } else { LONGEST }
}
