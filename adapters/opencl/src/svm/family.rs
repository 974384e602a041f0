//! What the contexts over one native context share. With Intel's extension the driver keeps it.

use super::free::Backlog;
use crate::{Context, Kernel};
use opencl_sys::cl_context;
use rur_adapter_common::lock;
use rur_adapter_common::pool::Allocation;
use std::collections::HashMap;
use std::ops::Range;
use std::ptr::from_ref;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use ur_api::object::WeakRef;
use ur_api::sys::UsmType;
use ur_api::{Object, Ref, addresses};

struct Entry {
    /// What the driver gave, which starts below an address that rur has aligned.
    given: Range<usize>,
    /// The address of the context whose pool has it.
    owner: usize,
}

#[derive(Default)]
pub struct Family {
    allocations: Mutex<HashMap<usize, Entry>>,
    /// Counts the changes of `allocations`.
    version: AtomicU64,
    contexts: Mutex<Vec<WeakRef<Context>>>,
    has_several: AtomicBool,
    /// Those that have been given the list of all allocations.
    listing: Mutex<Vec<WeakRef<Kernel>>>,
    has_listed: AtomicBool,
    pub backlog: Arc<Backlog>,
}

/// Drops the dead ones on the way. The result is dropped outside the lock, since that may destroy.
fn living<T>(all: &Mutex<Vec<WeakRef<T>>>) -> Vec<Ref<T>> {
    let mut all = lock(all);
    all.retain(WeakRef::is_alive);
    all.iter().filter_map(WeakRef::upgrade).collect()
}

impl Family {
    /// The result must be dropped before the last reference to `context`.
    pub fn of(context: cl_context) -> Arc<Self> {
        static ALL: Mutex<Vec<(usize, Weak<Family>)>> = Mutex::new(Vec::new());
        let mut all = lock(&ALL);
        all.retain(|(_, family)| family.strong_count() > 0);
        let known = all.iter().find(|it| it.0 == context as usize).and_then(|it| it.1.upgrade());
        known.unwrap_or_else(|| {
            let family = Arc::default();
            all.push((context as usize, Arc::downgrade(&family)));
            family
        })
    }

    pub fn join(&self, context: &Object<Context>) {
        let mut contexts = lock(&self.contexts);
        contexts.retain(WeakRef::is_alive);
        contexts.push(context.downgrade());
        self.has_several.store(contexts.len() > 1, Relaxed);
    }

    #[inline]
    pub fn others(&self, context: &Context) -> Vec<Ref<Context>> {
        if !self.has_several.load(Relaxed) {
            return Vec::new();
        }
        let mut all = living(&self.contexts);
        all.retain(|other| !std::ptr::eq::<Context>(&***other, context));
        all
    }

    /// The other context that has an allocation around `address`.
    #[inline]
    pub fn owner_of(&self, asker: &Context, address: usize) -> Option<(Ref<Context>, Allocation)> {
        self.others(asker).into_iter().find_map(|other| {
            let found = other.pool.find(&**other, address)?;
            (found.kind != UsmType::UNKNOWN).then_some((other, found))
        })
    }

    pub fn add(&self, owner: &Context, address: usize, given: Range<usize>) {
        lock(&self.allocations).insert(address, Entry { given, owner: from_ref(owner).addr() });
        self.note_change();
    }

    /// What the driver gave for an allocation of `owner`'s. No later launch lists it.
    pub fn remove(&self, owner: &Context, address: usize) -> Option<Range<usize>> {
        let mut allocations = lock(&self.allocations);
        allocations.get(&address).filter(|entry| entry.owner == from_ref(owner).addr())?;
        let given = allocations.remove(&address)?.given;
        drop(allocations);
        self.note_change();
        Some(given)
    }

    fn note_change(&self) {
        self.version.fetch_add(1, AcqRel);
        addresses::changed();
    }

    pub fn version(&self) -> u64 {
        self.version.load(Acquire)
    }

    pub fn starts(&self) -> Vec<usize> {
        lock(&self.allocations).values().map(|entry| entry.given.start).collect()
    }

    pub fn add_listing(&self, kernel: WeakRef<Kernel>) {
        let mut listing = lock(&self.listing);
        if listing.len() == listing.capacity() {
            listing.retain(WeakRef::is_alive);
        }
        listing.push(kernel);
        self.has_listed.store(true, Relaxed);
    }

    /// Waits until the driver has each launch that has begun with an older list.
    pub fn let_launches_pass(&self) {
        living(&self.listing).iter().for_each(|kernel| kernel.let_launch_pass());
    }

    /// Whether queued work may have a list of allocations. It outlives its kernel.
    pub fn has_listed(&self) -> bool {
        self.has_listed.load(Relaxed)
    }
}
