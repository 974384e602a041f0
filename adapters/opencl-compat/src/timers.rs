//! A device timer for drivers that have none. Their events do have times, so a marker tells how
//! far that clock is from the host's.

use crate::driver::{Context, Device, Handle, Queue, Result, host_time, require};
use opencl_sys::*;
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// A card's clock drifts from the host's, so a comparison is good for this many nanoseconds.
const CARD_COMPARISON_LIFE: u64 = 250_000_000;
const SAMPLES: usize = 3;

#[derive(Default)]
struct Clock {
    /// The device's time less the host's. It errs low, so that no later command has an earlier time.
    offset: i64,
    expires: u64,
    latest: u64,
}

static CLOCKS: Mutex<BTreeMap<usize, Clock>> = Mutex::new(BTreeMap::new());

/// The device's time and the host's.
pub fn read(device: &Device) -> Result<(u64, u64)> {
    let is_cpu = device.number(CL_DEVICE_TYPE)? & CL_DEVICE_TYPE_CPU != 0;
    // A CPU's sub-devices share its clock, and their handles may be used again.
    let key = if is_cpu { device.platform()?.id() } else { device.id() };
    let mut clocks = CLOCKS.lock();
    let clock = clocks.entry(key).or_default();
    if host_time() >= clock.expires {
        clock.offset = compare(device)?;
        clock.expires = if is_cpu { u64::MAX } else { host_time() + CARD_COMPARISON_LIFE };
    }
    let host = host_time();
    clock.latest = clock.latest.max(host.wrapping_add_signed(clock.offset));
    Ok((clock.latest, host))
}

fn compare(device: &Device) -> Result<i64> {
    // A new context takes a card a long time.
    let context = crate::queues::context_with(device).map_or_else(|| Context::new(device), Ok)?;
    let queue = Queue::new(&context, device)?;
    let mut offset = i64::MIN;
    for _ in 0..SAMPLES {
        let (marker, after) = (queue.marker(&[])?, host_time());
        marker.wait()?;
        let queued = marker.profiling_info(CL_PROFILING_COMMAND_QUEUED)?.number();
        require(queued != 0, CL_INVALID_OPERATION)?;
        offset = offset.max(queued.wrapping_sub(after) as i64);
    }
    Ok(offset)
}
