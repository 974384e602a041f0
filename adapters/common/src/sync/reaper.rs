//! The thread that gives back what a resting program no longer needs. It only polls: what may go is
//! decided by the timelines. It rests while the heap is full.

use super::timeout;
use crate::{heap, lock};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError};
use std::time::Duration;

pub const TICK: Duration = Duration::from_millis(250);
/// Enough for a wait on an idle device to return. An exit does not wait for work.
const WAIT_AT_EXIT: Duration = Duration::from_millis(20);
/// A driver may run a kernel on a thread that releases an object.
const STACK: usize = 8 << 20;

pub trait Chore: Send + Sync {
    /// Runs once a [`TICK`], and must not wait for a device.
    fn run(&self);
    fn is_done(&self) -> bool;
}

struct Chores {
    all: Vec<Arc<dyn Chore>>,
    has_thread: bool,
}

static CHORES: Mutex<Chores> = Mutex::new(Chores { all: Vec::new(), has_thread: false });
static HAS_CHORE: Condvar = Condvar::new();
// These are no lock, which a forked child could find taken when it exits.
static IS_WORKING: AtomicBool = AtomicBool::new(false);
static WAITING: AtomicU32 = AtomicU32::new(0);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// Has a chore run until it is done. Call it after each change that may have made it undone.
pub fn add(chore: Arc<dyn Chore>) {
    let mut chores = lock(&CHORES);
    if !chores.all.iter().any(|known| Arc::ptr_eq(known, &chore)) {
        chores.all.push(chore);
        HAS_CHORE.notify_one();
    }
    // If no thread starts, the next call tries again.
    if !chores.has_thread && !IS_EXITING.load(SeqCst) {
        let thread = std::thread::Builder::new().name("rur-reaper".into()).stack_size(STACK);
        chores.has_thread = thread.spawn(serve).is_ok();
    }
}

/// Call it when a driver has been loaded: objects also end in exit handlers, where it would come too
/// late.
pub fn watch_exit() {
    static AFTER_LOADING: Once = Once::new();
    AFTER_LOADING.call_once(stop_at_exit);
}

/// Keeps chores from running beside the exit handlers that the drivers have so far.
fn stop_at_exit() {
    static PROCESS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn stop() {
        // A forked child has the flags, and not the threads.
        if !IS_EXITING.swap(true, SeqCst) && PROCESS.load(SeqCst) == std::process::id() {
            timeout::poll_for(|| timeout::SHORT, || !IS_WORKING.load(SeqCst));
            timeout::poll_for(|| WAIT_AT_EXIT, || WAITING.load(SeqCst) == 0);
        }
    }
    PROCESS.store(std::process::id(), SeqCst);
    // SAFETY: the handler only uses statics, and runs before this code could be unloaded.
    unsafe { libc::atexit(stop) };
}

/// For a thread of rur's that waits in a driver. It is `None` once the process is exiting.
pub fn wait_unless_exiting<T>(wait: impl FnOnce() -> T) -> Option<T> {
    WAITING.fetch_add(1, SeqCst);
    let outcome = (!IS_EXITING.load(SeqCst)).then(wait);
    WAITING.fetch_sub(1, SeqCst);
    outcome
}

fn serve() {
    static AFTER_WORK: Once = Once::new();
    while !IS_EXITING.load(SeqCst) {
        let waited = HAS_CHORE.wait_while(lock(&CHORES), |chores| chores.all.is_empty());
        drop(waited.unwrap_or_else(PoisonError::into_inner));
        std::thread::sleep(TICK);
        // Drivers add handlers at their first build and launch.
        AFTER_WORK.call_once(stop_at_exit);
        IS_WORKING.store(true, SeqCst);
        run_all();
        IS_WORKING.store(false, SeqCst);
    }
}

fn run_all() {
    let count = lock(&CHORES).all.len();
    for at in (0..count).rev().take_while(|_| !IS_EXITING.load(SeqCst) && heap::make_room()) {
        let chore = lock(&CHORES).all[at].clone();
        chore.run();
        let mut chores = lock(&CHORES);
        if chore.is_done() {
            chores.all.swap_remove(at);
        }
    }
}
