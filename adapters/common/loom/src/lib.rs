//! The adapters' own files, built on loom's locks and atomics.
#![cfg(test)]
#![allow(dead_code)]

extern crate self as ur_api;

#[path = "../../src/usm/index.rs"]
mod index;
#[path = "../../src/sync/named.rs"]
mod named;
#[path = "../../src/usm/table.rs"]
mod table;
#[path = "../../src/sync/timeline.rs"]
mod timeline;
#[path = "../../src/sync/tracker.rs"]
mod tracker;

mod index_tests;
mod timeline_tests;

type Result<T, E = ()> = std::result::Result<T, E>;

mod primitives {
    pub use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};
    pub use loom::sync::{Mutex, MutexGuard};

    /// Small, so that entries collide.
    pub const FIRST_TABLE_BITS: usize = 2;

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }
}

/// A model has no clock, so its own threads do the chores.
mod reaper {
    pub trait Chore {
        fn run(&self);
        fn is_done(&self) -> bool;
    }

    pub fn add(_: std::sync::Arc<dyn Chore>) {}
}

mod heap {
    pub fn check_room() -> crate::Result<()> {
        Ok(())
    }
}

mod timeout {
    pub const MARKER: () = ();

    pub fn poll_for(_: impl Fn(), mut is_over: impl FnMut() -> bool) -> bool {
        is_over()
    }
}

fn check(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(model);
}
