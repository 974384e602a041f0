//! The parts of the wall time. Each moment belongs to one, so they add up to the whole.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Kernels,
    Transfers,
    Commands,
    Compiling,
    Allocating,
    Submitting,
    Waiting,
    Setup,
    OtherCalls,
    BeforeSycl,
    BeforeFirst,
    Between,
    AfterLast,
}

impl Part {
    /// Each with its key in JSON, and its words.
    pub const ALL: [(Self, &str, &str); 13] = [
        (Self::Kernels, "kernels", "Device: kernels"),
        (Self::Transfers, "transfers", "Device: copies and fills"),
        (Self::Commands, "commands", "Device: other commands"),
        (Self::Compiling, "compiling", "Runtime: compiling"),
        (Self::Allocating, "allocating", "Runtime: allocating and freeing"),
        (Self::Submitting, "submitting", "Runtime: submitting commands"),
        (Self::Waiting, "waiting", "Runtime: waiting while no command runs"),
        (Self::Setup, "setup", "Runtime: opening and closing drivers, contexts and queues"),
        (Self::OtherCalls, "other_calls", "Runtime: other calls"),
        (Self::BeforeSycl, "before_sycl", "Outside rur: before SYCL starts"),
        (Self::BeforeFirst, "before_commands", "Outside rur: before the first command"),
        (Self::Between, "between_commands", "Outside rur: between commands"),
        (Self::AfterLast, "after_commands", "Outside rur: after the last command"),
    ];
}

#[derive(Clone, Copy, Default)]
pub struct Wall([u64; Part::ALL.len()]);

impl Wall {
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    pub fn on_device(&self) -> u64 {
        self.0[..=Part::Commands as usize].iter().sum()
    }

    pub fn outside(&self) -> u64 {
        self.0[Part::BeforeSycl as usize..].iter().sum()
    }

    pub fn add(&mut self, more: &Self) {
        self.0.iter_mut().zip(more.0).for_each(|(time, more)| *time += more);
    }
}

impl Index<Part> for Wall {
    type Output = u64;

    fn index(&self, part: Part) -> &u64 {
        &self.0[part as usize]
    }
}

impl IndexMut<Part> for Wall {
    fn index_mut(&mut self, part: Part) -> &mut u64 {
        &mut self.0[part as usize]
    }
}
