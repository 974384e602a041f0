//! Runs each case in a process of its own, since the driver reads its settings once.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::process::Command;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;
use ze_sys::*;

pub const FOREVER: u64 = u64::MAX;
pub const NO_EVENT: ze_event_handle_t = ze_event_handle_t::NULL;
pub const MAIN: &[u8] = include_bytes!("../kernels/main.spv");
const IS_CHILD: &str = "ZE_SOFT_TEST_CHILD";

fn open(variable: &str) -> Library {
    let path = std::env::var_os(variable).expect("the ze-soft rig is set up");
    // SAFETY: the rig names the loader and the driver.
    unsafe { Library::new(path) }.unwrap()
}

static LOADER: LazyLock<Library> = LazyLock::new(|| open("RUR_LEVEL_ZERO_LIBRARY"));
static DRIVER: LazyLock<Library> = LazyLock::new(|| open("ZE_ENABLE_ALT_DRIVERS"));
// SAFETY: the loader's symbols are Level Zero's functions.
pub static ZE: LazyLock<Functions> = LazyLock::new(|| unsafe {
    Functions::load(|name| LOADER.get(name).map_or(null_mut(), |function| *function))
});

thread_local! {
    pub static EXPECTED_VIOLATIONS: Cell<i64> = const { Cell::new(0) };
}

/// Calls a function, and gives its result.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::harness::ZE.$name.unwrap();
        // SAFETY: the cases pass valid memory. What else is wrong, the driver is there to notice.
        unsafe { function($($argument),*) }
    }};
}

macro_rules! ok {
    ($($call:tt)*) => { assert_eq!(call!($($call)*), ze_sys::ZE_RESULT_SUCCESS) };
}

/// Calls a function whose last parameter is its answer.
macro_rules! get {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let mut answer = Default::default();
        ok!($name($($argument,)* &mut answer));
        answer
    }};
}

/// Calls a function that answers with a count and an array.
macro_rules! list {
    ($name:ident($($argument:expr),*)) => {{
        let mut count = 0;
        ok!($name($($argument,)* &mut count, std::ptr::null_mut()));
        let mut answers = vec![Default::default(); count as usize];
        ok!($name($($argument,)* &mut count, answers.as_mut_ptr()));
        answers
    }};
}

/// Appends a command that has no events.
macro_rules! append {
    ($name:ident($($argument:expr),* $(,)?)) => {
        call!($name($($argument,)* $crate::harness::NO_EVENT, 0, std::ptr::null_mut()))
    };
}

/// Asserts that a call fails with `code`, and is counted as a violation.
macro_rules! violates {
    ($result:expr, $code:expr) => {{
        let expected = $crate::harness::EXPECTED_VIOLATIONS.get() + 1;
        $crate::harness::EXPECTED_VIOLATIONS.set(expected);
        assert_eq!(($result, $crate::harness::count("violations")), ($code, expected));
    }};
}

/// Runs `body` in a child process, with these settings added to the rig's. The parent gets
/// the child's standard error.
pub fn with(settings: &str, body: impl FnOnce()) -> Option<String> {
    if std::env::var_os(IS_CHILD).is_some() {
        // SAFETY: this only arms a timer, which ends a case that hangs.
        unsafe { libc::alarm(120) };
        body();
        assert_eq!(count("violations"), EXPECTED_VIOLATIONS.get());
        return None;
    }
    let rig = std::env::var("RUR_ZE_SOFT").expect("the ze-soft rig is set up");
    let output = Command::new(std::env::current_exe().unwrap())
        .args([
            std::thread::current().name().expect("a test's thread has its name"),
            "--exact",
            "--nocapture",
        ])
        .env(IS_CHILD, "1")
        .env("RUR_ZE_SOFT", format!("{rig};{settings}"))
        .env_remove("ZEL_ENABLE_BASIC_LEAK_CHECKER")
        .env_remove("ZE_FLAT_DEVICE_HIERARCHY")
        .output()
        .unwrap();
    let ran = String::from_utf8_lossy(&output.stdout).contains(" 1 passed;");
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success() && ran, "{}\n{errors}", output.status);
    Some(errors)
}

pub fn count(name: &str) -> i64 {
    let name = CString::new(name).unwrap();
    // SAFETY: the signature is the driver's, and the name is a C string.
    unsafe {
        DRIVER.get::<unsafe extern "C" fn(*const c_char) -> i64>("zeSoftCount").unwrap()(
            name.as_ptr(),
        )
    }
}

pub fn set(settings: &CStr) {
    // SAFETY: the signature is the driver's, and the settings are a C string.
    let status = unsafe {
        DRIVER.get::<unsafe extern "C" fn(*const c_char) -> c_int>("zeSoftSet").unwrap()(
            settings.as_ptr(),
        )
    };
    assert_eq!(status, 0);
}

pub fn text(characters: &[c_char]) -> String {
    characters.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8 as char).collect()
}

pub fn chain<T>(structure: &T) -> *const c_void {
    std::ptr::from_ref(structure).cast()
}

pub fn chain_mut<T>(structure: &mut T) -> *mut c_void {
    std::ptr::from_mut(structure).cast()
}

/// Integers in memory that the host can reach.
#[derive(Clone, Copy)]
pub struct Ints(pub *mut c_void, pub usize);

impl Ints {
    pub fn read(self) -> Vec<i32> {
        // SAFETY: the memory has this many.
        unsafe { std::slice::from_raw_parts(self.0.cast(), self.1) }.to_vec()
    }

    pub fn write(self, values: &[i32]) -> Self {
        assert!(values.len() <= self.1);
        // SAFETY: the memory has room for them.
        unsafe { self.0.cast::<i32>().copy_from(values.as_ptr(), values.len()) };
        self
    }
}

/// The first device, and a context of all.
pub struct Gpu {
    pub driver: ze_driver_handle_t,
    pub devices: Vec<ze_device_handle_t>,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
}

impl Gpu {
    pub fn open() -> Self {
        ok!(zeInit(0));
        let driver = list!(zeDriverGet())[0];
        let devices = list!(zeDeviceGet(driver));
        Self {
            driver,
            device: devices[0],
            devices,
            context: get!(zeContextCreate(driver, &Default::default())),
        }
    }

    pub fn immediate(&self, flags: u32) -> ze_command_list_handle_t {
        self.immediate_on(self.device, ze_command_queue_desc_t { flags, ..Default::default() })
    }

    pub fn immediate_on(
        &self,
        device: ze_device_handle_t,
        desc: ze_command_queue_desc_t,
    ) -> ze_command_list_handle_t {
        get!(zeCommandListCreateImmediate(self.context, device, &desc))
    }

    pub fn in_order(&self) -> ze_command_list_handle_t {
        self.immediate(ZE_COMMAND_QUEUE_FLAG_IN_ORDER)
    }

    pub fn regular(&self) -> ze_command_list_handle_t {
        get!(zeCommandListCreate(self.context, self.device, &Default::default()))
    }

    pub fn queue(&self) -> ze_command_queue_handle_t {
        get!(zeCommandQueueCreate(self.context, self.device, &Default::default()))
    }

    pub fn pool(&self, flags: u32, next: *const c_void) -> ze_event_pool_handle_t {
        let desc = ze_event_pool_desc_t { pNext: next, flags, count: 2, ..Default::default() };
        get!(zeEventPoolCreate(self.context, &desc, 0, null_mut()))
    }

    pub fn event(&self) -> ze_event_handle_t {
        get!(zeEventCreate(self.pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE, null()), &Default::default()))
    }

    pub fn counter_event(&self) -> ze_event_handle_t {
        let desc = ze_event_counter_based_desc_t {
            flags: ZE_EVENT_COUNTER_BASED_FLAG_HOST_VISIBLE,
            ..Default::default()
        };
        get!(zeEventCounterBasedCreate(self.context, self.device, &desc))
    }

    pub fn ints(&self, values: &[i32]) -> Ints {
        Ints(
            get!(zeMemAllocHost(self.context, &Default::default(), size_of_val(values), 0)),
            values.len(),
        )
        .write(values)
    }

    pub fn device_memory(&self, device: ze_device_handle_t, size: usize) -> *mut c_void {
        get!(zeMemAllocDevice(self.context, &Default::default(), size, 0, device))
    }

    pub fn try_module(
        &self,
        desc: &ze_module_desc_t,
    ) -> Result<ze_module_handle_t, (ze_result_t, String)> {
        let (mut module, mut log) = Default::default();
        let result = call!(zeModuleCreate(self.context, self.device, desc, &mut module, &mut log));
        let log = take_log(log);
        if result == ZE_RESULT_SUCCESS { Ok(module) } else { Err((result, log)) }
    }

    pub fn module(&self, spirv: &[u8]) -> ze_module_handle_t {
        self.try_module(&module_desc(spirv)).unwrap()
    }

    /// Runs one work-item of a kernel that only takes its output.
    pub fn result_of(&self, module: ze_module_handle_t, name: &CStr) -> i32 {
        let (kernel, out) = (kernel(module, name), self.ints(&[0]));
        argument(kernel, 0, &out.0);
        self.run(kernel, 1, 1);
        out.read()[0]
    }

    pub fn run(&self, kernel: ze_kernel_handle_t, groups: u32, group_size: u32) {
        let list = self.in_order();
        ok!(zeKernelSetGroupSize(kernel, group_size, 1, 1));
        assert_eq!(launch(list, kernel, groups), ZE_RESULT_SUCCESS);
        finish(list);
    }
}

pub fn take_log(log: ze_module_build_log_handle_t) -> String {
    let mut characters = [0; 4096];
    ok!(zeModuleBuildLogGetString(log, &mut characters.len(), characters.as_mut_ptr()));
    ok!(zeModuleBuildLogDestroy(log));
    text(&characters)
}

pub fn module_desc(input: &[u8]) -> ze_module_desc_t {
    ze_module_desc_t { inputSize: input.len(), pInputModule: input.as_ptr(), ..Default::default() }
}

pub fn kernel_desc(name: &CStr) -> ze_kernel_desc_t {
    ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() }
}

pub fn kernel(module: ze_module_handle_t, name: &CStr) -> ze_kernel_handle_t {
    get!(zeKernelCreate(module, &kernel_desc(name)))
}

pub fn argument<T>(kernel: ze_kernel_handle_t, index: u32, value: &T) {
    ok!(zeKernelSetArgumentValue(kernel, index, size_of::<T>(), chain(value)));
}

pub fn launch(
    list: ze_command_list_handle_t,
    kernel: ze_kernel_handle_t,
    groups: u32,
) -> ze_result_t {
    let groups = ze_group_count_t { groupCountX: groups, groupCountY: 1, groupCountZ: 1 };
    append!(zeCommandListAppendLaunchKernel(list, kernel, &groups))
}

pub fn fill(
    list: ze_command_list_handle_t,
    target: Ints,
    value: i32,
    signal: ze_event_handle_t,
    waits: &[ze_event_handle_t],
) {
    let (count, mut waits) = (waits.len() as u32, waits.to_vec());
    ok!(zeCommandListAppendMemoryFill(
        list,
        target.0,
        chain(&value),
        4,
        target.1 * 4,
        signal,
        count,
        waits.as_mut_ptr()
    ));
}

pub fn finish(list: ze_command_list_handle_t) {
    ok!(zeCommandListHostSynchronize(list, FOREVER));
}
