//! What the pools of all contexts keep together, and which of it goes first.

use super::Pool;
use super::index::Key;
use super::limits::Limits;
use super::slabs::PAGE;
use crate::lock;
use crate::sync::NativeUse;
use crate::sync::reaper::{self, Chore, TICK};
use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

/// What even a program with little memory in use may have kept for it.
pub(super) const ALLOWANCE: usize = 32 << 20;

/// A block goes back when it has lain on a free list for a whole round of this many ticks.
pub(super) const TICKS_A_ROUND: u64 = 3000 / TICK.as_millis() as u64;

/// A driver spends at least a page on a block, and this also bounds the number of blocks.
#[inline]
pub fn cost(key: &Key) -> usize {
    key.capacity.max(PAGE)
}

/// Its figures are sums of [`cost`].
#[derive(Default)]
pub struct Budget {
    /// All blocks.
    pub held: AtomicUsize,
    /// Freed blocks that wait for work.
    pub pending: AtomicUsize,
    /// Blocks on free lists. Those in thread caches count as in use.
    kept: AtomicUsize,
    /// The most that the program has had in use.
    peak: AtomicUsize,
    /// Orders blocks by age. It moves with each allocation of a driver, and with each round.
    clock: AtomicU64,
    ticks: AtomicU64,
    /// The clock at the start of this round.
    round: AtomicU64,
    /// By the address of their pool.
    members: Mutex<BTreeMap<usize, Arc<Pool>>>,
    is_reaped: bool,
}

impl Budget {
    /// One whose chore the reaper does.
    pub fn reaped() -> Arc<Self> {
        Arc::new(Self { is_reaped: true, ..Self::default() })
    }

    pub fn add_block(self: &Arc<Self>, key: &Key) {
        self.held.fetch_add(cost(key), Relaxed);
        if self.is_reaped {
            crate::heap::reserve();
            reaper::add(self.clone());
        }
    }

    pub fn join(&self, pool: &Arc<Pool>) {
        lock(&self.members).insert(Arc::as_ptr(pool).addr(), pool.clone());
    }

    /// Returns when no other thread is visiting the pool any more.
    pub fn leave(&self, pool: &Pool) {
        *pool.is_open.write() = false;
        lock(&self.members).remove(&std::ptr::from_ref(pool).addr());
    }

    /// A visit may wait for a device, or visit the same pool again. It holds up only that pool's end.
    pub fn visit_all(&self, mut visit: impl FnMut(&Pool)) {
        let after = |address: usize| {
            let members = lock(&self.members);
            members.range((Excluded(address), Unbounded)).next().map(|it| (*it.0, it.1.clone()))
        };
        for (_, pool) in std::iter::successors(after(0), |it| after(it.0)) {
            if let Some(_open) = pool.is_open.try_read_recursive().filter(|is_open| **is_open) {
                visit(&pool);
            }
        }
    }

    pub fn now(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    pub fn advance(&self) -> u64 {
        self.clock.fetch_add(1, Relaxed) + 1
    }

    pub fn kept(&self) -> usize {
        self.kept.load(Relaxed)
    }

    /// Returns what the program has in use, with `more` that it is about to get.
    pub fn note_peak(&self, more: usize) -> usize {
        let freed = self.kept() + self.pending.load(Relaxed);
        let in_use = self.held.load(Relaxed).saturating_sub(freed) + more;
        if in_use > self.peak.load(Relaxed) {
            self.peak.fetch_max(in_use, Relaxed);
        }
        in_use
    }

    /// How much freed memory there may be beside a new block of `size`.
    pub fn room(&self, size: usize, limits: &Limits) -> usize {
        let Some(most) = limits.total else { return limits.kept };
        let in_use = self.note_peak(0).saturating_add(size);
        let peak = self.peak.load(Relaxed).max(in_use);
        peak.saturating_add(peak / 2 + ALLOWANCE).min(most).saturating_sub(in_use)
    }

    pub fn refund(&self, key: &Key) {
        self.kept.fetch_sub(cost(key), Relaxed);
    }

    /// Makes room for a block within `limit`, if older ones can give way.
    pub fn admit(&self, key: &Key, limit: usize) -> bool {
        let Some(room) = limit.checked_sub(cost(key)) else { return false };
        let add = |kept| (kept <= room).then(|| kept + cost(key));
        let charge = || self.kept.fetch_update(Relaxed, Relaxed, add).is_ok();
        charge() || {
            self.trim(room);
            charge()
        }
    }

    /// Gives back the oldest blocks, if more than `most` is kept.
    pub fn trim(&self, most: usize) {
        // A little more than needed, so that the next calls do not search again.
        let goal = if self.kept() > most { most - most / 16 } else { return };
        while self.kept() > goal {
            let mut oldest = u64::MAX;
            self.visit_all(|pool| oldest = oldest.min(pool.free_lists.oldest()));
            if oldest == u64::MAX {
                return;
            }
            let cutoff = oldest + self.now().saturating_sub(oldest) / 4;
            self.visit_all(|pool| {
                pool.evict(|_, since| since <= cutoff && self.kept() > goal);
            });
        }
    }
}

impl Chore for Budget {
    fn run(&self) {
        let is_new_round = (self.ticks.fetch_add(1, Relaxed) + 1).is_multiple_of(TICKS_A_ROUND);
        let last_round = is_new_round.then(|| self.round.swap(self.advance(), Relaxed));
        self.visit_all(|pool| {
            // There a free may wait for native code, or meet its commands unprepared.
            if pool.tracker.native_use() == NativeUse::Unseen {
                return;
            }
            pool.collect();
            pool.collect_ordered();
            if let Some(last_round) = last_round {
                pool.evict(|_, since| since < last_round);
                pool.free_lists.empty_caches().for_each(|id| _ = pool.keep(id));
            }
        });
    }

    fn is_done(&self) -> bool {
        self.held.load(Relaxed) == 0
    }
}
