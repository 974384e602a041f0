//! Allocation in queue order.
//!
//! A pool with a handle borrows blocks from the context's. One that is freed waits here with the
//! event of its free: what comes after that event may have it at once, and anything else once the
//! event has ended. Nothing here waits.

mod accounts;
mod freed;
mod release;

pub use accounts::Name;
pub use freed::{Free, Turn};

use self::accounts::Account;
use self::freed::{Freed, Taken};
use super::index::{Block, Key};
use super::request::{ORDERED, size_class};
use super::{Pool, Source, Want, not_a_start};
use crate::lock;
use rustc_hash::FxHashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::{Result, ensure, error};

#[derive(Default)]
pub struct Ordered {
    books: Mutex<Books>,
    has_pending: AtomicBool,
    /// There has been a free in queue order.
    is_used: AtomicBool,
}

#[derive(Default)]
struct Books {
    /// By the handles of their pools.
    accounts: FxHashMap<usize, Account>,
    /// A block that is in no account stands under the pool zero.
    freed: Freed,
    /// The handles of pools, by those of their devices.
    defaults: FxHashMap<usize, (usize, Box<dyn Send>)>,
    current: FxHashMap<usize, (usize, Box<dyn Send>)>,
}

fn account_key(block: &Block) -> Key {
    let key = block.key();
    Key { pool: if key.traits & ORDERED == 0 { 0 } else { key.pool }, ..key }
}

impl Books {
    fn of(&mut self, block: &Block) -> Option<&mut Account> {
        self.accounts.get_mut(&account_key(block).pool)
    }

    fn end_use(&mut self, block: &Block) {
        if let Some(account) = self.of(block) {
            account.used.subtract(block.size());
        }
    }

    /// Makes the block a plain one of the context's.
    fn discharge(&mut self, block: &Block) {
        if let Some(account) = self.of(block) {
            account.reserved.subtract(block.key().capacity);
        }
        if block.traits() & ORDERED != 0 {
            block.relabel(0, block.traits() & !ORDERED);
        }
    }

    /// Takes the idle blocks of `pool` while `goes` agrees, and all if it has no account.
    fn take_idle(&mut self, pool: usize, goes: impl Fn(&Account, usize) -> bool) -> Vec<u32> {
        let mut account = self.accounts.get_mut(&pool);
        let mut goes = |capacity| {
            account.as_deref_mut().is_none_or(|account| {
                goes(account, capacity).then(|| account.reserved.subtract(capacity)).is_some()
            })
        };
        std::iter::from_fn(|| self.freed.take_idle(pool, &mut goes)).collect()
    }
}

impl Pool {
    /// `submit` enqueues the allocation's command. If that fails, nothing is allocated.
    pub fn allocate_in_order<S: Source, T>(
        &self,
        source: &S,
        (request, want): (&S::Request<'_>, Want),
        pool: Name,
        turn: Turn,
        submit: impl FnOnce(usize) -> Result<T>,
    ) -> Result<(usize, T)> {
        let size = want.size;
        ensure!(size <= isize::MAX as usize / 4, INVALID_USM_SIZE, "{size} bytes are too many");
        lock(&self.ordered.books).account(pool).promise(size)?;
        let found = self.find_block(source, request, &want, pool, turn);
        let submitted = found.map(|taken| {
            let address = self.lend(taken.block, size);
            (taken, address, submit(address))
        });
        let mut books = lock(&self.ordered.books);
        let account = books.account(pool);
        account.promised = account.promised.saturating_sub(size);
        let (taken, address, outcome) = submitted?;
        let block = self.index.block(taken.block);
        match outcome {
            Ok(_) => account.used.add(size),
            // A part of the fill may be queued, which the free's command does not cover.
            Err(_) if account.is_zeroed && block.take_back(address) => {
                books.discharge(block);
                drop(books);
                self.abandon(taken.block);
            }
            Err(_) if block.take_back(address) => {
                books.freed.put_back(taken, account_key(block));
                self.ordered.has_pending.store(true, Relaxed);
            }
            Err(_) => {}
        }
        outcome.map(|value| (address, value))
    }

    fn find_block<S: Source>(
        &self,
        source: &S,
        request: &S::Request<'_>,
        want: &Want,
        pool: Name,
        turn: Turn,
    ) -> Result<Taken> {
        let plain = Key { capacity: size_class(want.size), traits: want.traits, ..want.exact() };
        let key = Key { pool: pool.0, traits: want.traits | ORDERED, ..plain };
        let reuse = |largest| lock(&self.ordered.books).freed.take(key, want.size..=largest, turn);
        let well_filled = || reuse(2 * key.capacity);
        if let Some(taken) =
            well_filled().or_else(|| self.look_at_frees(false).then(well_filled)?)
        {
            return Ok(taken);
        }
        self.release_excess(Some((pool.0, key.capacity)));
        let account = *lock(&self.ordered.books).account(pool);
        let has_room = key.capacity <= account.maximum().saturating_sub(account.reserved.now);
        if !has_room && let Some(taken) = reuse(usize::MAX) {
            return Ok(taken);
        }
        let (rounded, in_order) = (has_room.then_some(plain), Want { traits: key.traits, ..*want });
        let kept = rounded.filter(|_| self.is_on());
        let kept = self.reuse(kept.as_ref(), &in_order);
        let id = match kept.map_or_else(|| self.obtain(source, request, &in_order, rounded), Ok) {
            Ok(id) => id,
            Err(error) => return reuse(usize::MAX).ok_or(error),
        };
        self.index.block(id).relabel(key.pool, key.traits);
        self.add_member(key.pool, id);
        lock(&self.ordered.books).account(pool).reserved.add(self.index.block(id).key().capacity);
        Ok(Taken::idle(id))
    }

    /// `submit` enqueues the free's command. If that fails, nothing is freed.
    ///
    /// # Safety
    /// Only work that comes before that command may use the memory.
    pub unsafe fn free_in_order<T>(
        &self,
        source: &impl Source,
        address: usize,
        submit: impl FnOnce() -> Result<(Free, T)>,
    ) -> Result<T> {
        let Some((id, block)) = self.locate(address, |id, block| (id, block)) else {
            let is_native = !self.is_in_slab(address) && source.foreign_size(address).is_ok();
            return Err(match is_native {
                true => error!(
                    INVALID_MEM_OBJECT,
                    "{address:#x} is native code's, and only urUSMFree takes that"
                ),
                false => not_a_start(address),
            });
        };
        if block.lent_size().is_none() || block.base() != address {
            return Err(not_a_start(address));
        }
        let (free, value) = submit()?;
        let mut books = lock(&self.ordered.books);
        if !block.take_back(address) {
            return Err(not_a_start(address));
        }
        books.end_use(block);
        books.freed.add(id, account_key(block), free);
        self.ordered.is_used.store(true, Relaxed);
        self.ordered.has_pending.store(true, Relaxed);
        Ok(value)
    }
}
