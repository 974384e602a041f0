//! Calls on queues.

use super::{ClContext, ClDevice, ClEvent, ClQueue, Version, api, queue_hook};
use opencl_sys::*;
use smallvec::SmallVec;
use std::marker::PhantomData;
use std::ptr::null;
use ur_api::{Result, error};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct QueueProperties {
    pub bits: cl_command_queue_properties,
    /// Of `cl_khr_priority_hints`.
    pub priority: Option<cl_uint>,
}

#[derive(Clone, Default)]
pub struct WaitList<'a>(SmallVec<[cl_event; 16]>, PhantomData<&'a ClEvent>);

impl<'a> WaitList<'a> {
    pub fn push(&mut self, event: &'a ClEvent) {
        self.0.push(event.raw());
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> FromIterator<&'a ClEvent> for WaitList<'a> {
    fn from_iter<I: IntoIterator<Item = &'a ClEvent>>(events: I) -> Self {
        Self(events.into_iter().map(ClEvent::raw).collect(), PhantomData)
    }
}

/// A command that is about to be enqueued: the parameters that every `clEnqueue*` function has.
#[derive(Clone, Copy)]
pub struct ClCommand<'a> {
    pub queue: &'a ClQueue,
    pub after: &'a WaitList<'a>,
    pub wants_event: bool,
}

/// The command's event, if one was wanted.
pub type Enqueued = Result<Option<ClEvent>>;

impl ClCommand<'_> {
    /// Calls `enqueue` with the queue, the wait list, and the place for an event.
    ///
    /// # Safety
    /// If `enqueue` succeeds, it must have put a new event in a place that is not null.
    pub unsafe fn run(
        self,
        enqueue: impl FnOnce(cl_command_queue, cl_uint, *const cl_event, *mut cl_event) -> Result<()>,
    ) -> Enqueued {
        let (after, mut event) = (&self.after.0, std::ptr::null_mut());
        let first = if after.is_empty() { null() } else { after.as_ptr() };
        let out = if self.wants_event { &raw mut event } else { std::ptr::null_mut() };
        enqueue(self.queue.raw(), after.len() as cl_uint, first, out)?;
        match (self.wants_event, event.is_null()) {
            (false, _) => Ok(None),
            (true, true) => Err(error!(OUT_OF_RESOURCES, "the driver gave no event")),
            // SAFETY: the caller's promise.
            (true, false) => Ok(Some(unsafe { ClEvent::adopt(event) })),
        }
    }

    /// Ends after its wait list or, if that is empty, after all earlier work of its queue.
    pub fn marker(self) -> Enqueued {
        // SAFETY: the command borrows its handles.
        unsafe { enqueue!(api(), self, clEnqueueMarkerWithWaitList()) }
    }

    pub fn barrier(self) -> Enqueued {
        // SAFETY: the command borrows its handles.
        unsafe { enqueue!(api(), self, clEnqueueBarrierWithWaitList()) }
    }
}

impl ClQueue {
    /// `version` is the device's.
    pub fn new(
        context: &ClContext,
        device: &ClDevice,
        version: Version,
        QueueProperties { bits, priority }: QueueProperties,
    ) -> Result<Self> {
        let mut list = vec![CL_QUEUE_PROPERTIES.into(), bits];
        list.extend(priority.iter().flat_map(|it| [CL_QUEUE_PRIORITY_KHR, (*it).into()]));
        list.push(0);
        let takes_list = version.min(device.platform.version()) >= Version(2, 0);
        let (context, id) = (context.raw(), device.raw());
        // SAFETY: the handles are live and the properties terminated; the result is ours.
        queue_hook::as_own(|| unsafe {
            let made = match takes_list {
                true => {
                    create!(api(), clCreateCommandQueueWithProperties(context, id, list.as_ptr()))
                }
                false => create!(api(), clCreateCommandQueue(context, id, bits)),
            };
            made.map(|raw| Self::adopt(raw))
        })
    }

    /// Enqueues a marker after all earlier work, and starts it.
    pub fn marker(&self) -> Result<ClEvent> {
        let command = ClCommand { queue: self, after: &WaitList::default(), wants_event: true };
        let marker = command.marker()?.expect("an event was wanted");
        self.flush().map(|()| marker)
    }

    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(api(), clFlush(self.raw())) }
    }

    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(api(), clFinish(self.raw())) }
    }
}
