//! Contexts and queues.

use super::device::devices_of_type;
use super::prelude::*;
use crate::{idle, platform};

type ErrorCallback = Option<unsafe extern "C" fn(Text, In, usize, Raw)>;

pub(super) unsafe fn read_devices(count: cl_uint, devices: *const Raw) -> Result<Vec<Ref>> {
    require((count == 0) == devices.is_null(), CL_INVALID_VALUE)?;
    // SAFETY: the caller passes `count` handles.
    unsafe {
        slice(devices, count as usize).iter().map(|&d| Ok(Device::read(d)?.share())).collect()
    }
}

/// The real driver cannot tell shown devices apart, so it cannot refuse a stranger.
pub(super) fn require_member(owner: &Object, device: &Object) -> Result {
    let is_member = |device: &Object| owner.devices.iter().any(|d| d.handle() == device.handle());
    require(device.lineage().any(is_member), CL_INVALID_DEVICE)
}

/// Where a property list holds its platform.
fn platform_position(properties: &[isize]) -> Option<usize> {
    let is_platform = |pair: &[isize]| pair[0] == CL_CONTEXT_PLATFORM;
    properties.chunks_exact(2).position(is_platform).map(|pair| 2 * pair + 1)
}

unsafe fn new_context(
    properties: &[isize],
    listed: Vec<Ref>,
    callback: ErrorCallback,
    data: Raw,
) -> Result<Raw> {
    let platform = listed.first().ok_or(CL_INVALID_VALUE)?.platform.object();
    let mut devices = Vec::<Ref>::new();
    for device in listed {
        require(std::ptr::eq(device.platform, platform.platform), CL_INVALID_DEVICE)?;
        if devices.iter().all(|other| other.handle() != device.handle()) {
            devices.push(device);
        }
    }
    let mut real_properties = properties.to_vec();
    if let Some(at) = platform_position(properties) {
        require(properties[at] == platform.handle() as isize, CL_INVALID_PLATFORM)?;
        real_properties[at] = platform.real as isize;
    }
    let list = if properties.is_empty() { null() } else { real_properties.as_ptr() };
    let reals = RealList::distinct(&devices);
    // SAFETY: both lists hold the real driver's handles; the callback gets no handle.
    let real =
        unsafe { create!(platform, clCreateContext(list, reals.count(), reals, callback, data)) };
    let mut context = Object::new(Kind::Context, real, platform.platform);
    context.devices = devices;
    context.facts.push((CL_CONTEXT_PROPERTIES, array(properties)));
    Ok(context.publish())
}

fn new_queue(context: Context, device: Device, real: Raw, flags: u64, list: &[u64]) -> Raw {
    // Intel's CPU driver may hang at the end of such a queue, and the disguise hides that from
    // whoever would guard against it.
    let settings = &device.profile.settings;
    if flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0
        && (settings.device_type.is_some() || settings.vendor.is_some())
        && let Some(retain) = context.platform.real.as_ref().and_then(|it| it.clRetainCommandQueue)
    {
        // SAFETY: the real driver has just made it.
        unsafe { retain(real) };
    }
    let mut queue = context.child(Kind::Queue, real).idle_facts(|| {
        [(CL_QUEUE_PROPERTIES, scalar(flags)), (CL_QUEUE_PROPERTIES_ARRAY, array(list))]
    });
    queue.devices.push(device.share());
    if queue.is_idle() && flags & CL_QUEUE_PROFILING_ENABLE != 0 {
        queue.idle.timestamp = Some(idle::now());
    }
    queue.publish()
}

creators! {
    fn clCreateContext(properties: *const isize, count: cl_uint, devices: *const Raw,
        callback: ErrorCallback, data: Raw)
    {
        new_context(property_list(properties), read_devices(count, devices)?, callback, data)
    }

    fn clCreateContextFromType(properties: *const isize, wanted: cl_device_type,
        callback: ErrorCallback, data: Raw)
    {
        let properties = property_list(properties);
        let platform = match platform_position(properties) {
            Some(at) => Platform::read(properties[at] as Raw)?.share(),
            None => platform::all().first().ok_or(CL_INVALID_PLATFORM)?.clone(),
        };
        new_context(properties, devices_of_type(&platform, wanted)?, callback, data)
    }

    fn clCreateCommandQueue(context: Context, device: Device, flags: u64) {
        require_member(&context, &device)?;
        let real = create!(context, clCreateCommandQueue(context, device, flags));
        Ok(new_queue(context, device, real, flags, &[]))
    }
}

macro_rules! queues_with_properties {
    ($($name:ident)*) => {
        creators! {$(
            fn $name(context: Context, device: Device, properties: *const u64) {
                require_member(&context, &device)?;
                let real = create!(context, $name(context, device, properties));
                let list = property_list(properties);
                let flags = list.chunks_exact(2).find(|pair| pair[0] == CL_QUEUE_PROPERTIES.into());
                Ok(new_queue(context, device, real, flags.map_or(0, |pair| pair[1]), list))
            }
        )*}
    };
}
queues_with_properties!(clCreateCommandQueueWithProperties clCreateCommandQueueWithPropertiesKHR);

forwarded! {
    clFlush(queue: Queue);
    clFinish(queue: Queue);
    clSetDefaultDeviceCommandQueue(context: Context, device: Device, queue: Queue);
}
