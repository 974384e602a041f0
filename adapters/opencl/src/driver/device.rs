//! Calls on a device.

use super::query::{FromInfo, handles, query};
use super::{ClContext, ClDevice, Version, api};
use opencl_sys::*;
use std::ptr::{null, null_mut};
use ur_api::{Result, ensure};

impl ClDevice {
    /// Like `info`. Where rur's layer translates, it is the answer that holds for SPIR-V.
    pub fn spirv_info<T: FromInfo>(&self, name: cl_device_info) -> Result<T> {
        let layer = self.platform.functions();
        if layer.clGetDeviceInfoRUR.is_none() {
            return self.info(name);
        }
        // SAFETY: the device is live, and `query` passes a buffer of the size that it states.
        query(|size, value, size_out| unsafe {
            call!(layer, clGetDeviceInfoRUR(self.raw(), name, size, value, size_out))
        })
    }

    /// `values` are those that OpenCL's property list has after `kind`.
    pub fn partition(&self, kind: u32, values: &[u32]) -> Result<Vec<Self>> {
        // One zero ends a list of counts, and another the properties.
        let words = [&[kind], values, &[0, 0]].concat();
        let properties = Vec::from_iter(words.iter().map(|it| *it as cl_device_partition_property));
        // A list of names ends with another mark, which the driver would look for past our end.
        let is_known = (CL_DEVICE_PARTITION_EQUALLY..=CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN)
            .contains(&properties[0]);
        ensure!(is_known, INVALID_VALUE, "OpenCL has no partition of type {kind:#x}");
        // SAFETY: the properties are terminated, and `handles` passes room for as many as it states.
        let ids = handles(|room, ids, count| unsafe {
            call!(api(), clCreateSubDevices(self.raw(), properties.as_ptr(), room, ids, count))
        })?;
        // SAFETY: each is new, with one reference.
        Ok(ids.into_iter().map(|id| unsafe { Self::adopt(id, self.platform) }).collect())
    }

    /// The device's clock and the host's.
    pub fn timers(&self) -> Result<(u64, u64)> {
        self.platform.require(Version(2, 1), "clGetDeviceAndHostTimer")?;
        let (mut on_device, mut on_host) = (0, 0);
        // SAFETY: the device is live, and both outputs are given.
        unsafe { call!(api(), clGetDeviceAndHostTimer(self.raw(), &mut on_device, &mut on_host)) }?;
        Ok((on_device, on_host))
    }

    /// The channel orders of the 2D images that kernels can read. Only a context can be asked.
    pub fn readable_channel_orders(&self) -> Result<Vec<cl_channel_order>> {
        // SAFETY: the device is live, and the list has room for as many formats as is stated.
        unsafe {
            let made = create!(api(), clCreateContext(null(), 1, &self.raw(), None, null_mut()))?;
            let context = ClContext::adopt(made);
            let list = |room, formats, count| {
                let (flags, kind) = (CL_MEM_READ_ONLY, CL_MEM_OBJECT_IMAGE2D);
                call!(
                    api(),
                    clGetSupportedImageFormats(context.raw(), flags, kind, room, formats, count)
                )
            };
            let mut count = 0;
            list(0, null_mut(), &raw mut count)?;
            let mut formats = vec![[0u32; 2]; count as usize + 1];
            list(count + 1, formats.as_mut_ptr().cast(), null_mut())?;
            Ok(formats.iter().take(count as usize).map(|[order, _]| *order).collect())
        }
    }
}
