//! The allocations that the application holds.

#![deny(unsafe_code)]

use crate::clock::Ticks;
use crate::record::{MemoryLocation, Pool, What};
use std::collections::BTreeMap;

struct Allocation {
    pool: Pool,
    bytes: u64,
    made: Ticks,
    references: u32,
}

#[derive(Default)]
pub struct Ledger {
    /// By address, or by handle.
    live: BTreeMap<usize, Allocation>,
    /// The sizes of ordinary memory that is prepared for copies, by address.
    prepared: BTreeMap<usize, u64>,
    totals: [u64; 4],
}

impl Ledger {
    /// Bytes, in the order of `Pool::NAMES`.
    pub fn totals(&self) -> [u64; 4] {
        self.totals
    }

    /// Whether the totals have changed.
    pub fn apply(&mut self, what: What, time: Ticks) -> bool {
        let before = self.totals;
        // A free is noted when it returns, and by then another thread may have the address.
        let is_meant = |allocation: &&mut Allocation| allocation.made <= time;
        match what {
            What::Allocated(key, pool, bytes) => {
                self.remove(key);
                self.live.insert(key, Allocation { pool, bytes, made: time, references: 1 });
                pool.counted_as().inspect(|part| self.totals[*part] += bytes);
            }
            What::Retained(key) => self
                .live
                .get_mut(&key)
                .into_iter()
                .filter(is_meant)
                .for_each(|it| it.references += 1),
            What::Released(key) => match self.live.get_mut(&key).filter(is_meant) {
                Some(Allocation { references: 1, .. }) => self.remove(key),
                Some(allocation) => allocation.references -= 1,
                None => {}
            },
            What::Prepared(start, bytes) => _ = self.prepared.insert(start, bytes),
            What::Unprepared(start) => _ = self.prepared.remove(&start),
            What::Submitted(_) | What::PoolHolds(_) => {}
        }
        self.totals != before
    }

    fn remove(&mut self, key: usize) {
        if let Some(gone) = self.live.remove(&key) {
            gone.pool.counted_as().inspect(|part| self.totals[*part] -= gone.bytes);
        }
    }

    /// Replaces an address with the kind of memory that is there.
    pub fn resolve(&self, place: MemoryLocation) -> MemoryLocation {
        let MemoryLocation::Address(address) = place else { return place };
        let mut usm = self.live.range(..=address).filter(|(_, it)| it.pool.place().is_some());
        let around = usm.next_back().filter(|(start, it)| ((address - **start) as u64) < it.bytes);
        let prepared = self.prepared.range(..=address).next_back();
        let is_prepared =
            prepared.is_some_and(|(start, bytes)| ((address - start) as u64) < *bytes);
        let name = around.and_then(|(_, it)| it.pool.place()).or(is_prepared.then_some("host"));
        name.map_or(MemoryLocation::Pageable, MemoryLocation::Named)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kind(ledger: &Ledger, address: usize) -> &'static str {
        match ledger.resolve(MemoryLocation::Address(address)) {
            MemoryLocation::Named(name) => name,
            _ => "pageable",
        }
    }

    #[test]
    fn ordinary_memory_is_pageable_unless_it_is_prepared() {
        let mut ledger = Ledger::default();
        ledger.apply(What::Prepared(4096, 100), 1);
        assert_eq!([4195, 4196].map(|address| kind(&ledger, address)), ["host", "pageable"]);
        ledger.apply(What::Unprepared(4096), 2);
        assert_eq!(kind(&ledger, 4096), "pageable");
    }

    #[test]
    fn a_late_note_of_a_free_spares_the_next_owner_of_the_address() {
        let mut ledger = Ledger::default();
        ledger.apply(What::Allocated(4096, Pool::Shared, 10), 1);
        ledger.apply(What::Allocated(4096, Pool::Device, 20), 3);
        assert!(!ledger.apply(What::Released(4096), 2));
        assert_eq!(ledger.totals(), [20, 0, 0, 0]);
        let names = [4095, 4115, 4116].map(|address| kind(&ledger, address));
        assert_eq!(names, ["pageable", "device", "pageable"]);
    }

    #[test]
    fn physical_memory_is_counted_and_reserved_addresses_are_the_devices() {
        let mut ledger = Ledger::default();
        ledger.apply(What::Allocated(8, Pool::Physical, 100), 1);
        ledger.apply(What::Allocated(4096, Pool::Reserved, 1000), 1);
        assert_eq!(ledger.totals(), [100, 0, 0, 0]);
        let names = [16, 5000].map(|address| kind(&ledger, address));
        assert_eq!(names, ["pageable", "device"]);
    }

    #[test]
    fn a_buffer_counts_until_its_last_release() {
        let mut ledger = Ledger::default();
        let notes = [What::Allocated(8, Pool::Buffer, 5), What::Retained(8), What::Released(8)];
        assert_eq!(notes.map(|what| ledger.apply(what, 1)), [true, false, false]);
        assert!(ledger.apply(What::Released(8), 1));
    }
}
