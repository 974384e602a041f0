//! The child that times the first selected device. A figure counts only if the results are right.

#![allow(unsafe_code)]

use crate::{child, machine, terminal};
use anyhow::{Context as _, Result, ensure};
use rur::info::DeviceQuery;
use rur::{Arg, Context, DeviceMemory, Kernel, Program, Queue, Range, Runtime};
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// `scale` multiplies each number, and adds to it.
const SPIRV: &[u8] = include_bytes!("../../../../conformance/kernels/basic.spv");
const SOURCE: &str = include_str!("../../../../conformance/kernels/basic.cl");

/// More than the caches of Intel's cards hold.
const LARGE_BYTES: u64 = 64 << 20;
const SMALL_ITEMS: usize = 64;
const QUEUED_LAUNCHES: u32 = 100;
const TIME_PER_MEASURE: Duration = Duration::from_millis(200);
const FEWEST_ROUNDS: usize = 3;

/// One line of the child's output. The lines before a crash still count.
#[derive(Deserialize, Serialize)]
pub struct Row {
    pub measure: String,
    pub unit: String,
    pub value: Option<f64>,
    pub failure: Option<String>,
}

type Measure = fn(&Bench) -> Result<f64>;

pub const MEASURES: [(&str, &str, Measure); 7] = [
    ("launch and wait", "us", |bench| Ok(bench.launches(SMALL_ITEMS, 1)? * 1e6)),
    ("queued launch", "us", |bench| Ok(bench.launches(SMALL_ITEMS, QUEUED_LAUNCHES)? * 1e6)),
    ("kernel", "GB/s", |bench| Ok(2.0 * bench.gigabytes() / bench.launches(bench.items, 1)?)),
    ("fill", "GB/s", |bench| Ok(bench.gigabytes() / bench.fills()?)),
    ("copy on the device", "GB/s", |bench| Ok(bench.gigabytes() / bench.copies()?)),
    ("upload", "GB/s", |bench| Ok(bench.gigabytes() / bench.uploads()?)),
    ("download", "GB/s", |bench| Ok(bench.gigabytes() / bench.downloads()?)),
];

pub fn run() -> Result<ExitCode> {
    let mut output = terminal::reserve_output()?;
    child::forgo_core_file();
    // SAFETY: no driver has started a thread yet.
    unsafe { machine::add_drivers() }?;
    let bench = Bench::new()?;
    for (name, unit, measure) in MEASURES {
        let (value, failure) = match measure(&bench) {
            Ok(value) => (Some((value * 100.0).round() / 100.0), None),
            Err(error) => (None, Some(format!("{error:#}"))),
        };
        let row = Row { measure: name.into(), unit: unit.into(), value, failure };
        writeln!(output, "{}", serde_json::to_string(&row)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Its measures give the seconds of one command.
pub struct Bench {
    queue: Queue,
    scale: Kernel,
    /// The length of the arrays for bandwidth.
    items: usize,
    /// That many numbers, all different.
    numbers: Vec<u32>,
}

impl Bench {
    fn new() -> Result<Self> {
        let devices = Runtime::new()?.devices()?;
        let device = devices.first().context("the device is gone")?;
        let context = Context::new(&[device])?;
        let program =
            match device.info(DeviceQuery::IL_VERSION).is_ok_and(|it| it.contains("SPIR-V")) {
                // SAFETY: a compiler made the module.
                true => unsafe { Program::from_spirv(&context, SPIRV, "") },
                false => Program::from_source(&context, SOURCE, ""),
            };
        let bytes = LARGE_BYTES.min(device.info(DeviceQuery::MAX_MEM_ALLOC_SIZE)? / 2);
        let items = bytes as usize / size_of::<u32>();
        let (queue, scale) = (Queue::new(&context, device)?, program?.kernel("scale")?);
        Ok(Self { queue, scale, items, numbers: (1..=items as u32).collect() })
    }

    fn gigabytes(&self) -> f64 {
        (self.items * size_of::<u32>()) as f64 / 1e9
    }

    /// Each launch adds one, so the sums show a launch that is lost or overtaken.
    fn launches(&self, items: usize, per_wait: u32) -> Result<f64> {
        let memory = DeviceMemory::<u32>::zeroed(&self.queue, items)?;
        let arguments = [Arg::from(&memory), Arg::value(&1u32), Arg::value(&1u32)];
        let timed = median(|_| {
            for _ in 0..per_wait {
                // SAFETY: the arguments are the kernel's, each work-item has its own item, the
                // queue is in order, and the memory is leaked unless the queue has finished.
                unsafe { self.queue.launch(&self.scale, Range::new([items]), &arguments, &[]) }?;
            }
            Ok(self.queue.finish()?)
        });
        let (seconds, rounds) = match timed {
            Ok(timed) => timed,
            Err(error) => {
                std::mem::forget(memory);
                return Err(error);
            }
        };
        self.check(&memory, &vec![rounds * per_wait; items])?;
        Ok(seconds / f64::from(per_wait))
    }

    fn fills(&self) -> Result<f64> {
        let mut memory = DeviceMemory::<u32>::zeroed(&self.queue, self.items)?;
        let (seconds, rounds) = median(|round| Ok(self.queue.fill(&mut memory, round)?))?;
        self.check(&memory, &vec![rounds; self.items]).map(|()| seconds)
    }

    fn copies(&self) -> Result<f64> {
        let from = DeviceMemory::from_slice(&self.queue, &self.numbers)?;
        let mut to = DeviceMemory::zeroed(&self.queue, self.items)?;
        let (seconds, _) = median(|_| Ok(self.queue.copy(&mut to, &from)?))?;
        self.check(&to, &self.numbers).map(|()| seconds)
    }

    fn uploads(&self) -> Result<f64> {
        let mut to = DeviceMemory::zeroed(&self.queue, self.items)?;
        let (seconds, _) = median(|_| Ok(self.queue.write(&mut to, 0, &self.numbers)?))?;
        self.check(&to, &self.numbers).map(|()| seconds)
    }

    fn downloads(&self) -> Result<f64> {
        let from = DeviceMemory::from_slice(&self.queue, &self.numbers)?;
        let mut to = vec![0; self.items];
        let (seconds, _) = median(|_| Ok(self.queue.read(&from, 0, &mut to)?))?;
        compare(&to, &self.numbers).map(|()| seconds)
    }

    fn check(&self, memory: &DeviceMemory<u32>, right: &[u32]) -> Result<()> {
        compare(&self.queue.read_to_vec(memory)?, right)
    }
}

/// Gives `round` the numbers from 1 on. Returns the median seconds, and the last number.
fn median(mut round: impl FnMut(u32) -> Result<()>) -> Result<(f64, u32)> {
    // The first round loads the kernel and touches the pages.
    round(1)?;
    let (started, mut times) = (Instant::now(), Vec::new());
    while times.len() < FEWEST_ROUNDS || started.elapsed() < TIME_PER_MEASURE {
        let before = Instant::now();
        round(times.len() as u32 + 2)?;
        times.push(before.elapsed());
    }
    times.sort();
    Ok((times[times.len() / 2].as_secs_f64(), times.len() as u32 + 1))
}

fn compare(found: &[u32], right: &[u32]) -> Result<()> {
    let first_wrong = || found.iter().zip(right).position(|(found, right)| found != right);
    ensure!(found == right, {
        let index = first_wrong().unwrap_or_default();
        format!("result {index} of {} is {}, and not {}", right.len(), found[index], right[index])
    });
    Ok(())
}
