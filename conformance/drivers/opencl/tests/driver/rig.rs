//! Runs a test's body in a child process, with the test driver as its only OpenCL driver.

use std::ffi::{CStr, c_char};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

const REAL_DRIVER: &str = "RUR_TEST_REAL_DRIVER";
const CHOSEN: &str = "RUR_TEST_CHOSEN_CONFIG";
const PASSED: i32 = 42;

fn test_driver() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("librur_test_opencl.so")
}

pub fn real_driver() -> String {
    let path =
        std::env::var(REAL_DRIVER).or(std::env::var("OCL_ICD_FILENAMES")).unwrap_or_default();
    assert!(
        Path::new(&path).with_file_name("libOpenCL.so.1").is_file() && Path::new(&path).is_file(),
        "the intel-cpu rig is missing: OCL_ICD_FILENAMES ({path:?}) must name its driver, beside \
         libOpenCL.so.1. Run `cargo xtask test`, or first `eval \"$(cargo xtask env intel-cpu)\"`"
    );
    path
}

pub struct Ending {
    /// Absent if the child was stopped at its time limit.
    pub status: Option<ExitStatus>,
    pub stderr: String,
}

/// Runs `body` in a child that repeats this test, and there skips the test's other bodies.
/// The configuration starts with the real driver. A child gets no `Ending`.
pub fn run(config: &str, limit: Duration, body: impl FnOnce()) -> Option<Ending> {
    if let Ok(chosen) = std::env::var(CHOSEN) {
        if chosen == config {
            body();
            // SAFETY: it ends the process, without the real driver's fragile exit handlers.
            unsafe { libc::_exit(PASSED) };
        }
        return None;
    }
    let real = real_driver();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
        .env(CHOSEN, config)
        .env(REAL_DRIVER, &real)
        .env("RUR_TEST_OPENCL", format!("driver={real};{config}"))
        .env("OCL_ICD_FILENAMES", test_driver())
        .env("OCL_ICD_VENDORS", "/nonexistent")
        .env("LD_LIBRARY_PATH", Path::new(&real).parent().unwrap())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pipe = child.stderr.take().unwrap();
    let (closed, on_close) = mpsc::channel::<()>();
    let reader = std::thread::spawn(move || {
        let mut text = String::new();
        pipe.read_to_string(&mut text).unwrap();
        drop(closed);
        text
    });
    let is_late = on_close.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
    if is_late {
        child.kill().unwrap();
    }
    let status = child.wait().unwrap();
    Some(Ending { status: (!is_late).then_some(status), stderr: reader.join().unwrap() })
}

pub const LIMIT: Duration = Duration::from_secs(120);

/// Requires `body` to pass, and to leave `message` on standard error.
pub fn check_saying(config: &str, message: &str, body: impl FnOnce()) {
    if let Some(Ending { status, stderr }) = run(config, LIMIT, body) {
        assert_eq!(status.and_then(|s| s.code()), Some(PASSED), "{config}: {status:?}\n{stderr}");
        assert!(stderr.contains(message), "{config}: no {message:?} in {stderr:?}");
    }
}

/// Requires `body` to pass with no violation.
pub fn check(config: &str, body: impl FnOnce()) {
    check_saying(config, "", || {
        body();
        assert_eq!(violations(), 0);
    });
}

fn open(path: impl Into<PathBuf>) -> Library {
    // SAFETY: both libraries are made to be opened at run time.
    unsafe { Library::open(Some(path.into()), RTLD_NOW | RTLD_GLOBAL) }.unwrap()
}

/// A function of libOpenCL, with the type of the given slot of a dispatch table.
pub fn core<F: Copy>(name: &str, _: fn(opencl_sys::cl_icd::cl_icd_dispatch) -> Option<F>) -> F {
    static LOADER: LazyLock<Library> = LazyLock::new(|| open("libOpenCL.so.1"));
    // SAFETY: the slot and the function have one name, and so one type.
    unsafe { *LOADER.get(name).unwrap() }
}

fn export<F: Copy>(name: &str) -> F {
    static DRIVER: LazyLock<Library> = LazyLock::new(|| open(test_driver()));
    // SAFETY: the callers below state the documented types.
    unsafe { *DRIVER.get(format!("rur_test_opencl_{name}").as_str()).unwrap() }
}

fn count(counter: &str, name: Option<&CStr>) -> i64 {
    let name = name.map_or(std::ptr::null(), CStr::as_ptr);
    export::<extern "C" fn(*const c_char) -> i64>(counter)(name)
}

pub fn live<'a>(kind: impl Into<Option<&'a CStr>>) -> i64 {
    count("live", kind.into())
}

pub fn calls<'a>(function: impl Into<Option<&'a CStr>>) -> i64 {
    count("calls", function.into())
}

pub fn violations() -> i64 {
    export::<extern "C" fn() -> i64>("violations")()
}

pub fn arm(faults: &CStr) -> i32 {
    export::<extern "C" fn(*const c_char) -> i32>("arm")(faults.as_ptr())
}

pub fn failed() -> Option<&'static CStr> {
    let name = export::<extern "C" fn() -> *const c_char>("failed")();
    // SAFETY: the driver's names are static C strings.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })
}

/// Calls a core function, or after `platform, Type =>` an extension's.
macro_rules! cl {
    ($name:ident($($arg:expr),*)) => {
        cl!(@call crate::rig::core(stringify!($name), |table| table.$name), $($arg),*)
    };
    ($platform:expr, $type:ty => $name:ident($($arg:expr),*)) => {{
        let address = crate::opencl::address($platform, stringify!($name));
        // SAFETY: the type is that of the named function.
        let function = unsafe { std::mem::transmute::<crate::opencl::Raw, $type>(address) };
        cl!(@call function.expect(stringify!($name)), $($arg),*)
    }};
    (@call $function:expr, $($arg:expr),*) => {{
        let function = $function;
        // SAFETY: the tests pass pointers that are valid for the sizes given with them.
        unsafe { function($($arg),*) }
    }};
}

/// A call that must succeed.
macro_rules! ok {
    ($($call:tt)*) => { assert_eq!(cl!($($call)*), 0, "{}", stringify!($($call)*)) };
}

/// Calls a function whose last parameter takes its status, and gives a `Result`.
macro_rules! make {
    ($name:ident($($arg:expr),*)) => {
        crate::opencl::made(|code| cl!($name($($arg,)* code)))
    };
    ($platform:expr, $type:ty => $name:ident($($arg:expr),*)) => {
        crate::opencl::made(|code| cl!($platform, $type => $name($($arg,)* code)))
    };
}

/// The bytes of a query's answer, or its error.
macro_rules! info {
    ($name:ident($($arg:expr),*)) => {
        crate::opencl::fetch(|size, to, size_ret| cl!($name($($arg,)* size, to, size_ret)))
    };
}
