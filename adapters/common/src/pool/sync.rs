//! What the lock-free files are made of. `adapters/common/loom` builds them from loom's instead.

pub use crate::lock;
pub use std::sync::Mutex;
pub use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, fence};

/// The slots of a new table, as a power of two.
pub const FIRST_TABLE_BITS: usize = 6;
