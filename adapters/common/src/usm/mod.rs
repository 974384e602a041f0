//! The USM pool of a context: it keeps freed blocks for later allocations, and knows every
//! allocation's extent. `docs/behaviour.md` describes it for users.
//!
//! A block is a whole allocation of the driver, so native code, advice and residency see one
//! allocation where the application does. Only the application's own pools, and a source that asks
//! for it, cut blocks from slabs.
//!
//! A block has one owner at a time: the application, the list of pending frees, a free list, or the
//! thread that moves it. The pool holds none of its locks while it calls the driver. Whatever a
//! free needs of the heap has been reserved with the block.

mod adapter;
mod budget;
mod driver;
mod extents;
mod free_lists;
mod index;
mod limits;
mod lookup;
mod ordered;
mod pending;
mod request;
mod setting;
mod slabs;
mod table;
#[cfg(test)]
mod tests;

pub use adapter::{Host, Pooled};
pub use extents::addresses_of;
pub use limits::{DeviceMemory, Limits};
pub use lookup::Allocation;
pub use request::Want;

use self::budget::Budget;
use self::free_lists::{ALL_CACHE_ENTRIES, FreeLists};
use self::index::{Block, Index, Key};
use self::ordered::Ordered;
use self::pending::Pending;
use self::request::{ONCE, ORDERED};
use self::slabs::Slabs;
use crate::sync::{NativeUse, Tracker, exit};
use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, Weak};
use ur_api::sys::UsmType;
use ur_api::{Error, Object, Result, error};

/// The largest block that a thread cache takes. The caches are not counted against the limit.
const LARGEST_CACHED: usize = 16 << 10;

/// A context of a driver, as far as any thread may need it.
pub trait DriverMemory: Send + Sync {
    /// # Safety
    /// `address` must be the start of an allocation that nobody else frees, and that no work on the
    /// tracker's timelines uses.
    unsafe fn give_back(self: Arc<Self>, address: usize) -> Result<()>;
    /// The kind and size of the driver's allocation that starts at `address`.
    fn allocation_at(&self, address: usize) -> Result<Option<(UsmType, usize)>>;
    /// Whether an allocation of rur's is still there, or native code has freed it.
    fn still_has(&self, address: usize, kind: UsmType, size: usize) -> Result<bool> {
        Ok(self.allocation_at(address)? == Some((kind, size)))
    }
}

/// Where a pool's new memory comes from: its UR context.
pub trait Source {
    type Request<'a>;

    fn pool(&self) -> &Pool;

    /// New memory for `request`, but of `size` bytes.
    fn obtain(&self, request: &Self::Request<'_>, size: usize) -> Result<usize>;
    /// # Safety
    /// The memory must be new from [`Self::obtain`], with these arguments.
    unsafe fn zero(&self, request: &Self::Request<'_>, address: usize, size: usize) -> Result<()>;
    /// The size of the allocation of native code's that starts at `address`, or else the refusal.
    fn foreign_size(&self, address: usize) -> Result<usize>;
    /// The size of the slabs from which blocks of `size` are cut, or zero for whole allocations.
    fn slab_for(&self, _size: usize) -> usize {
        0
    }
}

static PROCESS: LazyLock<Arc<Budget>> = LazyLock::new(Budget::reaped);

/// The device memory that all pools keep idle for `device`. An allocation can have it, so it is free.
pub fn idle_bytes<D>(device: &Object<D>) -> u64 {
    let is_its = |key: &Key| {
        key.device == device.as_ptr() as usize && request::kind_of(key.traits) == UsmType::DEVICE
    };
    let mut bytes = 0;
    PROCESS.visit_all(|pool| {
        pool.collect();
        bytes += pool.free_lists.bytes(is_its);
    });
    bytes as u64
}

pub struct Pool {
    pub tracker: Arc<Tracker>,
    /// Weak, so that only the context decides when the driver's ends.
    driver: Weak<dyn DriverMemory>,
    /// Held for reading by a thread that visits the pool from outside its context.
    is_open: RwLock<bool>,
    index: Index,
    free_lists: FreeLists,
    pending: Pending,
    ordered: Ordered,
    slabs: Mutex<Slabs>,
    has_slabs: AtomicBool,
    /// By the handle of an application's pool, the records that have ever described a block of it.
    members: Mutex<FxHashMap<usize, FxHashSet<u32>>>,
    budget: Arc<Budget>,
    limits: Limits,
    largest_cached: usize,
}

impl Pool {
    /// It must be [closed](Self::close) while `driver` lives.
    pub fn new(driver: Weak<dyn DriverMemory>, tracker: Arc<Tracker>, limits: Limits) -> Arc<Self> {
        ur_api::layer::offer_wait_for_users(|start| {
            PROCESS.visit_all(|pool| pool.wait_for_users(start));
        });
        ur_api::counters::offer_pool_bytes(|| PROCESS.held.load(Relaxed));
        exit::watch();
        Self::within(PROCESS.clone(), driver, tracker, limits)
    }

    fn within(
        budget: Arc<Budget>,
        driver: Weak<dyn DriverMemory>,
        tracker: Arc<Tracker>,
        limits: Limits,
    ) -> Arc<Self> {
        let pool = Arc::new(Self {
            tracker,
            driver,
            is_open: RwLock::new(true),
            index: Index::default(),
            free_lists: FreeLists::default(),
            pending: Pending::default(),
            ordered: Ordered::default(),
            slabs: Mutex::default(),
            has_slabs: false.into(),
            members: Mutex::default(),
            budget,
            limits,
            largest_cached: LARGEST_CACHED.min(limits.kept / 16 / ALL_CACHE_ENTRIES),
        });
        pool.budget.join(&pool);
        pool
    }

    fn driver(&self) -> Arc<dyn DriverMemory> {
        self.driver.upgrade().expect("a pool is closed before its driver's context ends")
    }

    /// Whether blocks are used again. That takes knowing when all work has passed them.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.limits.kept > 0 && self.tracker.native_use() != NativeUse::Unseen
    }

    /// The largest allocation whose block is used again.
    #[inline]
    fn largest(&self) -> usize {
        if self.is_on() { self.limits.kept / 2 } else { 0 }
    }

    #[inline]
    pub fn allocate<S: Source>(
        &self,
        source: &S,
        request: &S::Request<'_>,
        want: Want,
    ) -> Result<usize> {
        let size = want.size;
        let want = Want { size: size + ur_api::layer::red_zone(), ..want };
        if let Some(key) = want.reusable(self.largest().min(self.largest_cached))
            && let Some(id) = self.free_lists.cache(&key).take()
        {
            if self.index.block(id).key() == key {
                return Ok(self.lend(id, size));
            }
            _ = self.keep(id);
        }
        self.allocate_uncached(source, request, &want, size)
    }

    #[inline(never)]
    fn allocate_uncached<S: Source>(
        &self,
        source: &S,
        request: &S::Request<'_>,
        want: &Want,
        size: usize,
    ) -> Result<usize> {
        let key = want.reusable(self.largest());
        let reused = self.reuse(key.as_ref(), want);
        let id = reused.map_or_else(|| self.obtain(source, request, want, key), Ok)?;
        Ok(self.lend(id, size))
    }

    #[inline]
    fn lend(&self, id: u32, size: usize) -> usize {
        self.index.block(id).lend(size, self.tracker.open_epoch())
    }

    /// Frees an allocation of the pool's, or one that native code has made. It returns when the
    /// commands that name the block have ended; other work only holds the block back.
    ///
    /// # Safety
    /// Nothing new may use the memory.
    #[inline]
    pub unsafe fn free(&self, source: &impl Source, address: usize) -> Result<()> {
        match self.locate(address, |id, block| (id, block)) {
            Some((id, block)) => self.free_block(id, block, address),
            None => self.free_foreign(source, address),
        }
    }

    #[inline]
    fn free_block(&self, id: u32, block: &Block, address: usize) -> Result<()> {
        if !block.take_back(address) {
            return Err(not_a_start(address));
        }
        if self.tracker.may_have_work() || block.traits() & ORDERED != 0 {
            return self.release(id);
        }
        self.release_idle(id, &block.key())
    }

    /// For a block that the caller has just taken from the application.
    fn release(&self, id: u32) -> Result<()> {
        let block = self.index.block(id);
        self.tracker.wait_for_users(block.bytes());
        if block.traits() & ORDERED != 0 {
            self.leave_order(block);
        }
        match self.tracker.stamp() {
            Some(epoch) => self.hold(id, epoch),
            None => self.release_idle(id, &block.key())?,
        }
        Ok(())
    }

    #[inline]
    fn release_idle(&self, id: u32, key: &Key) -> Result<()> {
        if key.capacity > self.largest_cached || !self.is_reusable(key) {
            return self.keep(id);
        }
        // A failure to free the older block is not that of the present call.
        self.free_lists.cache(key).put(id).inspect(|older| _ = self.keep(*older));
        Ok(())
    }

    fn wait_for_users(&self, address: usize) {
        let bytes = self.index.find(address, |_, block| block.bytes());
        bytes.into_iter().for_each(|bytes| self.tracker.wait_for_users(bytes));
    }

    /// For an allocation of another UR context over the same native one, or of native code's.
    #[cold]
    fn free_foreign(&self, source: &impl Source, address: usize) -> Result<()> {
        let mut freed = None;
        self.budget.visit_all(|pool| {
            if freed.is_none() && Arc::ptr_eq(&pool.tracker, &self.tracker) {
                let found = pool.locate(address, |id, block| (id, block));
                freed = found.map(|(id, block)| pool.free_block(id, block, address));
            }
        });
        if freed.is_some() || self.is_in_slab(address) {
            return freed.unwrap_or_else(|| Err(not_a_start(address)));
        }
        let capacity = source.foreign_size(address)?.max(1);
        self.release(self.enter(address, Key { capacity, traits: ONCE, ..Key::default() }, 0)?)
    }

    #[inline]
    fn is_reusable(&self, key: &Key) -> bool {
        key.traits & ONCE == 0 && self.is_on()
    }

    /// Puts a block that no work uses on a free list, or else gives it back.
    fn keep(&self, id: u32) -> Result<()> {
        let key = self.index.block(id).key();
        if self.is_reusable(&key) && self.budget.admit(&key, self.limits.kept) {
            if self.free_lists.put(key, id, self.budget.now()) {
                return Ok(());
            }
            self.budget.refund(&key);
        }
        self.give_back(id)
    }
}

/// The refusal of a free.
#[cold]
pub fn not_a_start(address: usize) -> Error {
    error!(INVALID_MEM_OBJECT, "{address:#x} is not the start of an allocation of this context")
}
