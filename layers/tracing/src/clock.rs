//! A cheap clock for the calling threads, and its conversion to nanoseconds.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub type Ticks = u64;

static USES_TSC: AtomicBool = AtomicBool::new(false);

/// Long enough to know the counter's rate to a few parts in a million.
const CALIBRATION: Duration = Duration::from_millis(10);

/// The time stamp counter costs less than half of `clock_gettime`. If the kernel keeps time with
/// it, it is steady and the same on all cores.
pub fn choose() {
    let source = std::fs::read("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    USES_TSC.store(source.is_ok_and(|name| name.trim_ascii() == b"tsc"), Relaxed);
}

#[inline]
pub fn now() -> Ticks {
    #[cfg(target_arch = "x86_64")]
    if USES_TSC.load(Relaxed) {
        // SAFETY: every x86-64 processor has the instruction.
        return unsafe { std::arch::x86_64::_rdtsc() };
    }
    monotonic()
}

fn monotonic() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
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
        Self::take(|| Some(monotonic())).expect("the clock always answers")
    }
}

/// It never changes, so slices that nest in ticks also nest in nanoseconds.
#[derive(Clone, Copy)]
pub struct Scale {
    origin: Ticks,
    /// In units of 2^-32.
    nanos_per_tick: u64,
}

impl Scale {
    pub fn since(origin: Sample) -> Self {
        let passed = Duration::from_nanos(monotonic().saturating_sub(origin.other));
        std::thread::sleep(CALIBRATION.saturating_sub(passed));
        let later = Sample::monotonic();
        let ticks = later.ticks.saturating_sub(origin.ticks).max(1);
        let rate = (u128::from(later.other - origin.other) << 32) / u128::from(ticks);
        Self { origin: origin.ticks, nanos_per_tick: rate as u64 }
    }

    /// Since the trace began.
    #[inline]
    pub fn nanos(self, ticks: Ticks) -> u64 {
        let ticks = u128::from(ticks.saturating_sub(self.origin));
        ((ticks * u128::from(self.nanos_per_tick)) >> 32) as u64
    }
}
