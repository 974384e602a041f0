//! Translated kernels have no images, so the devices report none, and their contexts make none.

use super::arguments::made;
use super::object;
use crate::driver::{Context, Handle, require};
use crate::platform::Profile;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::c_void;

type Format = *const cl_image_format;
type Shape = *const cl_image_desc;
type Memory = *mut c_void;

macro_rules! refused {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        pub fn install(table: &mut cl_icd_dispatch) {
            $(table.$name = Some($name);)*
        }

        $(unsafe extern "C" fn $name(
            context: cl_context,
            $($parameter: $type,)*
            error: *mut cl_int,
        ) -> *mut c_void {
            // SAFETY: the caller's arguments.
            unsafe {
                object(error.as_mut(), || {
                    let is_served = Profile::of_context(Context::borrow(&context)).is_some();
                    require(!is_served, CL_INVALID_OPERATION)?;
                    let create = next!($name);
                    made(|error| create(context, $($parameter,)* error))
                })
            }
        })*
    };
}

refused! {
    clCreateImage(flags: cl_mem_flags, format: Format, shape: Shape, memory: Memory);
    clCreateImageWithProperties(
        list: *const cl_mem_properties, flags: cl_mem_flags, format: Format, shape: Shape,
        memory: Memory
    );
    clCreateImage2D(
        flags: cl_mem_flags, format: Format, width: usize, height: usize, row: usize, memory: Memory
    );
    clCreateImage3D(
        flags: cl_mem_flags, format: Format, width: usize, height: usize, depth: usize,
        row: usize, slice: usize, memory: Memory
    );
    clCreateSampler(normalized: cl_bool, addressing: cl_addressing_mode, filter: cl_filter_mode);
    clCreateSamplerWithProperties(list: *const cl_sampler_properties);
}
