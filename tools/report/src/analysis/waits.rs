//! For how long each thread waits for its kernels before it submits again.
//!
//! dpctl follows each kernel with a host task. A thread of libsycl's then waits for the kernel, and
//! the program's thread waits for that task, outside rur. Its own call comes last, and finds
//! nothing left to wait for.

use super::MICROSECOND;
use crate::trace::span::{Activity, Span};
use rustc_hash::{FxHashMap, FxHashSet};

/// The time for a short host task to run, and to wake the thread that waits for it.
const HANDOVER: u64 = 200 * MICROSECOND;
const MAX_THREADS: usize = 1 << 16;

#[derive(Default)]
pub struct Waits {
    /// The threads that have launched since they last waited.
    launching: FxHashSet<u32>,
    /// Those that have waited since then, and for how long.
    waited: FxHashMap<u32, u64>,
    /// Of the waits of threads that have launched nothing, the last to end.
    on_behalf: Option<Span>,
}

impl Waits {
    pub fn add(&mut self, wait: &Span) {
        let thread = wait.owner;
        if self.launching.remove(&thread) || self.waited.contains_key(&thread) {
            let has_woken_it = |other: &mut Span| {
                other.owner != thread && (other.end..other.end + HANDOVER).contains(&wait.start)
            };
            let earlier = self.on_behalf.take_if(has_woken_it).map_or(0, |it| it.length());
            let blocked = self.waited.entry(thread).or_default();
            *blocked = blocked.saturating_add(earlier + wait.length());
        } else if self.on_behalf.is_none_or(|other| other.end < wait.end) {
            self.on_behalf = Some(*wait);
        }
    }

    /// For how long the thread has waited before this submission, if it has.
    pub fn end_with(&mut self, submission: &Span) -> Option<u64> {
        let blocked = self.waited.remove(&submission.owner);
        let has_room = self.launching.len() + self.waited.len() < MAX_THREADS;
        if submission.activity == Activity::Launch && has_room {
            self.launching.insert(submission.owner);
        }
        blocked
    }
}
