//! Asks an OpenCL driver in a process that has no Unified Runtime, so that what goes wrong is the
//! driver's own.

use libloading::os::unix::Library;
use opencl_sys::cl_function_types::*;
use opencl_sys::*;
use std::ffi::{CStr, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

/// The proofs' names in a report.
pub const LINK_LOG: &str = "driver::a_failed_link_has_a_log_with_no_runtime_in_the_process";
pub const GROUP_LIMIT: &str =
    "driver::a_group_over_the_kernels_limit_is_refused_with_no_runtime_in_the_process";

/// The ICD loader that the runtime in this process has opened.
pub fn loader_in_use() -> Option<PathBuf> {
    let mut files = super::environment::mapped_files().into_iter();
    files.find(|file| {
        file.file_name().is_some_and(|it| it.to_string_lossy().starts_with("libOpenCL"))
    })
}

/// Panics if the device of this name fails the proof.
pub unsafe fn run(proof: &str, device: &str, loader: &Path) {
    // A driver does not survive being unloaded.
    let library = std::mem::ManuallyDrop::new(Library::new(loader).unwrap());
    macro_rules! cl {
        ($name:ident: $ty:ident ($($arg:expr),*)) => {
            library.get::<$ty>(stringify!($name)).unwrap().unwrap()($($arg),*)
        };
    }
    let is_it = |id: &cl_device_id| {
        let name = text(
            |size, to| cl!(clGetDeviceInfo: clGetDeviceInfo_t(*id, CL_DEVICE_NAME, size, to, null_mut())),
        );
        name.trim() == device
    };
    let platforms =
        listed(|room, to| cl!(clGetPlatformIDs: clGetPlatformIDs_t(room, to, null_mut())));
    let mut devices = platforms.into_iter().flat_map(|id| {
        let all = CL_DEVICE_TYPE_ALL;
        listed(|room, to| cl!(clGetDeviceIDs: clGetDeviceIDs_t(id, all, room, to, null_mut())))
    });
    let device = devices.find(is_it).expect("the OpenCL loader lists no such device");

    let (none, mut status) = (null_mut::<c_void>(), CL_SUCCESS);
    let context =
        cl!(clCreateContext: clCreateContext_t(null(), 1, &device, None, none, &mut status));
    let source = match proof {
        GROUP_LIMIT => c"kernel void nothing() {}",
        _ => c"int square(int); kernel void first(global int *out) { *out = square(*out); }",
    };
    let program = cl!(clCreateProgramWithSource:
        clCreateProgramWithSource_t(context, 1, &mut source.as_ptr(), null(), &mut status));
    if proof == GROUP_LIMIT {
        cl!(clBuildProgram: clBuildProgram_t(program, 0, null(), null(), None, none));
        let kernel =
            cl!(clCreateKernel: clCreateKernel_t(program, c"nothing".as_ptr(), &mut status));
        let queue =
            cl!(clCreateCommandQueue: clCreateCommandQueue_t(context, device, 0, &mut status));
        let (query, mut sizes) = (CL_KERNEL_WORK_GROUP_SIZE, [0usize, 2]);
        status = cl!(clGetKernelWorkGroupInfo:
            clGetKernelWorkGroupInfo_t(kernel, device, query, 8, sizes.as_mut_ptr().cast(), null_mut()));
        assert_eq!(status, CL_SUCCESS, "the status of clGetKernelWorkGroupInfo");
        let (limit, sizes) = (sizes[0], sizes.as_ptr());
        status = cl!(clEnqueueNDRangeKernel:
            clEnqueueNDRangeKernel_t(queue, kernel, 2, null(), sizes, sizes, 0, null(), null_mut()));
        cl!(clFinish: clFinish_t(queue));
        return assert!(
            status != CL_SUCCESS,
            "clEnqueueNDRangeKernel takes twice the limit of {limit}"
        );
    }
    status = cl!(clCompileProgram:
        clCompileProgram_t(program, 0, null(), null(), 0, null(), null_mut(), None, none));
    assert_eq!(status, CL_SUCCESS, "the status of clCompileProgram");
    let linked = cl!(clLinkProgram:
        clLinkProgram_t(context, 0, null(), null(), 1, &program, None, none, &mut status));
    assert!(status != CL_SUCCESS, "clLinkProgram takes a call of a function that is missing");
    assert!(!linked.is_null(), "clLinkProgram fails, and returns no program for the log");
    let log = text(|size, to| {
        cl!(clGetProgramBuildInfo:
                clGetProgramBuildInfo_t(linked, device, CL_PROGRAM_BUILD_LOG, size, to, null_mut()))
    });
    assert!(log.contains("square"), "the log of clLinkProgram does not name the function");
}

/// The handles that a call writes, given the room and the array.
fn listed(call: impl Fn(u32, *mut *mut c_void) -> cl_int) -> Vec<*mut c_void> {
    let mut handles = vec![null_mut(); 256];
    call(handles.len() as u32, handles.as_mut_ptr());
    handles.retain(|handle: &*mut c_void| !handle.is_null());
    handles
}

fn text(call: impl Fn(usize, *mut c_void) -> cl_int) -> String {
    let mut bytes = vec![0u8; 64 << 10];
    call(bytes.len() - 1, bytes.as_mut_ptr().cast());
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into()
}
