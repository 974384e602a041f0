//! A launch is one command that never blocks, so it needs no chain.

use super::{Queue, Slot, WaitList};
use crate::driver::ClEvent;
use crate::{Event, Kernel, OpenCl};
use rur_adapter_common::progress::Ticket;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Release;
use ur_api::adapter::{Args, NdRange, Order};
use ur_api::{Object, Ref, Result};

/// # Safety
/// The kernel must be sound to run with its arguments.
pub(super) unsafe fn launch(
    queue: &Object<Queue>,
    kernel: &Kernel,
    range: &NdRange,
    args: Args<OpenCl>,
    order: &Order<OpenCl>,
) -> Result<Option<Ref<Event>>> {
    let (mut after, mut made) = (WaitList::new(), null_mut());
    let event = if order.wants_event { &raw mut made } else { null_mut() };
    let mut slot = Slot { queue: queue.raw(), count: 0, after: null(), event };
    // The driver does work for each event that it is given, even one that is behind the launch anyway.
    let is_behind = |event: &Event| {
        event.is_known_complete() || queue.in_order && event.queue().is_some_and(|it| it.is(queue))
    };
    for event in order.after.iter().filter(|event| !is_behind(event)) {
        queue.gather(&[event], &mut after)?;
    }
    if !after.is_empty() {
        (slot.count, slot.after) = (after.len() as u32, after.as_ptr());
    }
    let ticket = kernel.arm(args, |armed| {
        // SAFETY: the caller's promise.
        queue.count(|| unsafe { armed.launch(&queue.device, range, slot) })
    })?;
    // SAFETY: the driver has just made it for us.
    let event = order.wants_event.then(|| unsafe { ClEvent::adopt(made) });
    Ok(event.map(|raw| Event::new(raw, None, queue.share(), ticket, order.command)))
}

impl Queue {
    /// Notes the one command that `enqueue` gives the driver.
    fn count(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Ticket> {
        let mut progress = self.progress.lock();
        self.submitters.note_this_thread();
        enqueue()?;
        self.unflushed.store(true, Release);
        Ok(progress.submit())
    }
}
