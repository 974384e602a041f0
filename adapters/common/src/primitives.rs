//! The locks and atomics of the files that run under loom. `adapters/common/loom` has loom's here.

pub use crate::lock;
pub use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, fence};
pub use std::sync::{Mutex, MutexGuard};

/// The entries that a new table has room for, as a power of two.
pub const FIRST_TABLE_BITS: usize = 6;
