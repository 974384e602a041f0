//! The walk through time. Between two moments at which a span starts or ends, what runs is constant,
//! and that stretch goes to one part of the wall time.
//!
//! A device's work comes first, since what the host does beside it delays nothing. If threads are in
//! different calls while no device works, the stretch goes to the first of [`PRECEDENCE`].

use super::causes::Causes;
use super::costs::Costs;
use super::pauses::Pauses;
use super::wall::{Part, Wall};
use crate::trace::Trace;
use crate::trace::span::{Activity, Span};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

const PRECEDENCE: [(Activity, Part); 11] = [
    (Activity::Kernel, Part::Kernels),
    (Activity::Transfer, Part::Transfers),
    (Activity::Command, Part::Commands),
    (Activity::Build, Part::Compiling),
    (Activity::Allocate, Part::Allocating),
    (Activity::Launch, Part::Submitting),
    (Activity::Submit, Part::Submitting),
    (Activity::Setup, Part::Setup),
    (Activity::Call, Part::OtherCalls),
    (Activity::HostTask, Part::Between),
    (Activity::Wait, Part::Waiting),
];

/// Of calls, and of commands. Further spans that overlap so many are left out of the wall time.
const MAX_AT_ONCE: usize = 1 << 16;

/// By their end.
type Running = BinaryHeap<Reverse<(u64, Span)>>;

#[derive(Default)]
pub struct DeviceUse {
    pub commands: u64,
    /// For how long at least one command ran.
    pub busy: u64,
    pub first: u64,
    pub last: u64,
}

pub struct Analysis {
    pub wall: Wall,
    pub devices: BTreeMap<u8, DeviceUse>,
    pub costs: Costs,
    pub pauses: Pauses,
}

pub struct Sweep {
    now: u64,
    on_host: Running,
    on_device: Running,
    counts: [u32; Activity::ALL.len()],
    /// Since a command last ran. Which host code that was shows only when the next one starts.
    idle: Wall,
    wall: Wall,
    devices: BTreeMap<u8, DeviceUse>,
    causes: Causes,
    pauses: Pauses,
}

impl Sweep {
    pub fn new(trace: &Trace, mut pauses: Pauses) -> Self {
        let (on_host, on_device, counts, idle, devices) = Default::default();
        let (origin, causes) = (trace.origin(), Causes::new(trace.run_delay));
        let mut wall = Wall::default();
        wall[Part::BeforeSycl] = origin;
        pauses.add(0..origin);
        Self { now: origin, on_host, on_device, counts, idle, wall, devices, causes, pauses }
    }

    /// Spans must come in the order of their starts.
    pub fn add(&mut self, span: &Span) {
        self.advance(span.start);
        if span.activity.is_on_device() {
            self.start_command(span);
        } else {
            self.causes.call_starts(span);
        }
        let running =
            if span.activity.is_on_device() { &mut self.on_device } else { &mut self.on_host };
        if running.len() < MAX_AT_ONCE {
            running.push(Reverse((span.end, *span)));
            self.counts[span.activity as usize] += 1;
        }
    }

    fn start_command(&mut self, command: &Span) {
        let part = if self.devices.is_empty() { Part::BeforeFirst } else { Part::Between };
        let idle = self.end_idling(part);
        self.causes.command_starts(command, &idle);
        let new = || DeviceUse { first: command.start, ..DeviceUse::default() };
        let device = self.devices.entry(command.device).or_insert_with(new);
        device.commands += 1;
        device.busy += command.end.saturating_sub(command.start.max(device.last));
        device.last = device.last.max(command.end);
    }

    fn end_idling(&mut self, host_code: Part) -> Wall {
        let mut idle = std::mem::take(&mut self.idle);
        let outside = std::mem::take(&mut idle[Part::Between]);
        idle[host_code] = outside;
        self.wall.add(&idle);
        idle
    }

    fn advance(&mut self, until: u64) {
        let first_end = |running: &Running| running.peek().map_or(u64::MAX, |it| it.0.0);
        loop {
            let (host, device) = (first_end(&self.on_host), first_end(&self.on_device));
            self.pass(until.min(host).min(device));
            let running = if host <= device { &mut self.on_host } else { &mut self.on_device };
            match running.peek() {
                Some(Reverse((end, span))) if *end <= until => {
                    self.counts[span.activity as usize] -= 1;
                    running.pop();
                }
                _ => return,
            }
        }
    }

    /// Nothing starts or ends before `until`.
    fn pass(&mut self, until: u64) {
        let stretch = self.now..until;
        if stretch.is_empty() {
            return;
        }
        let length = until - std::mem::replace(&mut self.now, until);
        let first = PRECEDENCE.iter().find(|(activity, _)| self.counts[*activity as usize] > 0);
        match first {
            Some((activity, part)) if activity.is_on_device() => {
                self.wall[*part] += length;
                self.causes.device_works(self.on_device.iter().map(|it| &it.0.1), length);
            }
            Some((_, part)) => self.idle[*part] += length,
            None => {
                self.idle[Part::Between] += length;
                self.pauses.add(stretch);
            }
        }
    }

    pub fn finish(mut self, end: u64) -> Analysis {
        self.advance(end);
        let part = if self.devices.is_empty() { Part::BeforeFirst } else { Part::AfterLast };
        let idle = self.end_idling(part);
        let Self { wall, devices, causes, pauses, .. } = self;
        Analysis { wall, devices, costs: causes.finish(&idle, end), pauses }
    }
}
