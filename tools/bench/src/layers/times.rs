//! The three times of a measurement, and the clocks behind them.

use crate::sample::Sample;
use anyhow::{Context, Error, Result};
use std::fmt;
use std::str::FromStr;

/// Nanoseconds for one run of a case on one thread.
#[derive(Clone, Copy)]
pub struct Times {
    pub wall: f64,
    /// The processor time of the calling thread.
    pub own: f64,
    /// That of the threads that make no calls.
    pub others: f64,
}

impl Times {
    pub fn median(all: &[Self]) -> Self {
        let of = |time: fn(&Self) -> f64| Sample::from_iter(all.iter().map(time)).median();
        Self { wall: of(|it| it.wall), own: of(|it| it.own), others: of(|it| it.others) }
    }
}

impl fmt::Display for Times {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "wall {:.1} own {:.1} others {:.1}", self.wall, self.own, self.others)
    }
}

impl FromStr for Times {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let mut numbers = line.split_whitespace().filter_map(|word| word.parse().ok());
        let mut next = || numbers.next().context("the worker printed no times");
        Ok(Self { wall: next()?, own: next()?, others: next()? })
    }
}

pub fn nanos(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}
