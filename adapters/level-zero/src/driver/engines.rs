//! Keeps submissions away from the engines of an old driver while it makes an immediate list.
//!
//! It is the remedy for [`crate::quirks::Quirk::RacyListCreation`].

use rur_adapter_common::lock;
use rur_adapter_common::sync::timeout;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// Contexts share their devices' engines, so there is one for the process.
pub static ENGINES: Engines = Engines::new();

pub struct Engines {
    is_guarded: AtomicBool,
    door: Mutex<()>,
    submissions: AtomicUsize,
    /// How many of those have outlasted a wait, since there was last none.
    blocked: AtomicUsize,
}

pub struct Submission<'a>(&'a AtomicUsize);

impl Drop for Submission<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(1, Release);
    }
}

/// Whether the driver's function of that name may submit something to an engine.
pub const fn submits(function: &str) -> bool {
    const fn starts(name: &str, start: &str) -> bool {
        match name.as_bytes().split_at_checked(start.len()) {
            Some((head, _)) => head.eq_ignore_ascii_case(start.as_bytes()),
            None => false,
        }
    }
    starts(function, "zeCommandListAppend")
        || starts(function, "zeCommandListImmediateAppend")
        || starts(function, "zeCommandQueueExecute")
        // It may ask the engine for a sign that the list's buffers are free.
        || starts(function, "zeCommandListDestroy")
}

impl Engines {
    const fn new() -> Self {
        Self {
            is_guarded: AtomicBool::new(false),
            door: Mutex::new(()),
            submissions: AtomicUsize::new(0),
            blocked: AtomicUsize::new(0),
        }
    }

    /// Call it before the driver's first context.
    pub fn guard(&self) {
        self.is_guarded.store(true, Relaxed);
    }

    /// Hold the result for one call of the driver. Any number of threads may.
    #[inline(always)]
    pub fn submit(&self) -> Option<Submission<'_>> {
        self.is_guarded.load(Relaxed).then(|| self.enter())
    }

    #[cold]
    fn enter(&self) -> Submission<'_> {
        let _door = lock(&self.door);
        if self.submissions.fetch_add(1, Relaxed) == 0 {
            self.blocked.store(0, Relaxed);
        }
        Submission(&self.submissions)
    }

    /// Runs one call of the driver while nothing is submitted. A submission that stays long waits
    /// for work, which may wait for this very thread, so it is passed over from then on.
    pub fn alone<T>(&self, call: impl FnOnce() -> T) -> T {
        let _door = self.is_guarded.load(Relaxed).then(|| lock(&self.door));
        let is_alone = || self.submissions.load(Acquire) <= self.blocked.load(Relaxed);
        if !timeout::poll_for(|| timeout::SHORT, is_alone) {
            self.blocked.store(self.submissions.load(Relaxed), Relaxed);
        }
        call()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::thread::{scope, sleep};
    use std::time::Duration;

    fn guarded() -> Engines {
        let engines = Engines::new();
        engines.guard();
        engines
    }

    /// Whether a call that takes a while in `first` has ended when one in `second` begins.
    fn waits(first: impl FnOnce(&dyn Fn()) + Send, second: impl FnOnce(&mut dyn FnMut())) -> bool {
        let (began, has_ended, mut seen) = (Barrier::new(2), AtomicBool::new(false), false);
        let slow = || {
            began.wait();
            sleep(Duration::from_millis(50));
            has_ended.store(true, Relaxed);
        };
        scope(|scope| {
            scope.spawn(|| first(&slow));
            began.wait();
            second(&mut || seen = has_ended.load(Relaxed));
        });
        seen
    }

    #[test]
    fn a_new_list_keeps_clear_of_submissions_and_of_other_new_lists() {
        let it = guarded();
        assert!(waits(|call| _ = (it.submit(), call()), |call| it.alone(call)));
        assert!(waits(|call| it.alone(call), |call| _ = (it.submit(), call())));
        assert!(waits(|call| it.alone(call), |call| it.alone(call)));
    }

    #[test]
    fn a_blocked_submission_stops_neither_others_nor_a_new_list_that_it_waits_for() {
        let it = guarded();
        let blocked = [it.submit(), it.submit()];
        assert_eq!(it.alone(|| it.submissions.load(Relaxed)), 2);
        assert_eq!(it.blocked.load(Relaxed), 2, "the next list would wait for them again");
        assert!(waits(|call| _ = (it.submit(), call()), |call| it.alone(call)));
        drop(blocked);
        assert!(waits(|call| _ = (it.submit(), call()), |call| it.alone(call)));
    }

    #[test]
    fn a_newer_driver_takes_no_lock() {
        let it = Engines::new();
        assert!(it.alone(|| it.door.try_lock().is_ok()));
        assert!(it.submit().is_none());
    }

    #[test]
    fn waits_do_not_count_as_submissions() {
        assert!(submits("zeCommandListAppendBarrier") && submits("zeCommandListDestroy"));
        assert!(submits("zeCommandQueueExecuteCommandLists"));
        assert!(!submits("zeCommandListHostSynchronize") && !submits("zeInit"));
    }
}
