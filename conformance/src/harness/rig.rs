//! A device with a context and an in-order queue, and the programs that run on it.

use super::api::*;
use super::*;
use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::Mutex;
use ur_api::query::Query;
use ur_api::sys::*;

/// The SPIR-V of a file in `conformance/kernels`.
macro_rules! spirv {
    ($name:literal) => {
        include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $name, ".spv")).as_slice()
    };
}
pub(crate) use spirv;

pub struct Rig {
    pub adapter: AdapterHandle,
    pub platform: PlatformHandle,
    pub device: DeviceHandle,
    pub context: ContextHandle,
    pub queue: QueueHandle,
    programs: Mutex<Vec<(&'static [u8], Owned<ProgramHandle>)>>,
    _owned: (Owned<QueueHandle>, Owned<ContextHandle>),
}

impl Rig {
    /// The context has all of `devices`, and the queue is on the first.
    pub unsafe fn new(devices: &[DeviceHandle]) -> Self {
        let device = devices[0];
        let platform = info(device, OfDevice::PLATFORM);
        let adapter = info(platform, OfPlatform::ADAPTER);
        take_messages_from(adapter);
        let context = context_of(devices);
        let queue = create(|out| urQueueCreate(*context, device, null(), out));
        Self {
            adapter,
            platform,
            device,
            context: *context,
            queue: *queue,
            programs: Mutex::default(),
            _owned: (queue, context),
        }
    }

    pub unsafe fn backend(&self) -> Backend {
        info(self.platform, OfPlatform::BACKEND)
    }

    pub unsafe fn require(&self, capability: Query<DeviceInfo, Bool>) {
        require_of(self.device, capability);
    }

    #[track_caller]
    pub unsafe fn finish(&self) {
        urQueueFinish(self.queue).ok();
    }

    #[track_caller]
    pub unsafe fn new_queue(&self, flags: QueueFlags) -> Owned<QueueHandle> {
        let optional = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE | QueueFlags::PROFILING_ENABLE;
        let missing = (flags & optional) - info(self.device, OfDevice::QUEUE_ON_HOST_PROPERTIES);
        require(missing.is_empty(), &format!("{missing:?}"));
        let properties = QueueProperties { flags, ..Default::default() };
        create(|out| urQueueCreate(self.context, self.device, &properties, out))
    }

    #[track_caller]
    pub unsafe fn marker(&self, queue: QueueHandle) -> Owned<EventHandle> {
        create(|out| urEnqueueEventsWait(queue, 0, null(), out))
    }

    /// No query tells of this capability: the code does.
    pub unsafe fn require_timer(&self) {
        let code = urDeviceGetGlobalTimestamps(self.device, unused(), null_mut()).code;
        require(code != Code::UNSUPPORTED_FEATURE, "timer");
    }

    pub unsafe fn require_spirv(&self) {
        require(self.takes_spirv(), "SPIR-V");
    }

    pub unsafe fn try_program(&self, il: &[u8], out: *mut ProgramHandle) -> Status {
        self.require_spirv();
        urProgramCreateWithIL(self.context, il.as_ptr().cast(), il.len(), null(), out)
    }

    /// From the module's source, on a device that takes no SPIR-V.
    #[track_caller]
    pub unsafe fn unbuilt(&self, il: &[u8]) -> Owned<ProgramHandle> {
        self.require_module(il);
        match self.takes_spirv() {
            true => create(|out| self.try_program(il, out)),
            false => self.unbuilt_source(il),
        }
    }

    #[track_caller]
    pub unsafe fn built(&self, il: &[u8]) -> Owned<ProgramHandle> {
        let program = self.unbuilt(il);
        // SYCL marks the globals that the host may name, and OpenCL C cannot.
        let names_globals = il == spirv!("globals") && self.backend() == Backend::LEVEL_ZERO;
        let options = if names_globals { c"-ze-take-global-address".as_ptr() } else { null() };
        urProgramBuild(self.context, *program, options).ok();
        program
    }

    /// A program that is built once for all cases, since builds take most of the suite's time.
    pub unsafe fn program(&self, il: &'static [u8]) -> ProgramHandle {
        self.require_module(il);
        let mut programs = self.programs.lock().unwrap();
        if let Some((_, program)) = programs.iter().find(|it| it.0 == il) {
            return **program;
        }
        *programs.push_mut((il, self.built(il))).1
    }

    pub unsafe fn basic(&self) -> ProgramHandle {
        self.program(spirv!("basic"))
    }

    /// A new object for a kernel of `basic.cl`.
    #[track_caller]
    pub unsafe fn kernel(&self, name: &CStr) -> Owned<KernelHandle> {
        kernel_of(self.basic(), name)
    }

    /// Starts to set `cell` to `value`, which takes long enough that a missed wait shows.
    #[track_caller]
    pub unsafe fn store_slowly(
        &self,
        queue: QueueHandle,
        cell: impl Into<Arg>,
        value: u32,
    ) -> Owned<EventHandle> {
        let kernel = self.kernel(c"store_slowly");
        let event = self.launch(*kernel, &[1], args![cell, value, 6_000_000u32]).on(queue).submit();
        urQueueFlush(queue).ok();
        event
    }
}

#[track_caller]
pub unsafe fn context_of(devices: &[DeviceHandle]) -> Owned<ContextHandle> {
    create(|out| urContextCreate(devices.len() as u32, devices.as_ptr(), null(), out))
}

#[track_caller]
pub unsafe fn kernel_of(program: ProgramHandle, name: &CStr) -> Owned<KernelHandle> {
    create(|out| urKernelCreate(program, name.as_ptr(), out))
}

#[track_caller]
pub unsafe fn is_complete(event: EventHandle) -> bool {
    info(event, OfEvent::COMMAND_EXECUTION_STATUS) == EventStatus::COMPLETE
}
