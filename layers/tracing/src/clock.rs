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
        let read = || {
            let time = clock_gettime(ClockId::Monotonic);
            Some(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
        };
        Self::take(read).expect("the clock always answers")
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
