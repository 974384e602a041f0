//! OpenCL's statuses as UR's errors.

use super::ClPlatform;
use opencl_sys::{self as cl, cl_int};
use std::ffi::c_void;
use ur_api::sys::Code;
use ur_api::{Error, Result, error};

/// After a kernel's fault, NVIDIA's driver gives it for some calls, and rur's layer for the others.
const NVIDIA_DEVICE_LOST: cl_int = -9999;

#[inline]
pub fn check(status: cl_int, function: &'static str) -> Result<()> {
    if status == cl::CL_SUCCESS { Ok(()) } else { Err(failure(status, function)) }
}

#[inline]
pub fn check_made(
    made: *mut c_void,
    status: cl_int,
    function: &'static str,
) -> Result<*mut c_void> {
    check(status, function)?;
    if made.is_null() {
        Err(error!(OUT_OF_RESOURCES, "{function} returned null"))
    } else {
        Ok(made)
    }
}

/// The default, if the driver refuses a question. A lack of memory may pass, so it stays an error.
pub fn or_refused<T: Default>(answer: Result<T>) -> Result<T> {
    answer.or_else(|error| match error.code() {
        Code::OUT_OF_HOST_MEMORY | Code::OUT_OF_RESOURCES => Err(error),
        _ => Ok(T::default()),
    })
}

#[cold]
pub fn missing(function: &'static str) -> Error {
    error!(UNSUPPORTED_FEATURE, "the driver has no {function}")
}

#[cold]
fn failure(status: cl_int, function: &'static str) -> Error {
    let error = match translate(status) {
        Some((name, code)) => Error::new(code, format!("{function} returned {name}")),
        None if status == NVIDIA_DEVICE_LOST => {
            let loss = ClPlatform::describe_loss().unwrap_or_else(|| "the device is lost".into());
            error!(DEVICE_LOST, "{function} returned {status}: {loss}")
        }
        None => error!(ADAPTER_SPECIFIC, "{function} returned {status}"),
    };
    error.with_driver_code(status)
}

macro_rules! statuses {
    ($($code:ident: $($status:ident)+;)*) => {
        fn translate(status: cl_int) -> Option<(&'static str, Code)> {
            match status {
                $($(cl::$status => Some((stringify!($status), Code::$code)),)+)*
                _ => None,
            }
        }
    };
}

statuses! {
    COMPILER_NOT_AVAILABLE: CL_COMPILER_NOT_AVAILABLE CL_LINKER_NOT_AVAILABLE;
    DEVICE_NOT_AVAILABLE: CL_DEVICE_NOT_AVAILABLE;
    DEVICE_NOT_FOUND: CL_DEVICE_NOT_FOUND CL_PLATFORM_NOT_FOUND_KHR;
    DEVICE_PARTITION_FAILED: CL_DEVICE_PARTITION_FAILED;
    INVALID_BINARY: CL_INVALID_BINARY;
    INVALID_BUFFER_SIZE: CL_INVALID_BUFFER_SIZE;
    INVALID_CONTEXT: CL_INVALID_CONTEXT;
    INVALID_DEVICE: CL_INVALID_DEVICE;
    INVALID_DEVICE_PARTITION_COUNT: CL_INVALID_DEVICE_PARTITION_COUNT;
    INVALID_EVENT: CL_INVALID_EVENT;
    INVALID_EVENT_WAIT_LIST: CL_INVALID_EVENT_WAIT_LIST;
    INVALID_GLOBAL_WIDTH_DIMENSION: CL_INVALID_GLOBAL_WORK_SIZE;
    INVALID_HOST_PTR: CL_INVALID_HOST_PTR;
    INVALID_IMAGE_FORMAT_DESCRIPTOR: CL_INVALID_IMAGE_FORMAT_DESCRIPTOR CL_INVALID_IMAGE_DESCRIPTOR
        CL_IMAGE_FORMAT_MISMATCH CL_INVALID_MIP_LEVEL;
    INVALID_IMAGE_SIZE: CL_INVALID_IMAGE_SIZE;
    INVALID_KERNEL: CL_INVALID_KERNEL CL_INVALID_KERNEL_DEFINITION;
    INVALID_KERNEL_ARGS: CL_INVALID_KERNEL_ARGS;
    INVALID_KERNEL_ARGUMENT_INDEX: CL_INVALID_ARG_INDEX;
    INVALID_KERNEL_ARGUMENT_SIZE: CL_INVALID_ARG_SIZE CL_MAX_SIZE_RESTRICTION_EXCEEDED;
    INVALID_KERNEL_NAME: CL_INVALID_KERNEL_NAME;
    INVALID_MEM_OBJECT: CL_INVALID_MEM_OBJECT;
    INVALID_OPERATION: CL_INVALID_OPERATION;
    INVALID_PLATFORM: CL_INVALID_PLATFORM;
    INVALID_PROGRAM: CL_INVALID_PROGRAM;
    INVALID_PROGRAM_EXECUTABLE: CL_INVALID_PROGRAM_EXECUTABLE;
    INVALID_QUEUE: CL_INVALID_COMMAND_QUEUE CL_INVALID_DEVICE_QUEUE;
    INVALID_QUEUE_PROPERTIES: CL_INVALID_QUEUE_PROPERTIES;
    INVALID_SAMPLER: CL_INVALID_SAMPLER;
    INVALID_SPEC_ID: CL_INVALID_SPEC_ID;
    INVALID_VALUE: CL_INVALID_VALUE CL_INVALID_ARG_VALUE CL_INVALID_PROPERTY CL_INVALID_DEVICE_TYPE
        CL_INVALID_GLOBAL_OFFSET;
    INVALID_WORK_DIMENSION: CL_INVALID_WORK_DIMENSION;
    INVALID_WORK_GROUP_SIZE: CL_INVALID_WORK_GROUP_SIZE;
    INVALID_WORK_ITEM_SIZE: CL_INVALID_WORK_ITEM_SIZE;
    IN_EVENT_LIST_EXEC_STATUS: CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    MEM_OBJECT_ALLOCATION_FAILURE: CL_MEM_OBJECT_ALLOCATION_FAILURE;
    MISALIGNED_SUB_BUFFER_OFFSET: CL_MISALIGNED_SUB_BUFFER_OFFSET;
    OUT_OF_HOST_MEMORY: CL_OUT_OF_HOST_MEMORY;
    OUT_OF_RESOURCES: CL_OUT_OF_RESOURCES CL_MAP_FAILURE;
    OVERLAPPING_REGIONS: CL_MEM_COPY_OVERLAP;
    PROFILING_INFO_NOT_AVAILABLE: CL_PROFILING_INFO_NOT_AVAILABLE;
    PROGRAM_BUILD_FAILURE: CL_BUILD_PROGRAM_FAILURE CL_COMPILE_PROGRAM_FAILURE
        CL_INVALID_BUILD_OPTIONS CL_INVALID_COMPILER_OPTIONS;
    PROGRAM_LINK_FAILURE: CL_LINK_PROGRAM_FAILURE CL_INVALID_LINKER_OPTIONS;
    UNSUPPORTED_IMAGE_FORMAT: CL_IMAGE_FORMAT_NOT_SUPPORTED;
}
