//! Blocks that come from the driver, and blocks that go back to it.

use super::budget::cost;
use super::index::Key;
use super::request::{ONCE, ORDERED};
use super::slabs::{PAGE, slab_size};
use super::{Pool, Source, Want};
use crate::large::is_large;
use crate::sync::{Epoch, timeout};
use crate::{heap, lock};
use std::sync::atomic::Ordering::Relaxed;
use ur_api::sys::Code;
use ur_api::{Error, Result, ensure, error};

/// Drivers differ in their code for memory that has run out.
fn is_full(error: &Error) -> bool {
    matches!(
        error.code(),
        Code::OUT_OF_DEVICE_MEMORY
            | Code::OUT_OF_HOST_MEMORY
            | Code::OUT_OF_RESOURCES
            | Code::MEM_OBJECT_ALLOCATION_FAILURE
    )
}

/// Padding must not make an allocation [large](crate::large), which some kernels cannot reach.
fn obtain_padded<S: Source>(
    source: &S,
    request: &S::Request<'_>,
    want: &Want,
    size: usize,
) -> Result<usize> {
    ensure!(is_large(size) == is_large(want.size), INVALID_USM_SIZE, "{size} bytes are too many");
    source.obtain(request, size)
}

impl Pool {
    /// A new block with the key `reusable`, or else one that is no larger than it must be.
    #[cold]
    pub(super) fn obtain<S: Source>(
        &self,
        source: &S,
        request: &S::Request<'_>,
        want: &Want,
        reusable: Option<Key>,
    ) -> Result<u32> {
        self.collect_ordered();
        self.budget.advance();
        let room = self.budget.room(want.size, &self.limits);
        self.budget.trim(room.saturating_sub(self.budget.pending.load(Relaxed)));
        let attempt = |key: Key, smallest_slab| match want.pool {
            None if smallest_slab == 0 => self
                .obtain_aligned(source, request, want, key.capacity)
                .and_then(|base| self.enter_new(base, key, 0)),
            _ => self.cut(source, request, want, key, smallest_slab),
        };
        let smallest_slab = match want.pool {
            Some((_, rules)) if self.is_on() => rules.smallest_slab,
            None if reusable.is_some() => source.slab_for(want.size),
            _ => 0,
        };
        let key = reusable.unwrap_or(want.exact());
        self.with_room_if(want.traits & ORDERED == 0, || attempt(key, smallest_slab)).or_else(
            |error| {
                let excess = key.capacity.max(smallest_slab) - want.size;
                let is_too_large = error.code() == Code::INVALID_USM_SIZE;
                match (is_too_large && excess > 0) || (is_full(&error) && excess >= PAGE) {
                    true => attempt(want.exact(), 0),
                    false => Err(error),
                }
            },
        )
    }

    fn obtain_aligned<S: Source>(
        &self,
        source: &S,
        request: &S::Request<'_>,
        want: &Want,
        size: usize,
    ) -> Result<usize> {
        let (base, align) = (obtain_padded(source, request, want, size)?, want.align);
        // Intel's Level Zero driver 22.43 ignores an alignment that it cannot give.
        if !base.is_multiple_of(align.max(1)) {
            // SAFETY: it is new, and nobody else learns of it.
            let _ = unsafe { self.free_in_driver(base) };
            return Err(error!(INVALID_VALUE, "the driver cannot align to {align} bytes"));
        }
        Ok(base)
    }

    fn cut<S: Source>(
        &self,
        source: &S,
        request: &S::Request<'_>,
        want: &Want,
        key: Key,
        smallest_slab: usize,
    ) -> Result<u32> {
        // A block that is not used again would use a slab up.
        let shares = smallest_slab > 0 && key.traits & ONCE == 0;
        let cut = shares.then(|| lock(&self.slabs).cut(&key, want.align)).flatten();
        if let Some((base, slab)) = cut {
            return self.enter_new(base, key, slab);
        }
        let size = slab_size(key.capacity.max(if shares { smallest_slab } else { 0 }), want.align);
        let (slab, size) = match obtain_padded(source, request, want, size) {
            // With the page that aligns it, it is over the device's limit. Drivers give memory of
            // such a size pages of its own.
            Err(error) if error.code() == Code::INVALID_USM_SIZE && !shares => {
                (self.obtain_aligned(source, request, want, key.capacity)?, key.capacity)
            }
            obtained => (obtained?, size),
        };
        if want.pool.is_some_and(|(_, rules)| rules.is_zeroed)
            // SAFETY: it is new.
            && let Err(error) = unsafe { source.zero(request, slab, size) }
        {
            let whole = Key { capacity: size, traits: ONCE, ..Key::default() };
            self.retire(self.enter(slab, whole, 0)?);
            return Err(error);
        }
        if size == key.capacity {
            return self.enter_new(slab, key, 0);
        }
        self.has_slabs.store(true, Relaxed);
        let base = lock(&self.slabs).add(slab..slab + size, &key, want.align, shares);
        self.enter_new(base, key, slab)
    }

    fn enter_new(&self, base: usize, key: Key, slab: usize) -> Result<u32> {
        self.enter(base, key, slab).inspect(|_| _ = self.budget.note_peak(0)).inspect_err(|_| {
            // SAFETY: nobody has learnt of the block, and it was the last of that allocation.
            self.whole_of(base, slab).inspect(|whole| _ = unsafe { self.free_in_driver(*whole) });
        })
    }

    /// Makes a block that the caller owns, and reserves what its free will need.
    pub(super) fn enter(&self, base: usize, key: Key, slab: usize) -> Result<u32> {
        // The driver has given the address out again, so native code has freed what was there.
        while self.tracker.is_exposed() && self.forget(base) {}
        let id = self.index.insert(base, key, slab, |blocks| self.pending.reserve(blocks));
        let id = id.map_err(|_| heap::full())?;
        self.budget.add_block(&key);
        self.add_member(key.pool, id);
        Ok(id)
    }

    pub(super) fn add_member(&self, pool: usize, id: u32) {
        if pool != 0 {
            lock(&self.members).entry(pool).or_default().insert(id);
        }
    }

    /// Drops the record of a block that the caller owns. Returns the driver's allocation, if that has
    /// no other block.
    pub(super) fn leave(&self, id: u32) -> Option<usize> {
        let block = self.index.block(id);
        let (base, slab) = (block.base(), block.slab());
        self.budget.held.fetch_sub(cost(&block.key()), Relaxed);
        self.index.remove(id);
        self.whole_of(base, slab)
    }

    fn whole_of(&self, base: usize, slab: usize) -> Option<usize> {
        if slab == 0 { Some(base) } else { lock(&self.slabs).leave(slab).then_some(slab) }
    }

    /// # Safety
    /// As for [`DriverMemory::give_back`](super::DriverMemory::give_back).
    unsafe fn free_in_driver(&self, address: usize) -> Result<()> {
        heap::make_room();
        // SAFETY: the caller's promise.
        unsafe { self.driver().give_back(address) }
    }

    /// Gives back a block that the caller owns, and that no work uses.
    pub(super) fn give_back(&self, id: u32) -> Result<()> {
        ur_api::layer::note_that_block_leaves(self.index.block(id).base());
        // SAFETY: it is the driver's allocation, and the pool has just let go of the last of it.
        self.leave(id).map_or(Ok(()), |whole| unsafe { self.free_in_driver(whole) })
    }

    /// Says whether there were any. The application has freed them long ago, so a failure has nobody
    /// to go to.
    pub(super) fn give_back_all(&self, blocks: impl Iterator<Item = u32>) -> bool {
        blocks.inspect(|id| _ = self.give_back(*id)).count() > 0
    }

    /// Gives back the idle blocks that `goes` picks by their key and age, and says whether there were any.
    pub(super) fn evict(&self, goes: impl Fn(&Key, u64) -> bool) -> bool {
        let goes = |key: &Key, since| goes(key, since).then(|| self.budget.refund(key)).is_some();
        let batches = std::iter::repeat_with(|| self.free_lists.take_some(goes));
        let blocks = batches.take_while(|batch| !batch.is_empty()).flatten();
        self.give_back_all(blocks)
    }

    /// Gives back all that no work uses, and says whether there was any.
    fn give_back_idle(&self) -> bool {
        self.release_before(self.tracker.poll())
            | self.give_back_ordered()
            | self.give_back_all(self.free_lists.empty_caches())
            | self.evict(|_, _| true)
    }

    /// Waits for the work so far, if memory does. Says whether it has found a way around that.
    fn wait_for_memory(&self) -> bool {
        let tracker = &self.tracker;
        if (self.pending.bytes() > 0 || self.has_ordered_frees() || tracker.has_deferred())
            && let Some(epoch) = tracker.stamp()
            && !timeout::poll_for(|| timeout::SHORT, || tracker.poll() > epoch)
        {
            if self.release_unreachable() {
                return true;
            }
            let limit = || timeout::for_memory(tracker.is_exposed());
            timeout::poll_for(limit, || tracker.poll() > epoch);
        }
        false
    }

    /// Runs `attempt`, which takes memory from a driver. While there is none, all contexts give
    /// back what they keep: first what no work uses, and then, waiting for that work, the rest.
    pub fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        self.with_room_if(true, attempt)
    }

    fn with_room_if<T>(&self, may_wait: bool, attempt: impl Fn() -> Result<T>) -> Result<T> {
        let mut result = attempt();
        for waits in [false, true] {
            if !result.as_ref().is_err_and(is_full) || (waits && !may_wait) {
                break;
            }
            let mut has_helped = false;
            self.budget.visit_all(|pool| {
                let had_deferred = pool.tracker.has_deferred();
                if waits {
                    has_helped |= pool.wait_for_memory();
                }
                has_helped |= pool.give_back_idle() | had_deferred;
            });
            if has_helped {
                result = attempt();
            }
        }
        result
    }

    /// Gives back the memory of an application's pool. What is still allocated stays valid.
    pub fn end_pool(&self, pool: usize) {
        let members = lock(&self.members).remove(&pool).unwrap_or_default();
        self.end_account(pool);
        for key in members.iter().filter_map(|id| self.index.detach(*id, pool, ONCE)) {
            lock(&self.slabs).close(&key);
            for id in self.free_lists.remove(&key) {
                self.budget.refund(&key);
                _ = self.give_back(id);
            }
        }
        if !members.is_empty() {
            self.free_lists.empty_caches().for_each(|id| _ = self.keep(id));
            self.collect();
            self.collect_ordered();
        }
    }

    /// Ends the pool. Returns the driver's allocations, which work may still use, but for those that
    /// native code may have.
    pub fn close(&self) -> Vec<usize> {
        self.budget.leave(self);
        self.take_pending(Epoch::MAX).for_each(drop);
        let refund = |key: &Key, _| {
            self.budget.refund(key);
            true
        };
        while !self.free_lists.take_some(refund).is_empty() {}
        let mut allocations = Vec::new();
        for (id, block) in self.index.blocks() {
            if block.lent_size().is_some() && self.tracker.is_exposed() {
                self.budget.held.fetch_sub(cost(&block.key()), Relaxed);
            } else {
                ur_api::layer::note_that_block_leaves(block.base());
                allocations.extend(self.leave(id));
            }
        }
        allocations
    }
}
