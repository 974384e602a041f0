//! The freed blocks that no work uses.
//!
//! Each thread frees into one of several stripes, and looks there first. A stripe has a cache of
//! single small blocks, which takes no lock, and behind its own lock a list for each key.

use super::index::Key;
use super::table::hash;
use crate::lock;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicUsize};

const STRIPES: usize = 16;
const CACHE_ENTRIES: usize = 32;
pub const ALL_CACHE_ENTRIES: usize = STRIPES * CACHE_ENTRIES;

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

/// Room for one block. It holds the block's number counted from 1.
#[derive(Default)]
pub struct CacheEntry(AtomicU32);

impl CacheEntry {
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

/// Blocks with the time of their free on the budget's clock, oldest first.
type Lists = FxHashMap<Key, VecDeque<(u32, u64)>>;

#[derive(Default)]
#[repr(align(128))]
struct Stripe {
    cache: [CacheEntry; CACHE_ENTRIES],
    lists: Mutex<Lists>,
}

#[derive(Default)]
pub struct FreeLists {
    stripes: Box<[Stripe; STRIPES]>,
    /// A bit for each stripe that has ever had a list.
    used: AtomicU32,
}

impl FreeLists {
    /// This thread's entry for `key`, which it shares with other keys.
    #[inline]
    pub fn cache(&self, key: &Key) -> &CacheEntry {
        let mixed = (key.capacity ^ key.pool ^ (key.device << 16)) as u64;
        let entry = hash(mixed ^ u64::from(key.traits)) as usize % CACHE_ENTRIES;
        &self.stripes[own_stripe()].cache[entry]
    }

    pub fn empty_caches(&self) -> impl Iterator<Item = u32> {
        self.stripes.iter().flat_map(|stripe| &stripe.cache).filter_map(CacheEntry::take)
    }

    /// The lists of each stripe, this thread's first.
    fn all(&self) -> impl Iterator<Item = &Mutex<Lists>> {
        let (own, used) = (own_stripe(), self.used.load(Relaxed));
        let stripes = (own..own + STRIPES).map(|stripe| stripe % STRIPES);
        stripes.filter(move |it| used & 1 << it != 0).map(|it| &self.stripes[it].lists)
    }

    /// It is false if the heap has no room for that.
    pub fn put(&self, key: Key, block: u32, now: u64) -> bool {
        let stripe = own_stripe();
        if self.used.load(Relaxed) & 1 << stripe == 0 {
            self.used.fetch_or(1 << stripe, Relaxed);
        }
        let mut lists = lock(&self.stripes[stripe].lists);
        lists.try_reserve(1).is_ok() && {
            let list = lists.entry(key).or_default();
            list.try_reserve(1).map(|()| list.push_back((block, now))).is_ok()
        }
    }

    /// The newest, which is the likeliest to be in a processor's cache.
    pub fn take(&self, key: &Key) -> Option<u32> {
        self.all().find_map(|lists| Some(lock(lists).get_mut(key)?.pop_back()?.0))
    }

    /// Takes all blocks of a key that will not come again.
    pub fn remove(&self, key: &Key) -> impl Iterator<Item = u32> {
        self.all().filter_map(|lists| lock(lists).remove(key)).flatten().map(|(block, _)| block)
    }

    /// Of the lists whose key `counts`. The caches hold too little to matter.
    pub fn bytes(&self, counts: impl Fn(&Key) -> bool) -> usize {
        let of_list = |(key, list): (&Key, &VecDeque<_>)| {
            if counts(key) { key.capacity * list.len() } else { 0 }
        };
        self.all().map(|lists| lock(lists).iter().map(of_list).sum::<usize>()).sum()
    }

    /// The time of the earliest free, or the greatest number.
    pub fn oldest(&self) -> u64 {
        let oldest =
            |lists| lock::<Lists>(lists).values().filter_map(|it| Some(it.front()?.1)).min();
        self.all().filter_map(oldest).min().unwrap_or(u64::MAX)
    }

    /// Takes each key's oldest blocks while `goes` agrees, as many as fit without the heap.
    pub fn take_some(&self, mut goes: impl FnMut(&Key, u64) -> bool) -> SmallVec<[u32; 256]> {
        let mut taken = SmallVec::<[u32; 256]>::new();
        for lists in self.all() {
            lock(lists).retain(|key, list| {
                while taken.len() < taken.inline_size()
                    && let Some((block, _)) = list.pop_front_if(|(_, since)| goes(key, *since))
                {
                    taken.push(block);
                }
                !list.is_empty()
            });
        }
        taken
    }
}
