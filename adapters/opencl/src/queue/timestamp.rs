//! A timestamp is the end of a command on a queue that profiles, so it needs no device timer.
//!
//! Another command, on a queue where nothing ever waits, has the time of the call: OpenCL tells when
//! a command was queued only once that has ended, and SYCL asks without waiting.

use super::{Queue, Stream, Submission, Submitted, properties_for};
use crate::driver::ClEvent;
use crate::{Event, OpenCl};
use std::sync::{Arc, OnceLock};
use ur_api::adapter::Order;
use ur_api::sys::QueueFlags;
use ur_api::{Object, Ref, Result};

/// Two more queues of the device, made for the first timestamp that needs them.
#[derive(Default)]
pub(super) struct Clock {
    for_calls: OnceLock<Arc<Stream>>,
    /// In place of a queue that does not profile.
    for_stamps: OnceLock<Arc<Stream>>,
}

impl Drop for Clock {
    fn drop(&mut self) {
        [&self.for_calls, &self.for_stamps]
            .iter()
            .flat_map(|it| it.get())
            .for_each(Stream::release);
    }
}

fn event_of(submitted: &Submitted) -> &ClEvent {
    &submitted.last.as_ref().expect("an event was wanted").event
}

impl Queue {
    /// The event of a command after `after`, on a queue beside this one that profiles.
    fn stamp_on(
        &self,
        beside: &OnceLock<Arc<Stream>>,
        flags: QueueFlags,
        after: &[&ClEvent],
    ) -> Result<ClEvent> {
        let properties = properties_for(flags | QueueFlags::PROFILING_ENABLE);
        let stream = match beside.get() {
            Some(stream) => stream,
            None => Stream::create(&self.context, &self.device, properties)
                .map(|it| beside.get_or_init(|| it))?,
        };
        let stamp = stream.submit_nothing(Submission {
            after,
            wants_event: true,
            ..Submission::default()
        })?;
        stream.start_work().and(event_of(&stamp).try_clone())
    }

    pub(super) fn timestamp(
        this: &Object<Self>,
        order: &Order<OpenCl>,
    ) -> Result<Option<Ref<Event>>> {
        let call = this.stamp_on(&this.clock.for_calls, QueueFlags::empty(), &[])?;
        let mut reached = this.submit_marker(&Order { wants_event: true, ..*order }, false)?;
        let mut stamp = None;
        if !this.flags.contains(QueueFlags::PROFILING_ENABLE) {
            this.stream.start_work()?;
            let after = &[&*stamp.insert(this.stamp_on(
                &this.clock.for_stamps,
                this.flags,
                &[event_of(&reached)],
            )?)];
            // Later work starts after the timestamp, and a wait for the queue covers it.
            reached = this.stream.submit_nothing(Submission {
                after,
                wants_event: true,
                ..Submission::default()
            })?;
        }
        let mut event = Self::conclude(this, order, Submitted { first: Some(call), ..reached })?;
        if let Some(event) = event.as_mut().and_then(Ref::get_mut) {
            event.stamp = stamp;
        }
        Ok(event)
    }
}
