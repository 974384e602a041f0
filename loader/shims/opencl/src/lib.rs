//! `libur_adapter_opencl.so.0`: rur's OpenCL adapter, for a loader that is built into libsycl.
//! Earlier releases of libsycl look up the OpenCL functions of their interop here.
//!
//! It has no state, and no link to `libOpenCL.so.1`, which may lie where no run path leads. The
//! adapter has opened that library before any of these can be called.

use std::ffi::{CStr, c_void};

rur_shim_stub::adapter!(OPENCL);

const CL_INVALID_OPERATION: i32 = -59;

/// # Safety
/// `name` must be a `clRetain*` function, and `object` fit for it.
unsafe fn forward(name: &CStr, object: *mut c_void) -> i32 {
    type Retain = unsafe extern "C" fn(*mut c_void) -> i32;
    // SAFETY: the caller's promise; the library stays open for the call.
    unsafe {
        let library = libc::dlopen(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if library.is_null() {
            return CL_INVALID_OPERATION;
        }
        let retain: Option<Retain> = std::mem::transmute(libc::dlsym(library, name.as_ptr()));
        let status = retain.map_or(CL_INVALID_OPERATION, |retain| retain(object));
        libc::dlclose(library);
        status
    }
}

macro_rules! retains {
    ($($name:ident)*) => {$(
        /// # Safety
        /// As for OpenCL's function of this name.
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(object: *mut c_void) -> i32 {
            let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
            // SAFETY: the caller's promise.
            unsafe { forward(name.unwrap_or_default(), object) }
        }
    )*};
}

retains! {
    clRetainCommandQueue clRetainContext clRetainDevice clRetainEvent clRetainKernel
    clRetainMemObject clRetainProgram
}
