//! Calls on events.

use super::{ClContext, ClEvent, api};
use opencl_sys::*;
use rur_adapter_common::leaked;
use std::ffi::c_void;
use std::ptr::null_mut;
use ur_api::sys::Backend;
use ur_api::{Error, Result};

impl ClEvent {
    /// One of `CL_COMPLETE` to `CL_QUEUED`, or a negative error.
    pub fn status(&self) -> Result<cl_int> {
        let mut status: cl_int = 0;
        let (name, value) = (CL_EVENT_COMMAND_EXECUTION_STATUS, (&raw mut status).cast());
        // SAFETY: the event is live, and `value` has the size stated.
        unsafe {
            call!(api(), clGetEventInfo(self.raw(), name, size_of::<cl_int>(), value, null_mut()))
        }?;
        Ok(status)
    }

    /// The status of a command that has called back, which a driver may do just before it shows it.
    pub fn final_status(&self) -> Result<cl_int> {
        loop {
            match self.status()? {
                status if status <= CL_COMPLETE => return Ok(status),
                _ => std::thread::yield_now(),
            }
        }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(api(), clWaitForEvents(1, &self.raw())) }
    }

    /// Has the driver call `act` at `status`, with `value` and the status that it gives: negative
    /// after a failure. If it will not call, the value comes back.
    pub fn notify<T: Send + 'static>(
        &self,
        status: cl_int,
        value: T,
        act: fn(T, cl_int),
    ) -> Result<(), (Error, T)> {
        unsafe extern "C" fn run<T>(_: cl_event, status: cl_int, data: *mut c_void) {
            // SAFETY: `data` is the box made below, and the driver calls once.
            let (value, act) = *unsafe { Box::from_raw(data.cast::<(T, fn(T, cl_int))>()) };
            act(value, status);
        }
        let data = Box::into_raw(Box::new((value, act)));
        // SAFETY: the box goes to `run`, or back to us if the driver will not call.
        unsafe {
            call!(api(), clSetEventCallback(self.raw(), status, Some(run::<T>), data.cast()))
                .map_err(|error| (error, Box::from_raw(data).0))
        }
    }
}

/// Completes when it is dropped.
pub struct UserEvent(ClEvent);

impl UserEvent {
    pub fn new(context: &ClContext) -> Result<Self> {
        // SAFETY: the context is live; the result is ours.
        unsafe { Ok(Self(ClEvent::adopt(create!(api(), clCreateUserEvent(context.raw()))?))) }
    }

    pub fn event(&self) -> &ClEvent {
        &self.0
    }
}

impl Drop for UserEvent {
    fn drop(&mut self) {
        // SAFETY: it is a live user event.
        let set = || unsafe { call!(api(), clSetUserEventStatus(self.0.raw(), CL_COMPLETE)) };
        // The queue stands still for ever without it, and a lack of memory may pass.
        set().or_else(|_| set()).unwrap_or_else(|error| leaked(Backend::OPENCL, error));
    }
}
