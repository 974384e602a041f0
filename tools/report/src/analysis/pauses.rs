//! The stretches in which a process is outside rur and its devices idle. A wait for another process
//! is one of them.

use super::MILLISECOND;
use std::ops::Range;

pub struct Pauses {
    /// In the order of time.
    pub all: Vec<Range<u64>>,
    limit: usize,
    /// It doubles whenever there are too many.
    shortest: u64,
}

impl Pauses {
    pub fn with_limit(limit: usize) -> Self {
        Self { all: Vec::new(), limit, shortest: MILLISECOND / 4 }
    }

    pub fn add(&mut self, pause: Range<u64>) {
        if self.limit == 0 || pause.end - pause.start < self.shortest {
            return;
        }
        self.all.push(pause);
        while self.all.len() >= self.limit {
            self.shortest *= 2;
            self.all.retain(|pause| pause.end - pause.start >= self.shortest);
        }
    }
}
