//! The loader's own questions to the adapters. They go below the layers, which are for the
//! application's calls.

use super::dispatch::DISPATCH;
use std::ffi::c_void;
use std::ptr::null_mut;
use ur_api::edge::report;
use ur_api::query::{Decode, Query};
use ur_api::sys::{Code, DeviceHandle, DeviceInfo, PlatformHandle, PlatformInfo};
use ur_api::{Error, Result, error};

/// The result of a call that this thread has just made, with its error message.
pub fn check(code: Code) -> Result<()> {
    match report::last_error() {
        _ if code == Code::SUCCESS => Ok(()),
        Some((_, error)) if error.code() == code => Err(error),
        _ => Err(Error::new(code, "the call failed")),
    }
}

/// Runs a call that lists handles, first for their number.
pub fn list<H: Clone + Default>(get: impl Fn(u32, *mut H, *mut u32) -> Code) -> Result<Vec<H>> {
    let mut count = 0;
    check(get(0, null_mut(), &mut count))?;
    let mut handles = vec![H::default(); count as usize];
    if count > 0 {
        check(get(count, handles.as_mut_ptr(), null_mut()))?;
    }
    Ok(handles)
}

/// Runs a query, given as its last three parameters, first for its size.
pub fn bytes<E>(
    get: impl Fn(usize, *mut c_void, *mut usize) -> Result<(), E>,
) -> Result<Vec<u8>, E> {
    let mut size = 0;
    get(0, null_mut(), &raw mut size)?;
    let mut bytes = vec![0u8; size];
    if size > 0 {
        get(size, bytes.as_mut_ptr().cast(), null_mut())?;
    }
    Ok(bytes)
}

/// The value of such a query.
pub fn answer<T: Decode + ?Sized>(
    get: impl Fn(usize, *mut c_void, *mut usize) -> Code,
) -> Result<T::Value> {
    let bytes = bytes(|room, place, size| check(get(room, place, size)))?;
    let size = bytes.len();
    T::decode(&bytes)
        .ok_or_else(|| error!(INVALID_SIZE, "an answer has {size} bytes, which its type cannot"))
}

/// # Safety
/// `device` must be null or live.
pub unsafe fn device<T: Decode + ?Sized>(
    device: DeviceHandle,
    query: Query<DeviceInfo, T>,
) -> Result<T::Value> {
    // SAFETY: the caller's promise; `answer` passes room as it states.
    answer::<T>(|room, value, size| unsafe {
        (DISPATCH.urDeviceGetInfo)(device, query.key(), room, value, size)
    })
}

/// # Safety
/// `platform` must be null or live.
pub unsafe fn platform<T: Decode + ?Sized>(
    platform: PlatformHandle,
    query: Query<PlatformInfo, T>,
) -> Result<T::Value> {
    // SAFETY: the caller's promise; `answer` passes room as it states.
    answer::<T>(|room, value, size| unsafe {
        (DISPATCH.urPlatformGetInfo)(platform, query.key(), room, value, size)
    })
}

/// A reference to a device.
pub struct Counted(DeviceHandle);

impl Counted {
    /// # Safety
    /// `device` must be a root device, or have a reference to give away.
    pub unsafe fn adopt(device: DeviceHandle) -> Self {
        Self(device)
    }

    pub fn handle(&self) -> DeviceHandle {
        self.0
    }

    /// Hands the reference on.
    pub fn into_handle(self) -> DeviceHandle {
        std::mem::ManuallyDrop::new(self).0
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        // SAFETY: this gives back the reference that we own.
        unsafe { (DISPATCH.urDeviceRelease)(self.0) };
    }
}
