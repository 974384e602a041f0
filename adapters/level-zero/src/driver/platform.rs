//! The drivers that the loader has found.

use super::{Outcome, ZeDevice, text};
use std::ffi::{c_char, c_void};
use ur_api::Result;
use ze_sys::*;

/// A driver lives as long as the process.
#[derive(Clone, Copy)]
pub struct ZeDriver(pub(super) ze_driver_handle_t);

impl ZeDriver {
    /// Starts the drivers of GPUs.
    pub fn all() -> Result<Vec<Self>> {
        // SAFETY: the functions take only flags and outputs.
        let all =
            unsafe { call!(zeInit(ZE_INIT_FLAG_GPU_ONLY)).and_then(|()| list!(zeDriverGet())) };
        Ok(all?.into_iter().map(Self).collect())
    }

    pub fn native(self) -> usize {
        self.0.0 as usize
    }

    pub fn api_version(self) -> Result<ze_api_version_t> {
        // SAFETY: the driver is live.
        unsafe { get!(zeDriverGetApiVersion(self.0)) }
    }

    pub fn properties(self) -> Result<ze_driver_properties_t> {
        // SAFETY: the driver is live.
        unsafe { get!(zeDriverGetProperties(self.0)) }
    }

    pub fn extensions(self) -> Result<Vec<String>> {
        // SAFETY: the driver is live.
        let all = unsafe { list!(zeDriverGetExtensionProperties(self.0)) }?;
        Ok(all.iter().map(|it| text(&it.name)).collect())
    }

    pub fn devices(self) -> Result<Vec<ZeDevice>> {
        // SAFETY: the driver is live.
        Ok(unsafe { list!(zeDeviceGet(self.0)) }?.into_iter().map(ZeDevice).collect())
    }

    /// The answer of `ZE_intel_get_driver_version_string`.
    pub fn intel_version(self) -> Option<String> {
        type Ask = unsafe extern "C" fn(*mut c_void, *mut c_char, *mut usize) -> ze_result_t;
        // SAFETY: the extension's function has that type, takes the driver's own handle, and
        // writes as many characters as it has announced.
        unsafe {
            let name = c"zeIntelGetDriverVersionString".as_ptr();
            let address = get!(zeDriverGetExtensionFunctionAddress(self.0, name)).ok()?;
            let ask = std::mem::transmute::<*mut c_void, Option<Ask>>(address)?;
            let own = get!(zelLoaderTranslateHandle(ZEL_HANDLE_DRIVER, self.0.0));
            let (own, mut size) = (own.if_offered().ok()?.unwrap_or(self.0.0), 0);
            (ask(own, std::ptr::null_mut(), &mut size) == ZE_RESULT_SUCCESS).then_some(())?;
            let mut characters = vec![0; size + 1];
            (ask(own, characters.as_mut_ptr(), &mut size) == ZE_RESULT_SUCCESS)
                .then(|| text(&characters))
        }
    }
}
