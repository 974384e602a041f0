//! The OpenCL commands that make up one piece of work, each waiting for the one before.

use super::Stream;
use crate::driver::{ClCommand, ClContext, ClEvent, ClQueue, Enqueued, UserEvent, WaitList};
use crate::quirks::Completion;
use opencl_sys::CL_COMPLETE;
use ur_api::Result;

pub struct Chain<'a> {
    stream: &'a Stream,
    after: &'a WaitList<'a>,
    needs_event: bool,
    is_empty: bool,
    /// Only when there are several.
    first: Option<ClEvent>,
    last: Option<ClEvent>,
}

impl<'a> Chain<'a> {
    pub fn new(stream: &'a Stream, after: &'a WaitList<'a>, needs_event: bool) -> Self {
        Self { stream, after, needs_event, is_empty: true, first: None, last: None }
    }

    /// Whether the work has a wait list.
    pub fn waits(&self) -> bool {
        !self.after.is_empty()
    }

    /// Enqueues the last command, which makes an event only if one is needed.
    pub fn only(&mut self, enqueue: impl FnOnce(ClCommand) -> Enqueued) -> Result<()> {
        self.add(&self.stream.handle, self.needs_event || !self.is_empty, enqueue)
    }

    /// Enqueues one command of several.
    pub fn step(&mut self, enqueue: impl FnOnce(ClCommand) -> Enqueued) -> Result<()> {
        self.add(&self.stream.handle, true, enqueue)
    }

    /// A step that is not the first, and waits for `event` too.
    pub fn step_after(
        &mut self,
        event: &ClEvent,
        enqueue: impl FnOnce(ClCommand) -> Enqueued,
    ) -> Result<()> {
        self.step(|command| {
            let mut after = command.after.clone();
            after.push(event);
            enqueue(ClCommand { after: &after, ..command })
        })
    }

    /// A step on another queue of the context, during [`Self::detour`].
    pub fn step_on(
        &mut self,
        queue: &ClQueue,
        enqueue: impl FnOnce(ClCommand) -> Enqueued,
    ) -> Result<()> {
        self.add(queue, true, enqueue)
    }

    /// Gives `steps` on other queues their place in this one. Each queue must start before the next
    /// waits for it, so `steps` flushes its own.
    pub fn detour(&mut self, steps: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let stream = self.stream;
        let nothing = |command: ClCommand| stream.nothing(command);
        self.step(nothing).and_then(|()| stream.handle.flush())?;
        // After a failure too: whoever has waited for this queue may free the memory.
        steps(self).and(self.step(nothing).or_else(|_| self.step(nothing)))
    }

    /// Keeps later steps from the device until the host has seen the earlier ones end.
    pub fn wait_on_host(&mut self, context: &ClContext) -> Result<()> {
        let (stream, gate) = (self.stream, UserEvent::new(context)?);
        self.step(|command| stream.nothing(command))?;
        let reached = self.last.as_ref().expect("a step has an event").try_clone()?;
        self.step_after(gate.event(), |command| stream.nothing(command))?;
        stream.handle.flush()?;
        reached.notify(CL_COMPLETE, gate, |gate, _| drop(gate)).map_err(|(error, _)| error)
    }

    fn add(
        &mut self,
        queue: &ClQueue,
        wants_event: bool,
        enqueue: impl FnOnce(ClCommand) -> Enqueued,
    ) -> Result<()> {
        let command = ClCommand { queue, after: self.after, wants_event };
        let event = match &self.last {
            Some(last) => enqueue(ClCommand { after: &WaitList::from_iter([last]), ..command }),
            None => enqueue(command),
        }?;
        self.is_empty = false;
        let previous = std::mem::replace(&mut self.last, event);
        self.first = self.first.take().or(previous);
        Ok(())
    }

    /// Runs `steps`, and keeps the host memory that they use until the last of them has ended,
    /// even if a later one fails.
    pub fn holding<T: Send + 'static>(
        &mut self,
        mut memory: T,
        steps: impl FnOnce(&mut Self, &mut T) -> Result<()>,
    ) -> Result<()> {
        let result = steps(self, &mut memory);
        if let Some(last) = &self.last
            && let Err((_, memory)) = last.notify(CL_COMPLETE, memory, |memory, _| drop(memory))
            && self.stream.handle.flush().and_then(|()| Completion::wait_by_polling(last)).is_err()
        {
            // Nothing tells when the driver is done with it.
            std::mem::forget(memory);
        }
        result
    }

    /// The first command's event if there are several, and the last one's, if there is a command.
    pub fn into_events(self) -> Option<(Option<ClEvent>, Option<ClEvent>)> {
        (!self.is_empty).then_some((self.first, self.last))
    }
}
