//! The sums over a trace. Every collection has a limit, whatever the file holds.

use crate::busy::Busy;
use crate::picture::{Activity, Picture};
use crate::read::{self, Ending, Event};
use flate2::bufread::MultiGzDecoder;
use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

const MAX_NAME_BYTES: usize = 16 << 20;
const MAX_TRACKS: usize = 1 << 16;
const MAX_DEVICES: usize = 256;
/// Later times are taken for this one, 36 years, so that no sum overflows.
const LATEST: u64 = 1 << 60;

/// Times are in nanoseconds.
#[derive(Default)]
pub struct Summary {
    pub(crate) process: String,
    pub(crate) ending: Ending,
    pub(crate) length: u64,
    pub(crate) kernels: Groups,
    pub(crate) transfers: Groups,
    pub(crate) commands: Groups,
    pub(crate) calls: Groups,
    pub(crate) devices: BTreeMap<u64, Device>,
    pub(crate) untimed: u64,
    pub(crate) peak_memory: u64,
    pub(crate) picture: Picture,
    /// The names of threads and queues.
    pub(crate) tracks: BTreeMap<u64, String>,
    device_of_track: BTreeMap<u64, u64>,
}

#[derive(Default)]
pub struct Device {
    pub name: String,
    pub commands: u64,
    pub busy: Busy,
}

#[derive(Default)]
pub struct Groups {
    by_name: HashMap<String, Group>,
    name_bytes: usize,
}

#[derive(Default)]
pub struct Group {
    pub count: u64,
    pub failed: u64,
    pub time: u64,
    pub longest: u64,
    pub bytes: u64,
}

impl Groups {
    fn add(&mut self, event: &Event, time: u64) {
        let group = match self.by_name.get_mut(&*event.name) {
            Some(group) => group,
            None if self.name_bytes > MAX_NAME_BYTES => {
                self.by_name.entry("(further names)".into()).or_default()
            }
            None => {
                self.name_bytes += event.name.len() + size_of::<(String, Group)>();
                self.by_name.entry(event.name.to_string()).or_default()
            }
        };
        group.count += 1;
        group.failed += u64::from(event.args.result.is_some());
        group.time = group.time.saturating_add(time);
        group.longest = group.longest.max(time);
        group.bytes = group.bytes.saturating_add(event.args.bytes);
    }

    /// The longest in total first.
    pub fn sorted(&self) -> Vec<(&String, &Group)> {
        let mut all = Vec::from_iter(&self.by_name);
        all.sort_by_key(|(name, group)| (std::cmp::Reverse(group.time), *name));
        all
    }
}

fn nanos(micros: f64) -> u64 {
    ((micros * 1e3).round() as u64).min(LATEST)
}

fn label(name: &str) -> String {
    name.chars().take(100).collect()
}

impl Summary {
    /// A file that is cut short is read as far as it goes.
    pub fn read(mut input: impl BufRead) -> anyhow::Result<Self> {
        let mut summary = Self::default();
        let add = |event: &Event| summary.add(event);
        summary.ending = match input.fill_buf()?.starts_with(GZIP_MAGIC) {
            true => {
                read::events(BufReader::with_capacity(1 << 16, MultiGzDecoder::new(input)), add)
            }
            false => read::events(input, add),
        }?;
        Ok(summary)
    }

    fn add(&mut self, event: &Event) {
        let (start, args) = (nanos(event.ts), &event.args);
        match (&*event.ph, &*event.name) {
            ("X", _) => self.add_slice(event, start, nanos(event.dur)),
            ("i", _) => self.untimed += u64::from(args.untimed.is_some()),
            ("C", "memory") => {
                let pools = [args.device, args.shared, args.host, args.buffer];
                let bytes = pools.into_iter().fold(0, u64::saturating_add);
                self.peak_memory = self.peak_memory.max(bytes);
                self.length = self.length.max(start);
                self.picture.add_memory(start, bytes);
            }
            ("M", "process_name") => {
                self.process = format!("{} ({})", label(&args.name), event.pid)
            }
            ("M", "thread_name") if self.tracks.len() < MAX_TRACKS => {
                self.tracks.insert(event.tid, label(&args.name));
            }
            ("M", "rur_queue") => {
                if self.device_of_track.len() == MAX_TRACKS {
                    self.device_of_track.pop_first();
                }
                self.device_of_track.insert(event.tid, args.device);
                if self.devices.len() < MAX_DEVICES {
                    self.devices.entry(args.device).or_default().name = label(&args.name);
                }
            }
            _ => {}
        }
    }

    fn add_slice(&mut self, event: &Event, start: u64, time: u64) {
        let (groups, activity) = match &*event.cat {
            "call" => (&mut self.calls, Activity::of_call(&event.name)),
            "kernel" => (&mut self.kernels, Activity::Kernel),
            "transfer" => (&mut self.transfers, Activity::Transfer),
            "command" => (&mut self.commands, Activity::Command),
            _ => return,
        };
        groups.add(event, time);
        self.length = self.length.max(start + time);
        self.picture.add(event.tid, activity, start, start + time);
        let device = self.device_of_track.get(&event.tid);
        if let Some(device) = device.and_then(|device| self.devices.get_mut(device)) {
            device.commands += 1;
            device.busy.add(start, start + time);
        }
    }
}
