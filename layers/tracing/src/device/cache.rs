//! Each thread's memory of what it has learnt about handles, so that a launch takes no lock.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

const SLOTS: usize = 128;

/// An address may come back as another object, so a creation outdates its slot on all threads.
static VERSIONS: [AtomicU32; SLOTS] = [const { AtomicU32::new(0) }; SLOTS];

#[inline]
fn slot(handle: *mut c_void) -> usize {
    handle.addr().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOTS.ilog2())
}

pub fn outdate(handle: *mut c_void) {
    VERSIONS[slot(handle)].fetch_add(1, Release);
}

/// A handle's address, the slot's version, and what is known.
type Entry<T> = Option<(usize, u32, T)>;

pub struct Cache<T>([Cell<Entry<T>>; SLOTS]);

impl<T: Copy> Cache<T> {
    pub const fn new() -> Self {
        Self([const { Cell::new(None) }; SLOTS])
    }

    #[inline]
    pub fn get(&self, handle: *mut c_void, learn: impl FnOnce() -> T) -> T {
        let slot = slot(handle);
        let key = (handle.addr(), VERSIONS[slot].load(Acquire));
        match self.0[slot].get() {
            Some((address, version, known)) if (address, version) == key => known,
            _ => {
                let learnt = learn();
                self.0[slot].set(Some((key.0, key.1, learnt)));
                learnt
            }
        }
    }
}
