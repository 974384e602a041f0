//! The calling threads' side of the trace file: each has rings of its own.

use crate::process::{self, generation};
use crate::record::{Call, Note};
use crate::writer::{Message, Source};
use rtrb::{Producer, RingBuffer};
use std::cell::RefCell;
use std::sync::mpsc::Sender;

const CALLS_IN_A_RING: usize = 1 << 15;
const NOTES_IN_A_RING: usize = 1 << 12;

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
        let ring = ring(rings.as_mut().filter(|it| it.generation == generation())?);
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
    let Some(inbox) = process::inbox() else { return };
    // Before the look at the exit, or rings that are made during it would pass for current.
    let generation = generation();
    let pushed = RINGS.try_with(|rings| {
        let mut rings = rings.try_borrow_mut().ok().filter(|_| !process::is_exiting())?;
        rings.take_if(|rings| rings.generation != generation);
        let ring = ring(rings.get_or_insert_with(|| Rings::new(inbox, generation)));
        if ring.until_wake == 0 {
            ring.until_wake = ring.producer.buffer().capacity() / 4;
            let _ = inbox.send(Message::Wake);
        }
        // A thread that outruns the writer waits for it: no call is lost, and memory is bounded.
        if ring.producer.is_full() && process::ask(|_| ()).is_none() && process::is_stuck() {
            process::fail(process::STUCK);
        }
        ring.producer.push(item).ok()
    });
    // The thread or the process is ending, so nothing later can be counted on to write it.
    if pushed != Ok(Some(())) && inbox.send(alone(item, this_thread())).is_ok() {
        process::flush();
    }
}

fn this_thread() -> i32 {
    rustix::thread::gettid().as_raw_nonzero().get()
}

impl Rings {
    fn new(inbox: &Sender<Message>, generation: u32) -> Self {
        let (calls, their_calls) = RingBuffer::new(CALLS_IN_A_RING);
        let (notes, their_notes) = RingBuffer::new(NOTES_IN_A_RING);
        let name = std::fs::read("/proc/thread-self/comm").unwrap_or_default();
        let (thread, name) = (this_thread(), crate::name::text(name.trim_ascii_end()));
        let _ = inbox.send(Message::Thread(Source {
            thread,
            name,
            calls: their_calls,
            notes: their_notes,
        }));
        Self {
            generation,
            calls: Ring { producer: calls, until_wake: CALLS_IN_A_RING / 4 },
            notes: Ring { producer: notes, until_wake: NOTES_IN_A_RING / 4 },
        }
    }
}
