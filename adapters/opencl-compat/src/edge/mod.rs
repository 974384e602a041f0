//! The C functions: the layer's two exports, and the entries of its dispatch table.
//!
//! Each has the contract of the OpenCL function that it is named after, and its `unsafe` blocks
//! rest on the caller keeping that contract. No panic leaves one.
#![allow(non_snake_case, clippy::too_many_arguments)]

mod arguments;
mod host_pointers;
mod images;
mod kernel;
mod platform;
mod program;
mod queue;
mod svm;
mod usm;
mod variables;

use crate::driver::{Error, Raw, Result, TABLE, Value, require};
use arguments::reply;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::*;
use opencl_sys::*;
use std::ffi::c_void;
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

/// The entries of OpenCL 3.0's table.
const ENTRIES: usize =
    offset_of!(cl_icd_dispatch, clSetContextDestructorCallback) / size_of::<Raw>() + 1;

fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Error(CL_OUT_OF_RESOURCES)));
    outcome.map_err(|error| catch_unwind(|| crate::fault::explain(error)).unwrap_or(error))
}

/// The body of a function that returns a status.
fn status(call: impl FnOnce() -> Result) -> cl_int {
    guard(call).err().map_or(CL_SUCCESS, |error| error.0)
}

/// The body of a function that returns an object, and has an optional place for its status.
fn object(place: Option<&mut cl_int>, call: impl FnOnce() -> Result<Raw>) -> Raw {
    let made = guard(call);
    if let Some(place) = place {
        *place = made.err().map_or(CL_SUCCESS, |error| error.0);
    }
    made.unwrap_or(std::ptr::null_mut())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_layer_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    status(|| {
        let answer = match name {
            CL_LAYER_API_VERSION => Value::of(CL_LAYER_API_VERSION_100),
            CL_LAYER_NAME => Value::string("rur-opencl-compat"),
            _ => return Err(Error(CL_INVALID_VALUE)),
        };
        // SAFETY: the caller's outputs.
        unsafe { reply(answer, room, value, size) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: cl_uint,
    below: *const cl_icd_dispatch,
    own_count: *mut cl_uint,
    own: *mut *const cl_icd_dispatch,
) -> cl_int {
    static OWN: OnceLock<cl_icd_dispatch> = OnceLock::new();
    status(|| {
        let is_complete = !below.is_null() && !own_count.is_null() && !own.is_null();
        require(is_complete && count as usize >= ENTRIES, CL_INVALID_VALUE)?;
        // SAFETY: a table of null entries is valid, and the loader's has at least `ENTRIES`.
        let mut table = unsafe {
            let mut table = std::mem::zeroed::<cl_icd_dispatch>();
            (&raw mut table).cast::<Raw>().copy_from(below.cast(), ENTRIES);
            table
        };
        // A second loader in the process has other drivers' tables below it, and goes without us.
        TABLE.set(table).map_err(|_| Error(CL_INVALID_OPERATION))?;
        for install in [
            host_pointers::install,
            images::install,
            kernel::install,
            platform::install,
            program::install,
            queue::install,
            svm::install,
        ] {
            install(&mut table);
        }
        // SAFETY: the caller's outputs.
        unsafe { (*own_count, *own) = (ENTRIES as u32, OWN.get_or_init(|| table)) };
        Ok(())
    })
}
