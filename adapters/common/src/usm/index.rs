//! Finds the block that an address lies in, with no lock, in a time that does not grow with their
//! number.
//!
//! One table has each block's start. For other addresses, blocks are sorted by size into levels,
//! and each level cuts the address space into cells about as large as its blocks. A second table
//! has the at most three cells that a block touches.
//!
//! Blocks come and go only with a call of the driver. That happens under a lock, while a version is
//! odd; a reader that sees the version change takes the lock too.

use super::table::{Table, try_filled};
use crate::primitives::{AtomicU32, AtomicUsize, FIRST_TABLE_BITS, Mutex, fence, lock};
use std::collections::TryReserveError;
use std::sync::OnceLock;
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
    /// The epoch of its latest allocation, or an earlier one.
    born: AtomicU32,
    /// The start of the slab that it was cut from, or zero if it is a whole allocation.
    slab: AtomicUsize,
}

impl Block {
    #[inline]
    pub fn base(&self) -> usize {
        self.base.load(Relaxed)
    }

    #[inline]
    pub fn bytes(&self) -> std::ops::Range<usize> {
        self.base()..self.base() + self.capacity.load(Relaxed)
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

    pub fn born(&self) -> u64 {
        self.born.load(Relaxed).into()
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
    pub fn lend(&self, size: usize, epoch: u64) -> usize {
        let base = self.base();
        self.born.store(epoch.try_into().unwrap_or(u32::MAX), Relaxed);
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
    records: u32,
    /// It has room for all records.
    spare_records: Vec<u32>,
    blocks_by_level: [usize; LEVELS],
}

#[derive(Default)]
pub struct Index {
    version: AtomicUsize,
    /// A bit for each level that has blocks.
    levels: AtomicU32,
    /// Each twice as long as the one before. Records never move, since readers take no lock.
    chunks: [OnceLock<Box<[Block]>>; 32 - FIRST_TABLE_BITS],
    starts: Table,
    cells: Table,
    writer: Mutex<Writer>,
}

/// The chunk of a record, and its position there.
#[inline]
fn locate(id: u32) -> (usize, usize) {
    let number = id as usize + (1 << FIRST_TABLE_BITS);
    let bits = number.ilog2() as usize;
    (bits - FIRST_TABLE_BITS, number - (1 << bits))
}

impl Index {
    #[inline]
    fn record(&self, id: u32) -> Option<&Block> {
        let (chunk, position) = locate(id);
        self.chunks.get(chunk)?.get()?.get(position)
    }

    #[inline]
    pub fn block(&self, id: u32) -> &Block {
        self.record(id).expect("the index has given out this number")
    }

    pub fn blocks(&self) -> impl Iterator<Item = (u32, &Block)> {
        let records = (0..lock(&self.writer).records).map(|id| (id, self.block(id)));
        records.filter(|(_, block)| block.capacity.load(Relaxed) > 0)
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

    #[inline]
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

    #[inline]
    fn around(&self, id: u32, address: usize) -> Option<(u32, &Block)> {
        let block = self.record(id)?;
        (address.wrapping_sub(block.base()) < block.capacity.load(Relaxed)).then_some((id, block))
    }

    /// Adds a block, which the caller owns. `reserve` is told how many records there are then.
    pub fn insert(
        &self,
        base: usize,
        key: Key,
        slab: usize,
        reserve: impl FnOnce(usize) -> Result<(), TryReserveError>,
    ) -> Result<u32, TryReserveError> {
        self.change(|writer| {
            self.starts.reserve(1)?;
            self.cells.reserve(3)?;
            let id = writer.spare_records.pop().map_or_else(|| self.grow(writer, reserve), Ok)?;
            let (block, level) = (self.block(id), level_of(key.capacity));
            block.base.store(base, Relaxed);
            block.capacity.store(key.capacity, Relaxed);
            block.device.store(key.device, Relaxed);
            block.pool.store(key.pool, Relaxed);
            block.traits.store(key.traits, Relaxed);
            block.born.store(0, Relaxed);
            block.slab.store(slab, Relaxed);
            self.starts.insert(base as u64, id);
            let cells = cell(level, base)..=cell(level, base + (key.capacity - 1));
            cells.for_each(|cell| self.cells.insert(cell, id));
            writer.blocks_by_level[level] += 1;
            self.levels.fetch_or(1 << level, Relaxed);
            Ok(id)
        })
    }

    fn grow(
        &self,
        writer: &mut Writer,
        reserve: impl FnOnce(usize) -> Result<(), TryReserveError>,
    ) -> Result<u32, TryReserveError> {
        let (id, count) = (writer.records, writer.records as usize + 1);
        if let (chunk, 0) = locate(id)
            && self.chunks[chunk].get().is_none()
        {
            _ = self.chunks[chunk].set(try_filled(1 << (FIRST_TABLE_BITS + chunk))?);
        }
        writer.spare_records.try_reserve(count)?;
        reserve(count)?;
        writer.records += 1;
        Ok(id)
    }

    /// If the record describes a block of `pool`, takes that out of it and adds `traits`. Returns
    /// the key that it had.
    pub fn detach(&self, id: u32, pool: usize, traits: u32) -> Option<Key> {
        let (_writer, block) = (lock(&self.writer), self.block(id));
        let key = Some(block.key()).filter(|key| key.capacity > 0 && key.pool == pool)?;
        block.add_traits(traits);
        block.pool.store(0, Relaxed);
        Some(key)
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
            self.block(id).capacity.store(0, Relaxed);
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
