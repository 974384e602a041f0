//! The layer's records of the driver's objects. A record counts the application's references, so
//! that it goes before the driver can give the same handle to another object.

use dashmap::{DashMap, Entry};
use rustc_hash::FxBuildHasher;
use std::sync::{Arc, LazyLock};

pub struct Registry<T>(LazyLock<DashMap<usize, (usize, Arc<T>), FxBuildHasher>>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(LazyLock::new(DashMap::default))
    }

    pub fn insert(&self, handle: usize, record: Arc<T>) {
        self.0.insert(handle, (1, record));
    }

    pub fn get(&self, handle: usize) -> Option<Arc<T>> {
        self.0.get(&handle).map(|entry| entry.1.clone())
    }

    pub fn retain(&self, handle: usize) {
        if let Some(mut entry) = self.0.get_mut(&handle) {
            entry.0 += 1;
        }
    }

    pub fn release(&self, handle: usize) {
        let removed = match self.0.entry(handle) {
            Entry::Occupied(entry) if entry.get().0 == 1 => Some(entry.remove()),
            Entry::Occupied(mut entry) => {
                entry.get_mut().0 -= 1;
                None
            }
            Entry::Vacant(_) => None,
        };
        // Outside the map's lock, since it calls the driver.
        drop(removed);
    }
}
