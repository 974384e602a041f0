//! A thread that tells the faults of kernels while they still run.
//!
//! A bad read gives zero, so a search may then never end, and an `assert` may end the process. The
//! program never learns that such a kernel has ended, and the finding is just what explains it.

use super::pending;
use crate::ending;
use std::ffi::{c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, Once, OnceLock};
use std::time::Duration;
use ur_api::layer::without_signals;
use ur_api::lock;
use ur_api::poll::poll_for;

const PERIOD: Duration = Duration::from_millis(100);
/// A fault is told at the second look that sees it, and one look may have begun before it.
const LOOKS_TO_TELL: u32 = 3;
/// The dying thread may hold a lock that a look needs.
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// For a failed `assert`, a driver aborts, and a translated kernel traps.
const SIGNALS: [c_int; 2] = [libc::SIGABRT, libc::SIGILL];

static IS_ON: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
static IS_DYING: AtomicBool = AtomicBool::new(false);
static WATCHED: AtomicUsize = AtomicUsize::new(0);
/// Held during a look, which reads a driver's memory and may drop a launch.
static LOOKING: Mutex<()> = Mutex::new(());
static LOOKS: AtomicU32 = AtomicU32::new(0);
static EARLIER_ACTIONS: [OnceLock<libc::sigaction>; SIGNALS.len()] = [const { OnceLock::new() }; _];

/// A launch has one from before it is submitted.
pub struct Watched(());

impl Watched {
    pub fn new() -> Self {
        static FIRST: Once = Once::new();
        FIRST.call_once(start);
        IS_ON.store(true, SeqCst);
        WATCHED.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        WATCHED.fetch_sub(1, SeqCst);
    }
}

fn start() {
    extern "C" fn stop_for_good() {
        stop_with(|| IS_EXITING.store(true, SeqCst));
    }
    let thread = std::thread::Builder::new().name("rur-lookout".into());
    if without_signals(|| thread.spawn(keep_looking)).is_ok() {
        // SAFETY: the library is never unloaded. The drivers have started, so this runs before
        // their destructors.
        unsafe { libc::atexit(stop_for_good) };
        SIGNALS.into_iter().zip(&EARLIER_ACTIONS).for_each(catch);
    }
}

/// When it returns, the thread touches no memory of a driver.
pub fn stop() {
    stop_with(|| IS_ON.store(false, SeqCst));
}

fn stop_with(switch_off: impl FnOnce()) {
    // A forked child has no such thread, and may have its lock.
    if ending::is_running() {
        // An exit must not overtake the signal that we delay, or a crash would pass for a success.
        if IS_DYING.load(SeqCst) {
            std::thread::sleep(2 * LONGEST_DELAY);
            // The program's own handler has survived it.
            IS_DYING.store(false, SeqCst);
        }
        let _looking = lock(&LOOKING);
        switch_off();
    }
}

pub fn let_look_end() {
    drop(lock(&LOOKING));
}

fn keep_looking() {
    loop {
        std::thread::sleep(PERIOD);
        let _looking = lock(&LOOKING);
        if IS_ON.load(SeqCst) && !IS_EXITING.load(SeqCst) {
            pending::tell_early();
        }
        LOOKS.fetch_add(1, SeqCst);
    }
}

fn catch((signal, earlier): (c_int, &OnceLock<libc::sigaction>)) {
    // SAFETY: zeros are a valid `sigaction`, and the handler is in a library that is never unloaded.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, null(), &mut action);
        earlier.get_or_init(|| action);
        // An ignored signal would no longer be ignored after an `exec`.
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = delay as *const () as libc::sighandler_t;
            action.sa_flags |= libc::SA_SIGINFO;
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

/// It only uses atomics and makes system calls, as a signal handler must.
extern "C" fn delay(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let place = SIGNALS.iter().position(|it| *it == signal);
    let Some(earlier) = place.and_then(|it| EARLIER_ACTIONS[it].get()) else { return };
    if ending::is_running() && WATCHED.load(SeqCst) > 0 {
        IS_DYING.store(true, SeqCst);
        let first = LOOKS.load(SeqCst);
        poll_for(|| LONGEST_DELAY, || LOOKS.load(SeqCst).wrapping_sub(first) >= LOOKS_TO_TELL);
    }
    // SAFETY: the action is one that the process has had, and the kernel's `info` is valid.
    unsafe {
        libc::sigaction(signal, earlier, null_mut());
        // An instruction that has trapped does so again, and its handler then gets the true place.
        if info.as_ref().is_none_or(|it| it.si_code <= 0) {
            libc::raise(signal);
        }
    }
}
