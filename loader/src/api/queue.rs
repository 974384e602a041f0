use super::error::Result;
use super::handle::Owned;
use crate::{Context, Device};
use std::sync::Arc;
use ur_api::sys::{QueueFlags, QueueHandle, QueueProperties};

/// Runs copies and kernels on one device. Dropping it does not wait for them.
#[derive(Clone, Debug)]
pub struct Queue(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    handle: Owned<QueueHandle>,
    context: Context,
    device: Device,
}

/// How a queue works. The default is in order, without profiling.
#[derive(Clone, Copy, Debug, Default)]
pub struct QueueOptions(QueueFlags);

impl QueueOptions {
    /// Commands wait only for the events that they are given. Copies wait for nothing.
    #[must_use]
    pub fn out_of_order(self) -> Self {
        Self(self.0 | QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE)
    }

    /// Events know their [`duration`](crate::Event::duration).
    #[must_use]
    pub fn profiling(self) -> Self {
        Self(self.0 | QueueFlags::PROFILING_ENABLE)
    }
}

impl Queue {
    /// A queue that runs its commands in order.
    pub fn new(context: &Context, device: &Device) -> Result<Self> {
        Self::with_options(context, device, QueueOptions::default())
    }

    /// A queue that works as `options` say.
    pub fn with_options(context: &Context, device: &Device, options: QueueOptions) -> Result<Self> {
        context.check_has(device)?;
        let properties = QueueProperties { flags: options.0, ..Default::default() };
        // SAFETY: the arguments are live, and the call gives a reference.
        let handle = unsafe {
            Owned::create(|out| {
                call!(urQueueCreate(context.handle(), device.handle(), &properties, out))
            })
        }?;
        Ok(Self(Arc::new(Inner { handle, context: context.clone(), device: device.clone() })))
    }

    /// The context whose memory and kernels it takes.
    pub fn context(&self) -> &Context {
        &self.0.context
    }

    /// The device that runs its commands.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Blocks until every command so far has ended.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is live.
        unsafe { call!(urQueueFinish(self.handle())) }
    }

    pub(super) fn handle(&self) -> QueueHandle {
        self.0.handle.get()
    }
}
