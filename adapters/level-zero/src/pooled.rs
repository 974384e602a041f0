//! What the shared USM code needs to know of contexts, queues and events.

use crate::signal::Signal;
use crate::{Context, Device, Event, LevelZero, Queue};
use rur_adapter_common::pool::{Fence, Host};
use std::ffi::c_void;
use std::sync::Arc;
use ur_api::sys::{QueueFlags, UsmAllocInfo};
use ur_api::{Answer, Object, Result};

struct End(Arc<Signal>);

impl Fence for End {
    fn has_ended(&self) -> Result<bool> {
        Ok(self.0.is_over())
    }
}

impl Host<LevelZero> for Context {
    fn ask_driver(&self, memory: *const c_void, query: UsmAllocInfo) -> Result<Answer> {
        self.describe_foreign(memory, query)
    }

    fn first_device(&self) -> &Object<Device> {
        &self.devices[0]
    }

    fn check_member(&self, device: &Device) -> Result<()> {
        self.home_of(device).map(drop)
    }

    fn seat(queue: &Queue) -> (&Object<Self>, &Object<Device>, bool) {
        let reorders = queue.flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        (&queue.context, &queue.device, !reorders)
    }

    fn identity_of(event: &Event) -> usize {
        Arc::as_ptr(&event.signal).addr()
    }

    fn fence(event: &Event) -> Result<impl Fence + 'static> {
        Ok(End(event.signal.clone()))
    }
}
