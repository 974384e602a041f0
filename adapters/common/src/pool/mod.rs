//! The USM pool of a context: it keeps freed blocks for later allocations, and knows every
//! allocation's extent. `docs/memory.md` describes it for users.
//!
//! A block is a whole allocation of the driver, so native code, advice and residency see one
//! allocation where the application does. Only the application's own pools, and a source that asks
//! for it, cut blocks from slabs.
//!
//! A block has one owner at a time: the application, a shelf, or the thread that moves it. The pool
//! holds none of its locks while it calls its [`Source`].

mod adapter;
mod budget;
mod driver;
mod index;
mod lookup;
mod ordered;
mod request;
mod setting;
mod shelves;
mod slabs;
mod sync;
mod table;
#[cfg(test)]
mod tests;

pub use adapter::{Host, Pooled};
pub use lookup::Allocation;
pub use ordered::Fence;
pub use request::Want;

use self::budget::Budget;
use self::index::{Index, Key};
use self::ordered::Ordered;
use self::request::{ONCE, ORDERED};
use self::shelves::{ALL_TRAY_SLOTS, Shelves};
use self::slabs::Slabs;
use crate::progress::{Gauges, Mark};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};
use ur_api::sys::UsmType;
use ur_api::{Error, Object, Result, error};

/// The largest block that a tray takes. Trays are not counted against the limit.
const LARGEST_IN_TRAY: usize = 16 << 10;

/// Asking the queues costs more than a small allocation, so it is left until this much waits.
const WORTH_A_LOOK: usize = 256 << 10;

/// Where a pool's memory comes from: a context of a driver.
pub trait Source: std::any::Any + Send + Sync {
    type Request<'a>
    where
        Self: Sized;

    fn pool(&self) -> &Pool;
    /// The driver's handle of the context.
    fn identity(&self) -> usize;

    /// New memory for `request`, but of `size` bytes.
    fn obtain(&self, request: &Self::Request<'_>, size: usize) -> Result<usize>
    where
        Self: Sized;
    /// # Safety
    /// The memory must be new from [`Self::obtain`], with these arguments.
    unsafe fn zero(&self, request: &Self::Request<'_>, address: usize, size: usize) -> Result<()>
    where
        Self: Sized;
    /// Frees memory. With `is_in_use`, it must last until the work that uses it has ended.
    ///
    /// # Safety
    /// `address` must be the start of an allocation that nothing new uses, and nobody else frees.
    unsafe fn give_back(&self, address: usize, is_in_use: bool) -> Result<()>;
    /// Fails unless `address` starts an allocation that the application may free.
    fn check_foreign(&self, address: usize) -> Result<()>;
    /// The kind and size of the driver's allocation that starts at `address`.
    fn allocation_at(&self, address: usize) -> Result<Option<(UsmType, usize)>>;

    /// Brings the pool's gauges up to date, or starts what lets a later call do so. It does not wait.
    fn look_at_queues(&self);
    /// Whether a block that queued work may use can be given back now. If the source's free would
    /// not outlast that work, this waits for it for a short time.
    fn can_take_back(&self) -> bool {
        true
    }
    /// Waits [persistently](crate::patience::persistently) for the work queued so far. It is false
    /// only if that has given up.
    fn wait_for_work(&self) -> bool;
    /// Waits until all that was given back is free, and says whether there was any to wait for.
    fn settle(&self) -> bool {
        false
    }
    /// The size of the slabs from which blocks of `size` are cut, or zero for whole allocations.
    fn slab_for(&self, _size: usize) -> usize {
        0
    }
}

pub struct Pool {
    /// Each of the context's queues must have one of these.
    pub gauges: Gauges,
    index: Index,
    shelves: Shelves,
    ordered: Ordered,
    slabs: Mutex<Slabs>,
    has_slabs: AtomicBool,
    budget: &'static Budget,
    limit: usize,
    largest_in_tray: usize,
    /// The largest allocation whose block is used again. Zero once the pool is off.
    largest: AtomicUsize,
    /// Some blocks on the shelves only wait to be given back.
    has_spent: AtomicBool,
    /// Native code has the context, and may free our allocations or keep them beyond it.
    is_exposed: AtomicBool,
    /// No block can be kept any more.
    is_closing: AtomicBool,
    /// Where the queues stood when a free last waited for them in vain.
    held_up: Mutex<Vec<Mark>>,
}

impl Pool {
    /// `memory` is that of the context's smallest device, in bytes.
    pub fn new(memory: u64) -> Result<Self> {
        static PROCESS: Budget = Budget::new();
        Ok(Self::within(&PROCESS, setting::limit(memory)?))
    }

    fn within(budget: &'static Budget, limit: usize) -> Self {
        Self {
            gauges: Gauges::default(),
            index: Index::default(),
            shelves: Shelves::default(),
            ordered: Ordered::default(),
            slabs: Mutex::default(),
            has_slabs: false.into(),
            budget,
            limit,
            largest_in_tray: LARGEST_IN_TRAY.min(limit / 16 / ALL_TRAY_SLOTS),
            largest: (limit / 2).into(),
            has_spent: false.into(),
            is_exposed: false.into(),
            is_closing: false.into(),
            held_up: Mutex::default(),
        }
    }

    /// Lets other contexts reach a new one's pool. It must be [closed](Self::close) in the end.
    pub fn enrol<S: Source>(context: &Object<S>) {
        let (pool, weak) = (context.pool(), context.downgrade());
        pool.budget.join(pool, Arc::new(move |visit| _ = weak.upgrade().map(|it| visit(&**it))));
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.largest.load(Relaxed) > 0
    }

    pub fn is_exposed(&self) -> bool {
        self.is_exposed.load(Relaxed)
    }

    /// The bytes of freed memory that a source may leave behind running work before a free waits.
    pub fn room_for_late_frees(&self) -> usize {
        if self.is_closing.load(Relaxed) { usize::MAX } else { self.limit }
    }

    /// Notes that native code has the context.
    pub fn expose(&self) {
        self.is_exposed.store(true, Relaxed);
    }

    #[inline]
    pub fn allocate<S: Source>(
        &self,
        source: &S,
        request: &S::Request<'_>,
        want: Want,
    ) -> Result<usize> {
        if let Some(key) = want.reusable(self.largest.load(Relaxed).min(self.largest_in_tray))
            && let Some(id) = self.shelves.slot(&key).take()
        {
            let block = self.index.block(id);
            if block.key() == key {
                return Ok(block.lend(want.size));
            }
            self.set_aside(source, id);
        }
        self.allocate_beyond_tray(source, request, &want)
    }

    #[inline(never)]
    fn allocate_beyond_tray<S: Source>(
        &self,
        source: &S,
        request: &S::Request<'_>,
        want: &Want,
    ) -> Result<usize> {
        let key = want.reusable(self.largest.load(Relaxed));
        let id = match key.and_then(|key| self.unshelve(source, &key)) {
            Some(id) => id,
            None => self.obtain(source, request, want, key)?,
        };
        Ok(self.index.block(id).lend(want.size))
    }

    fn unshelve(&self, source: &dyn Source, key: &Key) -> Option<u32> {
        let id = self.shelves.take(key, &self.gauges).or_else(|waiting| {
            if waiting * budget::cost(key) < WORTH_A_LOOK.min(self.limit / 4).max(1) {
                return Err(waiting);
            }
            source.look_at_queues();
            self.shelves.take(key, &self.gauges)
        });
        id.ok().inspect(|_| self.budget.refund(key))
    }

    /// Frees an allocation of the pool's, or one that native code has made.
    ///
    /// # Safety
    /// Nothing new may use the memory.
    #[inline]
    pub unsafe fn free(&self, source: &dyn Source, address: usize) -> Result<()> {
        let Some((id, block)) = self.locate(source, address, |id, block| (id, block)) else {
            // SAFETY: the caller's promise.
            return unsafe { self.free_foreign(source, address) };
        };
        if !block.take_back(address) {
            return Err(not_a_start(address));
        }
        let key = block.key();
        let fits_tray = key.capacity <= self.largest_in_tray && key.traits & (ONCE | ORDERED) == 0;
        if fits_tray && self.is_on() && self.gauges.are_idle() {
            self.shelves.slot(&key).put(id).inspect(|old| self.set_aside(source, *old));
            return Ok(());
        }
        self.shelve(source, id)
    }

    /// Moves a block out of a tray's way. A failure to free it is not that of the present call.
    #[inline(never)]
    fn set_aside(&self, source: &dyn Source, id: u32) {
        let _ = self.shelve(source, id);
    }

    /// Keeps a block that queued work may use, or else gives it back.
    #[inline(never)]
    fn shelve(&self, source: &dyn Source, id: u32) -> Result<()> {
        let block = self.index.block(id);
        if block.traits() & ORDERED != 0 {
            self.leave_order(block);
        }
        let key = block.key();
        let (is_on, is_spent) = (self.is_on(), key.traits & ONCE != 0);
        if is_spent || !is_on {
            self.sweep(source);
        }
        if !is_on || (is_spent && self.gauges.are_idle()) || !self.budget.admit(&key, self.limit) {
            return self.give_back(source, id, !is_on || !self.gauges.are_idle());
        }
        self.shelves.put(key, id, self.budget.now(), &self.gauges);
        if is_spent {
            self.has_spent.store(true, Relaxed);
        }
        Ok(())
    }

    /// Keeps a block that no work uses, or else gives it back. It does not wait.
    fn shelve_idle(&self, source: &dyn Source, id: u32) {
        let key = self.index.block(id).key();
        match self.is_on() && key.traits & ONCE == 0 && self.budget.admit(&key, self.limit) {
            true => self.shelves.put_idle(key, id, self.budget.now()),
            false => _ = self.give_back(source, id, false),
        }
    }

    /// Keeps a block, even beyond the limit, to give it back once the work queued so far has ended.
    #[cold]
    fn keep_until_passed(&self, id: u32) {
        let block = self.index.block(id);
        block.relabel(0, block.traits() | ONCE);
        self.budget.overdraw(&block.key());
        self.shelves.put(block.key(), id, self.budget.now(), &self.gauges);
        self.has_spent.store(true, Relaxed);
    }

    /// # Safety
    /// Nothing new may use the memory.
    #[cold]
    unsafe fn free_foreign(&self, source: &dyn Source, address: usize) -> Result<()> {
        if self.is_in_slab(address) {
            return Err(not_a_start(address));
        }
        source.check_foreign(address)?;
        // SAFETY: it is an allocation, and the caller gives it up.
        unsafe { source.give_back(address, true) }
    }
}

/// The refusal of a free.
#[cold]
pub fn not_a_start(address: usize) -> Error {
    error!(INVALID_MEM_OBJECT, "{address:#x} is not the start of an allocation of this context")
}
