//! The buffer calls that take a pointer to host memory. Given device USM, the driver would follow an
//! address that only the card knows. So these copy on the device.

use super::arguments::{deliver, made, wait_list};
use super::{object, status};
use crate::driver::{Buffer, Error, Handle, Owned, Queue, Raw, Result, check, require};
use crate::fault::check_not_lost;
use crate::usm::Allocation;
use crate::usm::transfer::Side;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::Arc;

type Sizes = *const usize;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clEnqueueReadBuffer = Some(clEnqueueReadBuffer);
    table.clEnqueueWriteBuffer = Some(clEnqueueWriteBuffer);
    table.clEnqueueReadBufferRect = Some(clEnqueueReadBufferRect);
    table.clEnqueueWriteBufferRect = Some(clEnqueueWriteBufferRect);
    table.clCreateBuffer = Some(clCreateBuffer);
    table.clCreateBufferWithProperties = Some(clCreateBufferWithProperties);
}

pub fn on_device(memory: *const c_void) -> Option<Arc<Allocation>> {
    Allocation::at(memory as usize).filter(|it| it.is_on_device())
}

/// Defines the read and the write of a range, which differ in their direction.
macro_rules! range_transfers {
    ($($name:ident($pointer:ty, |$buffer:ident, $memory:ident| $sides:expr);)*) => {$(
        unsafe extern "C" fn $name(
            queue: cl_command_queue, buffer: cl_mem, blocking: cl_bool,
            offset: usize, size: usize, memory: $pointer,
            count: cl_uint, after: *const cl_event, event: *mut cl_event,
        ) -> cl_int {
            // SAFETY: the caller's arguments.
            status(|| unsafe {
                let Some(allocation) = on_device(memory) else {
                    check_not_lost(Queue::borrow(&queue))?;
                    let transfer = next!($name);
                    return check(transfer(queue, buffer, blocking, offset, size, memory, count, after, event));
                };
                let $buffer = Side::buffer(Buffer::borrow(&buffer), offset);
                let $memory = Side::address(memory as usize);
                let (queue, after) = (Queue::borrow(&queue), wait_list(count, after)?);
                deliver(allocation.copy(queue, $sides, [size, 1, 1], after)?, blocking, event)
            })
        }
    )*};
}

range_transfers! {
    clEnqueueReadBuffer(*mut c_void, |buffer, memory| [memory, buffer]);
    clEnqueueWriteBuffer(*const c_void, |buffer, memory| [buffer, memory]);
}

/// The same for a box.
macro_rules! box_transfers {
    ($($name:ident($pointer:ty, |$buffer:ident, $memory:ident| $sides:expr);)*) => {$(
        unsafe extern "C" fn $name(
            queue: cl_command_queue, buffer: cl_mem, blocking: cl_bool,
            origin: Sizes, host_origin: Sizes, region: Sizes,
            row: usize, slice: usize, host_row: usize, host_slice: usize, memory: $pointer,
            count: cl_uint, after: *const cl_event, event: *mut cl_event,
        ) -> cl_int {
            // SAFETY: the caller's arguments. Origins and regions have three entries.
            status(|| unsafe {
                let Some(allocation) = on_device(memory) else {
                    return check(next!($name)(
                        queue, buffer, blocking, origin, host_origin, region,
                        row, slice, host_row, host_slice, memory, count, after, event,
                    ));
                };
                let triple = |it: Sizes| it.cast::<[usize; 3]>().as_ref().copied().ok_or(Error(CL_INVALID_VALUE));
                let region = triple(region)?;
                let $buffer = Side::buffer(Buffer::borrow(&buffer), 0)
                    .rectangle(triple(origin)?, [row, slice], region)?;
                let $memory = Side::address(memory as usize)
                    .rectangle(triple(host_origin)?, [host_row, host_slice], region)?;
                let (queue, after) = (Queue::borrow(&queue), wait_list(count, after)?);
                deliver(allocation.copy(queue, $sides, region, after)?, blocking, event)
            })
        }
    )*};
}

box_transfers! {
    clEnqueueReadBufferRect(*mut c_void, |buffer, memory| [memory, buffer]);
    clEnqueueWriteBufferRect(*const c_void, |buffer, memory| [buffer, memory]);
}

/// Runs `create` with memory of the host's that has the contents of `memory`.
///
/// # Safety
/// `create` must return null or a new buffer, and read `size` bytes at most.
unsafe fn create_buffer(
    (flags, size, memory): (cl_mem_flags, usize, *mut c_void),
    create: impl Fn(*mut c_void, *mut cl_int) -> Raw,
) -> Result<Raw> {
    let Some(allocation) = on_device(memory) else { return made(|error| create(memory, error)) };
    require(flags & CL_MEM_COPY_HOST_PTR != 0, CL_INVALID_HOST_PTR)?;
    let mut contents = allocation.read(memory as usize, size)?;
    // SAFETY: the caller's promise, and the driver copies the contents.
    unsafe { Owned::<Buffer>::create(|error| create(contents.as_mut_ptr().cast(), error)) }
        .map(Owned::into_raw)
}

unsafe extern "C" fn clCreateBuffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    memory: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the caller's arguments.
    unsafe {
        object(error.as_mut(), || {
            let create = next!(clCreateBuffer);
            create_buffer((flags, size, memory), |memory, error| {
                create(context, flags, size, memory, error)
            })
        })
    }
}

unsafe extern "C" fn clCreateBufferWithProperties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    memory: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the caller's arguments.
    unsafe {
        object(error.as_mut(), || {
            let create = next!(clCreateBufferWithProperties);
            create_buffer((flags, size, memory), |memory, error| {
                create(context, properties, flags, size, memory, error)
            })
        })
    }
}
