//! Tells what a pointer points into. Only a thread's first look at some memory takes a lock.

#![deny(unsafe_code)]

use crate::hazards::History;
use crate::sync::{Link, slot_of};
use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// What is read of a live allocation without the lock. Its range is empty after a free, until
/// another allocation takes it over.
#[derive(Default)]
#[repr(align(128))]
pub struct LiveRange {
    start: AtomicUsize,
    end: AtomicUsize,
    /// Changes with each free.
    generation: AtomicUsize,
    pub history: History,
}

#[derive(Clone, Copy)]
pub enum Pointee {
    Live(&'static LiveRange),
    /// In quarantine.
    Freed,
    /// In no allocation that the layer knows.
    Elsewhere,
}

/// What a thread has learnt under the lock.
#[derive(Clone, Copy)]
enum Known {
    Live(&'static LiveRange),
    /// No allocation was in this range when so many had been made.
    Gap {
        start: usize,
        end: usize,
        allocations: usize,
    },
}

const CACHED: usize = 4096;
const KNOWN: usize = 8;

/// Where each pointer was last found.
static RECENT: [Link<LiveRange>; CACHED] = [const { Link::none() }; CACHED];
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// For pointers that move through their memory, and those that are no USM. The latest is first.
    static NEARBY: [Cell<Option<Known>>; KNOWN] = const { [const { Cell::new(None) }; KNOWN] };
}

impl LiveRange {
    pub(super) fn new() -> &'static Self {
        Box::leak(Box::default())
    }

    pub(super) fn open(&'static self, start: usize, size: usize) {
        self.history.clear();
        self.start.store(start, Release);
        self.end.store(start + size, Release);
        RECENT[slot_of::<CACHED>(start)].set(Some(self));
        ALLOCATIONS.fetch_add(1, Relaxed);
    }

    pub(super) fn close(&self) {
        self.end.store(0, Relaxed);
        self.generation.fetch_add(1, Release);
    }

    /// Any thread may ask about any pointer, also while the range changes hands. One allocation's
    /// start and another's end would take in the memory between them.
    #[inline]
    fn has(&self, pointer: usize) -> bool {
        let generation = self.generation.load(Acquire);
        pointer < self.end.load(Acquire)
            && self.start.load(Acquire) <= pointer
            && self.generation() == generation
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.end.load(Relaxed)
    }

    #[inline]
    pub fn generation(&self) -> usize {
        self.generation.load(Relaxed)
    }
}

#[inline(always)]
pub fn pointee(pointer: usize) -> Pointee {
    match RECENT[slot_of::<CACHED>(pointer)].get() {
        Some(live) if live.has(pointer) => Pointee::Live(live),
        _ => pointee_nearby(pointer),
    }
}

/// Inlined, it would make every launch look for its thread's storage.
#[inline(never)]
fn pointee_nearby(pointer: usize) -> Pointee {
    NEARBY.with(|nearby| search(nearby, pointer))
}

fn search(nearby: &[Cell<Option<Known>>; KNOWN], pointer: usize) -> Pointee {
    let now = ALLOCATIONS.load(Relaxed);
    for known in nearby.iter().map_while(Cell::get) {
        match known {
            Known::Live(live) if live.has(pointer) => return Pointee::Live(live),
            Known::Gap { start, end, allocations }
                if allocations == now && (start..end).contains(&pointer) =>
            {
                return Pointee::Elsewhere;
            }
            _ => {}
        }
    }
    let index = super::read();
    let (known, pointee) = match index.last_before(pointer.saturating_add(1)) {
        Some(found) if pointer < found.end() && found.freed.is_some() => return Pointee::Freed,
        Some(found) if pointer < found.end() => {
            RECENT[slot_of::<CACHED>(pointer)].set(Some(found.live));
            (Known::Live(found.live), Pointee::Live(found.live))
        }
        before => {
            let start = before.map_or(0, |it| it.end());
            let end =
                index.by_start.range(pointer..).next().map_or(usize::MAX, |(start, _)| *start);
            (Known::Gap { start, end, allocations: now }, Pointee::Elsewhere)
        }
    };
    let mut newer = Some(known);
    nearby.iter().for_each(|older| newer = older.replace(newer));
    pointee
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_that_changes_hands_never_has_the_memory_between_its_allocations() {
        let live = LiveRange::new();
        let mover = std::thread::spawn(|| {
            for start in [0x1000, 0x3000].repeat(200_000) {
                live.open(start, 64);
                live.close();
            }
        });
        while !mover.is_finished() {
            assert!(!live.has(0x2000));
        }
    }
}
