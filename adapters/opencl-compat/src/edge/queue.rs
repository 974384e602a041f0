//! The lives of queues, and the waits that are the first to learn of a lost device.

use super::arguments::made;
use super::{object, status};
use crate::driver::{Handle, Queue, Unowned, check};
use crate::queues;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateCommandQueue = Some(clCreateCommandQueue);
    table.clCreateCommandQueueWithProperties = Some(clCreateCommandQueueWithProperties);
    table.clRetainCommandQueue = Some(clRetainCommandQueue);
    table.clReleaseCommandQueue = Some(clReleaseCommandQueue);
    table.clFlush = Some(clFlush);
    table.clFinish = Some(clFinish);
    table.clWaitForEvents = Some(clWaitForEvents);
}

/// # Safety
/// The application must just have got a reference to the queue.
unsafe fn count(queue: &cl_command_queue) {
    // SAFETY: the record goes before the application's last reference does.
    queues::retain(unsafe { Unowned::new(Queue::borrow(queue)) });
}

unsafe extern "C" fn clCreateCommandQueue(
    context: cl_context,
    device: cl_device_id,
    properties: cl_command_queue_properties,
    error: *mut cl_int,
) -> cl_command_queue {
    // SAFETY: the caller's arguments.
    unsafe {
        object(error.as_mut(), || {
            let create = next!(clCreateCommandQueue);
            made(|error| create(context, device, properties, error)).inspect(|it| count(it))
        })
    }
}

unsafe extern "C" fn clCreateCommandQueueWithProperties(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_queue_properties,
    error: *mut cl_int,
) -> cl_command_queue {
    // SAFETY: the caller's arguments.
    unsafe {
        object(error.as_mut(), || {
            let create = next!(clCreateCommandQueueWithProperties);
            made(|error| create(context, device, properties, error)).inspect(|it| count(it))
        })
    }
}

unsafe extern "C" fn clRetainCommandQueue(queue: cl_command_queue) -> cl_int {
    // SAFETY: the caller's argument.
    status(|| unsafe { check(next!(clRetainCommandQueue)(queue)).map(|()| count(&queue)) })
}

unsafe extern "C" fn clReleaseCommandQueue(queue: cl_command_queue) -> cl_int {
    // SAFETY: the caller's argument.
    status(|| unsafe {
        queues::release(Queue::borrow(&queue));
        check(next!(clReleaseCommandQueue)(queue))
    })
}

unsafe extern "C" fn clFlush(queue: cl_command_queue) -> cl_int {
    // SAFETY: the caller's argument.
    status(|| unsafe { Queue::borrow(&queue) }.flush())
}

unsafe extern "C" fn clFinish(queue: cl_command_queue) -> cl_int {
    // SAFETY: the caller's argument.
    status(|| unsafe { Queue::borrow(&queue) }.finish())
}

unsafe extern "C" fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| check(unsafe { next!(clWaitForEvents)(count, events) }))
}
