//! Calls on buffers and images.

use super::query::{FromInfo, query};
use super::{ClContext, ClMem, api};
use opencl_sys::*;
use std::ffi::c_void;
use ur_api::Result;

impl ClMem {
    pub fn plain(context: &ClContext, size: usize) -> Result<Self> {
        // SAFETY: these flags ask for no host memory.
        unsafe { Self::buffer(context, CL_MEM_READ_WRITE, size, std::ptr::null_mut()) }
    }

    /// # Safety
    /// `host` must be what `flags` asks for.
    pub unsafe fn buffer(
        context: &ClContext,
        flags: cl_mem_flags,
        size: usize,
        host: *mut c_void,
    ) -> Result<Self> {
        // SAFETY: the caller's promise; the result is ours.
        unsafe {
            Ok(Self::adopt(create!(api(), clCreateBuffer(context.raw(), flags, size, host))?))
        }
    }

    /// # Safety
    /// `host` must be what `flags` asks for, and the buffer in `desc` null or live.
    pub unsafe fn image(
        context: &ClContext,
        flags: cl_mem_flags,
        format: &cl_image_format,
        desc: &cl_image_desc,
        host: *mut c_void,
    ) -> Result<Self> {
        // SAFETY: the caller's promise; the result is ours.
        unsafe {
            let made = create!(api(), clCreateImage(context.raw(), flags, format, desc, host))?;
            Ok(Self::adopt(made))
        }
    }

    pub fn sub_buffer(&self, flags: cl_mem_flags, origin: usize, size: usize) -> Result<Self> {
        let region = cl_buffer_region { origin, size };
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast());
        // SAFETY: the buffer is live and the region of the type stated; the result is ours.
        unsafe {
            Ok(Self::adopt(create!(api(), clCreateSubBuffer(self.raw(), flags, kind, region))?))
        }
    }

    pub fn image_info<T: FromInfo>(&self, name: cl_image_info) -> Result<T> {
        // SAFETY: the object is live, and `query` passes a buffer of the size that it states.
        query(|size, value, size_out| unsafe {
            call!(api(), clGetImageInfo(self.raw(), name, size, value, size_out))
        })
    }
}
