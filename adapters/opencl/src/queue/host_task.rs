//! A host task stands between two markers. The first calls back when the task may start, and the
//! second waits for a user event too, which is set when the task has ended.
//!
//! A native kernel would need no thread of ours, but it runs inside the driver, and only on a CPU.

use super::{Queue, Slot, Submitted};
use crate::OpenCl;
use crate::driver::{ClEvent, api};
use opencl_sys::CL_COMPLETE;
use rur_adapter_common::host_tasks::{self, Waiting};
use rur_adapter_common::leaked;
use ur_api::Result;
use ur_api::adapter::{HostTask, Order};
use ur_api::sys::Backend;

/// Completes when it is dropped.
struct UserEvent(ClEvent);

impl UserEvent {
    fn new(queue: &Queue) -> Result<Self> {
        // SAFETY: the context is live; the result is ours.
        unsafe { Ok(Self(ClEvent::adopt(create!(api(), clCreateUserEvent(queue.context.raw()))?))) }
    }
}

impl Drop for UserEvent {
    fn drop(&mut self) {
        // SAFETY: it is a user event, whose status nothing else sets.
        let set = || unsafe { call!(api(), clSetUserEventStatus(self.0.raw(), CL_COMPLETE)) };
        // The queue stands still for ever without it, and a lack of memory may pass.
        set().or_else(|_| set()).unwrap_or_else(|error| leaked(Backend::OPENCL, error));
    }
}

struct Gate {
    ready: ClEvent,
    _done: UserEvent,
}

impl host_tasks::Gate for Gate {
    fn has_failed(&self) -> bool {
        // A driver that cannot answer must not lose the task.
        self.ready.final_status().is_ok_and(|status| status < CL_COMPLETE)
    }
}

impl Queue {
    #[inline(never)]
    pub(super) fn submit_host_task(
        &self,
        task: HostTask,
        order: &Order<OpenCl>,
    ) -> Result<Submitted> {
        let done = UserEvent::new(self)?;
        // With no event to wait for, a marker would wait for all earlier work of the queue.
        let is_free = !self.in_order && order.after.is_empty();
        let nothing = is_free.then(|| UserEvent::new(self)?.0.share()).transpose()?;
        let mut for_gate = None;
        let ((ready, last), ticket) = self.submit(order, |chain| {
            self.submitters.note_another_thread();
            match &nothing {
                Some(nothing) => chain.marker_after(&[nothing.raw()]),
                None => chain.step(Slot::marker),
            }?;
            let ready = for_gate.insert(chain.latest().share()?).raw();
            // It fails with the first. Failing the user event as well can crash Intel's CPU driver.
            chain.marker_after(&[ready, done.0.raw()])
        })?;
        let (ready, for_gate) = ready.zip(for_gate).expect("both markers are queued");
        self.start_work()?;
        // The last step that can fail, so that a task whose call has failed never runs.
        let waiting = Waiting::new(task, Gate { ready: for_gate, _done: done })?;
        // Intel's CPU driver tells of a failure only here, and PoCL only in the event's status.
        let start = |waiting: Waiting, status| {
            if status < CL_COMPLETE { waiting.skip() } else { waiting.start() }
        };
        ready.tell(CL_COMPLETE, waiting, start).map_err(|(error, _)| error)?;
        Ok(((Some(ready), last), ticket))
    }
}
