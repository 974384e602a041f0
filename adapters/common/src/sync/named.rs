//! Which submissions name which addresses.

use smallvec::SmallVec;

/// The addresses that one submission names.
pub type Addresses = SmallVec<[usize; 8]>;

/// An address, and the index of a submission that names it.
pub type Use = (usize, u64);

/// A list that is cheap to add to, and that a free can search without allocating. It is sorted
/// only for a search, in runs whose lengths are the bits of its own, so each use moves rarely.
#[derive(Default)]
pub struct Uses {
    all: Vec<Use>,
    /// The length at the latest search.
    sorted: usize,
}

impl Uses {
    pub fn add(&mut self, addresses: &[usize], index: u64) {
        self.all.extend(addresses.iter().map(|address| (*address, index)));
    }

    pub fn reserve(&mut self, more: usize) {
        self.all.reserve(more);
    }

    pub fn retain(&mut self, is_pending: impl Fn(u64) -> bool) {
        self.all.retain(|(_, index)| is_pending(*index));
        self.sorted = 0;
    }

    /// The greatest use below `limit`.
    pub fn last_below(&mut self, limit: Use) -> Option<Use> {
        let (mut start, mut found) = (0, None);
        while start < self.all.len() {
            let end = start + (1 << (self.all.len() - start).ilog2());
            let run = &mut self.all[start..end];
            if end > self.sorted {
                run.sort_unstable();
            }
            found = found.max(run[..run.partition_point(|it| *it < limit)].last().copied());
            start = end;
        }
        self.sorted = start;
        found
    }
}
