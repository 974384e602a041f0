//! The blocks that have been freed in queue order, and who may have each next.

use crate::sync::{Fence, Status};
use crate::usm::index::Key;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// The command of a free. It keeps no UR object alive, since their context keeps it.
pub struct Free {
    pub queue: usize,
    pub is_in_order: bool,
    pub event: usize,
    /// No other event gets that address while this lives.
    pub fence: Arc<dyn Fence>,
    /// The same for the queue.
    pub _queue: Box<dyn Send>,
}

/// Out of order, each look pays for polling this many frees behind a pending one.
const POLLS_A_LOOK: usize = 16;

/// What an allocation comes after.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    /// Its queue, if that is in order.
    pub queue: Option<usize>,
    pub events: &'a [usize],
}

/// In place of a queue, for a block that no work uses.
const NOBODY: usize = 0;

/// Sorts the blocks so that those which can serve a request stand together, the smallest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct SortKey {
    pool: usize,
    queue: usize,
    device: usize,
    traits: u32,
    capacity: usize,
    serial: u64,
}

impl SortKey {
    fn new(queue: usize, Key { capacity, device, pool, traits }: Key, serial: u64) -> Self {
        Self { queue, pool, device, traits, capacity, serial }
    }
}

/// A block on its way out, with its free if that is not known to have ended.
pub struct Taken {
    pub block: u32,
    pub free: Option<Free>,
    serial: u64,
}

impl Taken {
    pub fn idle(block: u32) -> Self {
        Self { block, free: None, serial: 0 }
    }
}

#[derive(Default)]
pub struct Freed {
    blocks: BTreeMap<SortKey, u32>,
    /// By queue and serial number.
    pending: BTreeMap<(usize, u64), (SortKey, Free)>,
    by_event: FxHashMap<usize, (usize, u64)>,
    serial: u64,
    /// The polls that looks have paid for and not used.
    credit: usize,
    /// The pools that have got idle blocks since [`Self::take_unchecked`].
    unchecked: FxHashSet<usize>,
}

impl Freed {
    pub fn add(&mut self, block: u32, key: Key, free: Free) {
        self.put_back(Taken { free: Some(free), ..Taken::idle(block) }, key);
    }

    /// A block that has been here gets its old place among its queue's.
    pub fn put_back(&mut self, Taken { block, free, serial }: Taken, key: Key) {
        self.serial += 1;
        let serial = if serial == 0 { self.serial } else { serial };
        let position = SortKey::new(free.as_ref().map_or(NOBODY, |it| it.queue), key, serial);
        self.blocks.insert(position, block);
        let Some(free) = free else {
            self.unchecked.insert(key.pool);
            return;
        };
        self.by_event.insert(free.event, (position.queue, serial));
        self.pending.insert((position.queue, serial), (position, free));
    }

    fn remove(&mut self, position: SortKey) -> Option<Taken> {
        let block = self.blocks.remove(&position)?;
        let free = self.pending.remove(&(position.queue, position.serial)).map(|(_, free)| free);
        free.as_ref().inspect(|free| _ = self.by_event.remove(&free.event));
        Some(Taken { block, free, serial: position.serial })
    }

    /// A block like `key` with one of `capacities`, which no work uses once `turn` has come.
    pub fn take(
        &mut self,
        key: Key,
        capacities: RangeInclusive<usize>,
        turn: Turn,
    ) -> Option<Taken> {
        let fitting = |queue| {
            let end = |capacity, serial| SortKey::new(queue, Key { capacity, ..key }, serial);
            end(*capacities.start(), 0)..=end(*capacities.end(), u64::MAX)
        };
        let of = |queue| self.blocks.range(fitting(queue)).next().map(|(position, _)| *position);
        let awaited =
            turn.events.iter().filter_map(|event| self.pending.get(self.by_event.get(event)?));
        let awaited =
            awaited.map(|(position, _)| *position).filter(|it| fitting(it.queue).contains(it));
        let all = turn.queue.and_then(of).into_iter().chain(awaited).chain(of(NOBODY));
        self.remove(all.min_by_key(|position| position.capacity)?)
    }

    /// Asks the driver which frees have ended, about all of them if it `is_thorough`. Returns the
    /// blocks of those that have failed, which may be before the rest of their wait list has ended.
    pub fn look(&mut self, is_thorough: bool) -> Vec<u32> {
        self.credit += POLLS_A_LOOK;
        let is_thorough = is_thorough || self.credit >= self.pending.len();
        self.credit = if is_thorough { 0 } else { self.credit };
        let (mut next, mut failed) = ((0, 0), Vec::new());
        while let Some((&(queue, serial), &(position, ref free))) =
            self.pending.range(next..).next()
        {
            next = (queue, serial + 1);
            match free.fence.poll() {
                Status::Pending if free.is_in_order || !is_thorough => next = (queue + 1, 0),
                Status::Pending => {}
                Status::Complete | Status::Lost => {
                    let idle = SortKey { queue: NOBODY, ..position };
                    self.remove(position).inspect(|it| _ = self.blocks.insert(idle, it.block));
                    self.unchecked.insert(position.pool);
                }
                Status::Failed | Status::Unknown => {
                    failed.extend(self.remove(position).map(|it| it.block))
                }
            }
        }
        failed
    }

    pub fn take_unchecked(&mut self) -> FxHashSet<usize> {
        std::mem::take(&mut self.unchecked)
    }

    /// The pool's first block, which is an idle one if it has any.
    fn first_of(&self, pool: usize) -> Option<SortKey> {
        let start = SortKey::new(NOBODY, Key { pool, ..Key::default() }, 0);
        self.blocks.range(start..).next().map(|it| *it.0).filter(|it| it.pool == pool)
    }

    /// Takes a block of `pool` that no work uses, if `goes` agrees to its capacity.
    pub fn take_idle(&mut self, pool: usize, goes: impl FnOnce(usize) -> bool) -> Option<u32> {
        let position = self.first_of(pool).filter(|it| it.queue == NOBODY && goes(it.capacity))?;
        self.blocks.remove(&position)
    }

    /// Takes any block of `pool`, whatever may use it.
    pub fn take_any(&mut self, pool: usize) -> Option<Taken> {
        self.remove(self.first_of(pool)?)
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }
}
