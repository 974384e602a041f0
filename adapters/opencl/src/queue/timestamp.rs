//! A timestamp is the end of a marker on a queue that profiles, so it needs no device timer.
//!
//! Another marker, on a queue where nothing ever waits, has the time of the call: OpenCL tells when
//! a command was queued only once that has ended, and SYCL asks without waiting.

use super::{Queue, Slot, Submitted, create, flush, marker_on};
use crate::OpenCl;
use crate::driver::ClQueue;
use opencl_sys::cl_command_queue;
use std::sync::OnceLock;
use ur_api::Result;
use ur_api::adapter::Order;
use ur_api::sys::QueueFlags;

/// Two more queues of the device, made for the first timestamp that needs them. They are in order,
/// since they may be released with markers left, which costs Intel's CPU driver a worker otherwise.
#[derive(Default)]
pub(super) struct Clock {
    for_calls: OnceLock<ClQueue>,
    /// In place of a queue that does not profile.
    for_markers: OnceLock<ClQueue>,
}

impl Queue {
    fn beside(&self, place: &OnceLock<ClQueue>) -> Result<cl_command_queue> {
        if let Some(queue) = place.get() {
            return Ok(queue.raw());
        }
        let (queue, _) = create(&self.context, &self.device, QueueFlags::PROFILING_ENABLE)?;
        Ok(place.get_or_init(|| queue).raw())
    }

    /// Its first event is the marker of the call, and its last that of the timestamp.
    #[inline(never)]
    pub(super) fn submit_timestamp(&self, order: &Order<OpenCl>) -> Result<Submitted> {
        let profiles = self.flags.contains(QueueFlags::PROFILING_ENABLE);
        let aside = (!profiles).then(|| self.beside(&self.clock.for_markers)).transpose()?;
        let call = marker_on(self.beside(&self.clock.for_calls)?)?;
        let mut stamp = None;
        let cell = self.marker_cell()?;
        let (_, ticket) = self.submit(order, |chain| {
            chain.marker_cell = cell;
            chain.step(Slot::marker)?;
            if let Some(aside) = aside {
                chain.step_on(aside, Slot::marker)?;
            }
            stamp = Some(chain.latest().share()?);
            // Later work starts after the timestamp, and a wait for the queue covers it.
            aside.map_or(Ok(()), |_| chain.step(Slot::marker))
        })?;
        if let Some(aside) = aside {
            // After a failure too: the queue waits for the other one now.
            self.start_work().and(flush(aside))?;
        }
        Ok(((Some(call), stamp), ticket))
    }
}
