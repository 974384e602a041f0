//! A hash table from numbers to blocks, which is read without a lock while one writer changes it.
//!
//! A key may have several blocks, and a search may also offer those of other keys. A search that
//! overlaps a change may miss; the index notices, and searches again.

use crate::primitives::{AtomicU64, AtomicUsize, FIRST_TABLE_BITS};
use std::collections::TryReserveError;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const VACANT: u64 = 0;

/// Addresses have regular strides, on which a single multiplication clusters.
#[inline]
pub fn hash(key: u64) -> u32 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let mixed = key.wrapping_mul(ODD);
    ((mixed ^ mixed >> 32).wrapping_mul(ODD) >> 32) as u32
}

/// A key's hash, and a block's number counted from 1.
fn entry(key: u64, block: u32) -> u64 {
    u64::from(hash(key)) << 32 | u64::from(block + 1)
}

/// A full heap must fail the allocation that needs this, and not end the process.
pub fn try_filled<T: Default>(length: usize) -> Result<Box<[T]>, TryReserveError> {
    let mut items = Vec::new();
    items.try_reserve_exact(length)?;
    items.resize_with(length, T::default);
    Ok(items.into())
}

#[derive(Default)]
pub struct Table {
    /// Each twice as long as the one before. A reader may still be in an old one, so all stay.
    generations: [OnceLock<Box<[AtomicU64]>>; 32 - FIRST_TABLE_BITS],
    current: AtomicUsize,
    entries: AtomicUsize,
}

impl Table {
    #[inline]
    fn slots(&self) -> &[AtomicU64] {
        self.generations[self.current.load(Acquire)].get().map_or(&[], |slots| slots)
    }

    /// The first block of `key` that `accept` takes.
    #[inline]
    pub fn find<T>(&self, key: u64, accept: impl Fn(u32) -> Option<T>) -> Option<T> {
        let (slots, hash) = (self.slots(), hash(key));
        for step in 0..slots.len() {
            let entry = slots[(hash as usize + step) & (slots.len() - 1)].load(Relaxed);
            if entry == VACANT {
                break;
            }
            if (entry >> 32) as u32 == hash
                && let Some(found) = accept(entry as u32 - 1)
            {
                return Some(found);
            }
        }
        None
    }

    pub fn reserve(&self, more: usize) -> Result<(), TryReserveError> {
        while let old = self.slots()
            && 2 * (self.entries.load(Relaxed) + more) > old.len()
        {
            let next = if old.is_empty() { 0 } else { self.current.load(Relaxed) + 1 };
            let new = try_filled(1 << (FIRST_TABLE_BITS + next))?;
            let taken = old.iter().map(|slot| slot.load(Relaxed)).filter(|it| *it != VACANT);
            taken.for_each(|entry| place(&new, entry));
            _ = self.generations[next].set(new);
            self.current.store(next, Release);
        }
        Ok(())
    }

    /// There must be room.
    pub fn insert(&self, key: u64, block: u32) {
        self.entries.fetch_add(1, Relaxed);
        place(self.slots(), entry(key, block));
    }

    /// The entry must be there. Later ones move up, so that searches stay short.
    pub fn remove(&self, key: u64, block: u32) {
        let (slots, removed) = (self.slots(), entry(key, block));
        let mask = slots.len() - 1;
        let mut hole = seek(slots, removed, removed);
        for at in (hole + 1..).map(|at| at & mask) {
            let entry = slots[at].load(Relaxed);
            if entry == VACANT {
                break;
            }
            let distance_from = |start: usize| at.wrapping_sub(start) & mask;
            if distance_from((entry >> 32) as usize) >= distance_from(hole) {
                slots[hole].store(entry, Relaxed);
                hole = at;
            }
        }
        slots[hole].store(VACANT, Relaxed);
        self.entries.fetch_sub(1, Relaxed);
    }
}

/// The first slot that holds `content`, from where `entry` belongs.
fn seek(slots: &[AtomicU64], entry: u64, content: u64) -> usize {
    let mut probes = (0..slots.len()).map(|step| ((entry >> 32) as usize + step) % slots.len());
    probes.find(|at| slots[*at].load(Relaxed) == content).expect("a table is at most half full")
}

fn place(slots: &[AtomicU64], entry: u64) {
    slots[seek(slots, entry, VACANT)].store(entry, Relaxed);
}
