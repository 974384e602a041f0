//! The words of each finding: what the trace shows, and what to do about it.

use super::costs::Cause;
use super::job::Job;
use super::wall::Part;
use crate::summary::Summary;
use crate::trace::device::Device;
use crate::trace::sums::Sum;
use crate::units::{bandwidth, counted, size, time};

/// The host gets through so many work-items in about the time that a launch costs.
const FEW_ITEMS: u64 = 100_000;

pub struct Words {
    /// For programs. It never changes.
    pub id: &'static str,
    pub title: String,
    pub evidence: String,
    pub advice: String,
}

fn words(
    id: &'static str,
    title: impl Into<String>,
    evidence: String,
    advice: impl Into<String>,
) -> Words {
    Words { id, title: title.into(), evidence, advice: advice.into() }
}

fn mean(sum: u64, count: u64) -> u64 {
    sum / count.max(1)
}

/// `device` is where it costs most.
pub fn of_cause(summary: &Summary, cause: Cause, device: Option<&Device>) -> Words {
    let cost = &summary.analysis.costs[cause];
    let (commands, each) = (cost.commands, time(mean(cost.time, cost.commands.count)));
    match cause {
        Cause::Compilation => compilation(summary),
        Cause::HostWork => host_work(summary, commands, device),
        Cause::Waits => waits(summary, commands, &each),
        Cause::SmallCopies => small_copies(commands, &each, device),
        Cause::PageableCopies => pageable_copies(commands, summary.analysis.costs.pinned_copies),
        Cause::Allocation => allocation(summary),
        Cause::ShortLaunches => short_launches(summary, commands, &each),
        Cause::NarrowLaunches => narrow_launches(commands, device),
    }
}

fn compilation(summary: &Summary) -> Words {
    let (builds, hits) = (summary.trace.builds, summary.trace.cache_hits);
    let programs = counted(builds, "program");
    if hits > 0 && hits >= builds {
        return words(
            "compilation",
            "Loading compiled kernels",
            format!("The driver loaded {programs} from rur's cache, and compiled none."),
            "Each process pays this once. Give one process more to do, or use fewer different kernels.",
        );
    }
    let cached =
        if hits > 0 { format!(", {hits} of them from rur's cache") } else { String::new() };
    let idle =
        if summary.has_device_times() { ", and the device had nothing else to do" } else { "" };
    words(
        "compilation",
        "Compiling kernels",
        format!("The driver built {programs}{cached}{idle}."),
        "Run the program again: built programs are kept on disk, unless the cache is off (see `rur \
         cache`). If this finding stays, keep specialization constants and build options the same \
         from run to run, or compile ahead of time with `-fsycl-targets`.",
    )
}

fn host_work(summary: &Summary, commands: Sum, device: Option<&Device>) -> Words {
    let longest = time(summary.analysis.costs[Cause::HostWork].longest());
    let pauses = match commands.count {
        1 => format!("one pause of {longest}"),
        count => format!("{} of up to {longest}", counted(count, "pause")),
    };
    // A CPU device has no processors but the host's, so overlapping the two gains little.
    let remedy = match device.filter(|device| device.is_cpu) {
        Some(cpu) => format!("move it into a kernel, which uses all {} cores", cpu.cores),
        None => "move it into a kernel, or queue the device's next work before it".into(),
    };
    let mut advice = format!(
        "Find that code with a profiler such as `perf` or `py-spy`. Then speed it up, or {remedy}."
    );
    if device.is_some_and(|device| device.is_cpu) {
        advice += " On a CPU, oneMKL's work counts here too, and is no fault.";
    }
    if summary.trace.process.rank.is_some() {
        advice += " In an MPI job, waits for other ranks count here too.";
    }
    words(
        "host-work",
        "The device idles while the host works",
        format!("The program's own code runs between commands, in {pauses}."),
        advice,
    )
}

fn waits(summary: &Summary, waits: Sum, each: &str) -> Words {
    let title = match (summary.analysis.costs.launches + waits.count / 2) / waits.count.max(1) {
        0 | 1 => "A wait after every launch".into(),
        launches @ 2..=9 => format!("A wait after every {launches} launches"),
        _ => "Waits between launches".to_owned(),
    };
    words(
        "waits",
        title,
        format!(
            "The host waits for its kernels {}, and each time the device then idles for {each}.",
            counted(waits.count, "time")
        ),
        "Wait only where the host needs a result. An in-order queue, or events, keep kernels in order \
         without a wait. In Python, `float(x)`, `if x:` and `print(x)` all wait, so test for \
         convergence less often.",
    )
}

fn small_copies(copies: Sum, each: &str, device: Option<&Device>) -> Words {
    let bytes = size(mean(copies.size, copies.count));
    let mut advice = "Gather the data, and move it in one copy. In Python, convert a whole array \
        once, and do not read or set its elements one by one."
        .to_owned();
    if device.is_some_and(|device| device.is_cpu) {
        advice += " On a CPU, `malloc_shared` needs no copies at all.";
    }
    words(
        "small-copies",
        "Many small copies",
        format!(
            "{} or fills move {bytes} on average, and each costs {each}.",
            counted(copies.count, "copy")
        ),
        advice,
    )
}

fn pageable_copies(copies: Sum, pinned: Sum) -> Words {
    let (count, bytes) = (counted(copies.count, "copy"), size(copies.size));
    let pace = bandwidth(copies.size, copies.time);
    let better = match pinned.count {
        0 => "Pinned memory is taken to be twice as fast".into(),
        _ => format!("This program's pinned copies reach {}", bandwidth(pinned.size, pinned.time)),
    };
    words(
        "pageable-copies",
        "Copies of pageable memory",
        format!(
            "{bytes} go between ordinary memory and the device, in {count} at {pace}. {better}."
        ),
        "Allocate the host's side once with `sycl::malloc_host`, which the device reaches directly, \
         or keep the data on the device.",
    )
}

fn allocation(summary: &Summary) -> Words {
    let memory = &summary.trace.memory;
    let (count, growths) = (memory.allocations, memory.pool_growths.min(memory.allocations));
    let mut evidence = format!(
        "The program makes {}, of {} on average.",
        counted(count, "allocation"),
        size(mean(memory.allocated_bytes, count))
    );
    let mut advice = "Allocate once, outside the loop, and use the memory again. Make one large \
        allocation in place of many small ones."
        .to_owned();
    if growths > 0 {
        evidence += &format!(" For {}% the pool had to ask the driver.", growths * 100 / count);
    }
    // The same memory has gone back and forth.
    if growths > count / 2 && memory.allocated_bytes / 4 > memory.pool.peak {
        advice += " If the sizes repeat, a size in `RUR_USM_POOL` lets the pool keep more.";
    }
    words("allocation", "Allocating and freeing memory", evidence, advice)
}

fn short_launches(summary: &Summary, launches: Sum, each: &str) -> Words {
    let copies = match summary.analysis.costs.copies_of_short_launches {
        copies if copies <= launches.count / 2 => String::new(),
        copies => format!(" That includes {} that go with them.", counted(copies, "small copy")),
    };
    let mut advice = "Give each launch more work: treat many small arrays as one large one, or \
        fuse kernels that follow each other."
        .to_owned();
    if mean(launches.size, launches.count) <= FEW_ITEMS {
        advice += " Work of this size may be faster on the host.";
    }
    words(
        "short-launches",
        "Launches too short to be worth their cost",
        format!(
            "{} run for {} on average, and each costs {each} more.{copies}",
            counted(launches.count, "kernel"),
            time(mean(launches.time, launches.count))
        ),
        advice,
    )
}

fn narrow_launches(launches: Sum, device: Option<&Device>) -> Words {
    let (cores, lanes) = device.map_or((0, 0), |device| (device.cores, device.lanes));
    let groups = counted(cores, "work-group");
    let need = match lanes > cores {
        true => format!("{groups} and {}", counted(lanes, "work-item")),
        false => groups,
    };
    words(
        "narrow-launches",
        "Launches too small for the device",
        format!(
            "Half of the device or more has no work in {}. It takes {need} to fill it.",
            counted(launches.count, "launch")
        ),
        "Spread the work over more work-items and work-groups: turn a loop inside the kernel into a \
         dimension of its range, or launch independent pieces together.",
    )
}

pub fn start_and_end(summary: &Summary) -> Words {
    let wall = &summary.analysis.wall;
    let (start, end) = (wall[Part::BeforeSycl] + wall[Part::BeforeFirst], wall[Part::AfterLast]);
    words(
        "start-and-end",
        "Most of the time passes before and after the device's work",
        format!(
            "The host spends {} outside rur before the first command, and {} after the last.",
            time(start),
            time(end)
        ),
        "Faster kernels cannot shorten that. Look at imports, input and output with a profiler such as \
         `perf`, `py-spy` or `python -X importtime`.",
    )
}

pub fn straggler(summaries: &[Summary], job: &Job, index: usize) -> Words {
    let (slow, others) = (&summaries[index], summaries.len() as u64 - 1);
    let (label, wall) = (slow.label(), &slow.analysis.wall);
    let usual = |part: Part| {
        let sum: u128 = summaries.iter().map(|it| u128::from(it.analysis.wall[part])).sum();
        ((sum - u128::from(wall[part])) / u128::from(others)) as u64
    };
    let excess = |(part, ..): &(Part, _, _)| wall[*part].saturating_sub(usual(*part));
    let mut evidence = format!(
        "The others idle until it has caught up, each for {} on average, while it waits {} for them.",
        time(job.waited_for[index] / others),
        time(job.waited[index])
    );
    let most = Part::ALL.into_iter().max_by_key(excess);
    if let Some((part, ..)) = most.filter(|it| excess(it) > job.waited_for[index] / others / 4) {
        let (name, own, usual) = (slow.name_of(part), time(wall[part]), time(usual(part)));
        evidence += &format!(" \"{name}\" takes {own} there, and {usual} in the others.");
    }
    let advice = format!(
        "Give {label} less work, or remove what slows it down. Speeding up the others gains nothing. \
         rur does not see messages, so this holds only if the processes work together."
    );
    words("straggler", format!("The other processes wait for {label}"), evidence, advice)
}
