//! How blocks leave a pool: for the context's shelves, or for the driver.

use super::accounts::Account;
use super::place_of;
use crate::lock;
use crate::pool::index::{Block, Key};
use crate::pool::request::{ONCE, ORDERED, size_class};
use crate::pool::{Pool, Source};
use std::sync::atomic::Ordering::Relaxed;

impl Pool {
    /// Closes the account of a block that the application has given up out of queue order.
    #[cold]
    pub(in crate::pool) fn leave_order(&self, block: &Block) {
        let mut books = lock(&self.ordered.books);
        books.end_use(block);
        books.discharge(block);
        self.unlabel(block);
    }

    /// Makes it a block of the context's, which is kept only if a plain allocation could have got it.
    fn unlabel(&self, block: &Block) {
        let Key { capacity, pool, traits, .. } = block.key();
        let is_usual = capacity == size_class(capacity) && capacity <= self.largest.load(Relaxed);
        let pool = if traits & ORDERED == 0 { pool } else { 0 };
        block.relabel(pool, traits & !ORDERED | if is_usual { 0 } else { ONCE });
    }

    pub(in crate::pool) fn has_pending_frees(&self) -> bool {
        self.ordered.has_pending.load(Relaxed)
    }

    /// Learns which frees have ended, and says whether any were pending.
    pub(super) fn look_at_frees(&self) -> bool {
        if !self.has_pending_frees() {
            return false;
        }
        let mut books = lock(&self.ordered.books);
        let failed = books.freed.look();
        failed.iter().for_each(|id| books.discharge(self.index.block(*id)));
        self.ordered.has_pending.store(books.freed.has_pending(), Relaxed);
        drop(books);
        failed.into_iter().for_each(|id| self.keep_until_passed(id));
        true
    }

    /// Gives the context's pool the idle blocks beyond each threshold. One pool may need room for
    /// more bytes under its maximum.
    pub(super) fn collect(&self, source: &dyn Source, needs: Option<(usize, usize)>) {
        if needs.is_none() {
            self.look_at_frees();
        }
        let more = |pool| needs.filter(|it| it.0 == pool).map_or(0, |it| it.1);
        let excess = lock(&self.ordered.books).take_idle(|pool, it, _| it.has_excess(more(pool)));
        for id in excess {
            self.unlabel(self.index.block(id));
            self.shelve_idle(source, id);
        }
    }

    pub(in crate::pool) fn collect_if_used(&self, source: &dyn Source) {
        if self.ordered.is_used.load(Relaxed) {
            self.collect(source, None);
        }
    }

    /// What the pool has let go before waits on the context's shelves, so that goes too.
    pub fn trim(&self, source: &dyn Source, pool: usize, device: Option<usize>, keep: usize) {
        self.collect(source, None);
        self.give_back_idle(source, |its, account, capacity| {
            its == pool && account.reserved.now.saturating_sub(capacity) >= keep
        });
        self.evict(source, |block| {
            let is_near = device.is_none_or(|device| [device, 0].contains(&block.key.device));
            !block.is_in_use && block.key.pool == 0 && is_near
        });
    }

    fn give_back_idle(
        &self,
        source: &dyn Source,
        goes: impl Fn(usize, &Account, usize) -> bool,
    ) -> bool {
        let idle = lock(&self.ordered.books).take_idle(goes);
        idle.iter().for_each(|id| _ = self.give_back(source, *id, false));
        !idle.is_empty()
    }

    /// Gives the driver the freed blocks that no work uses, and with `waits` the others too. Says
    /// whether there were any.
    pub(in crate::pool) fn give_back_freed(&self, source: &dyn Source, waits: bool) -> bool {
        self.look_at_frees();
        let had_idle = self.give_back_idle(source, |_, _, _| true);
        let mut books = lock(&self.ordered.books);
        let busy = books.freed.take_all(|_| waits);
        busy.iter().for_each(|taken| books.discharge(self.index.block(taken.block)));
        drop(books);
        busy.iter().for_each(|taken| _ = self.give_back(source, taken.block, true));
        had_idle || !busy.is_empty()
    }

    /// Takes every block out of a pool that has ended. Each goes to the driver after its free.
    pub(in crate::pool) fn end_account(&self, source: &dyn Source, pool: usize) {
        let mut books = lock(&self.ordered.books);
        books.accounts.remove(&pool);
        books.current.retain(|_, (current, _)| *current != pool);
        let leave = |block: &Block| block.relabel(0, block.traits() | ONCE);
        for (_, block) in self.index.records() {
            if block.lent_size().is_some() && block.key().pool == pool {
                leave(block);
            }
        }
        for taken in books.freed.take_all(|id| self.index.block(id).key().pool == pool) {
            let block = self.index.block(taken.block);
            leave(block);
            books.freed.put_back(taken, place_of(block));
        }
        drop(books);
        self.collect(source, None);
    }
}
