//! What the pools of all contexts keep together, and which of it goes first.

use super::index::Key;
use super::slabs::PAGE;
use super::{Pool, Source};
use crate::lock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

/// Shows a context to a visitor, unless it is gone.
pub type Member = Arc<dyn Fn(&mut dyn FnMut(&dyn Source)) + Send + Sync>;

/// A driver spends at least a page on a block, and this also bounds the number of blocks.
#[inline]
pub fn cost(key: &Key) -> usize {
    key.capacity.max(PAGE)
}

pub struct Budget {
    /// The cost of all blocks on shelves, but for those in trays.
    kept: AtomicUsize,
    /// Counts the driver's allocations. Only they make old blocks worth giving back.
    clock: AtomicU64,
    /// By the address of their pool.
    members: Mutex<Vec<(usize, Member)>>,
}

impl Budget {
    pub const fn new() -> Self {
        Self {
            kept: AtomicUsize::new(0),
            clock: AtomicU64::new(0),
            members: Mutex::new(Vec::new()),
        }
    }

    pub fn join(&self, pool: &Pool, member: Member) {
        lock(&self.members).push((std::ptr::from_ref(pool).addr(), member));
    }

    pub fn leave(&self, pool: &Pool) {
        lock(&self.members).retain(|(address, _)| *address != std::ptr::from_ref(pool).addr());
    }

    /// No lock is held meanwhile: a visit may wait for a device, or end up destroying a context.
    pub fn visit_all(&self, mut visit: impl FnMut(&dyn Source)) {
        let members = lock(&self.members).clone();
        members.iter().for_each(|(_, member)| member(&mut visit));
    }

    pub fn now(&self) -> u64 {
        self.clock.load(Relaxed)
    }

    pub fn tick(&self) {
        self.clock.fetch_add(1, Relaxed);
    }

    pub fn kept(&self) -> usize {
        self.kept.load(Relaxed)
    }

    /// Counts a block that has to be kept, whatever the limit.
    pub fn overdraw(&self, key: &Key) {
        self.kept.fetch_add(cost(key), Relaxed);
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
            // A little more than needed, so that the next frees do not search again.
            self.trim(room - room / 16);
            charge()
        }
    }

    /// Gives back the oldest blocks that no work uses, until at most `goal` is kept.
    #[cold]
    fn trim(&self, goal: usize) {
        self.visit_all(|source| source.pool().look_if_waiting(source));
        while self.kept() > goal {
            let mut oldest = u64::MAX;
            self.visit_all(|source| {
                source.pool().evict(source, |block| {
                    oldest = if block.is_in_use { oldest } else { oldest.min(block.since) };
                    false
                });
            });
            if oldest == u64::MAX {
                return;
            }
            let cutoff = oldest + self.now().saturating_sub(oldest) / 4;
            self.visit_all(|source| {
                source.pool().evict(source, |block| {
                    !block.is_in_use && block.since <= cutoff && self.kept() > goal
                });
            });
        }
    }
}
