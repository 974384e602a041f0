//! The pass over the file. It keeps the facts and the sums, and hands the spans to a sorter.

pub mod device;
mod event;
pub mod memory;
pub mod names;
pub mod read;
pub mod sorter;
pub mod span;
pub mod sums;

use self::device::Device;
use self::event::Event;
use self::memory::Memory;
use self::names::Names;
use self::read::Ending;
use self::sorter::Sorter;
use self::span::{Activity, HostSide, Span};
use self::sums::Sums;
use crate::summary::Limits;
use anyhow::{Context, Result};
use flate2::bufread::MultiGzDecoder;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const MAX_TRACKS: usize = 1 << 16;
/// Later times are taken for this one, 9 years, so that no sum overflows.
const LATEST: u64 = 1 << 58;

pub const NO_ROOM: &str = "cannot sort its events in a temporary file; TMPDIR names the folder";

#[derive(Default)]
pub struct Process {
    pub name: String,
    pub id: u64,
    pub rank: Option<u32>,
    pub ranks: Option<u32>,
    /// For how long it had run when the trace began. That of a block does not tell.
    pub age: Option<u64>,
    /// When the trace began, on the machine's steady clock and by the date.
    pub monotonic: u64,
    pub realtime: Option<u64>,
    /// The same for all processes that share the steady clock.
    pub boot: Option<String>,
}

#[derive(Default)]
pub struct Thread {
    pub name: String,
    pub calls: u64,
}

pub struct Trace {
    pub process: Process,
    pub ending: Ending,
    /// The wall time.
    pub length: u64,
    /// Whether the user has left calls out.
    pub is_filtered: bool,
    /// Commands without device times, and those of them that had only not ended yet.
    pub untimed: u64,
    pub unfinished: u64,
    /// For how long the main thread could have run, and had no processor.
    pub run_delay: u64,
    pub builds: u64,
    pub cache_hits: u64,
    pub names: Names,
    pub devices: BTreeMap<u8, Device>,
    pub threads: BTreeMap<u32, Thread>,
    pub kernels: Sums,
    pub transfers: Sums,
    pub commands: Sums,
    pub calls: Sums,
    pub memory: Memory,
    /// Each track's queue and device.
    tracks: BTreeMap<u64, (u32, u8)>,
}

fn nanos(micros: f64) -> u64 {
    ((micros * 1e3).round() as u64).min(LATEST)
}

fn label(name: &str) -> String {
    name.chars().take(100).collect()
}

fn product(sizes: &[u64]) -> Option<u64> {
    sizes.iter().copied().reduce(u64::saturating_mul)
}

impl Trace {
    /// A file that is cut short is read as far as it goes.
    pub fn read(mut input: impl BufRead, limits: &Limits) -> Result<(Self, Sorter)> {
        let (mut trace, mut sorter, mut stored) = (Self::new(limits), Sorter::default(), Ok(()));
        let add = |event: &Event| {
            if let Some(span) = trace.add(event).filter(|_| stored.is_ok()) {
                stored = sorter.push(span);
            }
        };
        trace.ending = match input.fill_buf()?.starts_with(GZIP_MAGIC) {
            true => {
                read::events(BufReader::with_capacity(1 << 16, MultiGzDecoder::new(input)), add)
            }
            false => read::events(input, add),
        }?;
        stored.context(NO_ROOM)?;
        trace.tracks.clear();
        Ok((trace, sorter))
    }

    fn new(limits: &Limits) -> Self {
        let (process, ending, devices, threads, tracks) = Default::default();
        let (kernels, transfers, commands, calls) = Default::default();
        Self {
            process,
            ending,
            length: 0,
            is_filtered: false,
            untimed: 0,
            unfinished: 0,
            run_delay: 0,
            builds: 0,
            cache_hits: 0,
            names: Names::with_room(limits.name_bytes),
            devices,
            threads,
            kernels,
            transfers,
            commands,
            calls,
            memory: Memory::new(limits.columns),
            tracks,
        }
    }

    /// When SYCL started, or the block.
    pub fn origin(&self) -> u64 {
        self.process.age.unwrap_or(0)
    }

    fn add(&mut self, event: &Event) -> Option<Span> {
        let (time, args) = (self.origin() + nanos(event.ts), &event.args);
        self.length = self.length.max(time);
        match (&*event.ph, &*event.name) {
            ("X", _) => return self.add_span(event, time),
            ("i", _) if let Some(reason) = &args.untimed => {
                self.untimed += 1;
                self.unfinished += u64::from(reason.starts_with("not ended"));
            }
            ("C", "memory") => self.memory.add_use(time, args, time == 0),
            ("C", "pool") => self.memory.add_pool(time, args.held, time == 0),
            ("C", "program cache") => self.cache_hits = self.cache_hits.max(args.loaded),
            ("M", _) => self.add_fact(event),
            _ => {}
        }
        None
    }

    fn add_fact(&mut self, event: &Event) {
        let (args, process) = (&event.args, &mut self.process);
        match &*event.name {
            // A second header must not move the clock under the spans that have been read.
            "rur_trace" if self.length == 0 => {
                (process.rank, process.ranks) = (args.rank, args.ranks);
                (process.monotonic, process.realtime) = (args.monotonic_ns, args.realtime_ns);
                process.boot = args.boot.as_deref().map(label);
                process.age = args.age_ns.map(|age| age.min(LATEST));
                (self.length, self.is_filtered) = (self.origin(), args.filtered);
            }
            "rur_end" => self.run_delay = args.run_delay_ns,
            "process_name" => (process.name, process.id) = (label(&args.name), event.pid),
            "thread_name" => {
                self.thread(event.tid).into_iter().for_each(|it| it.name = label(&args.name))
            }
            "rur_queue" => {
                if self.tracks.len() == MAX_TRACKS {
                    self.tracks.pop_first();
                }
                let number = u8::try_from(args.device).unwrap_or(u8::MAX);
                self.tracks.insert(event.tid, (args.queue, number));
                self.devices.entry(number).or_insert_with(|| Device::new(label(&args.name), args));
                self.threads.remove(&(event.tid as u32));
            }
            _ => {}
        }
    }

    fn thread(&mut self, id: u64) -> Option<&mut Thread> {
        let is_kept = self.threads.len() < MAX_TRACKS || self.threads.contains_key(&(id as u32));
        is_kept.then(|| self.threads.entry(id as u32).or_default())
    }

    fn add_span(&mut self, event: &Event, start: u64) -> Option<Span> {
        let (name, args) = (&*event.name, &event.args);
        let activity = match (&*event.cat, name) {
            ("call", _) => Activity::of_call(name),
            ("kernel", _) => Activity::Kernel,
            ("transfer", _) => Activity::Transfer,
            ("command", "host task") => Activity::HostTask,
            ("command", _) => Activity::Command,
            _ => return None,
        };
        let (owner, number) = match activity.is_call() {
            true => (event.tid as u32, 0),
            false => self.tracks.get(&event.tid).copied().unwrap_or_default(),
        };
        let (device, items) = (self.devices.get(&number), product(&args.global));
        let occupancy =
            device.zip(items).map(|(it, items)| it.occupancy(items, product(&args.local)));
        // Where shared memory lies is the driver's choice.
        let crosses_bus = activity == Activity::Transfer
            && device.is_some_and(|it| it.is_discrete)
            && name.starts_with("copy")
            && name.matches("host").count() == 1
            && !name.contains("shared");
        let host_side = match (crosses_bus, args.pageable) {
            (false, _) => HostSide::None,
            (true, false) => HostSide::Pinned,
            (true, true) => HostSide::Pageable,
        };
        let span = Span {
            start,
            end: start + nanos(event.dur),
            activity,
            owner,
            device: number,
            name: self.names.id(name),
            site: self.names.id(&args.at),
            size: items.unwrap_or(args.bytes),
            occupancy: occupancy.unwrap_or(100),
            host_side,
        };
        self.length = self.length.max(span.end);
        let sums = match activity {
            Activity::Kernel => &mut self.kernels,
            Activity::Transfer => &mut self.transfers,
            Activity::Command | Activity::HostTask => &mut self.commands,
            _ => &mut self.calls,
        };
        sums.add(&span, args.result.is_some());
        if activity.is_call() {
            self.thread(event.tid).into_iter().for_each(|thread| thread.calls += 1);
        }
        let is_build = || name.starts_with("urProgramBuild") || name.starts_with("urProgramLink");
        self.builds +=
            u64::from(activity == Activity::Build && is_build() && args.result.is_none());
        Some(span)
    }
}
