//! Freed blocks that queued work may still reach. Each waits for the epoch of its free.

use super::budget::cost;
use super::index::Key;
use super::request::ORDERED;
use super::{Pool, Want};
use crate::sync::{Epoch, NativeUse, timeout};
use crate::{heap, host_tasks, lock};
use std::collections::{TryReserveError, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// Asking the driver costs more than a small allocation, so it is left until this much waits.
pub(super) const WORTH_A_POLL: usize = 256 << 10;

/// About the rate at which a driver makes new memory ready, in bytes a nanosecond.
const NEW_MEMORY_RATE: usize = 4;

#[derive(Default)]
pub struct Pending {
    /// Oldest first. It has room for every block of the pool.
    blocks: Mutex<VecDeque<(Epoch, u32)>>,
    bytes: AtomicUsize,
    /// `bytes` when an allocation last waited for them in vain.
    stalled_at: AtomicUsize,
}

impl Pending {
    pub fn reserve(&self, all_blocks: usize) -> Result<(), TryReserveError> {
        let mut blocks = lock(&self.blocks);
        let more = all_blocks.saturating_sub(blocks.len());
        blocks.try_reserve(more)
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}

impl Pool {
    /// Keeps a block that the caller owns from all use until `epoch` has ended.
    pub(super) fn hold(&self, id: u32, epoch: Epoch) {
        let key = self.index.block(id).key();
        self.pending.bytes.fetch_add(cost(&key), Relaxed);
        self.budget.pending.fetch_add(cost(&key), Relaxed);
        lock(&self.pending.blocks).push_back((epoch, id));
        // The reaper leaves such a context alone, so this may be the last chance for a while.
        if self.tracker.native_use() == NativeUse::Unseen {
            self.tracker.let_markers_pass();
        }
        if !self.is_reusable(&key) {
            self.collect();
        }
    }

    /// For a block that the caller owns, and that any work so far may use.
    pub(super) fn retire(&self, id: u32) {
        match self.tracker.stamp() {
            Some(epoch) => self.hold(id, epoch),
            None => _ = self.keep(id),
        }
    }

    fn unhold(&self, id: u32) -> u32 {
        let cost = cost(&self.index.block(id).key());
        self.pending.bytes.fetch_sub(cost, Relaxed);
        self.budget.pending.fetch_sub(cost, Relaxed);
        id
    }

    /// Takes the blocks that wait for an epoch before `unfinished`, with no lock held in between.
    pub(super) fn take_pending(&self, unfinished: Epoch) -> impl Iterator<Item = u32> {
        let next = move || lock(&self.pending.blocks).pop_front_if(|it| it.0 < unfinished);
        std::iter::from_fn(next).map(|(_, id)| self.unhold(id))
    }

    /// The application has freed these blocks earlier, so a failure has nobody to go to.
    pub(super) fn release_before(&self, unfinished: Epoch) -> bool {
        self.take_pending(unfinished).inspect(|id| _ = self.keep(*id)).count() > 0
    }

    /// Asks the driver, and lets go of the blocks that work has passed. Says whether there were any.
    pub(super) fn collect(&self) -> bool {
        // A driver's blocking free may wait for rur's work too.
        let would_block =
            || self.tracker.native_use() == NativeUse::Unseen && !self.tracker.is_idle();
        self.pending.bytes() > 0 && !would_block() && self.release_before(self.tracker.poll())
    }

    /// A block with `key` that no work uses. It lets pending frees end first, if there is none, so
    /// that the pool does not grow for nothing.
    pub(super) fn reuse(&self, key: Option<&Key>, want: &Want) -> Option<u32> {
        let take = || {
            let id = self.free_lists.take(key?)?;
            self.budget.refund(key?);
            self.budget.note_peak(0);
            Some(id)
        };
        let after = |has_released: bool| has_released.then(take).flatten();
        let found = take();
        if found.is_some() || self.pending.bytes() == 0 {
            return found;
        }
        let is_worth_a_poll = || self.pending.bytes() >= WORTH_A_POLL.min(self.limits.kept / 4);
        after(self.is_on() && self.release_before(self.tracker.first_unfinished()))
            .or_else(|| after(is_worth_a_poll() && self.collect()))
            .or_else(|| after(want.traits & ORDERED == 0 && self.catch_up(want.size)))
    }

    /// Holds an allocation of `size` back while too much is pending, and says whether that was so.
    fn catch_up(&self, size: usize) -> bool {
        let stalled_at = &self.pending.stalled_at;
        let most = self.limits.pending;
        let is_modest = || self.pending.bytes() <= most.min(self.budget.room(size, &self.limits));
        if is_modest() {
            return false;
        }
        // No longer than new memory would take.
        let brief = timeout::MARKER.min(Duration::from_nanos((size / NEW_MEMORY_RATE) as u64));
        timeout::poll_for(|| brief, || self.collect() || is_modest());
        // A wait in vain is repeated only when much more is pending, since the work may need the
        // caller to go on.
        if self.pending.bytes() > most.max(stalled_at.load(Relaxed) + most / 16) {
            let has_room = || {
                self.release_before(self.tracker.poll());
                self.pending.bytes() <= most
            };
            let has_room = timeout::poll_for(|| timeout::SHORT, has_room)
                || self.release_unreachable() && self.pending.bytes() <= most;
            stalled_at.store(if has_room { 0 } else { self.pending.bytes() }, Relaxed);
        }
        true
    }

    /// The last resort, when the work that holds the memory does not end. It lets go of the blocks
    /// that wait only for work which is older than their allocation, and so was not given their
    /// address. Else one endless kernel would hold all that is freed beside it, until memory ran out.
    pub(super) fn release_unreachable(&self) -> bool {
        // A host task commonly finds its pointers when it runs.
        if host_tasks::are_unfinished() || !heap::make_room() {
            return false;
        }
        let (unfinished, mut released) = (self.tracker.unfinished_epochs(), Vec::new());
        lock(&self.pending.blocks).retain(|&(freed, id)| {
            let born = self.index.block(id).born();
            let next = unfinished.get(unfinished.partition_point(|epoch| *epoch < born));
            let is_unreachable =
                next.is_some_and(|it| *it > freed) && released.try_reserve(1).is_ok();
            released.extend(is_unreachable.then_some(id));
            !is_unreachable
        });
        released.iter().for_each(|id| _ = self.keep(self.unhold(*id)));
        !released.is_empty()
    }
}
