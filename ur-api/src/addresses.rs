//! Tells whether an address still means to the drivers what it meant before.
//!
//! A driver looks a pointer argument up when it is set. Memory that is freed and returns at the same
//! address is another allocation, so an unchanged pointer may have to be set again.

use std::num::NonZeroU64;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

/// Launches only read it, so it has a cache line to itself.
#[repr(align(128))]
struct State(AtomicU64);

static STATE: State = State(AtomicU64::new(1));

/// Native code can allocate and free unseen.
const UNSEEN: u64 = 1 << 63;

/// A span of time in which no address has changed its meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generation(NonZeroU64);

/// `None` if an address may change its meaning at any time.
#[inline]
pub fn generation() -> Option<Generation> {
    let state = STATE.0.load(Acquire);
    NonZeroU64::new(state).filter(|_| state & UNSEEN == 0).map(Generation)
}

#[inline]
pub fn is_current(generation: Option<Generation>) -> bool {
    STATE.0.load(Acquire) == generation.map_or(0, |Generation(state)| state.get())
}

/// Grows with each change that rur makes itself.
pub fn changes() -> u64 {
    STATE.0.load(Acquire) & !UNSEEN
}

/// Call it after a driver has allocated or mapped memory, and before it frees or unmaps any.
pub fn changed() {
    STATE.0.fetch_add(1, AcqRel);
}

/// Native code has an object from which it can reach a context.
pub(crate) fn lose_sight() {
    STATE.0.fetch_or(UNSEEN, AcqRel);
}
