//! What each cause has cost, and where.

use crate::trace::names::NameId;
use crate::trace::span::Span;
use crate::trace::sums::Sum;
use rustc_hash::FxHashMap;
use std::ops::{Index, IndexMut, Range};

/// Further places count only towards the sum.
const MAX_PLACES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Compilation,
    HostWork,
    Waits,
    SmallCopies,
    PageableCopies,
    Allocation,
    ShortLaunches,
    NarrowLaunches,
}

impl Cause {
    pub const ALL: [Self; 8] = {
        use Cause::*;
        [
            Compilation,
            HostWork,
            Waits,
            SmallCopies,
            PageableCopies,
            Allocation,
            ShortLaunches,
            NarrowLaunches,
        ]
    };

    /// Whether it costs a little very often. Its dearest case is then a chance delay.
    pub fn is_repetitive(self) -> bool {
        matches!(self, Self::Waits | Self::SmallCopies | Self::ShortLaunches)
    }
}

#[derive(Default)]
pub struct Cost {
    pub time: u64,
    /// The commands that have the fault, or that follow it.
    pub commands: Sum,
    /// By name and site: the time, and one of the commands.
    places: FxHashMap<(NameId, NameId), (u64, Span)>,
    dearest: (u64, Range<u64>),
    /// A case from the second half.
    typical: Range<u64>,
    cases: u64,
}

impl Cost {
    /// `during` is where to look on the timeline.
    pub fn charge(&mut self, time: u64, command: Option<&Span>, during: &Range<u64>) {
        if time == 0 {
            return;
        }
        self.time += time;
        self.cases += 1;
        if self.cases.is_power_of_two() {
            self.typical = during.clone();
        }
        if time > self.dearest.0 {
            self.dearest = (time, during.clone());
        }
        let Some(command) = command else { return };
        let key = (command.name, command.site);
        if self.places.len() < MAX_PLACES || self.places.contains_key(&key) {
            self.places.entry(key).or_insert((0, *command)).0 += time;
        }
    }

    pub fn count(&mut self, command: &Span) {
        self.commands.add(&Sum::of(command));
    }

    /// Keeps `share` of the time, which is from 0 to 1.
    pub fn scale(&mut self, share: f64) {
        let places = self.places.values_mut().map(|(time, _)| time);
        places.chain([&mut self.time]).for_each(|time| *time = (*time as f64 * share) as u64);
    }

    /// The dearest first.
    pub fn places(&self) -> Vec<(u64, Span)> {
        let mut all = Vec::from_iter(self.places.values().copied());
        all.sort_by_key(|(time, command)| (std::cmp::Reverse(*time), command.start, command.name));
        all
    }

    pub fn longest(&self) -> u64 {
        self.dearest.0
    }

    pub fn example(&self, cause: Cause) -> Range<u64> {
        match cause.is_repetitive() {
            true => {
                self.typical.start..self.typical.end + 6 * (self.typical.end - self.typical.start)
            }
            false => self.dearest.1.clone(),
        }
    }
}

#[derive(Default)]
pub struct Costs {
    by_cause: [Cost; Cause::ALL.len()],
    pub launches: u64,
    pub copies_of_short_launches: u64,
    /// Large copies between host USM and a device, against which pageable ones are measured.
    pub pinned_copies: Sum,
}

impl Index<Cause> for Costs {
    type Output = Cost;

    fn index(&self, cause: Cause) -> &Cost {
        &self.by_cause[cause as usize]
    }
}

impl IndexMut<Cause> for Costs {
    fn index_mut(&mut self, cause: Cause) -> &mut Cost {
        &mut self.by_cause[cause as usize]
    }
}
