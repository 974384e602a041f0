//! Facts about the process, and the clocks that line it up with others.

#![deny(unsafe_code)]

use crate::clock::{self, Sample};
use crate::filter;
use crate::name::{quoted, text};
use rustix::time::ClockId;
use ur_api::rank::Rank;

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Process,
    Block,
}

pub fn header(origin: Sample, extent: Extent) -> String {
    let (pid, release, began) = (std::process::id(), env!("CARGO_PKG_VERSION"), origin.other);
    let since_origin = clock::read(ClockId::Monotonic).saturating_sub(began);
    let at_origin = |id| clock::read(id).saturating_sub(since_origin);
    let (date, uptime) = (at_origin(ClockId::Realtime), at_origin(ClockId::Boottime));
    let mut facts = format!(r#""monotonic_ns":{began},"realtime_ns":{date}"#);
    if let Some(boot) = read_line("/proc/sys/kernel/random/boot_id") {
        facts += &format!(r#","boot":{}"#, quoted(&boot));
    }
    let age = process_start().and_then(|start| uptime.checked_sub(start));
    if let Some(age) = age.filter(|_| extent == Extent::Process) {
        facts += &format!(r#","age_ns":{age}"#);
    }
    if let Some(rank) = Rank::of_this_process().filter(|rank| rank.job_size > 1) {
        facts += &format!(r#","rank":{},"ranks":{}"#, rank.in_job, rank.job_size);
    }
    if filter::shown().contains(&false) {
        facts += r#","filtered":true"#;
    }
    let name = quoted(&read_line("/proc/self/comm").unwrap_or_default());
    format!(
        r#"{{"traceEvents":[
{{"ph":"M","pid":{pid},"name":"rur_trace","args":{{{facts},"rur":"{release}","version":{FORMAT_VERSION}}}}},
{{"ph":"M","pid":{pid},"name":"process_name","args":{{"name":{name}}}}}"#
    )
}

/// For how many nanoseconds so far the main thread has been ready to run, and had no processor.
pub fn run_delay() -> u64 {
    let read = || read_line("/proc/self/schedstat")?.split(' ').nth(1)?.parse().ok();
    read().unwrap_or(0)
}

fn read_line(path: &str) -> Option<String> {
    std::fs::read(path).ok().map(|bytes| text(bytes.trim_ascii_end()))
}

/// In nanoseconds since the boot. Linux keeps it to 10 ms.
fn process_start() -> Option<u64> {
    let status = read_line("/proc/self/stat")?;
    // It is field 22. The name is field 2, and may hold spaces and brackets.
    let ticks: u64 = status.rsplit_once(')')?.1.split_whitespace().nth(19)?.parse().ok()?;
    ticks.checked_mul(1_000_000_000 / rustix::param::clock_ticks_per_second())
}
