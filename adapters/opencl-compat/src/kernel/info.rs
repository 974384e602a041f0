//! The answers about kernels. `None` leaves one to the driver.

use super::{KERNELS, Kernel};
use crate::driver::{self, Device, Error, Handle, Result, Value, require};
use crate::platform::Profile;
use crate::program::source::has_added_sub_groups;
use opencl_sys::*;

impl Kernel {
    pub fn info(&self, name: cl_kernel_info) -> Option<Value> {
        let translated = self.translated.as_ref()?;
        match name {
            CL_KERNEL_FUNCTION_NAME => Some(Value::string(&self.name)),
            CL_KERNEL_NUM_ARGS => Some(Value::of(translated.description().parameters.len() as u32)),
            CL_KERNEL_PROGRAM => Some(Value::of(translated.program.0.id())),
            _ => None,
        }
    }

    pub fn is_translated(&self) -> bool {
        self.translated.is_some()
    }

    /// The largest group that a launch takes.
    pub fn group_limit(&self, handle: &driver::Kernel, device: &Device) -> Result<usize> {
        // This also has the driver check the device.
        let mut limit = handle.group_info(device, CL_KERNEL_WORK_GROUP_SIZE)?.number();
        // NVIDIA's driver says 256 for every kernel. Ours are built to take the device's largest.
        if self.is_translated() && self.profile.is_nvidia() {
            let context = handle.program()?.context()?;
            let devices = context.devices()?;
            let device = if device.raw().is_null() { devices.first()? } else { device };
            limit = device.number(CL_DEVICE_MAX_WORK_GROUP_SIZE)?;
        }
        Ok((limit as usize).min(self.stated_group_limit().unwrap_or(usize::MAX)))
    }
}

/// `input` is the query's own: a group's sizes, or a number of sub-groups. `room` is in bytes.
pub fn sub_group_info(
    handle: &driver::Kernel,
    device: &Device,
    name: cl_kernel_sub_group_info,
    input: &[usize],
    room: usize,
) -> Result<Option<Value>> {
    let profile = Profile::of_context(&*handle.program()?.context()?);
    let Some(default) = profile.and_then(|it| it.sub_group_sizes().last()) else { return Ok(None) };
    let kernel = KERNELS.get(handle.id());
    if !kernel.as_ref().is_some_and(|it| it.is_translated()) {
        // Only the compiler knows what size such source has asked for.
        require(!has_added_sub_groups(&handle.program()?.source()?), CL_INVALID_OPERATION)?;
    }
    let required =
        kernel.as_ref().and_then(|it| it.translated.as_ref()?.description().sub_group_size);
    let size = required.unwrap_or(*default) as usize;
    let limit = match kernel {
        Some(kernel) => kernel.group_limit(handle, device)?,
        None => handle.group_info(device, CL_KERNEL_WORK_GROUP_SIZE)?.number() as usize,
    };
    let items = || {
        require((1..=3).contains(&input.len()), CL_INVALID_VALUE)?;
        Ok(input.iter().fold(1, |all, size| size.saturating_mul(all)))
    };
    Ok(Some(Value::of(match name {
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => required.unwrap_or(0) as usize,
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => 0,
        CL_KERNEL_MAX_NUM_SUB_GROUPS => limit.div_ceil(size),
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => items().map(|_| size)?,
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => items()?.div_ceil(size),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let items = items()?.saturating_mul(size);
            let sizes = if items <= limit { [items, 1, 1] } else { [0; 3] };
            return Ok(Some(Value::list(&sizes[..(room / size_of::<usize>()).clamp(1, 3)])));
        }
        _ => return Err(Error(CL_INVALID_VALUE)),
    })))
}
