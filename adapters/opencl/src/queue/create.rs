//! Makes the driver's queue. UR's first two queue flags have OpenCL's bits.

use crate::driver::{ClQueue, Version, api};
use crate::{Context, Device};
use opencl_sys::*;
use ur_api::Result;
use ur_api::sys::QueueFlags;

pub(super) const DRIVER_FLAGS: QueueFlags =
    QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE.union(QueueFlags::PROFILING_ENABLE);

/// Returns the flags that the driver took: a device that cannot reorder runs the work in order.
pub fn create(
    context: &Context,
    device: &Device,
    flags: QueueFlags,
) -> Result<(ClQueue, QueueFlags)> {
    let offered =
        device.ask::<u64>(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES)? | CL_QUEUE_PROFILING_ENABLE;
    let bits = u64::from((flags & DRIVER_FLAGS).bits()) & offered;
    let mut properties = vec![CL_QUEUE_PROPERTIES.into(), bits];
    for (flag, priority) in [
        (QueueFlags::PRIORITY_HIGH, CL_QUEUE_PRIORITY_HIGH_KHR),
        (QueueFlags::PRIORITY_LOW, CL_QUEUE_PRIORITY_LOW_KHR),
    ] {
        if flags.contains(flag) && device.extensions.has("cl_khr_priority_hints") {
            properties.extend([CL_QUEUE_PRIORITY_KHR, priority.into()]);
        }
    }
    properties.push(0);
    // SAFETY: the handles are live and the properties terminated; the result is ours.
    let raw = context.on_device(device, |id| unsafe {
        let (context, properties) = (context.raw(), properties.as_ptr());
        let made = match device.version >= Version(2, 0) {
            true => create!(api(), clCreateCommandQueueWithProperties(context, id, properties)),
            false => create!(api(), clCreateCommandQueue(context, id, bits)),
        };
        made.map(|raw| ClQueue::adopt(raw))
    })?;
    Ok((raw, QueueFlags::from_bits_truncate(bits as u32)))
}
