//! What the shared USM code needs to know of contexts, queues and events.

use crate::driver::ClEvent;
use crate::{Context, Device, Event, OpenCl, Queue};
use opencl_sys::CL_COMPLETE;
use rur_adapter_common::pool::{Fence, Host};
use std::ffi::c_void;
use ur_api::adapter::Native;
use ur_api::sys::{QueueFlags, UsmAllocInfo};
use ur_api::{Answer, Object, Result, ensure};

impl Fence for ClEvent {
    /// A command may fail with one event of its wait list, before the others have ended.
    fn has_ended(&self) -> Result<bool> {
        let status = self.status()?;
        ensure!(status >= CL_COMPLETE, IN_EVENT_LIST_EXEC_STATUS, "the free's command has failed");
        Ok(status == CL_COMPLETE)
    }
}

impl Host<OpenCl> for Context {
    fn ask_driver(&self, memory: *const c_void, query: UsmAllocInfo) -> Result<Answer> {
        self.describe_foreign(memory, query)
    }

    fn first_device(&self) -> &Object<Device> {
        &self.devices[0]
    }

    fn check_member(&self, device: &Device) -> Result<()> {
        self.check_has(device)
    }

    fn seat(queue: &Queue) -> (&Object<Self>, &Object<Device>, bool) {
        let reorders = queue.flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        (&queue.context, &queue.device, !reorders)
    }

    fn identity_of(event: &Event) -> usize {
        event.raw() as usize
    }

    fn fence(event: &Event) -> Result<impl Fence + 'static> {
        event.start()?;
        // SAFETY: the event is live.
        unsafe { ClEvent::import(Native { handle: event.raw() as usize, owned: false }) }
    }
}
