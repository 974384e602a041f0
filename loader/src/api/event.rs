use super::error::Result;
use super::handle::Owned;
use crate::Queue;
use std::ptr::null_mut;
use std::time::Duration;
use ur_api::ensure;
use ur_api::sys::{EventHandle, EventInfo, EventStatus, ProfilingInfo};

/// A command that has been queued. Dropping it neither waits nor cancels.
#[derive(Debug)]
pub struct Event {
    pub(super) handle: Owned<EventHandle>,
    pub(super) queue: Queue,
}

impl Event {
    /// Blocks until the command has ended.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: a list of one live event.
        unsafe { call!(urEventWait(1, &self.handle.get())) }
    }

    /// Whether the command has ended. It is an error if it has failed.
    pub fn is_complete(&self) -> Result<bool> {
        let (query, mut status) = (EventInfo::COMMAND_EXECUTION_STATUS, EventStatus::QUEUED);
        let (room, place) = (size_of_val(&status), (&raw mut status).cast());
        // SAFETY: the event is live, and `place` has `room` bytes.
        unsafe { call!(urEventGetInfo(self.handle.get(), query, room, place, null_mut())) }?;
        ensure!(status != EventStatus::ERROR, IN_EVENT_LIST_EXEC_STATUS, "the command has failed");
        Ok(status == EventStatus::COMPLETE)
    }

    /// Waits for the command, and says how long the device ran it. The queue needs
    /// [profiling](crate::QueueOptions::profiling).
    pub fn duration(&self) -> Result<Duration> {
        self.wait()?;
        let start = self.nanoseconds(ProfilingInfo::COMMAND_START)?;
        let end = self.nanoseconds(ProfilingInfo::COMMAND_END)?;
        Ok(Duration::from_nanos(end.saturating_sub(start)))
    }

    fn nanoseconds(&self, moment: ProfilingInfo) -> Result<u64> {
        let mut time = 0u64;
        let (event, room, place) = (self.handle.get(), size_of_val(&time), (&raw mut time).cast());
        // SAFETY: the event is live, and `place` has `room` bytes.
        unsafe { call!(urEventGetProfilingInfo(event, moment, room, place, null_mut())) }?;
        Ok(time)
    }
}
