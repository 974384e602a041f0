//! Native code's commands follow a barrier, and a marker follows them. The driver itself brings a
//! buffer to the device that uses it.

use super::Queue;
use crate::{Event, Mem, OpenCl};
use ur_api::adapter::{NativeCommands, Order, Work};
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result};

impl NativeCommands<OpenCl> for Queue {
    fn native_command(
        this: &Object<Self>,
        _: &[&Object<Mem>],
        order: &Order<OpenCl>,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Ref<Event>>> {
        // SAFETY: neither a barrier nor a marker has addresses.
        let submit = |work, order| this.submit(order, |chain| unsafe { this.record(work, chain) });
        let profiles = order.wants_event && this.flags.contains(QueueFlags::PROFILING_ENABLE);
        let opening = Order { wants_event: profiles, ..*order };
        let first = match profiles || !order.after.is_empty() {
            true => Some(submit(
                if order.after.is_empty() { Work::Marker } else { Work::Barrier },
                &opening,
            )?),
            false => None,
        };
        enqueue()?;
        if !order.wants_event {
            return Ok(None);
        }
        let closing = Order { after: &[], ..*order };
        let ((_, last), ticket) = submit(Work::Marker, &closing)?;
        Self::conclude(this, order, ((first.and_then(|((_, first), _)| first), last), ticket))
    }
}
