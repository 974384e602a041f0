//! Chooses the driver of a test's process, and controls the two test drivers from inside it.

use crate::prelude::*;
use crate::process::beside_this_program;
use libloading::Library;
use std::env::{var, var_os};
use std::ffi::{CString, c_char, c_int};
use std::process::Command;
use std::sync::LazyLock;

const TEST_OPENCL: &str = "librur_test_opencl.so";

/// The texts are settings of the test driver.
#[derive(Clone, Copy)]
pub enum Setup {
    /// The rig's OpenCL driver.
    Real,
    /// The test OpenCL driver over that.
    Wrapped(&'static str),
    /// The test OpenCL driver, doing no work.
    Idle(&'static str),
    Soft(&'static str),
    /// ze-soft without Intel's validation layer, which crashes if a wait returns during an exit.
    SoftAlone,
}

impl Setup {
    /// The rig `ze-soft` has all that the tests need; any other has its own driver.
    pub fn fits_rig(self) -> bool {
        matches!(self, Self::Real) || var_os("RUR_ZE_SOFT").is_some()
    }

    pub fn apply(self, command: &mut Command) {
        let rigs = |name| var(name).unwrap_or_default();
        let mut in_front_of = |driver: &str, settings| {
            command.env("OCL_ICD_FILENAMES", beside_this_program(TEST_OPENCL));
            command.env("RUR_TEST_OPENCL", format!("driver={driver};{settings}"));
        };
        match self {
            Self::Real => {}
            Self::Wrapped(settings) => in_front_of(&rigs("OCL_ICD_FILENAMES"), settings),
            Self::Idle(settings) => in_front_of("none", settings),
            Self::SoftAlone => {
                Self::Soft("").apply(command.env_remove("ZE_ENABLE_VALIDATION_LAYER"));
                return;
            }
            Self::Soft(settings) => {
                let settings = format!("{};reuse_builds=on;{settings}", rigs("RUR_ZE_SOFT"));
                command.env("RUR_ZE_SOFT", settings);
            }
        }
        let backend = if let Self::Soft(_) = self { "level_zero" } else { "opencl" };
        command.env("ONEAPI_DEVICE_SELECTOR", format!("{backend}:*"));
        // The driver's own counters are read instead, since some tests leave objects on purpose.
        command.env_remove("ZEL_ENABLE_BASIC_LEAK_CHECKER");
    }
}

/// The test driver that this process runs on.
pub static DRIVER: LazyLock<Driver> = LazyLock::new(|| {
    let is_opencl = var_os("RUR_TEST_OPENCL").is_some();
    let path = var_os(if is_opencl { "OCL_ICD_FILENAMES" } else { "ZE_ENABLE_ALT_DRIVERS" });
    // SAFETY: it is one of our two drivers.
    Driver { is_opencl, library: unsafe { Library::new(path.unwrap()) }.unwrap() }
});

pub struct Driver {
    pub is_opencl: bool,
    library: Library,
}

impl Driver {
    /// Calls a function that takes a string, which may be absent.
    unsafe fn call<T>(&self, function: &str, text: Option<&str>) -> T {
        let text = text.map(|text| CString::new(text).unwrap());
        let function = self.library.get::<unsafe extern "C" fn(*const c_char) -> T>(function);
        function.unwrap()(text.as_deref().map_or(null(), CStr::as_ptr))
    }

    /// The driver's objects that are not yet released.
    pub unsafe fn live(&self) -> i64 {
        match self.is_opencl {
            true => {
                let live = |kind| self.call::<i64>("rur_test_opencl_live", kind);
                // On Intel's CPU driver, rur keeps these for later use.
                let spared = ["queue", "context", "sub-device"].map(|kind| live(Some(kind)));
                live(None) - if self.is_intels_cpu() { spared.iter().sum() } else { 0 }
            }
            false => self.call("zeSoftCount", Some("live")),
        }
    }

    /// Makes that call from now fail, or none for zero. The result tells whether it has failed.
    pub unsafe fn fail(&'static self, call: u32) -> impl Fn() -> bool {
        let injected = || self.call::<i64>("zeSoftCount", Some("faults"));
        let (function, before) = match self.is_opencl {
            true => ("rur_test_opencl_arm", 0),
            false => ("zeSoftSet", injected()),
        };
        let setting = match (self.is_opencl, call) {
            (true, 0) => String::new(),
            (true, _) => format!("fail={call}:CL_OUT_OF_HOST_MEMORY"),
            (false, _) => format!("fail={call}"),
        };
        assert_eq!(self.call::<c_int>(function, Some(&setting)), 0, "{setting}");
        move || if self.is_opencl { self.failed_function().is_some() } else { injected() > before }
    }

    /// Only the OpenCL driver tells.
    pub unsafe fn failed_function(&self) -> Option<&'static str> {
        let find = self.library.get::<extern "C" fn() -> *const c_char>("rur_test_opencl_failed");
        let name = find.ok()?();
        (!name.is_null()).then(|| CStr::from_ptr(name).to_str().unwrap())
    }

    fn is_intels_cpu(&self) -> bool {
        let settings = var("RUR_TEST_OPENCL").unwrap();
        self.computes() && !settings.contains("vendor=") && !settings.contains("type=gpu")
    }

    pub fn computes(&self) -> bool {
        match self.is_opencl {
            true => !var("RUR_TEST_OPENCL").unwrap().starts_with("driver=none"),
            false => !var("RUR_ZE_SOFT").unwrap().contains("work=off"),
        }
    }
}
