//! A free must work when the heap is full, but a marker or a driver's call needs a little of it.

use crate::lock;
use std::hint::black_box;
use std::sync::Mutex;
use ur_api::sys::Code;
use ur_api::{Error, Result};

const PROBE: usize = 2 << 10;
/// Below the size at which `malloc` would hand it back to the system.
const RESERVE: usize = 96 << 10;

static RESERVED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Sets memory aside for [`make_room`], unless that has been done.
pub fn reserve() {
    _ = lock(&RESERVED).try_reserve_exact(RESERVE);
}

pub fn check_room() -> Result<()> {
    make_room().then_some(()).ok_or_else(full)
}

pub fn full() -> Error {
    Error::new(Code::OUT_OF_HOST_MEMORY, "the heap is full")
}

/// Says whether a few small allocations will succeed. It gives up the reserve if that helps.
pub fn make_room() -> bool {
    let has_room = || black_box(&mut Vec::<u8>::new()).try_reserve_exact(PROBE).is_ok();
    has_room() || {
        drop(std::mem::take(&mut *lock(&RESERVED)));
        has_room()
    }
}
