//! An event of the file. What is unknown is skipped, so that the format can grow.

use serde::Deserialize;
use serde::de::IgnoredAny;
use std::borrow::Cow;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event<'a> {
    #[serde(borrow)]
    pub ph: Cow<'a, str>,
    #[serde(borrow)]
    pub cat: Cow<'a, str>,
    #[serde(borrow)]
    pub name: Cow<'a, str>,
    pub pid: u64,
    pub tid: u64,
    /// Microseconds, as is `dur`.
    pub ts: f64,
    pub dur: f64,
    #[serde(borrow)]
    pub args: Args<'a>,
}

/// Those of all kinds of event together.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Args<'a> {
    // The header.
    pub version: u64,
    pub monotonic_ns: u64,
    pub realtime_ns: Option<u64>,
    pub boot: Option<String>,
    pub age_ns: Option<u64>,
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    pub filtered: bool,

    // The end.
    pub run_delay_ns: u64,

    // Threads and queues.
    pub name: String,
    pub queue: u32,
    /// A queue's device, or the counter's bytes of device memory.
    pub device: u64,
    pub r#type: String,
    pub discrete: bool,
    pub compute_units: u32,
    pub units_per_core: u32,
    pub simd_width: u32,

    // Calls and commands.
    pub result: Option<IgnoredAny>,
    pub untimed: Option<String>,
    #[serde(borrow)]
    pub at: Cow<'a, str>,
    pub global: Vec<u64>,
    pub local: Vec<u64>,
    pub bytes: u64,
    pub pageable: bool,

    // Counters.
    pub shared: u64,
    pub host: u64,
    pub buffer: u64,
    pub held: u64,
    pub loaded: u64,
}
