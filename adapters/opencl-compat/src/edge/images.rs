//! The image calls that take a pointer to host memory. Given device USM, the driver would follow an
//! address that only the card knows. Translated kernels have no images, so these refuse it.

use super::arguments::made;
use super::host_pointers::on_device;
use super::{object, status};
use crate::driver::{check, require};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;

type Format = *const cl_image_format;
type Shape = *const cl_image_desc;
type Sizes = *const usize;

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateImage = Some(clCreateImage);
    table.clCreateImageWithProperties = Some(clCreateImageWithProperties);
    table.clCreateImage2D = Some(clCreateImage2D);
    table.clCreateImage3D = Some(clCreateImage3D);
    table.clEnqueueReadImage = Some(clEnqueueReadImage);
    table.clEnqueueWriteImage = Some(clEnqueueWriteImage);
}

macro_rules! creations {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {$(
        unsafe extern "C" fn $name(
            context: cl_context, $($parameter: $type,)* memory: *mut c_void, error: *mut cl_int,
        ) -> cl_mem {
            // SAFETY: the caller's arguments.
            unsafe {
                object(error.as_mut(), || {
                    require(on_device(memory).is_none(), CL_INVALID_HOST_PTR)?;
                    let create = next!($name);
                    made(|error| create(context, $($parameter,)* memory, error))
                })
            }
        }
    )*};
}

creations! {
    clCreateImage(flags: cl_mem_flags, format: Format, shape: Shape);
    clCreateImageWithProperties(
        list: *const cl_mem_properties, flags: cl_mem_flags, format: Format, shape: Shape
    );
    clCreateImage2D(flags: cl_mem_flags, format: Format, width: usize, height: usize, row: usize);
    clCreateImage3D(
        flags: cl_mem_flags, format: Format, width: usize, height: usize, depth: usize,
        row: usize, slice: usize
    );
}

macro_rules! transfers {
    ($($name:ident($pointer:ty);)*) => {$(
        unsafe extern "C" fn $name(
            queue: cl_command_queue, image: cl_mem, blocking: cl_bool,
            origin: Sizes, region: Sizes, row: usize, slice: usize, memory: $pointer,
            count: cl_uint, after: *const cl_event, event: *mut cl_event,
        ) -> cl_int {
            status(|| {
                require(on_device(memory).is_none(), CL_INVALID_VALUE)?;
                let transfer = next!($name);
                // SAFETY: the caller's arguments.
                check(unsafe {
                    transfer(queue, image, blocking, origin, region, row, slice, memory, count, after, event)
                })
            })
        }
    )*};
}

transfers! {
    clEnqueueReadImage(*mut c_void);
    clEnqueueWriteImage(*const c_void);
}
