//! The blocks that the application has freed.
//!
//! Each thread frees into one of several stripes, and looks there first. A stripe has a tray of
//! single small blocks, which takes no lock, and behind its own lock a queue for each key.

use super::index::Key;
use super::table::hash;
use crate::lock;
use crate::progress::{Gauges, Mark};
use rustc_hash::FxHashMap;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard};

const STRIPES: usize = 16;
const TRAY_SLOTS: usize = 32;
pub const ALL_TRAY_SLOTS: usize = STRIPES * TRAY_SLOTS;

/// This thread's stripe. Threads take them in turn.
#[inline]
fn own_stripe() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static STRIPE: Cell<usize> = const { Cell::new(STRIPES) });
    STRIPE.with(|stripe| {
        if stripe.get() == STRIPES {
            stripe.set(THREADS.fetch_add(1, Relaxed) % STRIPES);
        }
        stripe.get() % STRIPES
    })
}

/// A place for one block that no work uses. It holds the block's number counted from 1.
#[derive(Default)]
pub struct Slot(AtomicU32);

impl Slot {
    #[inline]
    pub fn take(&self) -> Option<u32> {
        (self.0.load(Relaxed) != 0).then(|| self.0.swap(0, AcqRel))?.checked_sub(1)
    }

    /// Returns the block that was there.
    #[inline]
    pub fn put(&self, block: u32) -> Option<u32> {
        self.0.swap(block + 1, AcqRel).checked_sub(1)
    }
}

struct Kept {
    block: u32,
    /// When it was freed, on the budget's clock.
    since: u64,
    /// Where the queues stood that may still use it.
    marks: Vec<Mark>,
}

/// What an eviction knows of the oldest block of a key.
pub struct Candidate<'a> {
    pub key: &'a Key,
    pub since: u64,
    pub is_in_use: bool,
}

#[derive(Default)]
struct Stock {
    /// Oldest first. What one waits for, all later ones do too.
    by_key: FxHashMap<Key, VecDeque<Kept>>,
    /// Empty lists with room, so that a warm free allocates nothing.
    spare_marks: Vec<Vec<Mark>>,
}

#[derive(Default)]
#[repr(align(128))]
struct Stripe {
    tray: [Slot; TRAY_SLOTS],
    stock: Mutex<Stock>,
}

#[derive(Default)]
pub struct Shelves {
    stripes: Box<[Stripe; STRIPES]>,
    /// A bit for each stripe that has ever had stock.
    stocked: AtomicU32,
}

impl Shelves {
    /// This thread's slot for `key`, which it shares with other keys.
    #[inline]
    pub fn slot(&self, key: &Key) -> &Slot {
        let mixed = (key.capacity ^ key.pool ^ (key.device << 16)) as u64;
        let slot = hash(mixed ^ u64::from(key.traits)) as usize % TRAY_SLOTS;
        &self.stripes[own_stripe()].tray[slot]
    }

    pub fn empty_trays(&self) -> impl Iterator<Item = u32> {
        self.stripes.iter().flat_map(|stripe| &stripe.tray).filter_map(Slot::take)
    }

    /// The stock of each stripe, this thread's first.
    fn stocks(&self) -> impl Iterator<Item = &Mutex<Stock>> {
        let (own, stocked) = (own_stripe(), self.stocked.load(Relaxed));
        let stripes = (own..own + STRIPES).map(|stripe| stripe % STRIPES);
        stripes.filter(move |it| stocked & 1 << it != 0).map(|it| &self.stripes[it].stock)
    }

    #[inline]
    fn own_stock(&self) -> MutexGuard<'_, Stock> {
        let stripe = own_stripe();
        if self.stocked.load(Relaxed) & 1 << stripe == 0 {
            self.stocked.fetch_or(1 << stripe, Relaxed);
        }
        lock(&self.stripes[stripe].stock)
    }

    /// Keeps a block that no work uses, which is before all that wait.
    pub fn put_idle(&self, key: Key, block: u32, now: u64) {
        let Stock { by_key, spare_marks } = &mut *self.own_stock();
        let (blocks, marks) =
            (by_key.entry(key).or_default(), spare_marks.pop().unwrap_or_default());
        let since = blocks.front().map_or(now, |oldest| oldest.since);
        blocks.push_front(Kept { block, since, marks });
    }

    /// Keeps a block until the queues have passed the point where they stand now.
    pub fn put(&self, key: Key, block: u32, since: u64, gauges: &Gauges) {
        let mut stock = self.own_stock();
        let mut marks = stock.spare_marks.pop().unwrap_or_default();
        marks.extend(gauges.marks());
        stock.by_key.entry(key).or_default().push_back(Kept { block, since, marks });
    }

    /// A block that no work uses, or else the number of those that wait.
    pub fn take(&self, key: &Key, gauges: &Gauges) -> Result<u32, usize> {
        let mut waiting = 0;
        for stock in self.stocks() {
            let Stock { by_key, spare_marks } = &mut *lock(stock);
            let Some(blocks) = by_key.get_mut(key) else { continue };
            let is_clear = |kept: &mut Kept| gauges.have_passed(&kept.marks);
            // The newest is the likeliest to be in a cache.
            match blocks.pop_back_if(is_clear).or_else(|| blocks.pop_front_if(is_clear)) {
                Some(mut kept) => {
                    kept.marks.clear();
                    spare_marks.push(kept.marks);
                    return Ok(kept.block);
                }
                None => waiting += blocks.len(),
            }
        }
        Err(waiting)
    }

    pub fn has_waiting(&self, gauges: &Gauges) -> bool {
        let waits = |kept: &Kept| !gauges.have_passed(&kept.marks);
        self.stocks().any(|it| lock(it).by_key.values().filter_map(VecDeque::back).any(waits))
    }

    /// Takes each key's oldest blocks while `goes` agrees. Work may still use those with `true`.
    pub fn evict(
        &self,
        gauges: &Gauges,
        mut goes: impl FnMut(&Candidate) -> bool,
    ) -> Vec<(u32, bool)> {
        let mut evicted = Vec::new();
        for stock in self.stocks() {
            lock(stock).by_key.retain(|key, blocks| {
                while let Some(&Kept { block, since, ref marks }) = blocks.front() {
                    let is_in_use = !gauges.have_passed(marks);
                    if !goes(&Candidate { key, since, is_in_use }) {
                        break;
                    }
                    evicted.push((block, is_in_use));
                    blocks.pop_front();
                }
                !blocks.is_empty()
            });
        }
        evicted
    }
}
