//! The functions of `cl_intel_unified_shared_memory`.

use super::arguments::{deliver, list, reply, wait_list};
use super::{kernel, object, status, variables};
use crate::driver::{Context, Device, Direction, Error, Handle, HostRange, Order, Queue};
use crate::driver::{Result, check, require};
use crate::usm::transfer::LARGEST_PATTERN;
use crate::usm::{self, Allocation, Kind, Request};
use opencl_sys::*;
use std::ffi::c_void;

/// The driver fills a pattern at a time, so a shorter one is repeated up to this length.
const WIDE_PATTERN: usize = 8;

pub fn function(name: &str) -> Option<*mut c_void> {
    Some(match name {
        "clHostMemAllocINTEL" => clHostMemAllocINTEL as _,
        "clDeviceMemAllocINTEL" => clDeviceMemAllocINTEL as _,
        "clSharedMemAllocINTEL" => clSharedMemAllocINTEL as _,
        "clMemFreeINTEL" => clMemFreeINTEL as _,
        "clMemBlockingFreeINTEL" => clMemBlockingFreeINTEL as _,
        "clGetMemAllocInfoINTEL" => clGetMemAllocInfoINTEL as _,
        "clSetKernelArgMemPointerINTEL" => kernel::clSetKernelArgSVMPointer as _,
        "clEnqueueMemFillINTEL" => clEnqueueMemFillINTEL as _,
        "clEnqueueMemsetINTEL" => clEnqueueMemsetINTEL as _,
        "clEnqueueMemcpyINTEL" => clEnqueueMemcpyINTEL as _,
        "clEnqueueMigrateMemINTEL" => hint::<cl_mem_migration_flags> as _,
        "clEnqueueMemAdviseINTEL" => hint::<cl_mem_advice_intel> as _,
        _ => return None,
    })
}

/// # Safety
/// `properties` must be null, or pairs of a name and a value that end with a zero.
unsafe fn flags(
    mut properties: *const cl_mem_properties_intel,
) -> Result<cl_mem_alloc_flags_intel> {
    let mut flags = 0;
    // SAFETY: the caller's promise.
    unsafe {
        while !properties.is_null() && *properties != 0 {
            require(*properties == CL_MEM_ALLOC_FLAGS_INTEL, CL_INVALID_PROPERTY)?;
            flags = *properties.add(1);
            properties = properties.add(2);
        }
    }
    Ok(flags)
}

/// # Safety
/// As for `clSharedMemAllocINTEL`.
unsafe fn allocate(
    kind: Kind,
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    error: *mut cl_int,
) -> *mut c_void {
    // SAFETY: the caller's promise.
    unsafe {
        object(error.as_mut(), || {
            let device = (!device.is_null()).then(|| Device::borrow(&device));
            let (flags, alignment) = (flags(properties)?, alignment as usize);
            let request = Request { kind, device, flags, size, alignment };
            Ok(usm::allocate(Context::borrow(&context), &request)? as _)
        })
    }
}

unsafe extern "C" fn clHostMemAllocINTEL(
    context: cl_context,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    error: *mut cl_int,
) -> *mut c_void {
    // SAFETY: the caller's arguments.
    unsafe {
        allocate(Kind::Host, context, std::ptr::null_mut(), properties, size, alignment, error)
    }
}

unsafe extern "C" fn clDeviceMemAllocINTEL(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    error: *mut cl_int,
) -> *mut c_void {
    // SAFETY: the caller's arguments.
    unsafe { allocate(Kind::Device, context, device, properties, size, alignment, error) }
}

unsafe extern "C" fn clSharedMemAllocINTEL(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_mem_properties_intel,
    size: usize,
    alignment: cl_uint,
    error: *mut cl_int,
) -> *mut c_void {
    // SAFETY: the caller's arguments.
    unsafe { allocate(Kind::Shared, context, device, properties, size, alignment, error) }
}

unsafe extern "C" fn clMemFreeINTEL(context: cl_context, memory: *mut c_void) -> cl_int {
    // SAFETY: the caller's argument.
    status(|| usm::free(unsafe { Context::borrow(&context) }, memory as usize, false))
}

unsafe extern "C" fn clMemBlockingFreeINTEL(context: cl_context, memory: *mut c_void) -> cl_int {
    // SAFETY: the caller's argument.
    status(|| usm::free(unsafe { Context::borrow(&context) }, memory as usize, true))
}

unsafe extern "C" fn clGetMemAllocInfoINTEL(
    context: cl_context,
    memory: *const c_void,
    name: cl_mem_info_intel,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        reply(usm::info(Context::borrow(&context), memory as usize, name)?, room, value, size)
    })
}

pub unsafe extern "C" fn clEnqueueMemFillINTEL(
    queue: cl_command_queue,
    to: *mut c_void,
    pattern: *const c_void,
    length: usize,
    size: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: the caller's arguments. The driver copies a pattern.
    status(|| unsafe {
        let (address, bits) = (to as usize, to as usize | size);
        let is_valid = length.is_power_of_two() && length <= LARGEST_PATTERN;
        require(address != 0 && is_valid && bits.is_multiple_of(length), CL_INVALID_VALUE)?;
        let pattern = list(pattern.cast::<u8>(), length, CL_INVALID_VALUE)?;
        let allocation = Allocation::holding(address, size)?;
        if size == 0 {
            return check(next!(clEnqueueMarkerWithWaitList)(queue, count, after, event));
        }
        let wide = length.max(1 << (bits | WIDE_PATTERN).trailing_zeros());
        let pattern = pattern.repeat(wide / length);
        let Some(allocation) = allocation.filter(|it| !it.is_svm()) else {
            let fill = next!(clEnqueueSVMMemFill);
            return check(fill(
                queue,
                to,
                pattern.as_ptr().cast(),
                wide,
                size,
                count,
                after,
                event,
            ));
        };
        let (queue, after) = (Queue::borrow(&queue), wait_list(count, after)?);
        let order = Order { queue, after, wants_event: !event.is_null() };
        let made = allocation.fill(order, (address, size), &pattern)?;
        made.map_or(Ok(()), |made| deliver(made, CL_FALSE, event))
    })
}

unsafe extern "C" fn clEnqueueMemsetINTEL(
    queue: cl_command_queue,
    to: *mut c_void,
    value: cl_int,
    size: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let pattern = [value as u8];
    // SAFETY: the caller's arguments, and a pattern of one byte.
    unsafe {
        clEnqueueMemFillINTEL(queue, to, pattern.as_ptr().cast(), 1, size, count, after, event)
    }
}

pub unsafe extern "C" fn clEnqueueMemcpyINTEL(
    queue: cl_command_queue,
    blocking: cl_bool,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        require(!to.is_null() && !from.is_null(), CL_INVALID_VALUE)?;
        let side = |address: usize| {
            let allocation = Allocation::holding(address, size)?.filter(|it| it.is_on_device());
            Ok(allocation.map(|it| (it, address)))
        };
        let sides = [side(to as usize)?, side(from as usize)?];
        require((to as usize).abs_diff(from as usize) >= size, CL_MEM_COPY_OVERLAP)?;
        let (on, waits) = (Queue::borrow(&queue), wait_list(count, after)?);
        let (blocks, host) = (blocking != CL_FALSE, |address| HostRange::new(address, size));
        let order = Order { queue: on, after: waits, wants_event: blocks || !event.is_null() };
        let made = match (&sides, sides.iter().flatten().find(|it| it.0.is_variable())) {
            _ if size == 0 => Some(on.marker(waits)?),
            (_, Some((variable, _))) => Some(variables::copy(variable, on, to, from, size, waits)?),
            ([Some(to), Some(from)], _) => usm::copy_on_device(order, [to, from], size)?,
            ([Some(to), None], _) => {
                usm::copy_with_host(order, to, host(from as usize), Direction::ToDevice, blocks)?
            }
            ([None, Some(from)], _) => {
                usm::copy_with_host(order, from, host(to as usize), Direction::ToHost, blocks)?
            }
            ([None, None], _) => {
                let copy = next!(clEnqueueSVMMemcpy);
                return check(copy(queue, blocking, to, from, size, count, after, event));
            }
        };
        made.map_or(Ok(()), |made| deliver(made, blocking, event))
    })
}

/// A migration or advice. Each kind of memory has its one place, so it only keeps the order.
unsafe extern "C" fn hint<T>(
    queue: cl_command_queue,
    memory: *const c_void,
    size: usize,
    _: T,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    status(|| {
        Allocation::holding(memory as usize, size)?.ok_or(Error(CL_INVALID_VALUE))?;
        // SAFETY: the caller's arguments.
        check(unsafe { next!(clEnqueueMarkerWithWaitList)(queue, count, after, event) })
    })
}
