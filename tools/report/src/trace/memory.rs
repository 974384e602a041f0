//! The counters of memory: what the program had in use, and what the pool held.

use super::event::Args;

pub const KINDS: [&str; 4] = ["device", "shared", "host", "buffer"];

/// A counter over time, in columns that widen as it grows.
#[derive(Default)]
pub struct Curve {
    pub peak: u64,
    pub last: u64,
    /// A column lasts 2 to this power nanoseconds.
    pub shift: u32,
    /// The highest value during each.
    pub columns: Vec<u64>,
}

impl Curve {
    fn add(&mut self, time: u64, value: u64, most_columns: u64) {
        while time >> self.shift >= most_columns {
            self.shift += 1;
            let pairs = self.columns.chunks(2);
            self.columns = pairs.flat_map(|pair| pair.iter().max()).copied().collect();
        }
        let column = (time >> self.shift) as usize;
        self.columns.resize(self.columns.len().max(column + 1), self.last);
        self.columns[column] = self.columns[column].max(value);
        (self.peak, self.last) = (self.peak.max(value), value);
    }
}

#[derive(Default)]
pub struct Memory {
    most_columns: u64,
    pub in_use: Curve,
    /// In the order of [`KINDS`].
    pub peaks: [u64; 4],
    pub last: [u64; 4],
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub pool: Curve,
    /// How often the pool took memory from a driver.
    pub pool_growths: u64,
}

impl Memory {
    pub fn new(most_columns: usize) -> Self {
        Self { most_columns: most_columns as u64, ..Self::default() }
    }

    /// The trace of a block opens with what was there before, which `is_opening` marks.
    pub fn add_use(&mut self, time: u64, args: &Args, is_opening: bool) {
        self.last = [args.device, args.shared, args.host, args.buffer];
        self.peaks = std::array::from_fn(|kind| self.peaks[kind].max(self.last[kind]));
        let bytes = self.last.into_iter().fold(0, u64::saturating_add);
        if bytes > self.in_use.last && !is_opening {
            self.allocations += 1;
            self.allocated_bytes = self.allocated_bytes.saturating_add(bytes - self.in_use.last);
        }
        self.in_use.add(time, bytes, self.most_columns);
    }

    pub fn add_pool(&mut self, time: u64, bytes: u64, is_opening: bool) {
        self.pool_growths += u64::from(bytes > self.pool.last && !is_opening);
        self.pool.add(time, bytes, self.most_columns);
    }
}
