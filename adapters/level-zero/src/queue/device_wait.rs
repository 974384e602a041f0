//! Older drivers lack `zeDeviceSynchronize`, so each of the device's queues is finished, and then
//! the lists that released queues have left with work.

use super::Queue;
use crate::Device;
use crate::command_list::{CommandList, ListKind};
use crate::family::Family;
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
    fn runs(&self, kind: &ListKind) -> Result<bool> {
        let is_of_other_slice = self.is_slice()
            && kind.ordinal == self.properties.compute_engines.ordinal
            && !self.compute_indices().contains(&kind.index);
        Ok(!is_of_other_slice && self.contains(&**Self::find(kind.device.native())?))
    }
}

impl DeviceWait for Device {
    fn wait(&self) -> Result<()> {
        let wait = |list: &Arc<CommandList>| match self.runs(&list.kind)? {
            true => list.end()?.map_or(Ok(()), |end| end.wait()),
            false => Ok(()),
        };
        let mut waited = QUEUES.wait(self, adapter::Queue::finish);
        for family in Family::all() {
            waited = family.busy_lists().iter().map(wait).fold(waited, Result::and);
            family.retired.collect();
        }
        waited
    }
}
