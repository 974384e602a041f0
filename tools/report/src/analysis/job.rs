//! Several processes on one clock, and the one that the others wait for.
//!
//! rur does not see MPI, so a wait for a message is a pause like any host code. What tells it apart
//! is its end: a process that waits goes on just after another has stopped working, or while that
//! one still works. Of a pause, the time until then is charged to the last process to get there.

use crate::summary::Summary;
use std::ops::Range;

/// A process goes on within this fraction of its pause after the one that it has waited for.
const RELEASE_FRACTION: u64 = 8;

pub struct Job {
    /// When each process started, since the first did.
    pub starts: Vec<u64>,
    pub length: u64,
    /// Whether the clocks are those of different machines, and so only as good as their dates.
    pub is_by_date: bool,
    /// For how long each process has waited for others, and others for it, all added up.
    pub waited: Vec<u64>,
    pub waited_for: Vec<u64>,
}

/// A process's life and its pauses, on the job's clock.
struct Member {
    life: Range<u64>,
    pauses: Vec<Range<u64>>,
}

impl Member {
    /// When it got to the point that may have let another go on at the end of `pause`.
    fn arrival(&self, pause: &Range<u64>) -> Option<u64> {
        let (release, slack) = (pause.end, (pause.end - pause.start) / RELEASE_FRACTION);
        let latest = self.pauses[..self.pauses.partition_point(|it| it.start < release)].last();
        match latest {
            _ if self.life.start > release || self.life.end + slack < release => None,
            Some(own) if own.end + slack >= release => Some(own.start),
            _ => Some(release.min(self.life.end)),
        }
    }
}

impl Job {
    pub fn of(summaries: &[Summary]) -> Self {
        let processes = || summaries.iter().map(|it| &it.trace.process);
        let has_one_clock = processes().all(|it| it.boot == summaries[0].trace.process.boot);
        let is_by_date = !has_one_clock && processes().all(|it| it.realtime.is_some());
        let starts = Vec::from_iter(processes().map(|it| {
            let origin = it.realtime.filter(|_| is_by_date).unwrap_or(it.monotonic);
            i128::from(origin) - i128::from(it.age.unwrap_or(0))
        }));
        let first = starts.iter().copied().min().unwrap_or(0);
        let starts = Vec::from_iter(starts.iter().map(|start| (start - first).min(1 << 58) as u64));
        let members = Vec::from_iter(summaries.iter().zip(&starts).map(|(summary, start)| {
            Member {
                life: *start..start + summary.trace.length,
                pauses: summary
                    .analysis
                    .pauses
                    .all
                    .iter()
                    .map(|it| start + it.start..start + it.end)
                    .collect(),
            }
        }));
        let length = members.iter().map(|it| it.life.end).max().unwrap_or(0);
        let (mut waited, mut waited_for) = (vec![0; members.len()], vec![0u64; members.len()]);
        for (index, member) in members.iter().enumerate() {
            // The pause before SYCL starts is loading, which waits for nobody.
            for pause in member.pauses.iter().filter(|pause| pause.start > member.life.start) {
                let others = members.iter().enumerate().filter(|(other, _)| *other != index);
                let last = others.filter_map(|(other, it)| Some((it.arrival(pause)?, other))).max();
                if let Some((arrival, other)) = last.filter(|(arrival, _)| *arrival > pause.start) {
                    waited[index] += arrival - pause.start;
                    waited_for[other] = waited_for[other].saturating_add(arrival - pause.start);
                }
            }
        }
        Self { starts, length, is_by_date, waited, waited_for }
    }

    /// The process that the others wait for, and by how much they wait longer than it does, on
    /// average. Processes that take turns at being late have none.
    pub fn straggler(&self) -> Option<(usize, u64)> {
        let others = self.starts.len() as u64 - 1;
        let (index, sum) = self.waited_for.iter().enumerate().max_by_key(|(_, sum)| **sum)?;
        let (mean, own) = (sum.checked_div(others)?, self.waited[index]);
        (mean > 2 * own).then(|| (index, mean - own))
    }
}
