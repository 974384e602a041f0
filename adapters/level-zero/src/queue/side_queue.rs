//! Runs a regular list in a lane's order where the driver cannot append it there.
//!
//! The list goes to a command queue. It starts with a wait for an event that the lane signals, and
//! ends with a signal that the lane waits for.

use crate::Context;
use crate::driver::{ZeQueue, is_closing};
use crate::lane::{LaneKind, Slot};
use crate::signal::{Pool, PoolKind, Signal};
use std::sync::Arc;
use ur_api::Result;
use ze_sys::*;

pub struct SideQueue {
    queue: ZeQueue,
    start: Arc<Signal>,
    end: Arc<Signal>,
}

impl SideQueue {
    /// Gives the empty `list` its first command.
    pub fn new(context: &Context, kind: LaneKind, list: ze_command_list_handle_t) -> Result<Self> {
        let devices = context.homes.iter().map(|device| device.raw).collect();
        let events =
            PoolKind { context: context.raw(), devices, counter_based: false, timestamps: false };
        let mut pool = Pool::new(events, Arc::default());
        let (start, end) = (pool.take(1)?, pool.take(2)?);
        let desc = ze_command_queue_desc_t {
            ordinal: kind.ordinal,
            index: kind.index,
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            ..Default::default()
        };
        // SAFETY: the handles are live; the result is ours.
        let queue = unsafe {
            call!(zeCommandListAppendWaitOnEvents(list, 1, &mut start.raw()))?;
            ZeQueue::adopt(create!(zeCommandQueueCreate(context.raw(), kind.device, &desc))?)
        };
        Ok(Self { queue, start, end })
    }

    /// The event that the list's last command must signal.
    pub fn end(&self) -> ze_event_handle_t {
        self.end.raw()
    }

    /// The queue may be a moment behind the list's last command.
    fn wait(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(zeCommandQueueSynchronize(self.queue.raw(), u64::MAX)) }
    }

    /// # Safety
    /// `list` must be the closed one of [`Self::new`], sound to run, and past its previous run.
    pub unsafe fn run(&self, mut list: ze_command_list_handle_t, slot: Slot) -> Result<()> {
        let (start, mut end) = (self.start.raw(), self.end.raw());
        self.wait()?;
        // The lane knows only of the last command here, so a failure must wait for those before.
        // SAFETY: the caller's promise; no queued command names the events.
        unsafe {
            call!(zeEventHostReset(start))?;
            call!(zeEventHostReset(end))?;
            Slot { signal: start, ..slot }.barrier()?;
            let no_fence = ze_fence_handle_t::NULL;
            call!(zeCommandQueueExecuteCommandLists(self.queue.raw(), 1, &mut list, no_fence))
                .inspect_err(|_| _ = call!(zeEventHostSynchronize(start, u64::MAX)))?;
        }
        Slot { count: 1, after: &raw mut end, ..slot }.barrier().inspect_err(|_| _ = self.wait())
    }
}

impl Drop for SideQueue {
    fn drop(&mut self) {
        if !is_closing() {
            let _ = self.wait().or_else(|_| self.wait());
        }
    }
}
