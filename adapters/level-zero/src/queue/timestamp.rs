//! A timestamp is the end of a barrier whose event has times. Only some lanes' events have, so a
//! queue that does not profile passes through one more lane for it.

use super::Queue;
use crate::lane::{Lane, LaneKind, Slot};
use crate::{Event, LevelZero};
use ur_api::adapter::{Order, Work};
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result};

fn clock_of(queue: &Queue) -> Result<&Lane> {
    if let Some(lane) = queue.clock.get() {
        return Ok(lane);
    }
    let lane =
        queue.context.lane(LaneKind { timestamps: true, ..LaneKind::compute(&queue.device) })?;
    Ok(queue.clock.get_or_init(|| lane))
}

#[inline(never)]
pub(super) fn enqueue(
    queue: &Object<Queue>,
    order: &Order<LevelZero>,
) -> Result<Option<Ref<Event>>> {
    let route = queue.route(&Work::Timestamp, order)?;
    if queue.flags.contains(QueueFlags::PROFILING_ENABLE) {
        let submitted = queue.submit(route, order, |chain| chain.last(Slot::barrier))?;
        return Queue::conclude(queue, order, submitted);
    }
    let (clock, mut stamp) = (clock_of(queue)?, None);
    let queued = queue.device.properties.clock.read().ok().map(|(ticks, _)| ticks);
    let (mut ends, _) = queue.submit(route, order, |chain| {
        stamp = clock.append(&[chain.signal()?], true, Slot::barrier)?;
        chain.wait_for(stamp.clone());
        Ok(())
    })?;
    ends.first = stamp;
    Queue::conclude(queue, order, (ends, queued))
}
