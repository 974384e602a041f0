//! Native code's commands follow a barrier, and a marker follows them. The driver itself brings a
//! buffer to the device that uses it.

use super::{Queue, Submitted};
use crate::{Event, Mem, OpenCl};
use ur_api::adapter::{NativeCommands, Order};
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result};

impl NativeCommands<OpenCl> for Queue {
    fn native_command(
        this: &Object<Self>,
        _: &[&Object<Mem>],
        order: &Order<OpenCl>,
        enqueue: impl FnOnce() -> Result<()>,
    ) -> Result<Option<Ref<Event>>> {
        let profiles = order.wants_event && this.flags.contains(QueueFlags::PROFILING_ENABLE);
        let (opening, waits) = (Order { wants_event: profiles, ..*order }, !order.after.is_empty());
        let opened =
            (profiles || waits).then(|| this.submit_marker(&opening, waits)).transpose()?;
        let first = opened.and_then(|it| it.last).filter(|_| profiles);
        let first = first.map(|first| this.stream.start_work().and(first.event.try_clone()));
        let first = first.transpose()?;
        enqueue()?;
        if !order.wants_event {
            return Ok(None);
        }
        let closed = this.submit_marker(&Order { after: &[], ..*order }, false)?;
        Self::conclude(this, order, Submitted { first, ..closed })
    }
}
