//! Runs a regular list in an immediate list's order where the driver cannot append it there.
//!
//! The regular list goes to a command queue. It starts with a wait for an event that the immediate
//! list signals, and ends with a signal that the immediate list waits for.

use super::{
    Append, ZeCommandList, ZeContext, ZeDevice, ZeEvent, ZeEventPool, ZeQueue, is_closing,
};
use ur_api::Result;
use ze_sys::*;

pub struct SideQueue {
    queue: ZeQueue,
    start: ZeEvent,
    end: ZeEvent,
}

impl SideQueue {
    /// A queue and its list, which has its first command. `events` must not be counter-based.
    pub fn with_list(
        context: &ZeContext,
        device: ZeDevice,
        (ordinal, index): (u32, u32),
        mut events: ZeEventPool,
    ) -> Result<(Self, ZeCommandList)> {
        let (start, end) = (events.create_event()?, events.create_event()?);
        let list = ZeCommandList::regular(context, device, ordinal, false)?;
        // SAFETY: the handles are live, and nothing of the list runs yet.
        unsafe { call!(zeCommandListAppendWaitOnEvents(list.raw(), 1, &mut start.raw())) }?;
        Ok((Self { queue: ZeQueue::new(context, device, (ordinal, index))?, start, end }, list))
    }

    /// The event that the list's last command must signal.
    pub fn end(&self) -> &ZeEvent {
        &self.end
    }

    /// The queue may be a moment behind the list's last command.
    fn wait(&self) -> Result<()> {
        self.queue.synchronize(u64::MAX).map(drop)
    }

    /// # Safety
    /// As for [`Append::run_list`]. `list` must be that of [`Self::with_list`], and `self` must live
    /// until the command ends. `append` must not be of a command that is still held back.
    pub unsafe fn run(&self, mut list: ze_command_list_handle_t, append: Append) -> Result<()> {
        let (start, end) = (self.start.raw(), self.end.raw());
        self.wait()?;
        let opening = Append { signal: start, ..append };
        let closing =
            Append { list: append.list, signal: append.signal, after: &mut [end], held: None };
        // The caller knows only of the last command here, so a failure must wait for those before.
        // SAFETY: the caller's promise; no queued command names the events.
        unsafe {
            call!(zeEventHostReset(start))?;
            call!(zeEventHostReset(end))?;
            opening.barrier()?;
            let no_fence = ze_fence_handle_t::NULL;
            call!(zeCommandQueueExecuteCommandLists(self.queue.raw(), 1, &mut list, no_fence))
                .inspect_err(|_| _ = self.start.wait(u64::MAX))?;
        }
        closing.barrier().inspect_err(|_| _ = self.wait())
    }
}

impl Drop for SideQueue {
    fn drop(&mut self) {
        if !is_closing() {
            let _ = self.wait().or_else(|_| self.wait());
        }
    }
}
