//! The sentences around the findings and the tables, which the terminal and the page share.

use crate::analysis::costs::Cause;
use crate::analysis::findings::{Finding, LEAST_PERCENT, Place};
use crate::analysis::wall::Part;
use crate::summary::{Report, Summary};
use crate::trace::read::Ending;
use crate::units::{counted, share, size, time};
use ur_api::text::line;

impl Summary {
    pub(crate) fn headline(&self) -> String {
        let (process, memory) = (&self.trace.process, size(self.trace.memory.in_use.peak));
        let rank = process.rank.map_or(String::new(), |rank| format!("rank {rank}, "));
        let (name, length) = (line(&process.name), time(self.trace.length));
        format!("{rank}{name} ({}): {length} of wall time, at most {memory} in use", process.id)
    }

    /// What the reader must know to trust the figures.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let (trace, analysis) = (&self.trace, &self.analysis);
        let untimed = format!("Commands without device times, left out below: {}.", trace.untimed);
        let repeated =
            [Cause::Waits, Cause::SmallCopies, Cause::ShortLaunches, Cause::PageableCopies];
        let explained: u64 = repeated.iter().map(|cause| analysis.costs[*cause].time).sum();
        let unexplained = analysis.wall[Part::Waiting].saturating_sub(explained);
        let crowded = format!(
            "The machine was busy: the main thread waited {} for a free processor. The host's times \
             are too long by up to that much.",
            time(trace.run_delay)
        );
        let all = [
            (trace.ending == Ending::Running, "The trace ends before the program's exit."),
            (trace.ending == Ending::CutShort, "The file is cut short; this is what it holds."),
            (self.is_crowded(), &crowded),
            (trace.untimed > 0, &untimed),
            (
                !self.has_device_times(),
                "The trace has few or no device times, so only compilation and allocation are judged.",
            ),
            (
                trace.is_filtered,
                "RUR_TRACE_CALLS has left calls out. They count as time outside rur, and idle time \
                 is not judged.",
            ),
            (
                self.has_device_times() && unexplained > trace.length / 5,
                "The program often waits while no command runs. A library such as oneMKL may give \
                 the driver work that rur does not see, or the driver compiles at a first launch.",
            ),
        ];
        all.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into()).collect()
    }

    /// A CPU device's own threads may take the processors while it works.
    fn is_crowded(&self) -> bool {
        let has_cpu = self.trace.devices.values().any(|device| device.is_cpu);
        let own = if has_cpu { self.analysis.wall.on_device() } else { 0 };
        self.trace.run_delay.saturating_sub(own) > self.trace.length / 5
    }

    pub(crate) fn no_finding(&self) -> String {
        if !self.has_device_times() {
            return format!(
                "No finding: neither compilation nor allocation costs {LEAST_PERCENT}% of the time."
            );
        }
        let on_device = share(self.analysis.wall.on_device(), self.trace.length) * 100.0;
        format!(
            "No finding: no known fault costs {LEAST_PERCENT}% of the time. A device works for \
             {on_device:.0}% of it."
        )
    }
}

impl Report {
    pub(crate) fn job_headline(&self) -> String {
        let (count, length) = (self.summaries.len() as u64, time(self.job.length));
        format!("{}: {length} from the first start to the last end", counted(count, "process"))
    }

    /// Those on the process that is shown in full.
    pub(crate) fn process_remarks(&self) -> Vec<String> {
        let ranks = self.focused().trace.process.ranks.filter(|_| !self.is_of_job());
        let hint = ranks.map(|ranks| {
            format!(
                "This is one of {ranks} ranks. Name all their traces to see which waits for which."
            )
        });
        self.focused().remarks().into_iter().chain(hint).collect()
    }

    pub(crate) fn job_remarks(&self) -> Vec<String> {
        let ranks = self.summaries.iter().filter_map(|it| it.trace.process.ranks).max();
        let missing = ranks.filter(|ranks| *ranks as usize > self.summaries.len()).map(|ranks| {
            format!("The job has {ranks} ranks. The one that these wait for may not be among them.")
        });
        let by_date = "The processes ran on different machines. They are lined up by the date, which \
            is only as exact as those clocks agree.";
        let even = self.straggler.is_none().then_some("No one process holds the others up.");
        let fixed = self.job.is_by_date.then_some(by_date).into_iter().chain(even);
        missing.into_iter().chain(fixed.map(String::from)).collect()
    }
}

impl Finding {
    /// As in `1.20 s, 35% of the time`.
    pub(crate) fn cost(&self) -> String {
        format!("{}, {:.0}% of the time", time(self.time), share(self.time, self.out_of) * 100.0)
    }
}

impl Place {
    /// What follows the name: the place in the source and the note, or nothing.
    pub(crate) fn details(&self) -> String {
        let parts = [self.site.as_str(), self.note.as_str()];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ")
    }
}
