use rur::core::entry::*;
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::process::Command;
use std::ptr::{null, null_mut};
use ur_api::object::{Kind, Tag};
use ur_api::sys::*;

const ROLE: &str = "RUR_TEST_VALIDATION_ROLE";
const SPIRV: &[u8] = include_bytes!("../../../conformance/kernels/basic.spv");
pub const FULL: (&str, &str) = ("RUR_LAYERS", "UR_LAYER_FULL_VALIDATION");

thread_local! {
    /// The line of the program that the next calls come from.
    pub static LINE: Cell<u32> = const { Cell::new(0) };
}

/// Gives a command no wait list and no event.
macro_rules! enqueue {
    ($function:ident($($argument:expr),*)) => {
        $function($($argument,)* 0, std::ptr::null(), std::ptr::null_mut())
    };
}

pub struct Ending {
    pub status: Option<i32>,
    pub stderr: String,
}

impl Ending {
    pub fn ids(&self) -> Vec<&str> {
        let is_finding =
            |line: &&str| line.starts_with("rur: error") || line.starts_with("rur: warn");
        self.stderr
            .lines()
            .filter(is_finding)
            .filter_map(|it| it.split(['[', ']']).nth(1))
            .collect()
    }
}

/// Runs `body` in a child that repeats this test, and there skips the other roles.
pub fn run(role: &str, variables: &[(&str, &str)], body: impl FnOnce(&Rig)) -> Option<Ending> {
    if let Ok(chosen) = std::env::var(ROLE) {
        if chosen == role {
            unsafe { Rig::with(body) };
        }
        return None;
    }
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    child.env_remove("RUR_VALIDATION").env(ROLE, role).envs(variables.iter().copied());
    let output = child.output().unwrap();
    Some(Ending {
        status: output.status.code(),
        stderr: String::from_utf8_lossy(&output.stderr).into(),
    })
}

/// `body` must succeed under full validation with just these findings.
#[track_caller]
pub fn expect(role: &str, ids: &[&str], body: impl FnOnce(&Rig)) {
    expect_with("", role, ids, body);
}

/// The same with `options` in `RUR_VALIDATION`.
#[track_caller]
pub fn expect_with(options: &str, role: &str, ids: &[&str], body: impl FnOnce(&Rig)) {
    if let Some(ending) = run(role, &[FULL, ("RUR_VALIDATION", options)], body) {
        assert!(ending.status == Some(0) && ending.ids() == ids, "{role}: {}", ending.stderr);
    }
}

#[track_caller]
pub fn ok(code: Code) {
    assert_eq!(code, Code::SUCCESS);
}

#[track_caller]
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Code) -> T {
    let mut value = T::default();
    ok(call(&mut value));
    value
}

#[track_caller]
pub fn answer<T: Default>(query: impl FnOnce(usize, *mut c_void, *mut usize) -> Code) -> T {
    output(|out: *mut T| query(size_of::<T>(), out.cast(), null_mut()))
}

/// As much of an object as the layer reads.
#[repr(C, align(32))]
pub struct StandIn(usize, Tag);

impl StandIn {
    pub const fn new(backend: Backend, kind: Kind) -> Self {
        Self(0, Tag::new(backend, kind))
    }

    pub fn handle(&'static self) -> *mut c_void {
        std::ptr::from_ref(self).cast_mut().cast()
    }
}

/// Gives the running layer another table below it, with one part on.
pub fn put_layer_over(below: &'static Table, part: &'static str) {
    let setup = ur_api::layer::Setup { enabled: vec![part], locator: None };
    (rur_validation::LAYER.wrap)(below, &setup);
}

/// The queue runs its commands in any order. Memory and buffer have 64 bytes.
pub struct Rig {
    /// The table below the layers.
    pub adapters: &'static Table,
    pub device: DeviceHandle,
    pub context: ContextHandle,
    pub queue: QueueHandle,
    pub memory: *mut c_void,
    pub buffer: MemHandle,
}

unsafe impl Sync for Rig {}

extern "C" fn locate(_: *mut c_void) -> CodeLocation {
    let (function, file) = (c"main\x1b[2J".as_ptr(), c"app.cpp".as_ptr());
    CodeLocation {
        functionName: function,
        sourceFile: file,
        lineNumber: LINE.get(),
        columnNumber: 1,
    }
}

impl Rig {
    unsafe fn with(body: impl FnOnce(&Self)) {
        let adapters = top();
        let config = output(|out| urLoaderConfigCreate(out));
        ok(urLoaderConfigSetCodeLocationCallback(
            config,
            CodeLocationCallback(Some(locate)),
            null_mut(),
        ));
        ok(urLoaderInit(DeviceInitFlags::empty(), config));
        let adapter = output(|out| urAdapterGet(1, out, null_mut()));
        let platform = output(|out| urPlatformGet(adapter, 1, out, null_mut()));
        let device = output(|out| urDeviceGet(platform, DeviceType::ALL, 1, out, null_mut()));
        let context = output(|out| urContextCreate(1, &device, null(), out));
        let (queue, memory, buffer) = Default::default();
        let mut rig = Self { adapters, device, context, queue, memory, buffer };
        rig.queue = rig.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        rig.memory = rig.allocate(64);
        rig.buffer =
            output(|out| urMemBufferCreate(context, MemFlags::READ_WRITE, 64, null(), out));
        body(&rig);
        ok(urQueueFinish(rig.queue));
        ok(urUSMFree(context, rig.memory));
        ok(urMemRelease(rig.buffer));
        ok(urQueueRelease(rig.queue));
        ok(urContextRelease(context));
        ok(urAdapterRelease(adapter));
        ok(urLoaderTearDown());
    }

    pub unsafe fn new_context(&self) -> ContextHandle {
        output(|out| urContextCreate(1, &self.device, null(), out))
    }

    /// A second context over the native handle of the rig's.
    pub unsafe fn import_context(&self) -> ContextHandle {
        let native = output(|out| urContextGetNativeHandle(self.context, out));
        let adapter = output(|out| urAdapterGet(1, out, null_mut()));
        let import =
            |out| urContextCreateWithNativeHandle(native, adapter, 1, &self.device, null(), out);
        let context = output(import);
        ok(urAdapterRelease(adapter));
        context
    }

    pub unsafe fn new_queue(&self, flags: QueueFlags) -> QueueHandle {
        let properties = QueueProperties { flags, ..Default::default() };
        output(|out| urQueueCreate(self.context, self.device, &properties, out))
    }

    pub unsafe fn allocate(&self, size: usize) -> *mut c_void {
        output(|out| {
            urUSMSharedAlloc(self.context, self.device, null(), UsmPoolHandle::NULL, size, out)
        })
    }

    pub unsafe fn marker(&self) -> EventHandle {
        output(|out| urEnqueueEventsWait(self.queue, 0, null(), out))
    }

    pub unsafe fn fill(
        &self,
        queue: QueueHandle,
        after: &[EventHandle],
        out: *mut EventHandle,
    ) -> Code {
        let (count, pattern) = (after.len() as u32, c"x".as_ptr().cast());
        let after = after.first().map_or(null(), |it| it);
        urEnqueueUSMFill(queue, self.memory, 1, pattern, 64, count, after, out)
    }

    pub unsafe fn new_kernel(&self, name: &CStr) -> KernelHandle {
        let (il, length) = (SPIRV.as_ptr().cast(), SPIRV.len());
        let program = output(|out| urProgramCreateWithIL(self.context, il, length, null(), out));
        ok(urProgramBuild(self.context, program, null()));
        let kernel = output(|out| urKernelCreate(program, name.as_ptr(), out));
        ok(urProgramRelease(program));
        kernel
    }

    /// Lends `is_null(global uint *out, global uint *pointer)`, whose `out` is set.
    pub unsafe fn with_kernel<T>(&self, body: impl FnOnce(KernelHandle) -> T) -> T {
        let kernel = self.new_kernel(c"is_null");
        ok(urKernelSetArgPointer(kernel, 0, null(), self.memory));
        let result = body(kernel);
        ok(urQueueFinish(self.queue));
        ok(urKernelRelease(kernel));
        result
    }

    /// One work-item in one dimension, with zeros where a second and a third would be.
    pub unsafe fn launch(&self, kernel: KernelHandle, pointer: Option<*mut c_void>) -> Code {
        let value = ExpKernelArgValue { pointer: pointer.unwrap_or_default() };
        let (r#type, size) = (ExpKernelArgType::POINTER, [1, 0, 0]);
        let arg = ExpKernelArgProperties { r#type, index: 1, size: 8, value, ..Default::default() };
        let (size, count) = (size.as_ptr(), pointer.is_some().into());
        enqueue!(urEnqueueKernelLaunchWithArgsExp(
            self.queue,
            kernel,
            1,
            null(),
            size,
            size,
            count,
            &arg,
            null()
        ))
    }
}
