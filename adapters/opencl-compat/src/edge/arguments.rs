//! The kinds of argument that many of OpenCL's functions share.

use crate::driver::{Event, Owned, Raw, Result, Value, check, require};
use opencl_sys::*;
use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};

/// # Safety
/// `value` must be null or have `room` bytes, and `size` must be null or writable.
pub unsafe fn reply(answer: Value, room: usize, value: *mut c_void, size: *mut usize) -> Result {
    require(value.is_null() || room >= answer.0.len(), CL_INVALID_VALUE)?;
    // SAFETY: the caller's promise.
    unsafe {
        if !value.is_null() {
            value.cast::<u8>().copy_from(answer.0.as_ptr(), answer.0.len());
        }
        if !size.is_null() {
            size.write(answer.0.len());
        }
    }
    Ok(())
}

/// A list must be null exactly if it is empty, or else the call fails with `otherwise`.
///
/// # Safety
/// `first` must be null, or point to `count` values that last for the call.
pub unsafe fn list<'a, T>(first: *const T, count: usize, otherwise: cl_int) -> Result<&'a [T]> {
    require(first.is_null() == (count == 0), otherwise)?;
    // SAFETY: the caller's promise.
    Ok(if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } })
}

/// # Safety
/// As for [`list`], and the events must be live.
pub unsafe fn wait_list<'a>(count: cl_uint, first: *const cl_event) -> Result<&'a [Event]> {
    // SAFETY: the caller's promise, and an `Event` is a transparent handle.
    unsafe { list(first.cast(), count as usize, CL_INVALID_EVENT_WAIT_LIST) }
}

/// Null is empty.
///
/// # Safety
/// `text` must be null, or a C string that lasts for the call.
pub unsafe fn string<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    if text.is_null() { "".into() } else { unsafe { CStr::from_ptr(text) }.to_string_lossy() }
}

/// Ends a command that the layer has made of others.
///
/// # Safety
/// `place` must be null or writable.
pub unsafe fn deliver(event: Owned<Event>, blocking: cl_bool, place: *mut cl_event) -> Result {
    if blocking != CL_FALSE {
        event.wait()?;
    }
    if !place.is_null() {
        // SAFETY: the caller's promise.
        unsafe { place.write(event.into_raw()) };
    }
    Ok(())
}

/// Runs a function of the driver that returns an object, and has a place for its status.
pub fn made(create: impl FnOnce(*mut cl_int) -> Raw) -> Result<Raw> {
    let mut status = CL_SUCCESS;
    let object = create(&mut status);
    check(status).map(|()| object)
}
