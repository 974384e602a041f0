//! `zeDeviceSynchronize` is not on every driver, and covers no compute slice alone. So each of the device's queues is finished, and then
//! the lists that released queues have left with work.

use super::Queue;
use crate::Device;
use crate::command_list::{LISTS, ListKind};
use rur_adapter_common::sync::registry::QueueRegistry;
use std::sync::Arc;
use ur_api::adapter::{self, DeviceWait};
use ur_api::object::WeakRef;
use ur_api::{Object, Result};

static QUEUES: QueueRegistry<WeakRef<Queue>> = QueueRegistry::new();

pub(super) fn enrol(queue: &Object<Queue>) {
    QUEUES.add(queue.entry.get_or_init(|| Arc::new(queue.downgrade())));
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
        let is_ours = |queue: &Queue| queue.device.lineage().any(|it| std::ptr::eq(it, self));
        let finished = QUEUES.wait(|queue| {
            let queue = queue.upgrade().filter(|queue| is_ours(queue));
            queue.map_or(Ok(()), |queue| adapter::Queue::finish(&**queue))
        });
        finished.and(LISTS.wait(|list| match !list.is_known_idle() && self.runs(&list.kind)? {
            true => list.timeline.wait(),
            false => Ok(()),
        }))
    }
}
