//! A device's timer has as few as 32 bits. Here it becomes one that does not wrap.
//!
//! A profile survives a wrap as long as its command waits, and then runs, for less than one period
//! each.

use crate::Platform;
use crate::driver::ZeDevice;
use crate::quirks::Quirk;
use rur_adapter_common::lock;
use std::sync::Mutex;
use std::time::Instant;
use ur_api::Result;
use ze_sys::*;

const NANOSECONDS: u128 = 1_000_000_000;

pub struct Clock {
    device: ZeDevice,
    ticks_per_second: u64,
    /// The valid bits of the timer, and of an event's timestamps.
    mask: u64,
    event_mask: u64,
    /// The latest reading, which tells how often the timer has wrapped by the next.
    latest: Mutex<Option<(Instant, u64)>>,
}

fn mask(bits: u32) -> u64 {
    if (1..64).contains(&bits) { (1 << bits) - 1 } else { u64::MAX }
}

/// The number nearest to `expected` that has the bits of `reading` under `mask`.
fn nearest(expected: u64, reading: u64, mask: u64) -> u64 {
    let ahead = reading.wrapping_sub(expected) & mask;
    let behind = expected.wrapping_sub(reading) & mask;
    if behind < ahead && behind <= expected {
        expected - behind
    } else {
        expected.wrapping_add(ahead)
    }
}

impl Clock {
    pub fn new(
        device: ZeDevice,
        core: &ze_device_properties_t,
        platform: &Platform,
    ) -> Result<Self> {
        let frequency =
            if platform.has_quirk(Quirk::RoundedTimer) { 0 } else { device.timer_frequency()? };
        let ticks_per_second = match frequency {
            0 => (NANOSECONDS as u64 / core.timerResolution.max(1)).max(1),
            frequency => frequency,
        };
        let (mask, event_mask) =
            (mask(core.timestampValidBits), mask(core.kernelTimestampValidBits));
        Ok(Self {
            device,
            ticks_per_second,
            mask,
            event_mask: mask & event_mask,
            latest: Mutex::default(),
        })
    }

    /// The device's ticks, and the host's nanoseconds.
    pub fn read(&self) -> Result<(u64, u64)> {
        let mut latest = lock(&self.latest);
        let (reading, on_host) = self.device.timestamps()?;
        let now = Instant::now();
        let ticks = latest.map_or(reading & self.mask, |(then, ticks)| {
            let passed = (now - then).as_nanos() * u128::from(self.ticks_per_second) / NANOSECONDS;
            nearest(ticks.wrapping_add(passed as u64), reading, self.mask)
        });
        *latest = Some((now, ticks));
        Ok((ticks, on_host))
    }

    /// The ticks of an event's `timestamp`, which was taken after `earlier`.
    pub fn after(&self, earlier: u64, timestamp: u64) -> u64 {
        let passed = timestamp.wrapping_sub(earlier) & self.event_mask;
        // The two are read by different units, so a hair before is not a whole period after.
        let is_jitter = passed > self.event_mask - (self.event_mask >> 10);
        if is_jitter { earlier } else { earlier.wrapping_add(passed) }
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        (u128::from(ticks) * NANOSECONDS / u128::from(self.ticks_per_second)) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_lands_in_the_period_that_the_hosts_clock_expects() {
        assert_eq!(nearest(0x3f0, 0x05, 0xff), 0x405);
        assert_eq!(nearest(0x405, 0xf0, 0xff), 0x3f0);
        assert_eq!(nearest(0x05, 0xf0, 0xff), 0xf0);
        assert_eq!(nearest(900, 800, u64::MAX), 800);
    }
}
