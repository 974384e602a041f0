//! Queries about platforms and devices, timers, and extension functions.

use super::arguments::reply;
use super::{guard, kernel, program, status, usm, variables};
use crate::driver::{Device, Handle, Platform, check, host_time, require};
use crate::platform::{Profile, device_info, platform_info, spirv_device_info};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::{CStr, c_char, c_void};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clGetPlatformInfo = Some(clGetPlatformInfo);
    table.clGetDeviceInfo = Some(clGetDeviceInfo::<false>);
    table.clGetDeviceAndHostTimer = Some(clGetDeviceAndHostTimer);
    table.clGetHostTimer = Some(clGetHostTimer);
    table.clGetExtensionFunctionAddressForPlatform = Some(clGetExtensionFunctionAddressForPlatform);
}

unsafe extern "C" fn clGetPlatformInfo(
    platform: cl_platform_id,
    name: cl_platform_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        match platform_info(Platform::borrow(&platform), name)? {
            Some(answer) => reply(answer, room, value, size),
            None => check(next!(clGetPlatformInfo)(platform, name, room, value, size)),
        }
    })
}

/// With `OF_SPIRV`, it is `clGetDeviceInfoRUR`.
unsafe extern "C" fn clGetDeviceInfo<const OF_SPIRV: bool>(
    device: cl_device_id,
    name: cl_device_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        let ask = if OF_SPIRV { spirv_device_info } else { device_info };
        match ask(Device::borrow(&device), name)? {
            Some(answer) => reply(answer, room, value, size),
            None => check(next!(clGetDeviceInfo)(device, name, room, value, size)),
        }
    })
}

/// For a caller that has been told of a lost device.
extern "C" fn clDescribeLossRUR() -> *const c_char {
    guard(|| Ok(crate::fault::describe_loss())).unwrap_or_default().as_ptr()
}

fn lacks_timers(device: &Device) -> bool {
    Profile::of_device(device).is_some_and(|profile| profile.adds_timers)
}

unsafe extern "C" fn clGetDeviceAndHostTimer(
    device: cl_device_id,
    on_device: *mut cl_ulong,
    on_host: *mut cl_ulong,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        if !lacks_timers(Device::borrow(&device)) {
            return check(next!(clGetDeviceAndHostTimer)(device, on_device, on_host));
        }
        require(!on_device.is_null() && !on_host.is_null(), CL_INVALID_VALUE)?;
        (*on_device, *on_host) = crate::timers::read(Device::borrow(&device))?;
        Ok(())
    })
}

unsafe extern "C" fn clGetHostTimer(device: cl_device_id, on_host: *mut cl_ulong) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        if !lacks_timers(Device::borrow(&device)) {
            return check(next!(clGetHostTimer)(device, on_host));
        }
        require(!on_host.is_null(), CL_INVALID_VALUE)?;
        *on_host = host_time();
        Ok(())
    })
}

unsafe extern "C" fn clGetExtensionFunctionAddressForPlatform(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: the caller's arguments.
    let find = || unsafe {
        require(!name.is_null(), CL_INVALID_VALUE)?;
        let (platform, name) = (Platform::borrow(&platform), CStr::from_ptr(name));
        let own =
            Profile::of_platform(platform).and_then(|it| own_function(&it, name.to_str().ok()?));
        own.map_or_else(|| platform.function(name), Ok)
    };
    guard(find).unwrap_or(std::ptr::null_mut())
}

fn own_function(profile: &Profile, name: &str) -> Option<*mut c_void> {
    match name {
        "clDescribeLossRUR" => Some(clDescribeLossRUR as _),
        "clGetDeviceInfoRUR" => Some(clGetDeviceInfo::<true> as _),
        "clCreateProgramWithILKHR" => Some(program::clCreateProgramWithIL as _),
        // A translation's functions have no addresses.
        "clGetDeviceFunctionPointerINTEL" => Some(std::ptr::null_mut()),
        "clGetKernelSubGroupInfoKHR" => Some(kernel::clGetKernelSubGroupInfo as _),
        _ => (profile.usm.and_then(|_| usm::function(name)))
            .or_else(|| variables::function(name).filter(|_| profile.target.program_variables)),
    }
}
