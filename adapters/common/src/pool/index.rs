//! Finds the block that an address lies in, with no lock, in a time that does not grow with their
//! number.
//!
//! One table has each block's start. For other addresses, blocks are sorted by size into levels,
//! and each level cuts the address space into cells about as large as its blocks. A second table
//! has the at most three cells that a block touches.
//!
//! Blocks come and go only with a call of the driver. That happens under a lock, while a version is
//! odd; a reader that sees the version change takes the lock too.

use super::sync::{AtomicU32, AtomicUsize, Mutex, fence, lock};
use super::table::Table;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

/// Blocks with one key can stand in for each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub capacity: usize,
    /// The handles, or zero.
    pub device: usize,
    pub pool: usize,
    /// The kind of memory, its flags and its alignment.
    pub traits: u32,
}

/// The record of a block. It lasts as long as the index, and later describes another block.
#[derive(Default)]
#[repr(align(64))]
pub struct Block {
    /// `base` while the application has the block, and else zero. So a late second free cannot
    /// take the next block that gets this record.
    lent: AtomicUsize,
    base: AtomicUsize,
    /// What the application asked for.
    size: AtomicUsize,
    capacity: AtomicUsize,
    device: AtomicUsize,
    pool: AtomicUsize,
    traits: AtomicU32,
    /// The start of the slab that it was cut from, or zero if it is a whole allocation.
    slab: AtomicUsize,
}

impl Block {
    #[inline]
    pub fn base(&self) -> usize {
        self.base.load(Relaxed)
    }

    #[inline]
    pub fn slab(&self) -> usize {
        self.slab.load(Relaxed)
    }

    #[inline]
    pub fn key(&self) -> Key {
        Key {
            capacity: self.capacity.load(Relaxed),
            device: self.device.load(Relaxed),
            pool: self.pool.load(Relaxed),
            traits: self.traits(),
        }
    }

    #[inline]
    pub fn traits(&self) -> u32 {
        self.traits.load(Relaxed)
    }

    pub fn add_traits(&self, traits: u32) {
        self.traits.fetch_or(traits, Relaxed);
    }

    pub fn relabel(&self, pool: usize, traits: u32) {
        self.pool.store(pool, Relaxed);
        self.traits.store(traits, Relaxed);
    }

    /// What its latest allocation has asked for.
    pub fn size(&self) -> usize {
        self.size.load(Relaxed)
    }

    /// The bytes that the application has of it, if it has it.
    #[inline]
    pub fn lent_size(&self) -> Option<usize> {
        (self.lent.load(Acquire) != 0).then(|| self.size.load(Relaxed))
    }

    /// Gives the block to the application, and returns its start.
    #[inline]
    pub fn lend(&self, size: usize) -> usize {
        let base = self.base();
        self.size.store(size, Relaxed);
        self.lent.store(base, Release);
        base
    }

    /// Succeeds once for each loan, and only with the block's start. The caller then owns it.
    #[inline]
    pub fn take_back(&self, base: usize) -> bool {
        self.lent.compare_exchange(base, 0, AcqRel, Relaxed).is_ok()
    }
}

const LEVELS: usize = 20;

/// Each level's blocks are eight times as large as those of the one before.
fn level_of(capacity: usize) -> usize {
    let bits = usize::BITS - (capacity - 1).leading_zeros();
    bits.saturating_sub(7).div_ceil(3) as usize
}

#[inline]
fn cell(level: usize, address: usize) -> u64 {
    (address as u64) >> (6 + 3 * level) | (level as u64) << 58
}

#[derive(Default)]
struct Writer {
    spare_records: Vec<u32>,
    blocks_by_level: [usize; LEVELS],
}

#[derive(Default)]
pub struct Index {
    version: AtomicUsize,
    /// A bit for each level that has blocks.
    levels: AtomicU32,
    blocks: boxcar::Vec<Block>,
    starts: Table,
    cells: Table,
    writer: Mutex<Writer>,
}

impl Index {
    #[inline]
    pub fn block(&self, id: u32) -> &Block {
        &self.blocks[id as usize]
    }

    /// Every record, also those that describe no block now.
    pub fn records(&self) -> impl Iterator<Item = (u32, &Block)> {
        self.blocks.iter().map(|(id, block)| (id as u32, block))
    }

    /// What `read` makes of the block around `address`. It may run twice.
    #[inline]
    pub fn find<'a, T>(&'a self, address: usize, read: impl Fn(u32, &'a Block) -> T) -> Option<T> {
        let version = self.version.load(Acquire);
        let found = self.search(address).map(|(id, block)| read(id, block));
        fence(Acquire);
        if version.is_multiple_of(2) && self.version.load(Relaxed) == version {
            return found;
        }
        self.find_locked(address, read)
    }

    #[cold]
    fn find_locked<'a, T>(&'a self, at: usize, read: impl Fn(u32, &'a Block) -> T) -> Option<T> {
        let _writer = lock(&self.writer);
        self.search(at).map(|(id, block)| read(id, block))
    }

    #[inline(always)]
    fn search(&self, address: usize) -> Option<(u32, &Block)> {
        self.starts
            .find(address as u64, |id| self.around(id, address))
            .or_else(|| self.search_cells(address))
    }

    fn search_cells(&self, address: usize) -> Option<(u32, &Block)> {
        let mut levels = self.levels.load(Relaxed);
        while levels != 0 {
            let cell = cell(levels.trailing_zeros() as usize, address);
            if let Some(found) = self.cells.find(cell, |id| self.around(id, address)) {
                return Some(found);
            }
            levels &= levels - 1;
        }
        None
    }

    #[inline(always)]
    fn around(&self, id: u32, address: usize) -> Option<(u32, &Block)> {
        let block = self.blocks.get(id as usize)?;
        (address.wrapping_sub(block.base()) < block.capacity.load(Relaxed)).then_some((id, block))
    }

    /// Adds a block, which the caller owns.
    pub fn insert(&self, base: usize, key: Key, slab: usize) -> u32 {
        self.change(|writer| {
            let new = || self.blocks.push(Block::default()) as u32;
            let id = writer.spare_records.pop().unwrap_or_else(new);
            let (block, level) = (self.block(id), level_of(key.capacity));
            block.base.store(base, Relaxed);
            block.capacity.store(key.capacity, Relaxed);
            block.device.store(key.device, Relaxed);
            block.pool.store(key.pool, Relaxed);
            block.traits.store(key.traits, Relaxed);
            block.slab.store(slab, Relaxed);
            self.starts.insert(base as u64, id);
            let cells = cell(level, base)..=cell(level, base + (key.capacity - 1));
            cells.for_each(|cell| self.cells.insert(cell, id));
            writer.blocks_by_level[level] += 1;
            self.levels.fetch_or(1 << level, Relaxed);
            id
        })
    }

    /// Removes a block that the caller owns.
    pub fn remove(&self, id: u32) {
        let (base, capacity) = (self.block(id).base(), self.block(id).key().capacity);
        let level = level_of(capacity);
        self.change(|writer| {
            self.starts.remove(base as u64, id);
            let cells = cell(level, base)..=cell(level, base + (capacity - 1));
            cells.for_each(|cell| self.cells.remove(cell, id));
            writer.blocks_by_level[level] -= 1;
            if writer.blocks_by_level[level] == 0 {
                self.levels.fetch_and(!(1 << level), Relaxed);
            }
            writer.spare_records.push(id);
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut Writer) -> T) -> T {
        let mut writer = lock(&self.writer);
        let version = self.version.load(Relaxed);
        self.version.store(version | 1, Relaxed);
        fence(Release);
        let result = change(&mut writer);
        self.version.store((version | 1) + 1, Release);
        result
    }
}
