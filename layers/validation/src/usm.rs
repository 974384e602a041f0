//! The USM allocations, with the sizes that were asked for.

use crate::finding::Finding;
use crate::record::Record;
use crate::site::Site;
use crate::sync::{Link, slot_of};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

#[derive(Clone, Copy)]
pub struct Allocation {
    pub start: usize,
    pub size: usize,
    pub context: &'static Record,
    pub created: &'static Site,
    /// It is in quarantine.
    pub freed: Option<&'static Site>,
    bounds: &'static Bounds,
}

/// A live allocation's range, to be read without the lock. It is empty after a free, until another
/// allocation takes it over. A reader that races with that can only miss a finding.
#[derive(Default)]
#[repr(align(64))]
struct Bounds {
    start: AtomicUsize,
    end: AtomicUsize,
}

struct Index {
    by_start: BTreeMap<usize, Allocation>,
    spare: Vec<&'static Bounds>,
}

const CACHED: usize = 4096;

static INDEX: RwLock<Index> = RwLock::new(Index { by_start: BTreeMap::new(), spare: Vec::new() });
/// Where each pointer was last found.
static RECENT: [Link<Bounds>; CACHED] = [const { Link::none() }; CACHED];

fn read() -> RwLockReadGuard<'static, Index> {
    INDEX.read().unwrap_or_else(PoisonError::into_inner)
}

fn write() -> RwLockWriteGuard<'static, Index> {
    INDEX.write().unwrap_or_else(PoisonError::into_inner)
}

impl Allocation {
    pub fn end(&self) -> usize {
        self.start + self.size
    }

    /// Says where `pointer` is in it, as in `0x48 (8 bytes into 64 at 0x40)`.
    pub fn locate(&self, pointer: usize) -> String {
        let Self { start, size, .. } = self;
        match pointer - start {
            0 => format!("{pointer:#x}, an allocation of {size} bytes"),
            offset => format!("{pointer:#x}, at offset {offset} in an allocation of {size} bytes"),
        }
    }

    pub fn explain(&self, finding: Finding) -> Finding {
        finding.after("allocated", Some(self.created)).after("freed", self.freed)
    }
}

impl Index {
    fn last_before(&self, end: usize) -> Option<Allocation> {
        self.by_start.range(..end).next_back().map(|(_, it)| *it)
    }

    fn remove(&mut self, start: usize) {
        if let Some(Allocation { bounds, .. }) = self.by_start.remove(&start) {
            bounds.end.store(0, Relaxed);
            self.spare.push(bounds);
        }
    }
}

pub fn add(start: usize, size: usize, context: &'static Record, created: &'static Site) {
    let mut index = write();
    // Native code may have freed what was here.
    while let Some(stale) = index.last_before(start + size).filter(|it| it.end() > start) {
        index.remove(stale.start);
    }
    let bounds = index.spare.pop().unwrap_or_else(|| Box::leak(Box::default()));
    bounds.start.store(start, Relaxed);
    bounds.end.store(start + size, Relaxed);
    index.by_start.insert(start, Allocation { start, size, context, created, freed: None, bounds });
    RECENT[slot_of::<CACHED>(start)].set(Some(bounds));
}

pub fn remove(start: usize) {
    write().remove(start);
}

/// Marks the allocation as freed. Returns false if another thread was first.
pub fn mark_freed(start: usize, site: &'static Site) -> bool {
    let mut index = write();
    let Some(live) = index.by_start.get_mut(&start).filter(|it| it.freed.is_none()) else {
        return false;
    };
    live.bounds.end.store(0, Relaxed);
    live.freed = Some(site);
    true
}

/// A quick test that takes no lock. After a no, ask [`find`].
#[inline]
pub fn is_surely_live(pointer: usize, size: usize) -> bool {
    RECENT[slot_of::<CACHED>(pointer)].get().is_some_and(|bounds| {
        let end = bounds.end.load(Relaxed);
        bounds.start.load(Relaxed) <= pointer && pointer < end && size <= end - pointer
    })
}

/// The allocation that `pointer` is in, be it live or in quarantine.
pub fn find(pointer: usize) -> Option<Allocation> {
    let found = read().last_before(pointer.saturating_add(1)).filter(|it| pointer < it.end())?;
    RECENT[slot_of::<CACHED>(pointer)].set(Some(found.bounds));
    Some(found)
}

/// The freed allocation that `pointer` is in, unless it may also be the end of a live one.
#[inline]
pub fn find_freed(pointer: usize) -> Option<Allocation> {
    if pointer == 0 || is_surely_live(pointer, 0) {
        return None;
    }
    let freed = find(pointer).filter(|it| it.freed.is_some())?;
    find(pointer - 1).is_none_or(|before| before.freed.is_some()).then_some(freed)
}

pub fn live() -> Vec<Allocation> {
    read().by_start.values().filter(|it| it.freed.is_none()).copied().collect()
}
