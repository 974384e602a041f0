//! What is known of one trace once it has been read, and the report on one or several.

use crate::analysis::findings::{self, Finding};
use crate::analysis::job::Job;
use crate::analysis::pauses::Pauses;
use crate::analysis::sweep::{Analysis, Sweep};
use crate::analysis::wall::Part;
use crate::show::picture::Picture;
use crate::trace::{NO_ROOM, Trace};
use anyhow::{Context, Result, ensure};
use std::io::BufRead;

pub const MAX_TRACES: usize = 1024;

/// One trace's share of the memory, and of the page.
pub struct Limits {
    pub name_bytes: usize,
    pub columns: usize,
    pub pauses: usize,
    pub slices: usize,
    pub threads: usize,
    pub device_rows: usize,
}

impl Limits {
    fn for_one_of(traces: usize) -> Self {
        let is_alone = traces == 1;
        Self {
            name_bytes: ((16 << 20) / traces).max(256 << 10),
            columns: (4096 / traces).max(64),
            pauses: if is_alone { 0 } else { (1 << 20) / traces },
            slices: (40_000 / traces).max(128),
            threads: if is_alone { 6 } else { 1 },
            device_rows: (32 / traces).max(2),
        }
    }
}

pub struct Summary {
    pub(crate) trace: Trace,
    pub(crate) analysis: Analysis,
    pub(crate) picture: Picture,
}

impl Summary {
    /// Reads one of the `traces` that a report will show. A file that is cut short is read as far as
    /// it goes.
    pub fn read(input: impl BufRead, traces: usize) -> Result<Self> {
        let limits = Limits::for_one_of(traces.max(1));
        let (trace, spans) = Trace::read(input, &limits)?;
        let mut sweep = Sweep::new(&trace, Pauses::with_limit(limits.pauses));
        let mut picture = Picture::new(&trace, &limits);
        let walked = spans.drain(|span| {
            sweep.add(span);
            picture.add(span);
        });
        walked.context(NO_ROOM)?;
        Ok(Self { analysis: sweep.finish(trace.length), trace, picture })
    }

    /// As in `rank 3` or `python (4711)`.
    pub(crate) fn label(&self) -> String {
        let process = &self.trace.process;
        let name = format!("{} ({})", ur_api::text::line(&process.name), process.id);
        process.rank.map_or(name, |rank| format!("rank {rank}"))
    }

    /// A trace without commands cannot tell when they ran, so its words say less.
    pub(crate) fn name_of(&self, part: Part) -> &'static str {
        match (part, self.analysis.devices.is_empty()) {
            (Part::Waiting, true) => "Runtime: waiting",
            (Part::BeforeFirst, true) => "Outside rur: after SYCL starts",
            _ => Part::ALL[part as usize].2,
        }
    }

    /// Whether idle devices in the trace were idle in fact.
    pub(crate) fn has_device_times(&self) -> bool {
        let timed: u64 = self.analysis.devices.values().map(|device| device.commands).sum();
        timed > 0 && self.trace.untimed - self.trace.unfinished <= timed / 10
    }
}

pub struct Report {
    /// By rank, or else by their start.
    pub(crate) summaries: Vec<Summary>,
    pub(crate) job: Job,
    /// The finding on the process that the others wait for.
    pub(crate) straggler: Option<Finding>,
    /// The process that is shown in full: that one, or else the longest.
    pub(crate) focus: usize,
    /// The straggler's finding is not among them.
    pub(crate) findings: Vec<Finding>,
}

impl Report {
    pub fn new(mut summaries: Vec<Summary>) -> Result<Self> {
        ensure!(!summaries.is_empty(), "there is no trace to report on");
        let order =
            |it: &Summary| (it.trace.process.rank, it.trace.process.monotonic, it.trace.process.id);
        summaries.sort_by_key(order);
        if let Some(pair) = summaries.windows(2).find(|pair| order(&pair[0]) == order(&pair[1])) {
            anyhow::bail!("the trace of {} is given twice", pair[0].label());
        }
        let job = Job::of(&summaries);
        let straggler = findings::of_job(&summaries, &job);
        let longest = (0..summaries.len()).rev().max_by_key(|index| summaries[*index].trace.length);
        let focus = straggler.as_ref().map(|(index, _)| *index).or(longest).unwrap_or(0);
        let findings = findings::of_process(&summaries[focus]);
        Ok(Self {
            straggler: straggler.map(|(_, finding)| finding),
            summaries,
            job,
            focus,
            findings,
        })
    }

    /// The report on a single trace.
    pub fn read(input: impl BufRead) -> Result<Self> {
        Self::new(vec![Summary::read(input, 1)?])
    }

    pub(crate) fn focused(&self) -> &Summary {
        &self.summaries[self.focus]
    }

    pub(crate) fn is_of_job(&self) -> bool {
        self.summaries.len() > 1
    }
}
