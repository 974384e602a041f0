//! Most launches only follow the earlier commands of their lane, and need no chain.

use super::{Queue, Route};
use crate::kernel::Armed;
use crate::{Event, LevelZero};
use ur_api::adapter::Order;
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result};

/// # Safety
/// The kernel must be sound to run with its arguments.
#[inline(always)]
pub(super) unsafe fn launch(
    queue: &Object<Queue>,
    armed: Armed,
    order: &Order<LevelZero>,
) -> Result<Option<Ref<Event>>> {
    let profiles = queue.flags.contains(QueueFlags::PROFILING_ENABLE);
    if !profiles && queue.imported.is_none() && !armed.has_buffers() {
        let lanes = queue.lanes.lock();
        if let Some(lane) = lanes.straight_ahead()
            && (order.after.iter())
                .all(|event| lane.has_signalled(&event.signal) || event.signal.is_known_set())
        {
            // SAFETY: the caller's promise.
            let end = lane.append(&[], order.wants_event, |slot| unsafe { armed.append(slot) })?;
            drop(lanes);
            return Ok(end.map(|end| Event::new(end, None, queue.share(), order.command)));
        }
    }
    // SAFETY: the caller's promise.
    unsafe { launch_in_a_chain(queue, armed, order) }
}

/// # Safety
/// As for [`launch`].
#[inline(never)]
unsafe fn launch_in_a_chain(
    queue: &Object<Queue>,
    armed: Armed,
    order: &Order<LevelZero>,
) -> Result<Option<Ref<Event>>> {
    // SAFETY: the caller's promise.
    let submitted = queue.submit(Route::Compute, order, |chain| unsafe { armed.launch(chain) })?;
    Queue::conclude(queue, order, submitted)
}
