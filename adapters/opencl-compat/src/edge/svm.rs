//! SVM's calls. They take the layer's device memory too, which is no SVM, and tell which SVM the
//! application has made.

use super::arguments::list;
use super::host_pointers::on_device;
use super::usm::{clEnqueueMemFillINTEL, clEnqueueMemcpyINTEL};
use super::{guard, status};
use crate::driver::check;
use crate::usm::native_svm;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clSVMAlloc = Some(clSVMAlloc);
    table.clSVMFree = Some(clSVMFree);
    table.clEnqueueSVMFree = Some(clEnqueueSVMFree);
    table.clEnqueueSVMMemcpy = Some(clEnqueueSVMMemcpy);
    table.clEnqueueSVMMemFill = Some(clEnqueueSVMMemFill);
}

unsafe extern "C" fn clSVMAlloc(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> *mut c_void {
    let allocate = || {
        // SAFETY: the caller's arguments.
        let memory = unsafe { next!(clSVMAlloc)(context, flags, size, alignment) };
        if !memory.is_null() && flags & CL_MEM_SVM_FINE_GRAIN_BUFFER == 0 {
            native_svm::note(context as usize, memory as usize, size);
        }
        Ok(memory)
    };
    guard(allocate).unwrap_or(std::ptr::null_mut())
}

unsafe extern "C" fn clSVMFree(context: cl_context, memory: *mut c_void) {
    status(|| {
        native_svm::forget(memory as usize);
        // SAFETY: the caller's arguments.
        unsafe { next!(clSVMFree)(context, memory) };
        Ok(())
    });
}

unsafe extern "C" fn clEnqueueSVMFree(
    queue: cl_command_queue,
    length: cl_uint,
    memory: *mut *mut c_void,
    free: Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>,
    data: *mut c_void,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        // With a function of the application's, that one frees.
        if free.is_none() {
            let freed = list(memory.cast::<usize>(), length as usize, CL_INVALID_VALUE)?;
            freed.iter().copied().for_each(native_svm::forget);
        }
        check(next!(clEnqueueSVMFree)(queue, length, memory, free, data, count, after, event))
    })
}

unsafe extern "C" fn clEnqueueSVMMemFill(
    queue: cl_command_queue,
    to: *mut c_void,
    pattern: *const c_void,
    length: usize,
    size: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    status(|| {
        let is_ours = on_device(to).is_some();
        let fill = if is_ours { clEnqueueMemFillINTEL } else { next!(clEnqueueSVMMemFill) };
        // SAFETY: the caller's arguments.
        check(unsafe { fill(queue, to, pattern, length, size, count, after, event) })
    })
}

unsafe extern "C" fn clEnqueueSVMMemcpy(
    queue: cl_command_queue,
    blocking: cl_bool,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    status(|| {
        let is_ours = on_device(to).or_else(|| on_device(from)).is_some();
        let copy = if is_ours { clEnqueueMemcpyINTEL } else { next!(clEnqueueSVMMemcpy) };
        // SAFETY: the caller's arguments.
        check(unsafe { copy(queue, blocking, to, from, size, count, after, event) })
    })
}
