//! Programs from OpenCL C.

use super::{Context, Error, Handle, Kernel, Owned, Program, Result, check};
use opencl_sys::*;
use std::ffi::CString;
use std::ptr::{null, null_mut};

impl Program {
    pub fn from_source(context: &Context, source: &str) -> Result<Owned<Self>> {
        let (create, mut text) = (next!(clCreateProgramWithSource), source.as_ptr().cast());
        // SAFETY: the driver copies one text of that length, and the result is ours.
        unsafe {
            Owned::create(|status| create(context.raw(), 1, &mut text, &source.len(), status))
        }
    }

    /// For all devices of its context.
    pub fn build(&self, options: &str) -> Result {
        let options = CString::new(options).map_err(|_| Error(CL_INVALID_BUILD_OPTIONS))?;
        let build = next!(clBuildProgram);
        // SAFETY: without a callback, the call ends with the build.
        check(unsafe { build(self.raw(), 0, null(), options.as_ptr(), None, null_mut()) })
    }

    pub fn kernel(&self, name: &str) -> Result<Owned<Kernel>> {
        let name = CString::new(name).map_err(|_| Error(CL_INVALID_KERNEL_NAME))?;
        let create = next!(clCreateKernel);
        // SAFETY: the name is a C string, and the result is ours.
        unsafe { Owned::create(|status| create(self.raw(), name.as_ptr(), status)) }
    }
}
