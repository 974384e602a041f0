//! Most launches and copies only follow the earlier commands of their lane, and need no chain.

use super::{Queue, Route, usm};
use crate::kernel::Armed;
use crate::lane::Slot;
use crate::{Event, LevelZero};
use std::ffi::c_void;
use ur_api::adapter::{Order, Work};
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result};

type Enqueued = Result<Option<Ref<Event>>>;

/// Appends one command that does not block. `None` if it needs a chain.
#[inline(always)]
fn straight_ahead(
    queue: &Object<Queue>,
    order: &Order<LevelZero>,
    command: impl FnOnce(Slot) -> Result<()>,
) -> Option<Enqueued> {
    if queue.flags.contains(QueueFlags::PROFILING_ENABLE) || queue.imported.is_some() {
        return None;
    }
    let lanes = queue.lanes.lock();
    let lane = lanes.straight_ahead()?;
    let is_behind =
        |it: &&Object<Event>| lane.has_signalled(&it.signal) || it.signal.is_known_set();
    if !order.after.iter().all(is_behind) {
        return None;
    }
    let end = lane.append(&[], order.wants_event, command);
    drop(lanes);
    Some(end.map(|end| end.map(|end| Event::new(end, None, queue.share(), order.command))))
}

/// # Safety
/// The kernel must be sound to run with its arguments.
#[inline(always)]
pub(super) unsafe fn launch(
    queue: &Object<Queue>,
    armed: Armed,
    order: &Order<LevelZero>,
) -> Enqueued {
    // SAFETY: the caller's promise.
    unsafe {
        if !armed.has_buffers()
            && let Some(enqueued) = straight_ahead(queue, order, |slot| armed.append(slot))
        {
            return enqueued;
        }
        launch_in_a_chain(queue, armed, order)
    }
}

/// # Safety
/// As for [`launch`].
#[inline(never)]
unsafe fn launch_in_a_chain(
    queue: &Object<Queue>,
    armed: Armed,
    order: &Order<LevelZero>,
) -> Enqueued {
    // SAFETY: the caller's promise.
    let submitted = queue.submit(Route::Compute, order, |chain| unsafe { armed.launch(chain) })?;
    Queue::conclude(queue, order, submitted)
}

/// # Safety
/// Both ranges must be valid until the work ends.
#[inline(always)]
pub(super) unsafe fn copy(
    queue: &Object<Queue>,
    (src, dst, size): (*const c_void, *mut c_void, usize),
    order: &Order<LevelZero>,
) -> Enqueued {
    let work = Work::UsmCopy { src, dst, size };
    // SAFETY: the caller's promise. On one card, all memory is in the device's reach.
    unsafe {
        let append = |slot| usm::copy(slot, src as usize, dst as usize, size);
        if !order.blocking
            && !queue.context.spans_cards
            && Route::for_transfer(size) == Route::Compute
            && let Some(enqueued) = straight_ahead(queue, order, append)
        {
            return enqueued;
        }
        Queue::enqueue_other(queue, work, order)
    }
}
