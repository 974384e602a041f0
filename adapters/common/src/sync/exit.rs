//! Keeps rur's threads out of the drivers while their exit handlers run.
//!
//! A program can see what such a thread has done, and exit, before that thread has left the driver.
//! So the exit lets it return first. It does not wait for a device's work.
//!
//! The threads cannot stop for good, since the program's own handlers may wait for a host task.
//! They rest only during the handlers that a driver has registered at its start.

use super::timeout;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

/// Enough for a wait on an idle device to return.
const MOMENT: Duration = Duration::from_millis(20);
const LONGEST_REST: Duration = Duration::from_millis(500);

// These are no lock, which a forked child could find taken when it exits.
static WORKING: AtomicU32 = AtomicU32::new(0);
static WAITING: AtomicU32 = AtomicU32::new(0);
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static MUST_REST: AtomicBool = AtomicBool::new(false);
static PROCESS: AtomicU32 = AtomicU32::new(0);

fn at_exit(handler: extern "C" fn()) {
    PROCESS.store(std::process::id(), SeqCst);
    // SAFETY: the handlers only use statics, and run before this code could be unloaded.
    unsafe { libc::atexit(handler) };
}

fn let_threads_return() {
    // A forked child has the counts, and not the threads.
    if PROCESS.load(SeqCst) == std::process::id() {
        timeout::poll_for(|| timeout::SHORT, || WORKING.load(SeqCst) == 0);
        timeout::poll_for(|| MOMENT, || WAITING.load(SeqCst) == 0);
    }
}

/// Puts handlers around those that `start` registers. An exit runs them in reverse.
pub fn starting_drivers<T>(start: impl FnOnce() -> T) -> T {
    extern "C" fn rest() {
        MUST_REST.store(true, SeqCst);
        let_threads_return();
    }
    extern "C" fn resume() {
        MUST_REST.store(false, SeqCst);
    }
    at_exit(resume);
    let outcome = start();
    at_exit(rest);
    outcome
}

/// Call it when a driver has been loaded: objects also end in exit handlers, where it would come too
/// late.
pub fn watch() {
    static AFTER_LOADING: Once = Once::new();
    AFTER_LOADING.call_once(go_before_present_handlers);
}

pub(super) fn go_before_present_handlers() {
    extern "C" fn begin() {
        if !HAS_BEGUN.swap(true, SeqCst) {
            let_threads_return();
        }
    }
    at_exit(begin);
}

pub fn has_begun() -> bool {
    HAS_BEGUN.load(SeqCst)
}

/// An exit waits for `work`, which should be short. It also runs once the exit has begun, since an
/// exit handler may wait for its outcome.
pub fn awaits<T>(work: impl FnOnce() -> T) -> T {
    counted(&WORKING, work)
}

/// The same for work that may block for any time. An exit gives it only a moment.
pub fn briefly_awaits<T>(work: impl FnOnce() -> T) -> T {
    counted(&WAITING, work)
}

fn counted<T>(count: &AtomicU32, work: impl FnOnce() -> T) -> T {
    count.fetch_add(1, SeqCst);
    while MUST_REST.load(SeqCst) {
        count.fetch_sub(1, SeqCst);
        // A driver's handler may be waiting for the very work that this thread holds up.
        if !timeout::poll_for(|| LONGEST_REST, || !MUST_REST.load(SeqCst)) {
            MUST_REST.store(false, SeqCst);
        }
        count.fetch_add(1, SeqCst);
    }
    let outcome = work();
    count.fetch_sub(1, SeqCst);
    outcome
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Repeats this test in a child, which runs `body` and exits.
    pub fn printed_by_child(body: impl FnOnce()) -> String {
        const IS_CHILD: &str = "RUR_TEST_EXITS";
        if std::env::var_os(IS_CHILD).is_some() {
            body();
            std::process::exit(0);
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
        String::from_utf8_lossy(&child.env(IS_CHILD, "1").output().unwrap().stdout).into()
    }

    #[test]
    fn threads_rest_during_a_drivers_handlers_and_work_for_the_programs() {
        static CALLS: AtomicU32 = AtomicU32::new(0);
        fn is_called_within(time: Duration) -> bool {
            let before = CALLS.load(SeqCst);
            timeout::poll_for(|| time, || CALLS.load(SeqCst) != before)
        }
        extern "C" fn drivers() {
            println!("driver's: {}", is_called_within(MOMENT));
        }
        extern "C" fn programs() {
            println!("program's: {}", is_called_within(timeout::SHORT));
        }
        let printed = printed_by_child(|| {
            at_exit(programs);
            starting_drivers(|| at_exit(drivers));
            std::thread::spawn(|| {
                loop {
                    awaits(|| CALLS.fetch_add(1, SeqCst));
                }
            });
            assert!(is_called_within(timeout::SHORT));
        });
        assert!(printed.contains("driver's: false\nprogram's: true"), "{printed}");
    }
}
