//! Times one case on threads that share a context, and have a queue and a kernel each.

use super::times::{Times, nanos};
use crate::runtime;
use anyhow::Result;
use libc::{CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, CLOCK_THREAD_CPUTIME_ID};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Barrier;
use ur_api::sys::*;

const SPIRV: &[u8] = include_bytes!("../../../../conformance/kernels/basic.spv");
const BATCH: u32 = 1000;
/// Enough to fill a layer's buffers, so that what is timed is the pace that it can keep.
const WARM_UP_BATCHES: u32 = 40;
const BYTES: usize = 4096;

#[derive(clap::Args)]
pub struct Options {
    case: Case,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=256))]
    threads: u32,
    /// How many thousand times each thread runs the case
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    batches: u32,
    /// Makes the queues profile, and takes an event for each command, as a timeline needs
    #[arg(long)]
    events: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Case {
    /// A launch with a USM pointer and two values
    Launch,
    /// As SYCL launches: it gives an event and waits for the last one, which is then released
    LaunchEvent,
    /// A copy between two USM allocations
    Copy,
    /// A query of the device
    Query,
}

impl Case {
    pub fn calls(self) -> u32 {
        if matches!(self, Self::LaunchEvent) { 2 } else { 1 }
    }
}

#[derive(Default)]
struct Shared {
    adapter: AdapterHandle,
    device: DeviceHandle,
    context: ContextHandle,
    program: ProgramHandle,
}

/// libsycl gives the loader such a callback, and the layers pay for asking it.
extern "C" fn locate(_: *mut c_void) -> CodeLocation {
    let (function, file) = (c"main".as_ptr(), c"program.cpp".as_ptr());
    CodeLocation { functionName: function, sourceFile: file, lineNumber: 1, columnNumber: 1 }
}

/// Prints the mean times of one run of the case, in nanoseconds. A median would hide the waits of
/// a thread that outruns the writer of a trace.
pub fn run(options: &Options) -> Result<()> {
    let ur = runtime::open(&runtime::built("libur_loader.so")?)?;
    let shared = start(&ur)?;
    let ready = Barrier::new(options.threads as usize);
    let readings = std::thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| time_batches(&ur, &shared, options, &ready));
        let threads: Vec<_> = (0..options.threads).map(spawn).collect();
        threads.into_iter().map(|it| it.join().expect("no panic")).collect::<Result<Vec<_>>>()
    })?;
    let runs = f64::from(options.threads) * f64::from(options.batches) * f64::from(BATCH);
    let sum = |clock: usize| readings.iter().map(|[from, to]| to[clock] - from[clock]).sum::<f64>();
    let first = readings.iter().map(|[from, _]| from[2]).fold(f64::MAX, f64::min);
    let last = readings.iter().map(|[_, to]| to[2]).fold(0.0, f64::max);
    let others = (last - first - sum(1)).max(0.0);
    println!("{}", Times { wall: sum(0) / runs, own: sum(1) / runs, others: others / runs });
    // SAFETY: each is released once, after its last use.
    unsafe {
        call!(ur, urProgramRelease(shared.program));
        call!(ur, urContextRelease(shared.context));
        call!(ur, urAdapterRelease(shared.adapter));
        call!(ur, urLoaderTearDown());
    }
    Ok(())
}

fn start(ur: &Table) -> Result<Shared> {
    let (mut it, mut config, mut platform): (Shared, _, _) = Default::default();
    let callback = CodeLocationCallback(Some(locate));
    // SAFETY: each call gets the handles that those before it gave, and room for its output.
    unsafe {
        call!(ur, urLoaderConfigCreate(&mut config));
        call!(ur, urLoaderConfigSetCodeLocationCallback(config, callback, null_mut()));
        call!(ur, urLoaderInit(DeviceInitFlags::empty(), config));
        call!(ur, urLoaderConfigRelease(config));
        let mut adapters = [AdapterHandle::NULL; 8];
        call!(ur, urAdapterGet(8, adapters.as_mut_ptr(), null_mut()));
        for adapter in adapters.into_iter().filter(|adapter| !adapter.is_null()) {
            let (mut backend, query) = (Backend::UNKNOWN, AdapterInfo::BACKEND);
            call!(ur, urAdapterGetInfo(adapter, query, 4, (&raw mut backend).cast(), null_mut()));
            match backend {
                Backend::OPENCL => it.adapter = adapter,
                _ => call!(ur, urAdapterRelease(adapter)),
            }
        }
        anyhow::ensure!(!it.adapter.is_null(), "there is no OpenCL driver");
        call!(ur, urPlatformGet(it.adapter, 1, &mut platform, null_mut()));
        call!(ur, urDeviceGet(platform, DeviceType::ALL, 1, &mut it.device, null_mut()));
        call!(ur, urContextCreate(1, &it.device, null(), &mut it.context));
        let (il, length) = (SPIRV.as_ptr().cast(), SPIRV.len());
        call!(ur, urProgramCreateWithIL(it.context, il, length, null(), &mut it.program));
        call!(ur, urProgramBuild(it.context, it.program, null()));
    }
    Ok(it)
}

/// The wall clock, the thread's processor time and the process's.
type Reading = [f64; 3];

fn read_clocks() -> Reading {
    [CLOCK_MONOTONIC, CLOCK_THREAD_CPUTIME_ID, CLOCK_PROCESS_CPUTIME_ID].map(nanos)
}

fn time_batches(
    ur: &Table,
    it: &Shared,
    options: &Options,
    ready: &Barrier,
) -> Result<[Reading; 2]> {
    ready.wait();
    let flags = if options.events { QueueFlags::PROFILING_ENABLE } else { QueueFlags::empty() };
    let properties = QueueProperties { flags, ..Default::default() };
    let (mut queue, mut kernel, mut last) = Default::default();
    let (mut memory, mut units, mut event) = ([null_mut(); 2], 0u32, EventHandle::NULL);
    let out = if options.events { &raw mut event } else { null_mut() };
    let mut readings = [Reading::default(); 2];
    // SAFETY: the handles are live, the arguments are the kernel's, and no work leaves its memory.
    unsafe {
        call!(ur, urQueueCreate(it.context, it.device, &properties, &mut queue));
        call!(ur, urKernelCreate(it.program, c"scale".as_ptr(), &mut kernel));
        for out in &mut memory {
            let pool = UsmPoolHandle::NULL;
            call!(ur, urUSMDeviceAlloc(it.context, it.device, null(), pool, BYTES, out));
        }
        call!(ur, urEnqueueEventsWait(queue, 0, null(), &mut last));
        let (args, size, [from, to]) = (arguments(memory[0]), BYTES / 4, memory);
        let launch = |count, after, event| {
            let (none, args) = (null(), args.as_ptr());
            #[rustfmt::skip]
            call!(ur, urEnqueueKernelLaunchWithArgsExp(
                queue, kernel, 1, none, &size, none, 3, args, null(), count, after, event));
            Ok(())
        };
        let (query, answer) = (DeviceInfo::MAX_COMPUTE_UNITS, (&raw mut units).cast());
        let copy = |event| {
            call!(ur, urEnqueueUSMMemcpy(queue, Bool::FALSE, to, from, BYTES, 0, null(), event));
            Ok(())
        };
        for (batches, reading) in [WARM_UP_BATCHES, options.batches].into_iter().zip(&mut readings)
        {
            for _ in 0..u64::from(batches) * u64::from(BATCH) {
                match options.case {
                    Case::Launch => launch(0, null(), out)?,
                    Case::LaunchEvent => {
                        let before = last;
                        launch(1, &before, &raw mut last)?;
                        call!(ur, urEventRelease(before));
                    }
                    Case::Copy => copy(out)?,
                    Case::Query => {
                        call!(ur, urDeviceGetInfo(it.device, query, 4, answer, null_mut()))
                    }
                }
                if let Some(event) = out.as_ref().filter(|event| !event.is_null()) {
                    call!(ur, urEventRelease(*event));
                }
            }
            *reading = read_clocks();
        }
        call!(ur, urQueueFinish(queue));
        call!(ur, urUSMFree(it.context, from));
        call!(ur, urUSMFree(it.context, to));
        call!(ur, urEventRelease(last));
        call!(ur, urKernelRelease(kernel));
        call!(ur, urQueueRelease(queue));
    }
    Ok(readings)
}

/// Those of `scale(global uint *numbers, uint factor, uint addend)`.
fn arguments(numbers: *mut c_void) -> [ExpKernelArgProperties; 3] {
    let one = ExpKernelArgValue { value: std::ptr::from_ref::<u32>(&1).cast() };
    [
        (0, ExpKernelArgType::POINTER, size_of::<usize>(), ExpKernelArgValue { pointer: numbers }),
        (1, ExpKernelArgType::VALUE, 4, one),
        (2, ExpKernelArgType::VALUE, 4, one),
    ]
    .map(|(index, r#type, size, value)| ExpKernelArgProperties {
        r#type,
        index,
        size,
        value,
        ..Default::default()
    })
}
