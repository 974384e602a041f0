//! The count and the time of each kind of call and command.

use super::names::{NameId, Names};
use super::span::Span;
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    pub count: u64,
    pub failed: u64,
    pub time: u64,
    pub longest: u64,
    /// Work-items or bytes.
    pub size: u64,
}

impl Sum {
    pub fn of(span: &Span) -> Self {
        Self { count: 1, failed: 0, time: span.length(), longest: span.length(), size: span.size }
    }

    pub fn add(&mut self, more: &Self) {
        self.count += more.count;
        self.failed += more.failed;
        self.time = self.time.saturating_add(more.time);
        self.longest = self.longest.max(more.longest);
        self.size = self.size.saturating_add(more.size);
    }
}

#[derive(Default)]
pub struct Sums(FxHashMap<NameId, Sum>);

impl Sums {
    pub fn add(&mut self, span: &Span, has_failed: bool) {
        self.0
            .entry(span.name)
            .or_default()
            .add(&Sum { failed: has_failed.into(), ..Sum::of(span) });
    }

    /// The longest in total first.
    pub fn sorted<'a>(&self, names: &'a Names) -> Vec<(&'a str, Sum)> {
        let mut all = Vec::from_iter(self.0.iter().map(|(id, sum)| (names.text(*id), *sum)));
        all.sort_by_key(|(name, sum)| (std::cmp::Reverse(sum.time), *name));
        all
    }
}
