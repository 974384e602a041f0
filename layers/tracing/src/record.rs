//! What calling threads hand to the writer.

#![deny(unsafe_code)]

use crate::calls::Index;
use crate::clock::Ticks;
use crate::name::Name;
use crate::site::Site;
use ur_api::sys::{Code, DeviceHandle, EventHandle};

#[derive(Clone, Copy)]
pub struct Call {
    pub begin: Ticks,
    pub end: Ticks,
    pub function: Index,
    pub result: Code,
}

/// The writer takes the notes of all threads in the order of their times.
#[derive(Clone, Copy)]
pub struct Note {
    pub time: Ticks,
    pub what: What,
}

#[derive(Clone, Copy)]
pub enum What {
    Submitted(Command),
    /// Its time is after the call, and the others' before: an address is reused in that order.
    Allocated(usize, Pool, u64),
    Retained(usize),
    Released(usize),
    /// Ordinary memory that the driver keeps mapped for copies: its start and its size.
    Prepared(usize, u64),
    Unprepared(usize),
    /// The bytes that the USM pools have from the drivers.
    PoolHolds(u64),
}

#[derive(Clone, Copy)]
pub struct Command {
    /// With a reference for the writer.
    pub event: EventHandle,
    pub function: Index,
    pub traced_device: &'static TracedDevice,
    pub queue: u32,
    pub is_in_order: bool,
    pub work: Work,
    pub site: Option<Site>,
}

/// What the queues of one device share.
pub struct TracedDevice {
    pub device: DeviceHandle,
    pub number: usize,
    pub name: &'static Name,
    /// Further members of its queues' `rur_queue` events.
    pub facts: String,
}

#[derive(Clone, Copy)]
pub enum Work {
    /// Sizes that are not given are zero.
    Kernel {
        name: &'static Name,
        global: [usize; 3],
        local: [u32; 3],
    },
    Copy {
        from: MemoryLocation,
        to: MemoryLocation,
        bytes: u64,
    },
    Fill {
        to: MemoryLocation,
        bytes: u64,
    },
    Other(&'static str),
}

#[derive(Clone, Copy)]
pub enum MemoryLocation {
    Address(usize),
    Named(&'static str),
    /// Ordinary host memory.
    Pageable,
}

#[derive(Clone, Copy)]
pub enum Pool {
    Device,
    Shared,
    Host,
    Buffer,
    /// Device memory that has a handle and no address.
    Physical,
    /// Device addresses that hold no memory of their own.
    Reserved,
}

impl Pool {
    /// The parts of the counter.
    pub const NAMES: [&str; 4] = ["device", "shared", "host", "buffer"];

    /// Where in [`Self::NAMES`] its bytes count.
    pub fn counted_as(self) -> Option<usize> {
        match self {
            Self::Physical => Some(Self::Device as usize),
            Self::Reserved => None,
            _ => Some(self as usize),
        }
    }

    /// What a copy calls an address in it.
    pub fn place(self) -> Option<&'static str> {
        match self {
            Self::Buffer | Self::Physical => None,
            Self::Reserved => Self::Device.place(),
            _ => Some(Self::NAMES[self as usize]),
        }
    }
}
