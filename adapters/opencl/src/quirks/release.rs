//! The end of an out-of-order queue on a driver with [`Quirk::LostWorkers`].

use super::Quirk;
use crate::Device;
use crate::driver::{ClEvent, ClQueue, api};
use opencl_sys::CL_COMPLETE;
use rur_adapter_common::host_tasks::{Gate, Waiting};
use ur_api::adapter::Native;
use ur_api::{Object, Ref, Result};

/// It costs nothing where the queue's work has ended, so there it guards every driver.
pub fn finish_before_release(queue: &ClQueue) {
    // SAFETY: the queue is live.
    let finish = || unsafe { call!(api(), clFinish(queue.raw())) };
    // A failure, such as a lack of memory, may pass.
    _ = finish().or_else(|_| finish());
}

struct Kept {
    queue: ClQueue,
    /// The driver does not keep a sub-device alive.
    _device: Ref<Device>,
}

impl Gate for Kept {
    fn has_failed(&self) -> bool {
        false
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        finish_before_release(&self.queue);
    }
}

/// For a queue whose work ends with `marker`. A release does not wait, so another thread does.
pub fn keep_until_finished(
    queue: &ClQueue,
    device: &Object<Device>,
    marker: &ClEvent,
) -> Result<()> {
    if !device.has(Quirk::LostWorkers) {
        return Ok(());
    }
    // SAFETY: the queue is live.
    let own = unsafe { ClQueue::import(Native { handle: queue.raw() as usize, owned: false }) }?;
    let waiting = Waiting::new(None, Kept { queue: own, _device: device.share() })?;
    marker.notify(CL_COMPLETE, waiting, Waiting::start).map_err(|(error, _)| error)
}
