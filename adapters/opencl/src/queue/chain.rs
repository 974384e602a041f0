//! The OpenCL commands that make up one piece of work, each waiting for the one before.

use crate::driver::{ClEvent, api};
use opencl_sys::{CL_COMPLETE, cl_command_queue, cl_event, cl_mem, cl_uint};
use std::ptr::{null, null_mut};
use ur_api::Result;

/// The parameters that every `clEnqueue*` function has.
#[derive(Clone, Copy)]
pub struct Slot {
    pub queue: cl_command_queue,
    pub count: cl_uint,
    pub after: *const cl_event,
    pub event: *mut cl_event,
}

impl Slot {
    /// Ends after the slot's events or, if it has none, after all earlier work of its queue.
    pub(super) fn marker(self) -> Result<()> {
        // SAFETY: a slot's handles are live.
        unsafe { enqueue!(api(), self, clEnqueueMarkerWithWaitList()) }
    }
}

pub struct Chain<'a> {
    queue: cl_command_queue,
    after: &'a [cl_event],
    needs_event: bool,
    is_empty: bool,
    /// Only when there are several.
    first: Option<ClEvent>,
    last: Option<ClEvent>,
    /// Not null if markers need [the help](super::timed_markers) of a fill to have times.
    pub(super) marker_cell: cl_mem,
}

impl<'a> Chain<'a> {
    /// The queue and the events must stay alive as long as the chain.
    #[inline]
    pub fn new(queue: cl_command_queue, after: &'a [cl_event], needs_event: bool) -> Self {
        Self {
            queue,
            after,
            needs_event,
            is_empty: true,
            first: None,
            last: None,
            marker_cell: null_mut(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Enqueues work of one command, which makes an event only if one is needed.
    #[inline]
    pub fn only(&mut self, enqueue: impl FnOnce(Slot) -> Result<()>) -> Result<()> {
        self.add(self.queue, self.needs_event, enqueue)
    }

    pub fn marker(&mut self) -> Result<()> {
        self.only(Slot::marker)
    }

    /// The event of the latest command, which must have been a step.
    pub fn latest(&self) -> &ClEvent {
        self.last.as_ref().expect("a step has an event")
    }

    /// Enqueues one command of several.
    pub fn step(&mut self, enqueue: impl FnOnce(Slot) -> Result<()>) -> Result<()> {
        self.add(self.queue, true, enqueue)
    }

    /// A step that is a marker, and waits for `events` alone. They must be live.
    pub(super) fn marker_after(&mut self, events: &[cl_event]) -> Result<()> {
        // In a chain of its own, so that a fill which times it waits for them too.
        let mut own = Chain::new(self.queue, events, true);
        own.marker_cell = self.marker_cell;
        own.marker()?;
        self.is_empty = false;
        let previous = std::mem::replace(&mut self.last, own.last);
        self.first = self.first.take().or(previous);
        Ok(())
    }

    /// Enqueues one command of several on another queue of the context.
    pub fn step_on(
        &mut self,
        queue: cl_command_queue,
        enqueue: impl FnOnce(Slot) -> Result<()>,
    ) -> Result<()> {
        self.add(queue, true, enqueue)
    }

    #[inline]
    fn add(
        &mut self,
        queue: cl_command_queue,
        keep: bool,
        enqueue: impl FnOnce(Slot) -> Result<()>,
    ) -> Result<()> {
        let previous = self.last.as_ref().map(ClEvent::raw);
        let after = if previous.is_some() { previous.as_slice() } else { self.after };
        let mut event = null_mut();
        let slot = Slot {
            queue,
            count: after.len() as cl_uint,
            after: if after.is_empty() { null() } else { after.as_ptr() },
            event: if keep { &raw mut event } else { null_mut() },
        };
        enqueue(slot)?;
        self.is_empty = false;
        if keep {
            // SAFETY: the driver has just made it for us.
            let mut event = unsafe { ClEvent::adopt(event) };
            if !self.marker_cell.is_null() {
                event = super::timed_markers::with_times(event, self.marker_cell, slot);
            }
            let previous = self.last.replace(event);
            self.first = self.first.take().or(previous);
        }
        Ok(())
    }

    /// Runs `steps`, and keeps the host memory that they use until the last of them has ended,
    /// even if a later one fails.
    pub fn holding<T: Send>(
        &mut self,
        mut memory: T,
        steps: impl FnOnce(&mut Self, &mut T) -> Result<()>,
    ) -> Result<()> {
        let result = steps(self, &mut memory);
        if let Some(last) = &self.last
            && let Err((_, memory)) = last.notify(CL_COMPLETE, memory, drop)
            && last.poll().is_err()
        {
            // Nothing tells when the driver is done with it.
            std::mem::forget(memory);
        }
        result
    }

    /// The first command's event if there are several, and the last one's.
    #[inline]
    pub fn into_events(self) -> (Option<ClEvent>, Option<ClEvent>) {
        (self.first, self.last)
    }
}
