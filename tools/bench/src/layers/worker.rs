//! Times one case on threads that share a context, and have a queue and a kernel each.

use crate::runtime;
use crate::sample::Sample;
use anyhow::Result;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Barrier;
use std::time::Instant;
use ur_api::sys::*;

const SPIRV: &[u8] = include_bytes!("../../../../conformance/kernels/basic.spv");
/// Short, so that few batches are interrupted by another process.
const BATCH: u32 = 1000;
const BYTES: usize = 4096;

#[derive(clap::Args)]
pub struct Options {
    case: Case,
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=256))]
    threads: u32,
    /// How many thousand times each thread runs the case
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..))]
    batches: u32,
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

/// Prints the median time of one run of the case, in nanoseconds.
pub fn run(options: &Options) -> Result<()> {
    let ur = runtime::open(&runtime::built("libur_loader.so")?)?;
    let shared = start(&ur)?;
    let ready = Barrier::new(options.threads as usize);
    let times = std::thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| time_batches(&ur, &shared, options, &ready));
        let threads: Vec<_> = (0..options.threads).map(spawn).collect();
        threads.into_iter().map(|it| it.join().expect("no panic")).collect::<Result<Vec<_>>>()
    })?;
    println!("{}", Sample::from_iter(times.concat()).median());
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

fn time_batches(ur: &Table, it: &Shared, options: &Options, ready: &Barrier) -> Result<Vec<f64>> {
    ready.wait();
    let (mut queue, mut kernel, mut last) = Default::default();
    let (mut memory, mut times, mut units) = ([null_mut(); 2], Vec::new(), 0u32);
    // SAFETY: the handles are live, the arguments are the kernel's, and no work leaves its memory.
    unsafe {
        call!(ur, urQueueCreate(it.context, it.device, null(), &mut queue));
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
        for _ in 0..options.batches {
            let started = Instant::now();
            for _ in 0..BATCH {
                match options.case {
                    Case::Launch => launch(0, null(), null_mut())?,
                    Case::LaunchEvent => {
                        let before = last;
                        launch(1, &before, &raw mut last)?;
                        call!(ur, urEventRelease(before));
                    }
                    Case::Copy => call!(
                        ur,
                        urEnqueueUSMMemcpy(
                            queue,
                            Bool::FALSE,
                            to,
                            from,
                            BYTES,
                            0,
                            null(),
                            null_mut()
                        )
                    ),
                    Case::Query => {
                        call!(ur, urDeviceGetInfo(it.device, query, 4, answer, null_mut()))
                    }
                }
            }
            times.push(started.elapsed().as_secs_f64() * 1e9 / f64::from(BATCH));
        }
        call!(ur, urQueueFinish(queue));
        call!(ur, urUSMFree(it.context, from));
        call!(ur, urUSMFree(it.context, to));
        call!(ur, urEventRelease(last));
        call!(ur, urKernelRelease(kernel));
        call!(ur, urQueueRelease(queue));
    }
    Ok(times)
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
