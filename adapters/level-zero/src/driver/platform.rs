//! The drivers that the loader has found.

use super::{Outcome, ZeDevice, text};
use std::ffi::{CStr, c_char, c_void};
use ur_api::{Result, ensure};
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

    pub fn shares_memory(self) -> Result<bool> {
        // SAFETY: the driver is live.
        let about: Option<ze_driver_ipc_properties_t> =
            unsafe { get!(zeDriverGetIpcProperties(self.0)) }.if_offered()?;
        Ok(about.is_some_and(|it| it.flags & ZE_IPC_PROPERTY_FLAG_MEMORY != 0))
    }

    /// A function that is called around the loader, and so takes [the driver's own](unwrapped) handles.
    ///
    /// # Safety
    /// `F` must be the type of a pointer to it.
    pub(super) unsafe fn private_function<F>(self, name: &CStr) -> Result<F> {
        // SAFETY: the driver is live, and the caller vouches for the type.
        unsafe {
            let address: *mut c_void =
                get!(zeDriverGetExtensionFunctionAddress(self.0, name.as_ptr()))?;
            ensure!(!address.is_null(), UNSUPPORTED_FEATURE, "the driver has no {name:?}");
            Ok(std::mem::transmute_copy(&address))
        }
    }

    pub(super) fn own_handle(self) -> Result<*mut c_void> {
        // SAFETY: the driver is live.
        unsafe { unwrapped(ZEL_HANDLE_DRIVER, self.0.0) }
    }

    /// The answer of `ZE_intel_get_driver_version_string`.
    pub fn intel_version(self) -> Option<String> {
        type Ask = unsafe extern "C" fn(*mut c_void, *mut c_char, *mut usize) -> ze_result_t;
        // SAFETY: the extension's function has that type, takes the driver's own handle, and
        // writes as many characters as it has announced.
        unsafe {
            let ask: Ask = self.private_function(c"zeIntelGetDriverVersionString").ok()?;
            let (own, mut size) = (self.own_handle().ok()?, 0);
            (ask(own, std::ptr::null_mut(), &mut size) == ZE_RESULT_SUCCESS).then_some(())?;
            let mut characters = vec![0; size + 1];
            (ask(own, characters.as_mut_ptr(), &mut size) == ZE_RESULT_SUCCESS)
                .then(|| text(&characters))
        }
    }
}

/// The driver's handle behind one of the loader's.
///
/// # Safety
/// `handle` must be a live object of that kind.
pub(super) unsafe fn unwrapped(
    kind: zel_handle_type_t,
    handle: *mut c_void,
) -> Result<*mut c_void> {
    // SAFETY: the caller's promise.
    Ok(unsafe { get!(zelLoaderTranslateHandle(kind, handle)) }.if_offered()?.unwrap_or(handle))
}
