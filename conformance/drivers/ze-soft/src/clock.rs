//! The devices' timer.

use std::sync::LazyLock;

use crate::config::config;

pub const NANOSECONDS_PER_TICK: u64 = 80;

pub fn host_nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is valid.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The timer starts at its first reading, so that a test can place a wrap however long start-up takes.
fn ticks(valid_bits: u32) -> u64 {
    static START: LazyLock<u64> = LazyLock::new(host_nanoseconds);
    let start = *START;
    config().timestamp_start.wrapping_add((host_nanoseconds() - start) / NANOSECONDS_PER_TICK)
        & (u64::MAX >> (64 - valid_bits))
}

pub fn global_timestamp() -> u64 {
    ticks(config().timestamp_bits)
}

pub fn kernel_timestamp() -> u64 {
    ticks(config().kernel_timestamp_bits)
}
