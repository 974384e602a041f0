//! The calling threads' side of the trace file: their rings, and the process's writer thread.

use crate::clock;
use crate::record::{Call, Note};
use crate::writer::{self, Message, Source, Writer};
use rtrb::{Producer, RingBuffer};
use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32};
use std::sync::mpsc::{RecvTimeoutError::Timeout, Sender, sync_channel};
use std::sync::{Once, OnceLock};
use std::time::Duration;

const CALLS_IN_A_RING: usize = 1 << 15;
const NOTES_IN_A_RING: usize = 1 << 12;

/// At exit the writer may be stuck in a driver, and the program must end all the same.
const PATIENCE: Duration = Duration::from_secs(10);

/// The way to this process's writer, or `None` if it could not start. A forked child has none yet.
static INBOX: AtomicPtr<OnceLock<Option<Sender<Message>>>> = AtomicPtr::new(std::ptr::null_mut());
/// Changes at a fork and at exit, after which no ring that was made before is read in time.
static GENERATION: AtomicU32 = AtomicU32::new(0);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The writer has outlasted our patience once, so no later call waits for it.
static IS_STUCK: AtomicBool = AtomicBool::new(false);

struct Rings {
    generation: u32,
    calls: Ring<Call>,
    notes: Ring<Note>,
}

struct Ring<T> {
    producer: Producer<T>,
    /// How many more records may go in before the writer is woken.
    until_wake: usize,
}

thread_local! {
    static RINGS: RefCell<Option<Rings>> = const { RefCell::new(None) };
    pub static IS_WRITER: Cell<bool> = const { Cell::new(false) };
}

pub fn path() -> Option<&'static Path> {
    static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
    let read = || std::path::absolute(std::env::var_os("RUR_TRACE")?).ok();
    PATH.get_or_init(read).as_deref()
}

/// Whether a file is being written.
pub fn start() -> bool {
    static HOOKED: Once = Once::new();
    if path().is_none() {
        return false;
    }
    HOOKED.call_once(|| {
        clock::choose();
        // SAFETY: the handler only stores to atomics.
        unsafe { libc::pthread_atfork(None, None, Some(forget_parent)) };
    });
    inbox().is_some()
}

extern "C" fn forget_parent() {
    INBOX.store(std::ptr::null_mut(), Release);
    GENERATION.fetch_add(1, Relaxed);
}

/// Exit handlers run in reverse, so this one runs before those that drivers have registered so far.
pub fn hook_exit() {
    extern "C" fn at_exit() {
        if has_writer() && !IS_EXITING.swap(true, AcqRel) {
            GENERATION.fetch_add(1, Relaxed);
            on_writer(PATIENCE, Writer::exit);
        }
    }
    // SAFETY: the handler is in this library, which stays loaded until it has run.
    unsafe { libc::atexit(at_exit) };
}

fn has_writer() -> bool {
    !INBOX.load(Acquire).is_null()
}

fn inbox() -> Option<&'static Sender<Message>> {
    if !has_writer() && !HAS_FAILED.load(Relaxed) {
        let fresh = Box::into_raw(Box::default());
        // A thread that loses the race leaks a few bytes.
        let _ = INBOX.compare_exchange(std::ptr::null_mut(), fresh, AcqRel, Acquire);
    }
    // SAFETY: it holds null or a leaked box.
    let slot = unsafe { INBOX.load(Acquire).as_ref() }?;
    slot.get_or_init(|| writer::spawn(path()?).inspect(|_| hook_exit())).as_ref()
}

/// Says once why the trace ends here.
pub fn fail(cause: &str) {
    if !HAS_FAILED.swap(true, Relaxed) {
        crate::notice(&format!("{cause}; the program runs on without a trace"));
    }
}

/// Whether the writer would ask the driver about a new command.
#[inline]
pub fn takes_commands() -> bool {
    !HAS_FAILED.load(Relaxed) && !IS_EXITING.load(Relaxed)
}

/// Runs `job` once the writer has taken all that was recorded before. The writer alone talks to
/// the driver and the file, so a failure there touches no thread of the application's.
fn on_writer<T: Send + 'static>(
    patience: Duration,
    job: impl FnOnce(&mut Writer) -> T + Send + 'static,
) -> Option<T> {
    // A context's deleter can run on the writer, and call the runtime.
    if IS_WRITER.get() || !has_writer() || IS_STUCK.load(Relaxed) {
        return None;
    }
    let (reply, answer) = sync_channel(1);
    let job = move |writer: &mut Writer| drop(reply.send(job(writer)));
    inbox()?.send(Message::Job(Box::new(job))).ok()?;
    answer
        .recv_timeout(patience)
        .inspect_err(|cause| IS_STUCK.store(*cause == Timeout, Relaxed))
        .ok()
}

pub fn ask<T: Send + 'static>(job: impl FnOnce(&mut Writer) -> T + Send + 'static) -> Option<T> {
    on_writer(if IS_EXITING.load(Relaxed) { PATIENCE } else { Duration::MAX }, job)
}

/// Brings the file up to date.
pub fn flush() {
    ask(Writer::flush);
}

#[inline(never)]
pub fn call(call: Call) {
    record(call, |rings| &mut rings.calls, Message::Call);
}

#[inline]
pub fn note(note: Note) {
    record(note, |rings| &mut rings.notes, Message::Note);
}

#[inline(always)]
fn record<T: Copy>(item: T, ring: fn(&mut Rings) -> &mut Ring<T>, alone: fn(T, i32) -> Message) {
    let pushed = RINGS.try_with(|rings| {
        let mut rings = rings.try_borrow_mut().ok()?;
        let ring = ring(rings.as_mut().filter(|it| it.generation == GENERATION.load(Relaxed))?);
        ring.until_wake = ring.until_wake.checked_sub(1)?;
        ring.producer.push(item).ok()
    });
    if pushed != Ok(Some(())) {
        record_slowly(item, ring, alone);
    }
}

#[cold]
fn record_slowly<T: Copy>(
    item: T,
    ring: fn(&mut Rings) -> &mut Ring<T>,
    alone: fn(T, i32) -> Message,
) {
    let Some(inbox) = inbox() else { return };
    let pushed = RINGS.try_with(|rings| {
        let mut rings = rings.try_borrow_mut().ok().filter(|_| !IS_EXITING.load(Relaxed))?;
        rings.take_if(|rings| rings.generation != GENERATION.load(Relaxed));
        let ring = ring(rings.get_or_insert_with(|| Rings::new(inbox)));
        if ring.until_wake == 0 {
            ring.until_wake = ring.producer.buffer().capacity() / 4;
            let _ = inbox.send(Message::Wake);
        }
        // A thread that outruns the writer waits for it: no call is lost, and memory is bounded.
        if ring.producer.is_full() {
            ask(|_| ());
        }
        ring.producer.push(item).ok()
    });
    // The thread or the process is ending, so nothing later can be counted on to write it.
    if pushed != Ok(Some(())) && inbox.send(alone(item, this_thread())).is_ok() {
        flush();
    }
}

fn this_thread() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() }
}

impl Rings {
    fn new(inbox: &Sender<Message>) -> Self {
        let (calls, their_calls) = RingBuffer::new(CALLS_IN_A_RING);
        let (notes, their_notes) = RingBuffer::new(NOTES_IN_A_RING);
        let source = Source { thread: this_thread(), calls: their_calls, notes: their_notes };
        let name = std::fs::read("/proc/thread-self/comm").unwrap_or_default();
        let _ = inbox.send(Message::Thread(source, name));
        Self {
            generation: GENERATION.load(Relaxed),
            calls: Ring { producer: calls, until_wake: CALLS_IN_A_RING / 4 },
            notes: Ring { producer: notes, until_wake: NOTES_IN_A_RING / 4 },
        }
    }
}
