//! The timeline at the resolution of a page: a fixed number of columns, which widen as it grows.

use std::collections::BTreeMap;

pub const COLUMNS: usize = 1024;
/// Of threads, and of queues.
const MAX_TRACKS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Kernel,
    Transfer,
    Command,
    Build,
    Wait,
    Call,
}

impl Activity {
    pub const ALL: [(Self, &str); 6] = [
        (Self::Kernel, "kernel"),
        (Self::Transfer, "copy or fill"),
        (Self::Command, "other command"),
        (Self::Build, "building"),
        (Self::Wait, "waiting"),
        (Self::Call, "other call"),
    ];

    pub fn of_call(name: &str) -> Self {
        match name {
            "urEventWait" | "urQueueFinish" => Self::Wait,
            _ if name.starts_with("urProgram") => Self::Build,
            _ => Self::Call,
        }
    }

    fn is_on_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Transfer | Self::Command)
    }
}

/// The time spent in each activity.
pub type Column = [u64; Activity::ALL.len()];

#[derive(Default)]
pub struct Picture {
    /// A column lasts 2 to this power nanoseconds.
    pub shift: u32,
    /// Threads, then queues.
    pub tracks: [BTreeMap<u64, Vec<Column>>; 2],
    pub has_dropped_tracks: bool,
    /// The most bytes in use during each column so far.
    pub memory: Vec<u64>,
    pub last_memory: u64,
}

fn sum(first: &Column, second: &Column) -> Column {
    std::array::from_fn(|index| first[index].saturating_add(second[index]))
}

impl Picture {
    fn column(&mut self, time: u64) -> usize {
        while time >> self.shift >= COLUMNS as u64 {
            self.shift += 1;
            for columns in self.tracks.iter_mut().flat_map(BTreeMap::values_mut) {
                *columns = columns.chunks(2).map(|pair| sum(&pair[0], &pair[1])).collect();
                columns.resize(COLUMNS, Column::default());
            }
            self.memory =
                self.memory.chunks(2).flat_map(|pair| pair.iter().max()).copied().collect();
        }
        (time >> self.shift) as usize
    }

    pub fn add(&mut self, track: u64, activity: Activity, start: u64, end: u64) {
        let (last, first) = (self.column(end), self.column(start));
        let tracks = &mut self.tracks[usize::from(activity.is_on_device())];
        if tracks.len() == MAX_TRACKS && !tracks.contains_key(&track) {
            self.has_dropped_tracks = true;
            return;
        }
        let columns = tracks.entry(track).or_insert_with(|| vec![Column::default(); COLUMNS]);
        for (index, column) in (first as u64..).zip(&mut columns[first..=last]) {
            let overlap = end.min((index + 1) << self.shift) - start.max(index << self.shift);
            // However short it is, it must show.
            let time = &mut column[activity as usize];
            *time = time.saturating_add(overlap.max(1));
        }
    }

    pub fn add_memory(&mut self, time: u64, bytes: u64) {
        let column = self.column(time);
        self.memory.resize(self.memory.len().max(column + 1), self.last_memory);
        self.memory[column] = self.memory[column].max(bytes);
        self.last_memory = bytes;
    }
}
