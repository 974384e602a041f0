//! The blocks that have been freed in queue order, and who may have each next.

use crate::pool::index::Key;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use ur_api::Result;

/// The driver's event of a free. It keeps no UR object alive, since their context keeps it.
pub trait Fence: Send {
    /// An error means that it does not tell whether earlier work has ended.
    fn has_ended(&self) -> Result<bool>;
}

/// The command of a free. No other queue or event gets these addresses while `fence` lives.
pub struct Free {
    pub queue: usize,
    pub is_in_order: bool,
    pub event: usize,
    pub fence: Box<dyn Fence>,
}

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
struct Place {
    queue: usize,
    pool: usize,
    device: usize,
    traits: u32,
    capacity: usize,
    serial: u64,
}

impl Place {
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
    blocks: BTreeMap<Place, u32>,
    /// By queue and serial number.
    pending: BTreeMap<(usize, u64), (Place, Free)>,
    by_event: FxHashMap<usize, (usize, u64)>,
    serial: u64,
}

impl Freed {
    pub fn add(&mut self, block: u32, key: Key, free: Free) {
        self.put_back(Taken { free: Some(free), ..Taken::idle(block) }, key);
    }

    /// A block that has been here gets its old place among its queue's.
    pub fn put_back(&mut self, Taken { block, free, serial }: Taken, key: Key) {
        self.serial += 1;
        let serial = if serial == 0 { self.serial } else { serial };
        let place = Place::new(free.as_ref().map_or(NOBODY, |it| it.queue), key, serial);
        self.blocks.insert(place, block);
        if let Some(free) = free {
            self.by_event.insert(free.event, (place.queue, serial));
            self.pending.insert((place.queue, serial), (place, free));
        }
    }

    fn remove(&mut self, place: Place) -> Option<Taken> {
        let block = self.blocks.remove(&place)?;
        let free = self.pending.remove(&(place.queue, place.serial)).map(|(_, free)| free);
        free.as_ref().inspect(|free| _ = self.by_event.remove(&free.event));
        Some(Taken { block, free, serial: place.serial })
    }

    /// A block like `key` with one of `capacities`, which no work uses once `turn` has come.
    pub fn take(
        &mut self,
        key: Key,
        capacities: RangeInclusive<usize>,
        turn: Turn,
    ) -> Option<Taken> {
        let fitting = |queue| {
            let end = |capacity, serial| Place::new(queue, Key { capacity, ..key }, serial);
            end(*capacities.start(), 0)..=end(*capacities.end(), u64::MAX)
        };
        let of = |queue| self.blocks.range(fitting(queue)).next().map(|(place, _)| *place);
        let awaited =
            turn.events.iter().filter_map(|event| self.pending.get(self.by_event.get(event)?));
        let awaited = awaited.map(|(place, _)| *place).filter(|it| fitting(it.queue).contains(it));
        let all = turn.queue.and_then(of).into_iter().chain(awaited).chain(of(NOBODY));
        self.remove(all.min_by_key(|place| place.capacity)?)
    }

    /// Asks the driver which frees have ended. Returns the blocks of those that have failed.
    pub fn look(&mut self) -> Vec<u32> {
        let (mut next, mut failed) = ((0, 0), Vec::new());
        while let Some((&(queue, serial), (place, free))) = self.pending.range(next..).next() {
            next = (queue, serial + 1);
            match (free.fence.has_ended(), *place) {
                (Ok(false), _) if free.is_in_order => next = (queue + 1, 0),
                (Ok(false), _) => {}
                (Ok(true), place) => {
                    let idle = Place { queue: NOBODY, ..place };
                    self.remove(place).inspect(|it| _ = self.blocks.insert(idle, it.block));
                }
                (Err(_), place) => failed.extend(self.remove(place).map(|it| it.block)),
            }
        }
        failed
    }

    /// Takes the blocks that no work uses, as far as `goes` agrees to their pool and capacity.
    pub fn take_idle(&mut self, mut goes: impl FnMut(usize, usize) -> bool) -> Vec<u32> {
        let first_busy = Place::new(NOBODY + 1, Key::default(), 0);
        let gone =
            self.blocks.extract_if(..first_busy, |place, _| goes(place.pool, place.capacity));
        gone.map(|(_, block)| block).collect()
    }

    /// Takes the blocks that `goes` picks, whatever may use them.
    pub fn take_all(&mut self, goes: impl Fn(u32) -> bool) -> Vec<Taken> {
        let places: Vec<_> = self.blocks.iter().filter(|it| goes(*it.1)).map(|it| *it.0).collect();
        places.into_iter().filter_map(|place| self.remove(place)).collect()
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }
}
