//! How blocks leave a pool: for the context's free lists, or for the driver.

use super::account_key;
use crate::lock;
use crate::usm::Pool;
use crate::usm::index::{Block, Key};
use crate::usm::request::{ONCE, ORDERED, size_class};
use std::sync::atomic::Ordering::Relaxed;

impl Pool {
    /// Closes the account of a block that the application has given up out of queue order.
    #[cold]
    pub(in crate::usm) fn leave_order(&self, block: &Block) {
        let mut books = lock(&self.ordered.books);
        books.end_use(block);
        books.discharge(block);
        self.unlabel(block);
    }

    /// Makes it a block of the context's, which is kept only if a plain allocation could have got it.
    fn unlabel(&self, block: &Block) {
        let Key { capacity, pool, traits, .. } = block.key();
        let is_usual = capacity == size_class(capacity) && capacity <= self.largest();
        let pool = if traits & ORDERED == 0 { pool } else { 0 };
        block.relabel(pool, traits & !ORDERED | if is_usual { 0 } else { ONCE });
    }

    /// For a block in no account, of which it is not known what work uses it.
    pub(super) fn abandon(&self, id: u32) {
        let block = self.index.block(id);
        block.relabel(0, block.traits() | ONCE);
        self.retire(id);
    }

    pub(in crate::usm) fn has_ordered_frees(&self) -> bool {
        self.ordered.has_pending.load(Relaxed)
    }

    /// Learns which frees have ended, and says whether any were pending.
    pub(super) fn look_at_frees(&self, is_thorough: bool) -> bool {
        if !self.has_ordered_frees() {
            return false;
        }
        let mut books = lock(&self.ordered.books);
        let failed = books.freed.look(is_thorough);
        failed.iter().for_each(|id| books.discharge(self.index.block(*id)));
        self.ordered.has_pending.store(books.freed.has_pending(), Relaxed);
        drop(books);
        failed.into_iter().for_each(|id| self.abandon(id));
        true
    }

    /// Gives the context's pool the idle blocks beyond each threshold. One pool may need room for
    /// more bytes under its maximum.
    pub(super) fn release_excess(&self, needs: Option<(usize, usize)>) {
        let mut books = lock(&self.ordered.books);
        let pools = books.freed.take_unchecked().into_iter().map(|pool| (pool, 0)).chain(needs);
        let excess = |(pool, more)| books.take_idle(pool, |account, _| account.has_excess(more));
        let excess = Vec::from_iter(pools.flat_map(excess));
        drop(books);
        for id in excess {
            self.unlabel(self.index.block(id));
            _ = self.keep(id);
        }
    }

    pub(in crate::usm) fn collect_ordered(&self) {
        if self.ordered.is_used.load(Relaxed) {
            self.look_at_frees(false);
            self.release_excess(None);
        }
    }

    /// What the pool has let go before waits on the context's free lists, so that goes too.
    pub fn trim(&self, pool: usize, device: Option<usize>, keep: usize) {
        self.collect_ordered();
        let idle = lock(&self.ordered.books)
            .take_idle(pool, |it, capacity| it.reserved.now.saturating_sub(capacity) >= keep);
        self.give_back_all(idle.into_iter());
        self.evict(|key, _| {
            key.pool == 0 && device.is_none_or(|device| [device, 0].contains(&key.device))
        });
    }

    /// Gives the driver the freed blocks that no work uses, and says whether there were any.
    pub(in crate::usm) fn give_back_ordered(&self) -> bool {
        self.look_at_frees(true);
        let mut books = lock(&self.ordered.books);
        let pools = Vec::from_iter(books.accounts.keys().copied());
        let all = pools.into_iter().chain([0]).flat_map(|pool| books.take_idle(pool, |_, _| true));
        let idle = Vec::from_iter(all);
        drop(books);
        self.give_back_all(idle.into_iter())
    }

    /// Takes the freed blocks out of a pool that has ended. Each goes to the driver after its free.
    pub(in crate::usm) fn end_account(&self, pool: usize) {
        let mut books = lock(&self.ordered.books);
        books.accounts.remove(&pool);
        books.current.retain(|_, (current, _)| *current != pool);
        while let Some(taken) = books.freed.take_any(pool) {
            let block = self.index.block(taken.block);
            block.relabel(0, block.traits() | ONCE);
            books.freed.put_back(taken, account_key(block));
        }
    }
}
