//! Runs every case on one side, in this process, and prints the driver calls of each on a line.

use super::callgrind;
use crate::runtime::{self, built};
use crate::sides::Side;
use anyhow::{Context, Result, ensure};
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{from_ref, null, null_mut};
use ur_api::sys::*;

const SPIRV: &[u8] = include_bytes!("../../../../conformance/kernels/four.spv");
const BYTES: usize = 4096;
/// Enough for a runtime's sweeps of its events to count. As many again come first, to warm up.
pub const RUNS: usize = 1024;
pub const V2: &str = "SYCL_UR_USE_LEVEL_ZERO_V2";

#[derive(clap::Args)]
pub struct Options {
    driver: Driver,
    side: Side,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Driver {
    Opencl,
    #[value(name = "level_zero", alias = "level-zero")]
    LevelZero,
}

impl Driver {
    pub fn selector(self) -> &'static str {
        if self == Self::Opencl { "opencl" } else { "level_zero" }
    }

    pub fn title(self) -> &'static str {
        if self == Self::Opencl { "the OpenCL driver that does no work" } else { "ze-soft, idle" }
    }

    /// How many calls the driver has had.
    fn calls(self) -> Result<i64> {
        let (path, function, subject) = match self {
            Self::Opencl => (built("librur_test_opencl.so")?, "rur_test_opencl_calls", null()),
            Self::LevelZero => {
                let path = std::env::var_os("ZE_ENABLE_ALT_DRIVERS").context("no rig")?;
                (path.into(), "zeSoftCount", c"calls".as_ptr())
            }
        };
        // SAFETY: the driver is loaded already, and its counter has this signature.
        unsafe {
            let driver = Library::new(path.as_os_str())?;
            Ok(driver.get::<unsafe extern "C" fn(*const c_char) -> i64>(function)?(subject))
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Work {
    /// Each of its four arguments differs from the last launch's.
    Launch,
    SameLaunch,
    SizedLaunch,
    /// It follows the last one's event and gives its own. The last one's is then released.
    ChainedLaunch,
    /// Its event is waited for, asked for its status, and released.
    AwaitedLaunch,
    Copy,
    AwaitedCopy,
    Name,
    Ability,
    Status,
    Devices,
    IsCapturing,
}

pub struct Case {
    pub name: &'static CStr,
    pub work: Work,
}

pub const CASES: [Case; 12] = [
    Case { name: c"launch, four new arguments", work: Work::Launch },
    Case { name: c"launch, the same arguments", work: Work::SameLaunch },
    Case { name: c"launch with a local size", work: Work::SizedLaunch },
    Case { name: c"launch after an event, release", work: Work::ChainedLaunch },
    Case { name: c"launch, wait, status, release", work: Work::AwaitedLaunch },
    Case { name: c"copy", work: Work::Copy },
    Case { name: c"copy, wait, status, release", work: Work::AwaitedCopy },
    Case { name: c"device name", work: Work::Name },
    Case { name: c"USM ability", work: Work::Ability },
    Case { name: c"status of an ended event", work: Work::Status },
    Case { name: c"list of devices", work: Work::Devices },
    Case { name: c"whether a queue records a graph", work: Work::IsCapturing },
];

impl Work {
    /// The launch alone, which is what the goal is about.
    pub fn is_launch(self) -> bool {
        matches!(self, Self::Launch | Self::SameLaunch | Self::SizedLaunch)
    }

    pub fn is_queued(self) -> bool {
        !matches!(self, Self::Name | Self::Ability | Self::Devices | Self::IsCapturing)
    }
}

struct Bench {
    ur: Table,
    platform: PlatformHandle,
    device: DeviceHandle,
    queue: QueueHandle,
    kernel: KernelHandle,
    memory: [*mut c_void; 2],
    last: EventHandle,
}

pub fn run(options: &Options) -> Result<()> {
    let mut bench = Bench::start(options)?;
    for Case { name, work } in &CASES {
        let run_all = |bench: &mut Bench| (0..RUNS).try_for_each(|turn| bench.step(*work, turn));
        run_all(&mut bench)?;
        let before = options.driver.calls()?;
        callgrind::count(name, || run_all(&mut bench))?;
        println!("{}", options.driver.calls()? - before);
        // SAFETY: the queue is live.
        unsafe { call!(bench.ur, urQueueFinish(bench.queue)) };
    }
    ensure!(options.driver.calls()? > 0, "another driver has served");
    options.side.prove()
}

impl Bench {
    /// The process ends without releasing anything.
    fn start(options: &Options) -> Result<Self> {
        let ur = runtime::open(&options.side.loader()?)?;
        let is_opencl = options.driver == Driver::Opencl;
        let backend = if is_opencl { Backend::OPENCL } else { Backend::LEVEL_ZERO };
        let (platform, device) = runtime::first_device(&ur, backend)?;
        let (mut context, mut program, mut queue, mut kernel, mut last) = Default::default();
        let (mut memory, mut name) = ([null_mut(); 2], [0u8; 256]);
        // SAFETY: each call gets the handles that those before it gave, and room for its output.
        unsafe {
            let (query, to) = (PlatformInfo::NAME, name.as_mut_ptr().cast());
            call!(ur, urPlatformGetInfo(platform, query, name.len(), to, null_mut()));
            call!(ur, urContextCreate(1, &device, null(), &mut context));
            let (il, length) = (SPIRV.as_ptr().cast(), SPIRV.len());
            call!(ur, urProgramCreateWithIL(context, il, length, null(), &mut program));
            call!(ur, urProgramBuild(context, program, null()));
            call!(ur, urKernelCreate(program, c"affine".as_ptr(), &mut kernel));
            // Intel's first adapter would else hold commands back, and send them in batches.
            let flags = QueueFlags::SUBMISSION_IMMEDIATE;
            let properties = QueueProperties { flags, ..Default::default() };
            call!(ur, urQueueCreate(context, device, &properties, &mut queue));
            for out in &mut memory {
                let pool = UsmPoolHandle::NULL;
                call!(ur, urUSMDeviceAlloc(context, device, null(), pool, BYTES, out));
            }
            call!(ur, urEnqueueEventsWait(queue, 0, null(), &mut last));
        }
        // Intel's loader maps both of its adapters, so the platform's name must say which serves.
        let name = CStr::from_bytes_until_nul(&name)?;
        let wants_v2 = std::env::var(V2).is_ok_and(|value| value == "1");
        ensure!(name.to_bytes().ends_with(b"V2") == wants_v2, "the platform is {name:?}");
        Ok(Self { ur, platform, device, queue, kernel, memory, last })
    }

    fn step(&mut self, work: Work, turn: usize) -> Result<()> {
        let (ur, mut event, mut room) = (&self.ur, EventHandle::NULL, [0u64; 32]);
        let (size, to) = (size_of_val(&room), room.as_mut_ptr().cast());
        // SAFETY: the handles are live, the outputs have room, and no work leaves its memory.
        unsafe {
            match work {
                Work::Launch => self.launch(turn, null(), &[], null_mut())?,
                Work::SameLaunch => self.launch(0, null(), &[], null_mut())?,
                Work::SizedLaunch => self.launch(turn, &64, &[], null_mut())?,
                Work::ChainedLaunch => {
                    self.launch(turn, null(), &[self.last], &mut event)?;
                    call!(ur, urEventRelease(std::mem::replace(&mut self.last, event)));
                }
                Work::AwaitedLaunch => {
                    self.launch(turn, null(), &[], &mut event)?;
                    self.conclude(event)?;
                }
                Work::Copy => self.copy(null_mut())?,
                Work::AwaitedCopy => {
                    self.copy(&mut event)?;
                    self.conclude(event)?;
                }
                Work::Name => {
                    call!(ur, urDeviceGetInfo(self.device, DeviceInfo::NAME, size, to, null_mut()));
                }
                Work::Ability => {
                    let query = DeviceInfo::USM_DEVICE_SUPPORT;
                    call!(ur, urDeviceGetInfo(self.device, query, 4, to, null_mut()));
                }
                Work::Status => self.check_ended(self.last)?,
                Work::Devices => {
                    call!(ur, urDeviceGet(self.platform, DeviceType::ALL, 1, to.cast(), &mut 0));
                }
                Work::IsCapturing => {
                    _ = (ur.urQueueIsGraphCaptureEnabledExp)(self.queue, to.cast())
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// `local` and `event` must be null or valid, and the events live.
    unsafe fn launch(
        &self,
        turn: usize,
        local: *const usize,
        after: &[EventHandle],
        event: *mut EventHandle,
    ) -> Result<()> {
        use {ExpKernelArgType as Kind, ExpKernelArgValue as Value};
        let number = turn as u32;
        let pointer = |at: usize| (Kind::POINTER, 8, Value { pointer: self.memory[at % 2] });
        let value = (Kind::VALUE, 4, Value { value: from_ref(&number).cast() });
        let args = [pointer(turn), pointer(turn + 1), value, value];
        let args: [_; 4] = std::array::from_fn(|at| {
            let (r#type, size, value) = args[at];
            ExpKernelArgProperties { r#type, index: at as u32, size, value, ..Default::default() }
        });
        let (count, after) = (after.len() as u32, after.first().map_or(null(), from_ref));
        // SAFETY: the caller's promise, and these are the kernel's arguments.
        unsafe {
            #[rustfmt::skip]
            call!(self.ur, urEnqueueKernelLaunchWithArgsExp(
                self.queue, self.kernel, 1, null(), &(BYTES / 4), local, 4, args.as_ptr(), null(),
                count, after, event));
        }
        Ok(())
    }

    /// # Safety
    /// `event` must be null or valid.
    unsafe fn copy(&self, event: *mut EventHandle) -> Result<()> {
        let ([from, to], queue) = (self.memory, self.queue);
        // SAFETY: the caller's promise, and both allocations have the size.
        unsafe {
            call!(
                self.ur,
                urEnqueueUSMMemcpy(queue, Bool::FALSE, to, from, BYTES, 0, null(), event)
            )
        };
        Ok(())
    }

    /// # Safety
    /// `event` must have a reference to give away.
    unsafe fn conclude(&self, event: EventHandle) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            call!(self.ur, urEventWait(1, &event));
            self.check_ended(event)?;
            call!(self.ur, urEventRelease(event));
        }
        Ok(())
    }

    /// # Safety
    /// `event` must be live.
    unsafe fn check_ended(&self, event: EventHandle) -> Result<()> {
        let (mut status, query) = (EventStatus::QUEUED, EventInfo::COMMAND_EXECUTION_STATUS);
        let to = (&raw mut status).cast();
        // SAFETY: the caller's promise, and the answer has four bytes.
        unsafe { call!(self.ur, urEventGetInfo(event, query, 4, to, null_mut())) };
        ensure!(status == EventStatus::COMPLETE, "the event is {status:?}");
        Ok(())
    }
}
