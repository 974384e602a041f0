//! A cheap clock for the calling threads, and its conversion to nanoseconds.

#![deny(unsafe_code)]

use quanta::Clock;
use rustix::time::{ClockId, clock_gettime};
use std::sync::LazyLock;

pub type Ticks = u64;

/// The time stamp counter, where the processor's is steady. Its first use calibrates it, which
/// usually takes less than a millisecond.
static CLOCK: LazyLock<Clock> = LazyLock::new(Clock::new);

#[inline]
pub fn now() -> Ticks {
    CLOCK.raw()
}

/// One of the system's clocks, in nanoseconds.
pub fn read(id: ClockId) -> u64 {
    let time = clock_gettime(id);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Another clock's reading, and ours at the same moment.
#[derive(Clone, Copy)]
pub struct Sample {
    pub ticks: Ticks,
    pub other: u64,
}

impl Sample {
    /// The quickest of several readings, since the thread may be preempted in any of them.
    pub fn take(mut read: impl FnMut() -> Option<u64>) -> Option<Self> {
        let attempts = (0..4).map_while(|_| {
            let (before, other) = (now(), read()?);
            let span = now().saturating_sub(before);
            Some((span, Self { ticks: before + span / 2, other }))
        });
        attempts.min_by_key(|(span, _)| *span).map(|(_, sample)| sample)
    }

    pub fn monotonic() -> Self {
        Self::take(|| Some(read(ClockId::Monotonic))).expect("the clock always answers")
    }
}

/// It never changes, so slices that nest in ticks also nest in nanoseconds.
#[derive(Clone, Copy)]
pub struct Scale {
    origin: Ticks,
}

impl Scale {
    pub fn since(origin: Sample) -> Self {
        Self { origin: origin.ticks }
    }

    /// Since the trace began.
    #[inline]
    pub fn nanos(self, ticks: Ticks) -> u64 {
        CLOCK.delta_as_nanos(self.origin, ticks)
    }
}
