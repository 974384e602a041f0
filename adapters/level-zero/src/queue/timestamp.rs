//! A timestamp is the end of a barrier whose event has times. Only some lists' events have, so a
//! queue that does not profile passes through one more list for it.

use super::Queue;
use crate::command_list::{CommandList, ListKind};
use crate::{Event, LevelZero};
use ur_api::adapter::{Order, Work};
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result};

fn clock_of(queue: &Queue) -> Result<&CommandList> {
    if let Some(list) = queue.clock.get() {
        return Ok(list);
    }
    let list = queue
        .context
        .command_list(ListKind { timestamps: true, ..ListKind::compute(&queue.device) })?;
    Ok(queue.clock.get_or_init(|| list))
}

pub(super) fn enqueue(
    queue: &Object<Queue>,
    order: &Order<LevelZero>,
) -> Result<Option<Ref<Event>>> {
    let route = queue.route(&Work::Timestamp, order)?;
    if queue.flags.contains(QueueFlags::PROFILING_ENABLE) {
        let submitted = queue.submit(route, order, |chain| chain.last(|it| it.barrier()))?;
        return Queue::conclude(queue, order, submitted);
    }
    let (clock, mut stamp) = (clock_of(queue)?, None);
    let queued = queue.device.properties.clock.read().ok().map(|(ticks, _)| ticks);
    let (mut ends, _) = queue.submit(route, order, |chain| {
        stamp = clock.append(&[chain.signal()?], &[], true, |it| it.barrier())?;
        chain.wait_for(stamp.clone());
        Ok(())
    })?;
    ends.first = stamp;
    Queue::conclude(queue, order, (ends, queued))
}
