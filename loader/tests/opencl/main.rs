//! The loader and the OpenCL adapter on drivers that the real one cannot stand for: the test
//! driver over the `intel-cpu` rig. A process opens its drivers once, so each test runs in a child.

mod discovery;
#[path = "../../examples/launch.rs"]
mod example;
mod large;
mod launches;
mod logs;
mod queries;
mod svm;
mod transfers;
mod work;

use rur::{Context, Device, Program, Runtime};
use std::ffi::{CStr, OsStr, c_char};
use std::path::PathBuf;
use std::process::Command;

const IN_CHILD: &str = "RUR_TEST_IN_CHILD";

fn test_driver() -> PathBuf {
    let path = std::env::current_exe().unwrap().with_file_name("librur_test_opencl.so");
    assert!(path.exists(), "{path:?} is missing");
    path
}

/// Runs `body` in a child with the test driver so configured, and with `variables`. The parent
/// gets the child's standard error; the child gets `None`.
fn isolated_with(
    settings: &str,
    variables: &[(&str, &OsStr)],
    body: impl FnOnce(),
) -> Option<String> {
    let identity = format!("{settings}{:?}", variables.iter().map(|it| it.0).collect::<Vec<_>>());
    if let Some(wanted) = std::env::var_os(IN_CHILD) {
        if wanted == *identity {
            body();
            println!("the body ran");
        }
        return None;
    }
    let real = std::env::var("OCL_ICD_FILENAMES").expect("run under `cargo xtask env intel-cpu`");
    let output = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(IN_CHILD, identity)
        .env("RUR_TEST_OPENCL", format!("driver={real}; {settings}"))
        .env("OCL_ICD_FILENAMES", test_driver())
        .env("RUR_LEVEL_ZERO_LIBRARY", "/nonexistent/libze_loader.so.1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    let ran = String::from_utf8_lossy(&output.stdout).contains("the body ran");
    assert!(output.status.success() && ran, "with {settings:?}: {}\n{stderr}", output.status);
    assert!(!stderr.contains("violation"), "{stderr}");
    Some(stderr)
}

fn isolated(settings: &str, body: impl FnOnce()) {
    isolated_with(settings, &[], body);
}

fn devices() -> Vec<Device> {
    Runtime::new().unwrap().devices().unwrap()
}

fn build(context: &Context, spirv: &[u8]) -> rur::Result<Program> {
    // SAFETY: every module here is a compiler's, or one that rur refuses.
    unsafe { Program::from_spirv(context, spirv, "") }
}

/// Reads one of the test driver's counters, such as `live` or `calls`.
fn counter(function: &str, subject: &CStr) -> i64 {
    // SAFETY: the library is loaded already, and its counters have this signature.
    unsafe {
        let driver = libloading::Library::new(test_driver().as_os_str()).unwrap();
        let name = format!("rur_test_opencl_{function}");
        driver.get::<unsafe extern "C" fn(*const c_char) -> i64>(name.as_str()).unwrap()(
            subject.as_ptr(),
        )
    }
}
