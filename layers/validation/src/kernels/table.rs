//! The table of allocations in which a kernel looks addresses up.
//!
//! Launches share a table until an allocation is made or freed. Where a new one for each launch would
//! take too much time or memory, a launch gets a partial one, with only its arguments' allocations.

use super::memory::{Block, Memory, NULL_PAGES};
use super::pointers::Pointee;
use crate::usm::{self, Allocation};
use rur_instrument::abi::Entry;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use ur_api::lock;

/// Each launch pays for so many entries of the next whole table.
const ENTRIES_PER_LAUNCH: usize = 4096;
/// Of the whole tables that launches still have.
const MOST_BYTES: usize = 64 << 20;

static BYTES: AtomicUsize = AtomicUsize::new(0);

pub struct Table {
    pub block: Block,
    /// That of the allocations which it shows.
    pub version: u64,
    pub is_partial: bool,
    bytes: usize,
}

#[derive(Default)]
pub struct Tables {
    latest: Mutex<Option<Arc<Table>>>,
    /// How many partial ones have been made since then.
    partial: AtomicUsize,
}

fn entry(it: &Allocation) -> Entry {
    let size = if it.freed.is_some() { 0 } else { it.size as u64 };
    Entry { start: it.start as u64, size, end: it.end_of_red_zone() as u64 }
}

impl Memory {
    /// For a launch whose roots lead to `pointees`.
    pub fn table(&self, pointees: &[Pointee]) -> Option<Arc<Table>> {
        let (Tables { latest, partial }, version) = (&self.tables, usm::version());
        if let Some(table) = lock(latest).as_ref().filter(|it| it.version == version) {
            return Some(table.clone());
        }
        let paid = (partial.fetch_add(1, Relaxed) + 1).saturating_mul(ENTRIES_PER_LAUNCH);
        // Only a whole one tells whether a bias leads from freed memory into an allocation.
        let is_freed = |it: &Pointee| matches!(it, Pointee::Usm(it) if it.freed.is_some());
        let is_dear = usm::count() > paid && !pointees.iter().any(is_freed);
        if is_dear || BYTES.load(Relaxed) > MOST_BYTES {
            let usm = |it: &Pointee| if let Pointee::Usm(it) = it { Some(entry(it)) } else { None };
            let mut entries = Vec::from_iter(pointees.iter().filter_map(usm));
            entries.sort_by_key(|it| it.start);
            return self.write_table(entries, version, true);
        }
        let table = self.whole_table(u64::MAX)?;
        partial.store(0, Relaxed);
        let _old = lock(latest).replace(table.clone());
        Some(table)
    }

    /// What was freed after the version `frees` is live in it.
    pub fn whole_table(&self, frees: u64) -> Option<Arc<Table>> {
        let mut entries = Vec::new();
        let version = usm::visit(|it| {
            entries.extend(it.concerns(self.context).then(|| entry(&it.as_of(frees))))
        });
        self.write_table(entries, version, false)
    }

    fn write_table(
        &self,
        mut entries: Vec<Entry>,
        version: u64,
        is_partial: bool,
    ) -> Option<Arc<Table>> {
        entries.insert(0, Entry { start: 0, size: 0, end: NULL_PAGES as u64 });
        let count = entries.len() as u64;
        entries.push(Entry { start: u64::MAX, size: 0, end: u64::MAX });
        let size = size_of_val(&count) + size_of_val(&entries[..]);
        let block = self.block(size)?;
        // SAFETY: the block is ours, is aligned, and has that room.
        unsafe {
            let first = block.address as *mut u64;
            first.write(count);
            first.add(1).cast::<Entry>().copy_from_nonoverlapping(entries.as_ptr(), entries.len());
        }
        let bytes = if is_partial { 0 } else { size };
        BYTES.fetch_add(bytes, Relaxed);
        Some(Arc::new(Table { block, version, is_partial, bytes }))
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        BYTES.fetch_sub(self.bytes, Relaxed);
    }
}
