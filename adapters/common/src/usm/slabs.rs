//! The memory of an application's own pool, which UR wants on pages of its own and taken from the
//! driver in pieces of a stated size. Blocks are cut from such a slab one after the other, and it
//! goes back with the last of them.

use super::index::Key;
use super::request::{GRAIN, ONCE};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

pub const PAGE: usize = 4096;

/// That of the largest type, `long16`.
const DEFAULT_ALIGN: usize = 128;

struct Slab {
    end: usize,
    uncut: Range<usize>,
    blocks: usize,
    family: Key,
}

impl Slab {
    fn cut(&mut self, capacity: usize, align: usize) -> Option<usize> {
        let align = if align == 0 { DEFAULT_ALIGN } else { align.max(GRAIN) };
        let base = self.uncut.start.checked_next_multiple_of(align)?;
        self.uncut.start = base.checked_add(capacity).filter(|end| *end <= self.uncut.end)?;
        self.blocks += 1;
        Some(base)
    }
}

/// The bytes to ask the driver for, so that whole pages among them hold `capacity`. Drivers
/// differ in how far they align.
pub fn slab_size(capacity: usize, align: usize) -> usize {
    let pages = capacity.checked_next_multiple_of(PAGE);
    pages.and_then(|pages| pages.checked_add(align.max(PAGE))).unwrap_or(usize::MAX)
}

fn family(key: &Key) -> Key {
    Key { capacity: 0, traits: key.traits & !ONCE, ..*key }
}

#[derive(Default)]
pub struct Slabs {
    by_start: BTreeMap<usize, Slab>,
    /// The slab that is being cut, for each kind of memory of each pool.
    open: FxHashMap<Key, usize>,
}

impl Slabs {
    /// The start of a new block and that of its slab, if an open one has room.
    pub fn cut(&mut self, key: &Key, align: usize) -> Option<(usize, usize)> {
        let start = *self.open.get(&family(key))?;
        Some((self.by_start.get_mut(&start)?.cut(key.capacity, align)?, start))
    }

    /// Cuts a first block from new memory of at least [`slab_size`]. With `is_open`, more may follow.
    pub fn add(&mut self, memory: Range<usize>, key: &Key, align: usize, is_open: bool) -> usize {
        let uncut = memory.start.next_multiple_of(PAGE)..memory.end / PAGE * PAGE;
        let mut slab = Slab { end: memory.end, uncut, blocks: 0, family: family(key) };
        let base = slab.cut(key.capacity, align).expect("a new slab has room");
        let open = self.open.get(&family(key)).map(|start| &self.by_start[start]);
        if is_open && open.is_none_or(|open| open.uncut.len() < slab.uncut.len()) {
            self.open.insert(family(key), memory.start);
        }
        self.by_start.insert(memory.start, slab);
        base
    }

    /// Notes that a block is gone, and says whether that was the slab's last.
    pub fn leave(&mut self, start: usize) -> bool {
        let Some(slab) = self.by_start.get_mut(&start) else { return false };
        slab.blocks -= 1;
        if slab.blocks > 0 {
            return false;
        }
        if self.open.get(&slab.family) == Some(&start) {
            self.open.remove(&slab.family);
        }
        self.by_start.remove(&start).is_some()
    }

    /// Cuts no more blocks like this one from the present slab.
    pub fn close(&mut self, key: &Key) {
        self.open.remove(&family(key));
    }

    pub fn cover(&self, address: usize) -> bool {
        self.by_start.range(..=address).next_back().is_some_and(|(_, slab)| address < slab.end)
    }
}
