//! Times cases on one side, in this process, and checks what they computed.

use super::bare::Bare;
use super::cases::{self, Case, MemoryKind, Work};
use super::target::{Launch, Raw, Rows, Stream, Target};
use super::ur::Ur;
use crate::sample::Sample;
use crate::sides::Side;
use anyhow::{Context, Result, bail, ensure};
use std::hint::black_box;
use std::ptr::null_mut;
use std::sync::Barrier;
use std::time::{Duration, Instant};

const TIME_FOR_A_CASE: Duration = Duration::from_millis(120);
const LEAST_BATCHES: usize = 5;
const PATTERN: [u8; 12] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];

#[derive(clap::Args)]
pub struct Options {
    side: Side,
    /// Their names, as in the tables
    cases: Vec<String>,
}

/// Prints the nanoseconds of each case on a line.
pub fn run(options: &Options) -> Result<()> {
    match options.side {
        Side::Bare => run_on::<Bare>(options),
        _ => run_on::<Ur>(options),
    }
}

fn run_on<T: Target>(options: &Options) -> Result<()> {
    let all: Vec<_> =
        [cases::goals(), cases::growth(), cases::driver()].into_iter().flatten().collect();
    let started = Instant::now();
    let mut target = T::start(options.side)?;
    let (start_up, mut is_prepared) = (started.elapsed(), false);
    for name in &options.cases {
        let case = all.iter().find(|case| case.name == *name).context("there is no such case")?;
        if matches!(case.work, Work::StartUp) {
            println!("{}", start_up.as_nanos());
            continue;
        }
        if !std::mem::replace(&mut is_prepared, true) {
            target.prepare()?;
        }
        println!("{}", on_threads(&target, case).with_context(|| name.clone())?);
    }
    options.side.prove()
}

/// The time that the process takes for one run: with perfect scaling, two threads halve it.
fn on_threads(target: &impl Target, case: &Case) -> Result<f64> {
    let clock = Clock { threads: case.threads, ready: Barrier::new(case.threads) };
    if case.threads == 1 {
        return measure(target, case, &clock);
    }
    let times = std::thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| measure(target, case, &clock));
        let threads: Vec<_> = (0..case.threads).map(spawn).collect();
        threads.into_iter().map(|it| it.join().expect("no panic")).collect::<Result<Vec<_>>>()
    })?;
    Ok(1.0 / times.iter().map(|time| 1.0 / time).sum::<f64>())
}

struct Clock {
    threads: usize,
    ready: Barrier,
}

impl Clock {
    /// The nanoseconds of one `step`. `end` closes each batch, and the first batch only warms up.
    fn time(
        &self,
        batch: usize,
        mut step: impl FnMut(usize) -> Result<()>,
        end: impl Fn() -> Result<()>,
    ) -> Result<f64> {
        let mut run_batch = || {
            let started = Instant::now();
            (0..batch).try_for_each(&mut step).and_then(|()| end())?;
            anyhow::Ok(started.elapsed().as_secs_f64() * 1e9 / batch as f64)
        };
        let warmed = run_batch();
        self.ready.wait();
        warmed?;
        // Threads that outnumber the cores take turns, which only a longer mean shows.
        let (started, mut times) = (Instant::now(), Vec::new());
        let limit = TIME_FOR_A_CASE * if self.threads > 1 { 4 } else { 1 };
        while times.len() < LEAST_BATCHES || started.elapsed() < limit {
            times.push(run_batch()?);
        }
        Ok(match self.threads {
            1 => Sample::from_iter(times).median(),
            _ => started.elapsed().as_secs_f64() * 1e9 / (times.len() * batch) as f64,
        })
    }

    fn time_call(&self, step: impl FnMut(usize) -> Result<()>) -> Result<f64> {
        self.time(2000, step, || Ok(()))
    }
}

fn measure(target: &impl Target, case: &Case, clock: &Clock) -> Result<f64> {
    let stream = target.stream()?;
    let mut kept = Vec::new();
    let mut allocate = |size| target.allocate(size).inspect(|memory| kept.push(*memory));
    let is_true = |answer: Result<bool>| if answer? { Ok(()) } else { bail!("a wrong answer") };
    // SAFETY: all work stays inside the allocations that are made for it, and ends before they do.
    unsafe {
        let finish = || target.finish(stream);
        if case.is_native {
            target.take_native(stream)?;
        }
        let time = match case.work {
            Work::Name => {
                let mut room = [0; 256];
                let time = clock.time_call(|_| target.name(&mut room))?;
                ensure!(room[0] != 0, "the device has no name");
                time
            }
            Work::Ability => clock.time_call(|_| is_true(target.has_device_usm()))?,
            Work::PointerType { live, scattered } => {
                let all = (0..live).map(|_| allocate(64)).collect::<Result<Vec<_>>>()?;
                let asked: Vec<_> = match scattered {
                    true => (0..live).map(|at| all[at * 7919 % live]).collect(),
                    false => all.into_iter().step_by(live / 16).collect(),
                };
                let mut next = asked.iter().cycle();
                clock.time_call(|_| {
                    let inside = next.next().map_or(null_mut(), |start| start.byte_add(8));
                    is_true(target.is_device_memory(inside))
                })?
            }
            Work::Allocate { live } => {
                (0..live).try_for_each(|_| allocate(64).map(drop))?;
                clock.time_call(|_| target.free(target.allocate(4096)?))?
            }
            Work::AllocateAndFill { size } => {
                let once = |_| {
                    let memory = target.allocate(size)?;
                    target.fill(stream, memory, &PATTERN[..4], size)?;
                    finish().and_then(|()| target.free(memory))
                };
                clock.time(1, once, || Ok(()))?
            }
            Work::Fill { pattern, size } => {
                let (memory, pattern) = (allocate(size)?, &PATTERN[..pattern]);
                let time = clock.time(1, |_| target.fill(stream, memory, pattern, size), finish)?;
                let bytes = read(target, stream, memory, size)?;
                ensure!(repeats(&bytes, pattern), "a wrong fill");
                time
            }
            Work::Memset { size } => {
                let mut bytes = vec![0u8; size];
                let set = |_| {
                    black_box(&mut bytes).fill(1);
                    Ok(())
                };
                clock.time(1, set, || Ok(()))?
            }
            Work::FirstFill => {
                let (memory, started) = (allocate(768)?, Instant::now());
                target.fill(stream, memory, &PATTERN, 768).and_then(|()| finish())?;
                started.elapsed().as_secs_f64() * 1e9
            }
            Work::Copy { from, to, size } => {
                let mut host = vec![if from == MemoryKind::Host { 7u8 } else { 0 }; size];
                let start = host.as_mut_ptr().cast();
                let mut place = |place, byte| match place {
                    MemoryKind::Host => Ok(start),
                    MemoryKind::Device => allocate(size).and_then(|memory| {
                        target.fill(stream, memory, &[byte], size).map(|()| memory)
                    }),
                };
                let (from, to) = (place(from, 7)?, place(to, 0)?);
                let time = clock.time(1, |_| target.copy(stream, to, from, size), finish)?;
                let seen = if to == start { host } else { read(target, stream, to, size)? };
                ensure!(repeats(&seen, &[7]), "a wrong copy");
                time
            }
            Work::CopyRows => copy_rows(target, stream, &mut allocate, clock)?,
            Work::Launch { waits } => {
                launch(target, stream, [allocate(4)?, allocate(4)?], waits, clock)?
            }
            Work::StartUp | Work::Arrays | Work::Script { .. } => {
                bail!("this case needs a process of its own")
            }
        };
        kept.into_iter().rev().try_for_each(|memory| target.free(memory))?;
        target.close(stream).map(|()| time)
    }
}

fn repeats(bytes: &[u8], pattern: &[u8]) -> bool {
    bytes.strip_prefix(pattern).is_some_and(|rest| bytes.starts_with(rest))
}

/// # Safety
/// `from` must have `size` bytes.
unsafe fn read(target: &impl Target, stream: Stream, from: Raw, size: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; size];
    // SAFETY: the caller's promise.
    unsafe { target.read(stream, from, &mut bytes) }.map(|()| bytes)
}

/// # Safety
/// The stream and the allocations must be the target's.
unsafe fn copy_rows(
    target: &impl Target,
    stream: Stream,
    allocate: &mut impl FnMut(usize) -> Result<Raw>,
    clock: &Clock,
) -> Result<f64> {
    let rows = Rows { pitch: 512, width: 256, height: 4096 };
    let size = rows.pitch * rows.height;
    let (to, from) = (allocate(size)?, allocate(size)?);
    // SAFETY: both allocations hold the rows.
    unsafe {
        target.fill(stream, to, &[0], size).and_then(|()| target.fill(stream, from, &[7], size))?;
        // On a device that is no CPU, rur builds its kernel after 16,384 rows.
        (0..5).try_for_each(|_| target.copy_rows(stream, to, from, rows))?;
        let time = clock.time(
            1,
            |_| target.copy_rows(stream, to, from, rows),
            || target.finish(stream),
        )?;
        let row = [[7; 256], [0; 256]].concat();
        ensure!(
            read(target, stream, to, size)?.chunks(rows.pitch).all(|it| it == row),
            "a wrong copy"
        );
        Ok(time)
    }
}

/// Every argument differs from the last launch's, so none can be left as it was.
///
/// # Safety
/// The stream must be the target's, and each cell four bytes of its memory.
unsafe fn launch(
    target: &impl Target,
    stream: Stream,
    cells: [Raw; 2],
    waits: usize,
    clock: &Clock,
) -> Result<f64> {
    let (mut after, mut expected) = (vec![null_mut(); waits], 1u32);
    // SAFETY: the caller's promise; each event is released after its last use.
    unsafe {
        for event in &mut after {
            let [out, input] = cells;
            target
                .launch(stream, &Launch { out, input, factor: 0, addend: 0, after: &[], event })?;
        }
        target.fill(stream, cells[0], &expected.to_ne_bytes(), 4)?;
        let once = |turn: usize| {
            let (out, input) = (cells[1 - turn % 2], cells[turn % 2]);
            let (factor, addend) = (2 * turn as u32 + 1, turn as u32);
            expected = expected.wrapping_mul(factor).wrapping_add(addend);
            target.launch(
                stream,
                &Launch { out, input, factor, addend, after: &after, event: null_mut() },
            )
        };
        let time = clock.time(200, once, || target.finish(stream))?;
        ensure!(read(target, stream, cells[0], 4)? == expected.to_ne_bytes(), "a wrong result");
        after.into_iter().try_for_each(|event| target.release_event(event))?;
        Ok(time)
    }
}
