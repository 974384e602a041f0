//! Intel's CPU OpenCL driver, which compiles and runs the kernels and keeps the images.
//!
//! It is opened by its path, with no ICD loader, and is given a context of its own.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::{OnceLock, PoisonError, RwLock};

use libloading::Library;
use opencl_sys::{CL_DEVICE_TYPE_CPU, CL_PROGRAM_BUILD_LOG, cl_image_desc, cl_image_format};

use crate::config::config;
use crate::error::Result;

pub type Raw = *mut c_void;
type Size = *const usize;

macro_rules! functions {
    ($($name:ident($($type:ty),*) -> $result:ty;)*) => {
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($type),*) -> $result,)*
        }

        impl Functions {
            fn load(library: &Library) -> std::result::Result<Self, libloading::Error> {
                // SAFETY: the signatures are OpenCL's, and the library is never closed.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

functions! {
    clGetPlatformIDs(u32, *mut Raw, *mut u32) -> i32;
    clGetDeviceIDs(Raw, u64, u32, *mut Raw, *mut u32) -> i32;
    clCreateContext(*const isize, u32, *const Raw, Raw, Raw, *mut i32) -> Raw;
    clCreateCommandQueueWithProperties(Raw, Raw, *const u64, *mut i32) -> Raw;
    clFinish(Raw) -> i32;
    clCreateProgramWithIL(Raw, *const u8, usize, *mut i32) -> Raw;
    clCreateProgramWithBinary(Raw, u32, *const Raw, Size, *const *const u8, *mut i32, *mut i32) -> Raw;
    clGetProgramInfo(Raw, u32, usize, *mut usize, *mut usize) -> i32;
    clSetProgramSpecializationConstant(Raw, u32, usize, *const u8) -> i32;
    clBuildProgram(Raw, u32, *const Raw, *const c_char, Raw, Raw) -> i32;
    clCompileProgram(Raw, u32, *const Raw, *const c_char, u32, Raw, Raw, Raw, Raw) -> i32;
    clLinkProgram(Raw, u32, *const Raw, *const c_char, u32, *const Raw, Raw, Raw, *mut i32) -> Raw;
    clGetProgramBuildInfo(Raw, Raw, u32, usize, *mut u8, *mut usize) -> i32;
    clGetDeviceGlobalVariablePointerINTEL(Raw, Raw, *const c_char, *mut usize, *mut Raw) -> i32;
    clGetDeviceFunctionPointerINTEL(Raw, Raw, *const c_char, *mut Raw) -> i32;
    clRetainProgram(Raw) -> i32;
    clReleaseProgram(Raw) -> i32;
    clCreateKernel(Raw, *const c_char, *mut i32) -> Raw;
    clGetKernelWorkGroupInfo(Raw, Raw, u32, usize, *mut usize, *mut usize) -> i32;
    clGetKernelSubGroupInfo(Raw, Raw, u32, usize, Size, usize, *mut usize, *mut usize) -> i32;
    clSetKernelArg(Raw, u32, usize, *const c_void) -> i32;
    clSetKernelArgMemPointerINTEL(Raw, u32, *const c_void) -> i32;
    clEnqueueNDRangeKernel(Raw, Raw, u32, Size, Size, Size, u32, Raw, Raw) -> i32;
    clReleaseKernel(Raw) -> i32;
    clCreateImage(Raw, u64, *const cl_image_format, *const cl_image_desc, Raw, *mut i32) -> Raw;
    clEnqueueReadImage(Raw, Raw, u32, Size, Size, usize, usize, Raw, u32, Raw, Raw) -> i32;
    clEnqueueWriteImage(Raw, Raw, u32, Size, Size, usize, usize, Raw, u32, Raw, Raw) -> i32;
    clRetainMemObject(Raw) -> i32;
    clReleaseMemObject(Raw) -> i32;
    clCreateSampler(Raw, u32, u32, u32, *mut i32) -> Raw;
    clReleaseSampler(Raw) -> i32;
}

pub struct OpenCl {
    pub api: Functions,
    pub device: Raw,
    pub context: Raw,
    /// Only the engine uses it.
    pub queue: Raw,
}

// SAFETY: OpenCL's objects may be used from any thread.
unsafe impl Send for OpenCl {}
// SAFETY: as for `Send`.
unsafe impl Sync for OpenCl {}

/// Set when the process exits: the OpenCL driver then tears itself down, and must not be in use.
static CLOSED: RwLock<bool> = RwLock::new(false);

/// The process that has opened the driver. A fork of it lacks the thread that may hold the lock.
static OPENER: OnceLock<u32> = OnceLock::new();

extern "C" fn close() {
    if OPENER.get() == Some(&std::process::id()) {
        *CLOSED.write().unwrap_or_else(PoisonError::into_inner) = true;
    }
}

/// Calls `work` with the driver, unless the process is exiting.
pub fn unless_exiting<T>(work: impl FnOnce(&OpenCl) -> Result<T>) -> Option<Result<T>> {
    static OPENCL: OnceLock<Result<OpenCl>> = OnceLock::new();
    let closed = CLOSED.read().unwrap_or_else(PoisonError::into_inner);
    (!*closed).then(|| work(OPENCL.get_or_init(open).as_ref().map_err(Clone::clone)?))
}

pub fn with<T>(work: impl FnOnce(&OpenCl) -> Result<T>) -> Result<T> {
    unless_exiting(work)
        .unwrap_or_else(|| Err(refusal!(ZE_RESULT_ERROR_UNINITIALIZED, "the process is exiting")))
}

fn open() -> Result<OpenCl> {
    let unavailable = |why: String| {
        eprintln!("ze-soft: no OpenCL driver to compute with: {why}");
        refusal!(ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE, "no OpenCL driver to compute with: {why}")
    };
    let path = config()
        .opencl
        .as_ref()
        .ok_or_else(|| unavailable("RUR_ZE_SOFT has no opencl=PATH".into()))?;
    // SAFETY: the user names this library as an OpenCL driver.
    let library = unsafe { Library::new(path) };
    let api = library.and_then(|library| Functions::load(Box::leak(Box::new(library))));
    let api = api.map_err(|error| unavailable(format!("{path:?}: {error:?}")))?;
    let (mut platform, mut device) = (null_mut(), null_mut());
    // SAFETY: each call gets valid outputs, and the objects of the calls before it.
    unsafe {
        check((api.clGetPlatformIDs)(1, &mut platform, null_mut()))?;
        check((api.clGetDeviceIDs)(platform, CL_DEVICE_TYPE_CPU, 1, &mut device, null_mut()))?;
        let context = created(|status| {
            (api.clCreateContext)(null(), 1, &device, null_mut(), null_mut(), status)
        })?;
        let queue = created(|status| {
            (api.clCreateCommandQueueWithProperties)(context, device, null(), status)
        })?;
        OPENER.get_or_init(std::process::id);
        libc::atexit(close);
        Ok(OpenCl { api, device, context, queue })
    }
}

#[track_caller]
pub fn check(status: i32) -> Result {
    let place = std::panic::Location::caller();
    ensure!(status == 0, ZE_RESULT_ERROR_UNKNOWN, "OpenCL answered {status} at {place}");
    Ok(())
}

#[track_caller]
pub fn created(create: impl FnOnce(*mut i32) -> Raw) -> Result<Raw> {
    let mut status = 0;
    let object = create(&mut status);
    check(status).map(|()| object)
}

/// One reference to an OpenCL object.
pub struct Owned {
    raw: Raw,
    release: unsafe extern "C" fn(Raw) -> i32,
}

// SAFETY: OpenCL's objects may be used from any thread. Only the engine sets a kernel's arguments.
unsafe impl Send for Owned {}
// SAFETY: as for `Send`.
unsafe impl Sync for Owned {}

impl Owned {
    /// # Safety
    /// `release` gives up a reference that the caller has to `raw`.
    pub unsafe fn new(raw: Raw, release: unsafe extern "C" fn(Raw) -> i32) -> Self {
        Self { raw, release }
    }

    pub fn raw(&self) -> Raw {
        self.raw
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // An exit that waits for the lock makes this fail, which is as good as closed.
        if CLOSED.try_read().is_ok_and(|closed| {
            // SAFETY: the contract of `new`.
            !*closed && unsafe { (self.release)(self.raw) } != 0
        }) {
            eprintln!("ze-soft: OpenCL refused to release an object");
        }
    }
}

impl OpenCl {
    pub fn build_log(&self, program: &Owned) -> String {
        let mut size = 0;
        let ask = |room, log, size| {
            // SAFETY: `log` has `room` bytes.
            unsafe {
                (self.api.clGetProgramBuildInfo)(
                    program.raw,
                    self.device,
                    CL_PROGRAM_BUILD_LOG,
                    room,
                    log,
                    size,
                )
            }
        };
        ask(0, null_mut(), &mut size);
        let mut log = vec![0; size];
        ask(size, log.as_mut_ptr(), null_mut());
        CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into()
    }
}
