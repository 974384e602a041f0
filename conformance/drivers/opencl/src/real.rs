//! Opens the real driver, as an ICD loader would.

use std::error::Error as _;
use std::ffi::{CStr, c_char};
use std::ptr::null_mut;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

use crate::entry::Raw;
use crate::functions::Table;

pub struct Opened {
    pub table: Table,
    /// The driver's first platform, and that platform's devices.
    pub platform: Raw,
    pub devices: Vec<Raw>,
}

pub fn open(path: &str) -> Result<Opened, String> {
    // SAFETY: the user names an OpenCL driver, whose functions have the standard signatures and
    // whose handles start with a table. It is never unloaded, so they stay valid.
    unsafe {
        let library = libloading::Library::new(path).map_err(|error| {
            let cause = error.source().map_or(error.to_string(), ToString::to_string);
            format!("cannot open {path:?}: {cause}")
        })?;
        let library = Box::leak(Box::new(library));
        if library.get::<Raw>("rur_test_opencl_live").is_ok() {
            return Err(format!("{path:?} is the test driver itself"));
        }
        let no_driver = || format!("{path:?} is not an OpenCL driver (ICD)");
        let find = library
            .get::<unsafe extern "C" fn(*const c_char) -> clIcdGetPlatformIDsKHR_t>(
                "clGetExtensionFunctionAddress",
            )
            .map_err(|_| no_driver())?;
        let list_platforms = find(c"clIcdGetPlatformIDsKHR".as_ptr()).ok_or_else(no_driver)?;
        let mut platform = null_mut();
        let code = list_platforms(1, &mut platform, null_mut());
        if code != CL_SUCCESS || platform.is_null() {
            return Err(format!("{path:?} has no platform (status {code})"));
        }

        let core = *platform.cast::<&'static cl_icd_dispatch>();
        let list_devices = core.clGetDeviceIDs.ok_or_else(no_driver)?;
        let mut count = 0;
        let code = list_devices(platform, CL_DEVICE_TYPE_ALL, 0, null_mut(), &mut count);
        let mut devices = vec![null_mut(); count as usize];
        list_devices(platform, CL_DEVICE_TYPE_ALL, count, devices.as_mut_ptr(), null_mut());
        if devices.first().is_none_or(|device| device.is_null()) {
            return Err(format!("{path:?} has no device (status {code})"));
        }

        let find = core.clGetExtensionFunctionAddressForPlatform.ok_or_else(no_driver)?;
        let table = Table::new(core, |name: &CStr| find(platform, name.as_ptr()));
        Ok(Opened { table, platform, devices })
    }
}

impl Table {
    /// Lets core functions stand in for the extensions that they grew from, where `listed`.
    pub fn with_core_twins(mut self, listed: impl Fn(&str) -> bool) -> Self {
        macro_rules! twins {
            ($($extension:literal: $name:ident = $core:ident,)*) => {$(
                if self.$name.is_none() && listed($extension) {
                    self.$name = self.$core;
                }
            )*};
        }
        twins! {
            "cl_khr_il_program": clCreateProgramWithILKHR = clCreateProgramWithIL,
            "cl_khr_subgroups": clGetKernelSubGroupInfoKHR = clGetKernelSubGroupInfo,
            "cl_khr_create_command_queue":
                clCreateCommandQueueWithPropertiesKHR = clCreateCommandQueueWithProperties,
        }
        self
    }
}
