//! Queues, events and the commands that touch no memory of the host.

use super::{Context, Device, Error, Event, Handle, Owned, Queue, Result, check};
use opencl_sys::*;
use std::ptr::{null, null_mut};

/// Runs a function that ends with a wait list and the place for an event.
///
/// # Safety
/// If `command` succeeds, it must have put a new event in that place, unless the place is null.
pub(super) unsafe fn enqueue_with(
    after: &[Event],
    wants_event: bool,
    command: impl FnOnce(cl_uint, *const cl_event, *mut cl_event) -> cl_int,
) -> Result<Option<Owned<Event>>> {
    let list = if after.is_empty() { null() } else { after.as_ptr().cast() };
    let mut event = null_mut();
    check(command(after.len() as u32, list, if wants_event { &mut event } else { null_mut() }))?;
    // SAFETY: the caller's promise.
    wants_event.then(|| unsafe { Owned::create(|_| event) }).transpose()
}

impl Context {
    pub fn new(device: &Device) -> Result<Owned<Self>> {
        let create = next!(clCreateContext);
        // SAFETY: the list has one live device, and the result is ours.
        unsafe {
            Owned::create(|status| create(null(), 1, &device.raw(), None, null_mut(), status))
        }
    }
}

impl Queue {
    /// In order, and with profiling.
    pub fn new(context: &Context, device: &Device) -> Result<Owned<Self>> {
        let create = next!(clCreateCommandQueueWithProperties);
        let properties = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0];
        // SAFETY: the properties are terminated, and the result is ours.
        unsafe {
            Owned::create(|status| create(context.raw(), device.raw(), properties.as_ptr(), status))
        }
    }

    /// It ends after the events, or with none, after all earlier work of the queue.
    pub fn marker(&self, after: &[Event]) -> Result<Owned<Event>> {
        let marker = next!(clEnqueueMarkerWithWaitList);
        // SAFETY: it makes an event.
        let event = unsafe {
            enqueue_with(after, true, |count, list, event| marker(self.raw(), count, list, event))
        };
        event?.ok_or(Error(CL_OUT_OF_RESOURCES))
    }

    pub fn flush(&self) -> Result {
        // SAFETY: the queue is live.
        check(unsafe { next!(clFlush)(self.raw()) })
    }

    pub fn finish(&self) -> Result {
        // SAFETY: the queue is live.
        check(unsafe { next!(clFinish)(self.raw()) })
    }
}

/// It fails if it is dropped before it has ended.
pub struct UserEvent {
    event: Owned<Event>,
    status: cl_int,
}

impl UserEvent {
    pub fn new(context: &Context) -> Result<Self> {
        let create = next!(clCreateUserEvent);
        // SAFETY: the result is ours.
        let event = unsafe { Owned::create(|status| create(context.raw(), status)) }?;
        Ok(Self { event, status: CL_OUT_OF_RESOURCES })
    }

    pub fn event(&self) -> &Event {
        &self.event
    }

    pub fn end(mut self, outcome: Result) {
        self.status = outcome.err().map_or(CL_COMPLETE, |error| error.0);
    }
}

impl Drop for UserEvent {
    fn drop(&mut self) {
        if let Some(set) = super::table().clSetUserEventStatus {
            // SAFETY: it is a live user event.
            unsafe { set(self.event.raw(), self.status) };
        }
    }
}

impl Event {
    pub fn wait(&self) -> Result {
        // SAFETY: the list has one live event.
        check(unsafe { next!(clWaitForEvents)(1, &self.raw()) })
    }

    fn status(&self) -> Result<cl_int> {
        Ok(self.info(CL_EVENT_COMMAND_EXECUTION_STATUS)?.number() as cl_int)
    }

    /// With success or with a failure.
    pub fn has_ended(&self) -> bool {
        self.status().is_ok_and(|status| status <= CL_COMPLETE)
    }

    /// An event of which the driver cannot tell has not ended, and is not pending either.
    pub fn is_pending(&self) -> bool {
        self.status().is_ok_and(|status| status > CL_COMPLETE)
    }
}
