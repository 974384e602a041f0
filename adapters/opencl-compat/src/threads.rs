//! The threads of staged copies and of timers, which must have left the driver before its exit
//! handlers run.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

/// The driver's own wait would keep a core busy.
pub const POLL: Duration = Duration::from_micros(100);
/// How long an exit waits for copies to end, and then for the threads of the others to give up.
const WAIT_AT_EXIT: Duration = Duration::from_secs(1);

// These are no lock, which a forked child could find taken when it exits.
static RUNNING: AtomicU32 = AtomicU32::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static MUST_GIVE_UP: AtomicBool = AtomicBool::new(false);
static PROCESS: AtomicU32 = AtomicU32::new(0);

pub type Job = Box<dyn FnOnce() + Send>;

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, SeqCst);
    }
}

/// For the first queue or thread. By then the driver has its exit handlers, which thus run after this
/// one. An object that holds a queue gets its destructor later, so that runs before and can wait for
/// a copy.
pub fn prepare_for_exit() {
    static AT_EXIT: Once = Once::new();
    AT_EXIT.call_once(|| crate::driver::at_exit(wait_for_threads));
}

/// A thread for one job. It starts before anything is queued, so that the driver can copy instead.
pub fn spare_thread() -> Option<Sender<Job>> {
    prepare_for_exit();
    _ = PROCESS.compare_exchange(0, std::process::id(), SeqCst, SeqCst);
    RUNNING.fetch_add(1, SeqCst);
    let counted = Some(Counted).filter(|_| !is_exiting())?;
    let (sender, jobs) = channel::<Job>();
    let serve = move || {
        let _counted = counted;
        jobs.recv().map(|job| job())
    };
    thread::Builder::new().spawn(serve).ok().map(|_| sender)
}

pub fn is_exiting() -> bool {
    IS_EXITING.load(SeqCst)
}

/// A copy then fails, so that no later exit handler waits for it in vain.
pub fn must_give_up() -> bool {
    MUST_GIVE_UP.load(SeqCst)
}

extern "C" fn wait_for_threads() {
    // A forked child has the count, and not the threads.
    let is_any_running = || RUNNING.load(SeqCst) > 0 && PROCESS.load(SeqCst) == std::process::id();
    let wait = || {
        let start = Instant::now();
        while is_any_running() && start.elapsed() < WAIT_AT_EXIT {
            thread::sleep(POLL);
        }
    };
    IS_EXITING.store(true, SeqCst);
    wait();
    MUST_GIVE_UP.store(true, SeqCst);
    wait();
}
