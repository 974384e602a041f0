//! The process's one writer thread: its start, how other threads wait for it, fork and exit.

use crate::writer::{self, Message, Writer};
use crate::{blocks, calls};
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
use std::sync::mpsc::{RecvTimeoutError::Timeout, Sender, SyncSender, channel, sync_channel};
use std::sync::{Once, OnceLock};
use std::time::Duration;

/// The writer may hang in a driver or a write, and the program must go on all the same. The wait
/// is counted in steps, so that time in which the whole process is stopped is no part of it.
const TIMEOUT_STEP: Duration = Duration::from_millis(100);
const TIMEOUT_STEPS: u32 = 100;
pub const STUCK: &str = "the thread that writes the trace has hung for 10 s in a driver or a write";

/// The way to this process's writer, or `None` if it could not start. A forked child has none yet.
static INBOX: AtomicPtr<OnceLock<Option<Sender<Message>>>> = AtomicPtr::new(std::ptr::null_mut());
static GENERATION: AtomicU32 = AtomicU32::new(0);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);

/// On a cache line of its own, away from what every call reads.
#[repr(align(128))]
struct Pulse {
    beats: AtomicU64,
    /// The count at which a thread's wait timed out. Until it changes, no other waits.
    stuck_at: AtomicU64,
}

static PULSE: Pulse = Pulse { beats: AtomicU64::new(1), stuck_at: AtomicU64::new(0) };

thread_local! {
    pub static IS_WRITER: Cell<bool> = const { Cell::new(false) };
    /// The writer rests until the thread that forks drops this.
    static FORKING: Cell<Option<Sender<()>>> = const { Cell::new(None) };
}

pub fn path() -> Option<&'static Path> {
    static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
    let read = || std::path::absolute(std::env::var_os("RUR_TRACE")?).ok();
    PATH.get_or_init(read).as_deref()
}

/// Whether there is a writer: for the process's file, or for those of [`blocks`].
pub fn start() -> bool {
    static HOOKED: Once = Once::new();
    if path().is_none() && !blocks::stands_by() {
        return false;
    }
    HOOKED.call_once(|| {
        // SAFETY: the handlers are in this library, and the child's takes no lock.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
    });
    inbox().is_some()
}

/// The child must inherit no lock that the writer holds: ours, an adapter's or a driver's.
extern "C" fn before_fork() {
    let (resume, is_resumed) = channel();
    if FORKING.try_with(|forking| forking.set(Some(resume))).is_ok() {
        on_writer(move |_, reply| _ = (reply.send(()), is_resumed.recv()));
    }
}

extern "C" fn in_parent() {
    drop(FORKING.try_with(Cell::take));
}

extern "C" fn in_child() {
    std::mem::forget(FORKING.try_with(Cell::take));
    INBOX.store(std::ptr::null_mut(), Release);
    GENERATION.fetch_add(1, Relaxed);
    blocks::stop_recording();
    beat();
}

/// Exit handlers run in reverse, so this one runs before those that drivers have registered so far.
pub fn hook_exit() {
    extern "C" fn at_exit() {
        if has_writer() && !IS_EXITING.swap(true, AcqRel) {
            GENERATION.fetch_add(1, Release);
            if ask(Writer::exit).is_none() && is_stuck() {
                fail(STUCK);
            }
        }
    }
    // SAFETY: the handler is in this library, which stays loaded until it has run.
    unsafe { libc::atexit(at_exit) };
}

/// Changes at a fork and at exit, after which no ring that was made before is read in time.
#[inline]
pub fn generation() -> u32 {
    GENERATION.load(Acquire)
}

#[inline]
pub fn is_exiting() -> bool {
    IS_EXITING.load(Relaxed)
}

#[inline]
pub fn has_failed() -> bool {
    HAS_FAILED.load(Relaxed)
}

/// Says once why the trace ends here.
pub fn fail(cause: &str) {
    if !HAS_FAILED.swap(true, Relaxed) {
        calls::close_file();
        crate::notice(&format!("{cause}; the program runs on without a trace"));
    }
}

/// The writer's sign of life. No other thread calls it.
#[inline]
pub fn beat() {
    PULSE.beats.store(PULSE.beats.load(Relaxed) + 1, Relaxed);
}

pub fn is_stuck() -> bool {
    PULSE.beats.load(Relaxed) == PULSE.stuck_at.load(Relaxed)
}

fn has_writer() -> bool {
    !INBOX.load(Acquire).is_null()
}

pub fn inbox() -> Option<&'static Sender<Message>> {
    if !has_writer() && !has_failed() {
        let fresh = Box::into_raw(Box::default());
        // A thread that loses the race leaks a few bytes.
        let _ = INBOX.compare_exchange(std::ptr::null_mut(), fresh, AcqRel, Acquire);
    }
    // SAFETY: it holds null or a leaked box.
    let slot = unsafe { INBOX.load(Acquire).as_ref() }?;
    slot.get_or_init(|| writer::spawn(path()).inspect(|_| hook_exit())).as_ref()
}

/// Waits for the reply of `job`, which runs late if the writer is stuck.
fn on_writer<T: Send + 'static>(
    job: impl FnOnce(&mut Writer, SyncSender<T>) + Send + 'static,
) -> Option<T> {
    // A context's deleter can run on the writer, and call the runtime.
    if IS_WRITER.get() || !has_writer() || is_stuck() {
        return None;
    }
    let (reply, answer) = sync_channel(1);
    inbox()?.send(Message::Job(Box::new(move |writer| job(writer, reply)))).ok()?;
    let (mut seen, mut silent_steps) = (0, 0);
    while silent_steps < TIMEOUT_STEPS {
        match answer.recv_timeout(TIMEOUT_STEP) {
            Err(Timeout) => {}
            outcome => return outcome.ok(),
        }
        let beats = PULSE.beats.load(Relaxed);
        (seen, silent_steps) = (beats, if beats == seen { silent_steps + 1 } else { 0 });
    }
    PULSE.stuck_at.store(seen, Relaxed);
    None
}

/// Runs `job` once the writer has taken all that was recorded before. The writer alone talks to
/// the driver and the file, so a failure there touches no thread of the application's.
pub fn ask<T: Send + 'static>(job: impl FnOnce(&mut Writer) -> T + Send + 'static) -> Option<T> {
    on_writer(|writer, reply| drop(reply.send(job(writer))))
}

/// Brings the file up to date.
pub fn flush() {
    ask(Writer::flush);
}
