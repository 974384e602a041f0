//! An OpenCL driver (ICD) for tests. `README.md` documents its configuration.
//!
//! Every handle is an `Object` of ours around a handle of the real driver. On an *idle* platform
//! (`driver=none`) there is nothing inside, and a forwarded call succeeds without happening.
//! This file holds what the library exports.

// Functions keep their OpenCL names.
#![allow(non_snake_case, non_camel_case_types)]

#[macro_use]
mod entry;

mod api;
mod config;
mod counters;
mod faults;
mod functions;
mod idle;
mod object;
mod platform;
mod profile;
mod query;
mod real;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use opencl_sys::{CL_PLATFORM_NOT_FOUND_KHR, cl_int, cl_platform_id, cl_uint};

use crate::functions::Function;
use crate::object::Kind;

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        if let Ok(config) = config::current() {
            faults::arm(config.faults.clone());
            faults::strike_at_load();
        }
    }
    at_load
};

// Tables point to the functions behind these three exports. The address of an export itself may
// resolve to libOpenCL's function of the same name, which would call back here for ever.

/// How an ICD loader finds the driver's platforms.
///
/// # Safety
/// `name` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: the caller's contract.
    match unsafe { text(name) } {
        Some("clIcdGetPlatformIDsKHR") => list_platforms as *mut c_void,
        Some("clGetPlatformInfo") => api::clGetPlatformInfo as *mut c_void,
        _ => null_mut(),
    }
}

/// Lists the configured platforms.
///
/// # Safety
/// As `clGetPlatformIDs`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clIcdGetPlatformIDsKHR(
    capacity: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    // SAFETY: the caller's contract.
    unsafe { list_platforms(capacity, platforms, count) }
}

/// Answers a platform query.
///
/// # Safety
/// As OpenCL states.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetPlatformInfo(
    platform: cl_platform_id,
    name: cl_uint,
    size: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    // SAFETY: the caller's contract.
    unsafe { api::clGetPlatformInfo(platform, name, size, value, size_ret) }
}

unsafe extern "C" fn list_platforms(
    capacity: cl_uint,
    platforms: *mut cl_platform_id,
    count: *mut cl_uint,
) -> cl_int {
    let handles: Vec<_> = platform::all().iter().map(|platform| platform.handle()).collect();
    // SAFETY: the caller gives room for `capacity` handles and a count, or null pointers.
    unsafe { entry::write_list(&handles, capacity, platforms, count) };
    if handles.is_empty() { CL_PLATFORM_NOT_FOUND_KHR } else { 0 }
}

/// Counts the unreleased objects of one kind, or of all kinds for null. An unknown kind gives -1.
///
/// # Safety
/// `kind` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rur_test_opencl_live(kind: *const c_char) -> i64 {
    // SAFETY: the caller's contract.
    match unsafe { text(kind) } {
        None => Kind::COUNTED.into_iter().map(|(kind, _)| counters::live(kind)).sum(),
        Some(name) => Kind::named(name).map_or(-1, counters::live),
    }
}

/// The length of the latest `CL_KERNEL_EXEC_INFO_SVM_PTRS` that a launch had.
#[unsafe(no_mangle)]
pub extern "C" fn rur_test_opencl_listed(_: *const c_char) -> i64 {
    counters::LISTED.load(std::sync::atomic::Ordering::Relaxed)
}

/// Counts the calls of one function, or of all for null. An unknown function gives -1.
///
/// # Safety
/// `function` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rur_test_opencl_calls(function: *const c_char) -> i64 {
    // SAFETY: the caller's contract.
    match unsafe { text(function) } {
        None => Function::ALL.iter().copied().map(counters::calls).sum(),
        Some(name) => Function::named(name).map_or(-1, counters::calls),
    }
}

/// Counts the calls that a correct program would not have made.
#[unsafe(no_mangle)]
pub extern "C" fn rur_test_opencl_violations() -> i64 {
    counters::violations()
}

/// Replaces the faults, which count calls from now. Returns 0, or -1 after printing why not.
///
/// # Safety
/// `faults` is null or a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rur_test_opencl_arm(faults: *const c_char) -> c_int {
    // SAFETY: the caller's contract.
    match config::parse_faults(unsafe { text(faults) }.unwrap_or("")) {
        Ok(faults) => {
            faults::arm(faults);
            0
        }
        Err(reason) => {
            complain(&reason);
            -1
        }
    }
}

/// Names the function that a fault last failed, or is null if none did since they were armed.
#[unsafe(no_mangle)]
pub extern "C" fn rur_test_opencl_failed() -> *const c_char {
    faults::last_failed().map_or(null(), |function| function.c_name().as_ptr())
}

unsafe fn text<'a>(text: *const c_char) -> Option<&'a str> {
    // SAFETY: the caller passes null or a C string.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().unwrap_or("(not UTF-8)"))
}

fn complain(message: &str) {
    use std::io::Write;
    // A closed standard error is no reason to panic inside a driver.
    let _ = writeln!(std::io::stderr(), "rur-test-opencl: {message}");
}
