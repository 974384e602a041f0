//! For how long at least one command was running.

use std::collections::BTreeMap;

/// Commands arrive nearly in order, so only the latest spans are kept.
const KEPT_SPANS: usize = 1 << 14;

#[derive(Default)]
pub struct Busy {
    /// Starts and ends. No two touch.
    spans: BTreeMap<u64, u64>,
    /// From the first start to the last end.
    window: Option<(u64, u64)>,
    /// The spans before this time are summed up in `folded`.
    folded_until: u64,
    folded: u64,
}

impl Busy {
    pub fn add(&mut self, mut start: u64, mut end: u64) {
        let (first, last) = self.window.unwrap_or((start, end));
        let first = first.min(start);
        self.window = Some((first, last.max(end)));
        if start < self.folded_until {
            // Its share of the forgotten gaps, as if they were spread evenly.
            let (length, past) = (end.min(self.folded_until) - start, self.folded_until - first);
            let gaps = u128::from(past - self.folded) * u128::from(length) / u128::from(past);
            self.folded += gaps as u64;
            (start, end) = (self.folded_until, end.max(self.folded_until));
        }
        while let Some((&from, &to)) = self.spans.range(..=end).next_back()
            && to >= start
        {
            self.spans.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        self.spans.insert(start, end);
        if self.spans.len() > KEPT_SPANS
            && let Some((from, to)) = self.spans.pop_first()
        {
            (self.folded_until, self.folded) = (to, self.folded + (to - from));
        }
    }

    pub fn busy(&self) -> u64 {
        self.folded + self.spans.iter().map(|(from, to)| to - from).sum::<u64>()
    }

    pub fn window(&self) -> u64 {
        self.window.map_or(0, |(first, last)| last - first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_that_run_at_once_count_once() {
        let mut busy = Busy::default();
        [(50, 60), (10, 20), (15, 30), (18, 19)].iter().for_each(|span| busy.add(span.0, span.1));
        assert_eq!((busy.busy(), busy.window()), (30, 50));
    }

    #[test]
    fn a_long_command_that_is_written_last_fills_the_forgotten_gaps() {
        let mut busy = Busy::default();
        (0..40_000).for_each(|index| busy.add(index * 10, index * 10 + 3));
        assert_eq!((busy.busy(), busy.spans.len()), (120_000, KEPT_SPANS));
        busy.add(0, 400_000);
        assert_eq!(busy.busy(), 400_000);
    }
}
