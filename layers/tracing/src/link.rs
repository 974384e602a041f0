//! A table's hold on the one below it.

use std::sync::Mutex;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use ur_api::sys::Table;

static NOTHING: Table = Table::UNSUPPORTED;

pub struct Link {
    below: AtomicPtr<Table>,
    /// Tables are never freed, so repeated inits reuse them.
    built: Mutex<Vec<(&'static Table, &'static Table)>>,
}

impl Link {
    pub const fn new() -> Self {
        let below = AtomicPtr::new((&raw const NOTHING).cast_mut());
        Self { below, built: Mutex::new(Vec::new()) }
    }

    #[inline]
    pub fn below(&self) -> &'static Table {
        // SAFETY: it only ever holds a `&'static Table`.
        unsafe { &*self.below.load(Acquire) }
    }

    pub fn set(&self, below: &'static Table) {
        self.below.store(std::ptr::from_ref(below).cast_mut(), Release);
    }

    /// Also gives a table for above, which has entries of `below`'s.
    pub fn attach(&self, below: &'static Table, build: impl FnOnce() -> Table) -> &'static Table {
        self.set(below);
        let mut built = ur_api::lock(&self.built);
        if let Some((_, above)) = built.iter().find(|pair| std::ptr::eq(pair.0, below)) {
            return above;
        }
        let above = Box::leak(Box::new(build()));
        built.push((below, above));
        above
    }
}
