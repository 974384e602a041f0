//! Counts of calls, live objects and violations. Threads count in separate shards, so that
//! counting does not show in a benchmark of several threads.

use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};

use crate::functions::Function;
use crate::object::Kind;

#[repr(align(128))]
struct Shard {
    calls: [AtomicI64; Function::ALL.len()],
    live: [AtomicI64; Kind::Released as usize],
}

static SHARDS: [Shard; 16] = [const {
    Shard { calls: [const { AtomicI64::new(0) }; _], live: [const { AtomicI64::new(0) }; _] }
}; _];
/// The length of the latest list of SVM that a launch had.
pub static LISTED: AtomicI64 = AtomicI64::new(0);
static VIOLATIONS: AtomicI64 = AtomicI64::new(0);

fn shard() -> &'static Shard {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static SHARD: Cell<Option<&'static Shard>> = const { Cell::new(None) });
    SHARD.get().unwrap_or_else(|| {
        let shard = &SHARDS[THREADS.fetch_add(1, Relaxed) % SHARDS.len()];
        SHARD.set(Some(shard));
        shard
    })
}

pub fn count_call(function: Function) {
    shard().calls[function as usize].fetch_add(1, Relaxed);
}

pub fn count_live(kind: Kind, change: i64) {
    shard().live[kind as usize].fetch_add(change, Relaxed);
}

pub fn count_violation() {
    VIOLATIONS.fetch_add(1, Relaxed);
}

pub fn calls(function: Function) -> i64 {
    SHARDS.iter().map(|shard| shard.calls[function as usize].load(Relaxed)).sum()
}

pub fn live(kind: Kind) -> i64 {
    SHARDS.iter().map(|shard| shard.live[kind as usize].load(Relaxed)).sum()
}

pub fn violations() -> i64 {
    VIOLATIONS.load(Relaxed)
}
