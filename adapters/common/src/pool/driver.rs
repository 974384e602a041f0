//! Blocks that come from the driver, and blocks that go back to it.

use super::index::Key;
use super::request::{ONCE, ORDERED};
use super::shelves::Candidate;
use super::slabs::{PAGE, slab_size};
use super::{Pool, Source, Want};
use crate::lock;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::sys::Code;
use ur_api::{Error, Result, error};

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
        self.sweep(source);
        self.collect_if_used(source);
        self.budget.tick();
        let attempt = |key: Key, smallest_slab| match want.pool {
            None if smallest_slab == 0 => self
                .obtain_aligned(source, request, want, key.capacity)
                .map(|base| self.enter(base, key, 0)),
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
        let (base, align) = (source.obtain(request, size)?, want.align);
        // Intel's Level Zero driver 22.43 ignores an alignment that it cannot give.
        if !base.is_multiple_of(align.max(1)) {
            // SAFETY: it is new, and nobody else learns of it.
            let _ = unsafe { source.give_back(base, false) };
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
            return Ok(self.enter(base, key, slab));
        }
        let size = slab_size(key.capacity.max(if shares { smallest_slab } else { 0 }), want.align);
        let (slab, size) = match source.obtain(request, size) {
            // With the page that aligns it, it is over the device's limit. Drivers give memory of
            // such a size pages of its own.
            Err(error) if error.code() == Code::INVALID_USM_SIZE && !shares => {
                (self.obtain_aligned(source, request, want, key.capacity)?, key.capacity)
            }
            obtained => (obtained?, size),
        };
        if want.pool.is_some_and(|(_, rules)| rules.is_zeroed) {
            // SAFETY: it is new, and nobody else learns of it if this fails.
            unsafe {
                source.zero(request, slab, size).inspect_err(|_| _ = source.give_back(slab, true))
            }?;
        }
        if size == key.capacity {
            return Ok(self.enter(slab, key, 0));
        }
        self.has_slabs.store(true, Relaxed);
        let base = lock(&self.slabs).add(slab..slab + size, &key, want.align, shares);
        Ok(self.enter(base, key, slab))
    }

    fn enter(&self, base: usize, key: Key, slab: usize) -> u32 {
        // The driver has given the address out again, so native code has freed what was there.
        if self.is_exposed.load(Relaxed) {
            while self.forget(base) {}
        }
        self.index.insert(base, key, slab)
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
            self.budget.visit_all(|source| {
                let pool = source.pool();
                pool.look_if_waiting(source);
                let is_awaited = pool.shelves.has_waiting(&pool.gauges) || pool.has_pending_frees();
                // A blocking free would hang behind work that has outlasted the wait.
                let waits = waits && (!is_awaited || source.wait_for_work());
                has_helped |= pool.empty_trays(source);
                has_helped |= pool.give_back_freed(source, waits);
                has_helped |= pool.evict(source, |block| waits || !block.is_in_use);
                has_helped |= waits && source.settle();
            });
            if has_helped {
                result = attempt();
            }
        }
        result
    }

    /// Whether a block that work may use has to stay. Past twice the limit, the caller waits for
    /// that work instead, unless it has outlasted such a wait already.
    fn must_keep(&self, source: &dyn Source) -> bool {
        if !self.is_on() || self.is_closing.load(Relaxed) || source.can_take_back() {
            return false;
        }
        if self.budget.kept() / 2 < self.limit || !self.gauges.have_passed(&lock(&self.held_up)) {
            return true;
        }
        let marks = self.gauges.marks().collect();
        if !source.wait_for_work() {
            *lock(&self.held_up) = marks;
            return true;
        }
        !source.can_take_back()
    }

    /// Gives back a block that the caller owns.
    pub(super) fn give_back(&self, source: &dyn Source, id: u32, is_in_use: bool) -> Result<()> {
        if is_in_use && self.must_keep(source) {
            self.keep_until_passed(id);
            return Ok(());
        }
        let (base, slab) = (self.index.block(id).base(), self.index.block(id).slab());
        ur_api::layer::note_that_block_leaves(base);
        self.index.remove(id);
        let whole = match slab {
            0 => Some((base, is_in_use)),
            _ => lock(&self.slabs).leave(slab, is_in_use).map(|is_in_use| (slab, is_in_use)),
        };
        // SAFETY: it is the driver's allocation, and the pool has just let go of the last of it.
        whole.map_or(Ok(()), |(start, is_in_use)| unsafe { source.give_back(start, is_in_use) })
    }

    /// Gives back the blocks that `goes` picks, and says whether there were any. The application
    /// has freed them long ago, so a failure has nobody to go to.
    pub(super) fn evict(
        &self,
        source: &dyn Source,
        mut goes: impl FnMut(&Candidate) -> bool,
    ) -> bool {
        let evicted = self.shelves.evict(&self.gauges, |block| {
            goes(block).then(|| self.budget.refund(block.key)).is_some()
        });
        evicted.iter().for_each(|(id, is_in_use)| _ = self.give_back(source, *id, *is_in_use));
        !evicted.is_empty()
    }

    fn empty_trays(&self, source: &dyn Source) -> bool {
        let blocks: Vec<_> = self.shelves.empty_trays().collect();
        blocks.iter().for_each(|id| _ = self.give_back(source, *id, false));
        !blocks.is_empty()
    }

    /// Asks the queues if a block waits for them.
    pub(super) fn look_if_waiting(&self, source: &dyn Source) {
        if self.shelves.has_waiting(&self.gauges) {
            source.look_at_queues();
        }
    }

    /// Gives back the blocks that will not be used again, as far as the queues have passed them.
    pub(super) fn sweep(&self, source: &dyn Source) {
        if self.has_spent.load(Relaxed) && self.has_spent.swap(false, Relaxed) {
            self.look_if_waiting(source);
            self.evict(source, |block| {
                let is_spent = block.key.traits & ONCE != 0 || !self.is_on();
                if is_spent && block.is_in_use {
                    self.has_spent.store(true, Relaxed);
                }
                is_spent && !block.is_in_use
            });
        }
    }

    /// From now on every free goes to the driver, since there may be work that no gauge shows.
    #[cold]
    pub fn switch_off(&self, source: &dyn Source) {
        self.expose();
        if self.largest.swap(0, Relaxed) > 0 {
            self.empty_trays(source);
            self.has_spent.store(true, Relaxed);
            self.sweep(source);
        }
    }

    /// For a context that native code has given us. It has queues that we know nothing of, and so
    /// has, for each other, every context over the same native one.
    pub fn switch_off_all_over(source: &dyn Source) {
        let (kind, identity) = (std::any::Any::type_id(source), source.identity());
        source.pool().budget.visit_all(|other| {
            if (std::any::Any::type_id(other), other.identity()) == (kind, identity) {
                other.pool().switch_off(other);
            }
        });
    }

    /// Gives back the memory of an application's pool. What is still allocated stays valid.
    pub fn end_pool(&self, source: &dyn Source, pool: usize) {
        lock(&self.slabs).end_pool(pool);
        self.end_account(source, pool);
        self.empty_trays(source);
        self.evict(source, |block| block.key.pool == pool);
    }

    /// Gives everything back at the context's end, but for allocations that native code may have.
    pub fn close(&self, source: &dyn Source) {
        self.budget.leave(self);
        self.is_closing.store(true, Relaxed);
        self.give_back_freed(source, true);
        self.empty_trays(source);
        self.evict(source, |_| true);
        for (id, block) in self.index.records().filter(|_| !self.is_exposed.load(Relaxed)) {
            if block.take_back(block.base()) {
                let _ = self.give_back(source, id, !self.gauges.are_idle());
            }
        }
    }
}
