//! Kernels' writes that a card has not flushed yet.
//!
//! A cache holds one byte for each pointer argument: the first. That is enough to spoil a result, and
//! costs the same for memory of any size. Memory keeps the older value, except while a command runs
//! that sees the cache.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use crate::error::Result;
use crate::lock;
use crate::objects::AnyRef;

/// The address of a byte, and the allocation that keeps it valid.
pub type Byte = (usize, AnyRef);

struct Line {
    byte: Byte,
    flushed: u8,
    /// `None` while memory has it.
    hidden: Option<u8>,
}

/// By card and address.
static LINES: Mutex<BTreeMap<(usize, usize), Line>> = Mutex::new(BTreeMap::new());

fn memory((address, _): &Byte) -> &AtomicU8 {
    // SAFETY: the byte is in an allocation that lives as long as the pair.
    unsafe { AtomicU8::from_ptr(*address as *mut u8) }
}

impl Line {
    /// Each returns `false` if the line has nothing to hold, as when the host has written there since.
    fn reveal(&mut self) -> bool {
        self.hidden.take().is_some_and(|hidden| self.replace(self.flushed, hidden))
    }

    fn hide(&mut self) -> bool {
        let written = *self.hidden.insert(memory(&self.byte).load(SeqCst));
        written != self.flushed && self.replace(written, self.flushed)
    }

    fn replace(&self, old: u8, new: u8) -> bool {
        memory(&self.byte).compare_exchange(old, new, SeqCst, SeqCst).is_ok()
    }
}

/// Runs a command that sees the cache of `card`, and keeps there what it writes to `bytes`.
pub fn through(card: usize, bytes: &[Byte], command: impl FnOnce() -> Result) -> Result {
    let mut lines = lock(&LINES);
    lines.retain(|(owner, _), line| *owner != card || line.reveal());
    for byte in bytes {
        let line = || Line { byte: byte.clone(), flushed: memory(byte).load(SeqCst), hidden: None };
        lines.entry((card, byte.0)).or_insert_with(line);
    }
    drop(lines);
    let outcome = command();
    lock(&LINES).retain(|(owner, _), line| *owner != card || line.hide());
    outcome
}

pub fn flush(card: usize) {
    lock(&LINES).extract_if(.., |(owner, _), _| *owner == card).for_each(|(_, mut line)| {
        line.reveal();
    });
}
