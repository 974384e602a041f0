//! The driver's calls in a launch, with no lookup before them and no error value after them.

use super::twins;
use crate::Context;
use crate::driver::{api, check, missing};
use crate::queue::Slot;
use opencl_sys::*;
use rur_adapter_common::arguments::Value;
use std::ffi::c_void;
use std::ptr::null;
use ur_api::{Error, Result};

/// A bare status stays in a register, where an [`Error`] does not.
pub fn taken(status: cl_int) -> Result<(), cl_int> {
    if status == CL_SUCCESS { Ok(()) } else { Err(status) }
}

type SetValue = unsafe extern "C" fn(cl_kernel, cl_uint, usize, *const c_void) -> cl_int;
type SetPointer = unsafe extern "C" fn(cl_kernel, cl_uint, *const c_void) -> cl_int;
type Sizes = *const usize;
#[rustfmt::skip]
type Launch = unsafe extern "C" fn(
    cl_command_queue, cl_kernel, cl_uint, Sizes, Sizes, Sizes, cl_uint, *const cl_event, *mut cl_event,
) -> cl_int;

/// The driver's kernel and functions, at hand for each argument.
pub struct Driver {
    /// A `cl_kernel`, or what the functions of [`twins`] take for one.
    raw: usize,
    set_value: SetValue,
    set_pointer: SetPointer,
    launch: Launch,
}

/// What the stand-in for a function that the driver lacks returns. OpenCL's errors are negative.
const LACKING: cl_int = 1;

extern "C" fn no_values(_: cl_kernel, _: cl_uint, _: usize, _: *const c_void) -> cl_int {
    LACKING
}

extern "C" fn no_pointers(_: cl_kernel, _: cl_uint, _: *const c_void) -> cl_int {
    LACKING
}

#[rustfmt::skip]
extern "C" fn no_launches(
    _: cl_command_queue, _: cl_kernel, _: cl_uint, _: Sizes, _: Sizes, _: Sizes,
    _: cl_uint, _: *const cl_event, _: *mut cl_event,
) -> cl_int {
    LACKING
}

pub fn refusal(status: cl_int, function: &'static str) -> Error {
    check(status, function).err().filter(|_| status != LACKING).unwrap_or_else(|| missing(function))
}

impl Driver {
    pub fn new(raw: cl_kernel, context: &Context) -> Self {
        Self {
            raw: raw as usize,
            set_value: api().clSetKernelArg.unwrap_or(no_values),
            set_pointer: context.pointer_setter().0.unwrap_or(no_pointers),
            launch: api().clEnqueueNDRangeKernel.unwrap_or(no_launches),
        }
    }

    /// `twins` must outlive the result.
    pub fn over(twins: &twins::Shared) -> Self {
        Self {
            raw: twins.address(),
            set_value: twins::set_value,
            set_pointer: twins::set_pointer,
            launch: twins::launch,
        }
    }

    pub fn raw(&self) -> cl_kernel {
        self.raw as cl_kernel
    }

    /// Only a seat has one, and shows that the kernel's lock is held.
    pub fn set(&self, index: u32, value: Value) -> cl_int {
        let raw = self.raw();
        // SAFETY: the lock is held. The driver copies `size` bytes, and only notes a pointer.
        unsafe {
            match value {
                Value::Bytes(bytes) => {
                    (self.set_value)(raw, index, bytes.len(), bytes.as_ptr().cast())
                }
                Value::Local(size) => (self.set_value)(raw, index, size, null()),
                Value::Pointer(address) => (self.set_pointer)(raw, index, address as _),
                Value::Object(handle) => {
                    (self.set_value)(raw, index, size_of_val(&handle), (&raw const handle).cast())
                }
            }
        }
    }

    /// # Safety
    /// The arrays and the slot must be valid, and the kernel sound to run with its arguments.
    pub unsafe fn launch(
        &self,
        dimensions: u32,
        [offset, global, local]: [Sizes; 3],
        Slot { queue, count, after, event }: Slot,
    ) -> Result<(), cl_int> {
        let raw = self.raw();
        // SAFETY: the caller's promise, and the lock is held.
        taken(unsafe {
            (self.launch)(queue, raw, dimensions, offset, global, local, count, after, event)
        })
    }
}
