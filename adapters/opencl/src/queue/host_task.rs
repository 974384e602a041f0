//! A host task stands between two commands that do nothing. The first calls back when the task may
//! start, and the second waits for a user event too, which is set when the task has ended.
//!
//! A native kernel would need no thread of ours, but it runs inside the driver, and only on a CPU.

use super::{Queue, Submitted};
use crate::OpenCl;
use crate::driver::{ClEvent, UserEvent};
use crate::quirks::{self, Quirk};
use opencl_sys::CL_COMPLETE;
use rur_adapter_common::host_tasks::{self, Waiting};
use ur_api::Result;
use ur_api::adapter::{HostTask, Order};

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
    pub(super) fn submit_host_task(
        &self,
        task: HostTask,
        order: &Order<OpenCl>,
    ) -> Result<Submitted> {
        if self.device.has(Quirk::LostWaiters) {
            quirks::note_another_submitter();
        }
        let done = UserEvent::new(self.context.handle())?;
        let submitted = self.submit(order, &[], |chain| {
            chain.step(|command| self.stream.nothing(command))?;
            // It fails with the first. Failing the user event as well can crash Intel's CPU driver.
            chain.step_after(done.event(), |command| self.stream.nothing(command))
        })?;
        let ready = submitted.first.as_ref().expect("both commands are queued");
        self.stream.start_work()?;
        let waiting = Waiting::new(task, Gate { ready: ready.try_clone()?, _done: done })?;
        // Intel's CPU driver tells of a failure only here, and PoCL only in the event's status.
        let start = |waiting: Waiting, status| {
            if status < CL_COMPLETE { waiting.skip() } else { waiting.start() }
        };
        // The last step that can fail, so that a task whose call has failed never runs.
        ready.notify(CL_COMPLETE, waiting, start).map_err(|(error, _)| error)?;
        Ok(submitted)
    }
}
