//! OpenCL has no wait for a device, so each of its queues is finished. Work goes on after its
//! queue and its context are released; a marker behind it is then kept until it calls back.

use super::{Queue, marker_on};
use crate::driver::{ClEvent, api};
use crate::quirks::{finish_before_release, keep_until_finished};
use crate::{Context, Device};
use opencl_sys::CL_COMPLETE;
use rur_adapter_common::roll::{Remains, Roll};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use ur_api::adapter::{self, DeviceWait};
use ur_api::{Object, Result};

const PAUSE: Duration = Duration::from_micros(200);

static QUEUES: Roll<Queue> = Roll::new();

pub(super) fn enrol(queue: &Object<Queue>) {
    let device: &Device = &queue.device;
    let lineage = std::iter::successors(Some(device), |it| it.parent.as_deref().map(|it| &**it));
    QUEUES.add(queue, &queue.presence, lineage);
}

impl Queue {
    /// Call it at the queue's end.
    pub(super) fn leave_roll(&self) {
        let is_shared = self.is_shared.load(Relaxed);
        let has_ended = || {
            if !self.in_order {
                finish_before_release(&self.raw, &self.device);
            }
        };
        if self.progress.lock().gauge().is_idle() && !is_shared {
            return has_ended();
        }
        let mark = || -> Result<()> {
            let marker = Arc::new(marker_on(self.raw())?);
            if !is_shared && marker.status()? == CL_COMPLETE {
                has_ended();
                return Ok(());
            }
            marker.notify(CL_COMPLETE, marker.clone(), drop).map_err(|(error, _)| error)?;
            self.presence.leave(Arc::<ClEvent>::downgrade(&marker));
            if self.in_order {
                Ok(())
            } else {
                keep_until_finished(&self.raw, &self.device, &marker)
            }
        };
        // A failure, such as a lack of memory, may pass.
        if mark().or_else(|_| mark()).is_err() {
            // SAFETY: the queue is still live.
            _ = unsafe { call!(api(), clFinish(self.raw())) };
            has_ended();
        }
    }
}

impl Remains for ClEvent {
    /// It polls: Intel's CPU driver may lose a thread in its own wait, and PoCL 3.1 never calls back
    /// for a marker that has failed.
    fn wait(&self) -> Result<()> {
        while self.status()? > CL_COMPLETE {
            std::thread::sleep(PAUSE);
        }
        Ok(())
    }
}

impl ClEvent {
    /// Like [`Self::wait`], for a marker that has been flushed. One that has failed has ended too.
    pub fn wait_for_end(&self) -> Result<()> {
        self.wait().or_else(|_| Remains::wait(self))
    }
}

/// Waits for the work so far, native code's too, on rur's queues in the driver's context. Of
/// released queues only the device is known, so it waits for other contexts' as well.
pub fn wait_for_native_context(context: &Context) -> Result<()> {
    let wait = |queue: &Queue| match queue.context.raw() == context.raw() {
        true => marker_on(queue.raw())?.wait_for_end(),
        false => Ok(()),
    };
    context.devices.iter().try_for_each(|device| QUEUES.wait::<Device>(device, wait))
}

impl DeviceWait for Device {
    fn wait(&self) -> Result<()> {
        QUEUES.wait(self, adapter::Queue::finish)
    }
}
