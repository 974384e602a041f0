//! Which costs are worth the reader's time. `advice` has their words.

use super::MILLISECOND;
use super::advice::{self, Words};
use super::costs::Cause;
use super::job::Job;
use super::wall::Part;
use crate::summary::Summary;
use crate::trace::span::Span;
use crate::units::counted;
use std::ops::Range;
use ur_api::text::line;

/// A finding costs at least this much of the wall time, and this long.
pub const LEAST_PERCENT: u64 = 5;
const LEAST_TIME: u64 = 10 * MILLISECOND;
/// Every program loads and ends, so that is a finding only if it takes half of the time, and this long.
const LEAST_START_AND_END: u64 = 1000 * MILLISECOND;
/// A fault of many small things needs so many of them.
const LEAST_REPEATS: u64 = 50;
const MAX_FINDINGS: usize = 4;
const MAX_PLACES: usize = 3;

pub struct Finding {
    pub words: Words,
    pub time: u64,
    /// The wall time, of the process or of the job.
    pub out_of: u64,
    pub places: Vec<Place>,
    /// A stretch of the timeline that shows it.
    pub example: Range<u64>,
}

/// A command that has the fault, or that comes next to it.
pub struct Place {
    pub time: u64,
    /// `at`, `before` or `after`.
    pub relation: &'static str,
    pub name: String,
    /// In the source, or empty.
    pub site: String,
    /// What is wrong with it, or empty.
    pub note: String,
}

fn matters(time: u64, out_of: u64) -> bool {
    time >= LEAST_TIME && time >= out_of / 100 * LEAST_PERCENT
}

/// The dearest first.
pub fn of_process(summary: &Summary) -> Vec<Finding> {
    let of_causes = Cause::ALL.into_iter().filter_map(|cause| of_cause(summary, cause));
    let mut all = Vec::from_iter(of_causes.chain(start_and_end(summary)));
    all.sort_by_key(|finding| std::cmp::Reverse(finding.time));
    all.truncate(MAX_FINDINGS);
    all
}

fn of_cause(summary: &Summary, cause: Cause) -> Option<Finding> {
    let (cost, out_of) = (&summary.analysis.costs[cause], summary.trace.length);
    let is_known = match cause {
        Cause::Compilation | Cause::Allocation => true,
        Cause::PageableCopies | Cause::NarrowLaunches => summary.has_device_times(),
        // A call that is left out would pass for the program's own code.
        _ => summary.has_device_times() && !summary.trace.is_filtered,
    };
    let is_rare = cause.is_repetitive() && cost.commands.count < LEAST_REPEATS;
    if !is_known || is_rare || !matters(cost.time, out_of) {
        return None;
    }
    let mut places = cost.places();
    let device = places.first().and_then(|(_, command)| summary.trace.devices.get(&command.device));
    places.truncate(MAX_PLACES);
    places.retain(|(time, _)| *time >= cost.time / 20);
    Some(Finding {
        words: advice::of_cause(summary, cause, device),
        time: cost.time,
        out_of,
        places: places
            .iter()
            .map(|(time, command)| place(summary, cause, *time, command))
            .collect(),
        example: cost.example(cause),
    })
}

fn place(summary: &Summary, cause: Cause, time: u64, command: &Span) -> Place {
    let relation = match cause {
        Cause::Compilation | Cause::HostWork | Cause::Allocation => "before",
        Cause::Waits => "after",
        _ => "at",
    };
    let note = match cause {
        Cause::NarrowLaunches => {
            format!("{}, {}% of the device", counted(command.size, "work-item"), command.occupancy)
        }
        Cause::ShortLaunches => counted(command.size, "work-item"),
        _ => String::new(),
    };
    let [name, site] = [command.name, command.site].map(|id| line(summary.trace.names.text(id)));
    Place { time, relation, name, site, note }
}

fn start_and_end(summary: &Summary) -> Option<Finding> {
    let (wall, devices) = (&summary.analysis.wall, &summary.analysis.devices);
    let (start, end) = (wall[Part::BeforeSycl] + wall[Part::BeforeFirst], wall[Part::AfterLast]);
    let (time, out_of) = (start + end, summary.trace.length);
    // The device may have worked all the while on a command that did not end.
    let is_known =
        summary.has_device_times() && !summary.trace.is_filtered && summary.trace.unfinished == 0;
    let example = match start >= end {
        true => 0..devices.values().map(|device| device.first).min()?,
        false => devices.values().map(|device| device.last).max()?..out_of,
    };
    (is_known && time >= LEAST_START_AND_END.max(out_of / 2)).then(|| Finding {
        words: advice::start_and_end(summary),
        time,
        out_of,
        places: Vec::new(),
        example,
    })
}

/// The process that the others wait for, and the finding on it.
pub fn of_job(summaries: &[Summary], job: &Job) -> Option<(usize, Finding)> {
    let is_known = summaries.iter().all(|it| !it.trace.is_filtered);
    let (index, time) =
        job.straggler().filter(|(_, time)| is_known && matters(*time, job.length))?;
    let (words, out_of) = (advice::straggler(summaries, job, index), job.length);
    let example = 0..summaries[index].trace.length;
    Some((index, Finding { words, time, out_of, places: Vec::new(), example }))
}
