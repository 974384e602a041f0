//! Older drivers lack `zeDeviceSynchronize`, so each of the device's queues is finished, and then
//! the lanes that released queues have left with work.

use super::Queue;
use crate::Device;
use crate::family::Family;
use crate::lane::{Lane, LaneKind};
use rur_adapter_common::roll::Roll;
use std::sync::Arc;
use ur_api::adapter::{self, DeviceWait};
use ur_api::{Object, Result};

static QUEUES: Roll<Queue> = Roll::new();

pub(super) fn enrol(queue: &Object<Queue>) {
    QUEUES.add(queue, &queue.presence, queue.device.lineage());
}

impl Device {
    /// A compute slice shares the copy engine with the rest of its tile.
    fn runs(&self, kind: &LaneKind) -> Result<bool> {
        let is_of_other_slice = self.is_slice()
            && kind.ordinal == self.properties.compute_engines.ordinal
            && !self.compute_indices().contains(&kind.index);
        Ok(!is_of_other_slice && self.contains(&**Self::find(kind.device)?))
    }
}

impl DeviceWait for Device {
    fn wait(&self) -> Result<()> {
        let wait = |lane: &Arc<Lane>| match self.runs(&lane.kind)? {
            true => lane.end()?.map_or(Ok(()), |end| end.wait()),
            false => Ok(()),
        };
        let mut waited = QUEUES.wait(self, adapter::Queue::finish);
        for family in Family::all() {
            waited = family.busy_lanes().iter().map(wait).fold(waited, Result::and);
            family.retired.collect();
        }
        waited
    }
}
