//! Figures that the adapters keep for the whole process, and that a trace shows.

#![deny(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static POOL_BYTES: OnceLock<fn() -> usize> = OnceLock::new();
static CACHE_HITS: AtomicU64 = AtomicU64::new(0);

pub fn offer_pool_bytes(read: fn() -> usize) {
    POOL_BYTES.get_or_init(|| read);
}

/// The USM that the pools have from the drivers, in use or kept.
#[inline]
pub fn pool_bytes() -> u64 {
    POOL_BYTES.get().map_or(0, |read| read() as u64)
}

pub fn count_cache_hit() {
    CACHE_HITS.fetch_add(1, Relaxed);
}

/// How many programs have come from the cache of built programs.
pub fn cache_hits() -> u64 {
    CACHE_HITS.load(Relaxed)
}
