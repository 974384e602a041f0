//! Platforms and devices.

use super::prelude::*;
use crate::idle;

/// The platform's devices that have one of the `wanted` type bits.
pub(super) fn devices_of_type(platform: &Object, wanted: cl_device_type) -> Result<Vec<Ref>> {
    let known_bits = 2 * CL_DEVICE_TYPE_CUSTOM - 1;
    require(
        wanted == CL_DEVICE_TYPE_ALL || (1..=known_bits).contains(&wanted),
        CL_INVALID_DEVICE_TYPE,
    )?;
    check(platform.profile.settings.listing_error.unwrap_or(CL_SUCCESS))?;
    let has = |device: &Ref, bits| device.profile.device_type & bits != 0;
    let default = platform.devices.iter().position(|d| has(d, CL_DEVICE_TYPE_DEFAULT)).unwrap_or(0);
    let is_wanted = |(index, device): &(usize, &Ref)| {
        has(device, wanted) || (*index == default && wanted & CL_DEVICE_TYPE_DEFAULT != 0)
    };
    let found: Vec<_> =
        platform.devices.iter().enumerate().filter(is_wanted).map(|(_, d)| d.clone()).collect();
    require(!found.is_empty(), CL_DEVICE_NOT_FOUND).map(|()| found)
}

entry!(
    clGetExtensionFunctionAddressForPlatform(platform: Platform, name: Text) -> Raw,
    Result::unwrap_or_default,
    {
        let is_named = |function: &Function| function.c_name().to_str().ok() == crate::text(name);
        let function = Function::ALL.iter().copied().find(is_named);
        let offered = function.filter(|function| platform.platform.offers(*function));
        Ok(offered.map_or(null_mut(), Function::extension_address))
    }
);

forwarded! {
    clUnloadPlatformCompiler(platform: Platform);
    clGetDeviceFunctionPointerINTEL(device: Device, program: Program, name: Text, to: *mut u64);
    clGetDeviceGlobalVariablePointerINTEL(device: Device, program: Program, name: Text,
        size: *mut usize, to: *mut Raw);
}

calls! {
    fn clGetDeviceIDs(platform: Platform, wanted: cl_device_type, capacity: cl_uint,
        devices: *mut Raw, count: *mut cl_uint)
    {
        require(if devices.is_null() { !count.is_null() } else { capacity > 0 }, CL_INVALID_VALUE)?;
        write(count, 0);
        let found = devices_of_type(&platform, wanted)?;
        let handles: Vec<_> = found.iter().map(|device| device.handle()).collect();
        write_list(&handles, capacity, devices, count);
        Ok(())
    }

    fn clCreateSubDevices(device: Device, properties: *const isize, capacity: cl_uint,
        devices: *mut Raw, count: *mut cl_uint)
    {
        require(!device.is_idle(), CL_INVALID_VALUE)?;
        let mut made = 0;
        check(forward!(device, clCreateSubDevices(
            device, properties, capacity, devices, &raw mut made
        )))?;
        if !devices.is_null() {
            for slot in std::slice::from_raw_parts_mut(devices, made.min(capacity) as usize) {
                let mut part = device.child(Kind::Device, *slot);
                part.profile = device.profile;
                *slot = part.publish();
            }
        }
        write(count, made);
        Ok(())
    }

    fn clGetDeviceAndHostTimer(device: Device, device_time: *mut u64, host_time: *mut u64) {
        if device.is_idle() {
            let now = idle::now();
            write(device_time, now);
            write(host_time, now);
        }
        check(forward!(device, clGetDeviceAndHostTimer(device, device_time, host_time)))
    }

    fn clGetHostTimer(device: Device, host_time: *mut u64) {
        if device.is_idle() {
            write(host_time, idle::now());
        }
        check(forward!(device, clGetHostTimer(device, host_time)))
    }
}
