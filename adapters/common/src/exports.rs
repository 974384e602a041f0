//! What rur knows of handles that it has given to native code, for when they come back.

use crate::lock;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// Facts that the driver cannot be asked for, by native handle.
pub struct Exports<T>(Mutex<BTreeMap<usize, T>>);

/// Keeps an entry. Drop it before the driver can give the handle to another object.
pub struct Export<T: 'static> {
    exports: &'static Exports<T>,
    handle: usize,
}

impl<T: Clone> Exports<T> {
    pub const fn empty() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn note(&'static self, handle: usize, facts: T) -> Export<T> {
        // A value's drop may release objects, so it happens outside the lock.
        let _earlier = lock(&self.0).insert(handle, facts);
        Export { exports: self, handle }
    }

    pub fn find(&self, handle: usize) -> Option<T> {
        lock(&self.0).get(&handle).cloned()
    }
}

impl<T> Drop for Export<T> {
    fn drop(&mut self) {
        let _facts = lock(&self.exports.0).remove(&self.handle);
    }
}
