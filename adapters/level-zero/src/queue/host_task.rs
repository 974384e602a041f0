//! A host task stands between two barriers. The [watcher] sees the first end, and the second waits
//! for an event that the host signals when the task has ended. Until then the list holds it back.

use super::Queue;
use super::command_lists::Route;
use crate::command_list::feed_all;
use crate::driver::{EventKind, ZeEvent, is_closing, is_lost};
use crate::signal::{Signal, SignalPool, Source};
use crate::{Context, Event, LevelZero, watcher};
use rur_adapter_common::host_tasks::{self, Waiting};
use rur_adapter_common::leaked;
use std::sync::{Arc, Mutex, OnceLock};
use ur_api::adapter::{HostTask, Order};
use ur_api::sys::Backend;
use ur_api::{Object, Ref, Result, lock};
use ze_sys::ze_event_handle_t;

/// A context's events for the host to signal.
#[derive(Default)]
pub struct Gates {
    pool: Mutex<Option<SignalPool>>,
    ended: Arc<Ended>,
    open: OnceLock<ZeEvent>,
}

/// The events of tasks that have ended, until they are signalled.
#[derive(Default)]
struct Ended(Mutex<Vec<Arc<Signal>>>);

impl Ended {
    /// Under the lock, so that nothing is left of it once another call has returned.
    fn signal(&self, is_due: impl Fn(&Signal) -> bool) {
        for done in lock(&self.0).extract_if(.., |it| is_due(it)).filter(|_| !is_closing()) {
            let signal = || done.event.signal();
            // The list stands still for ever without it, and a lack of memory may pass.
            if let Err(error) = signal().or_else(|_| signal())
                && !is_lost(&error)
            {
                leaked(Backend::LEVEL_ZERO, error);
            }
        }
    }
}

impl Gates {
    /// Call it before the context waits for its lists: the end of a task may be what ends it.
    pub fn close(&self) {
        self.ended.signal(|_| true);
    }

    /// An event that is set for as long as the context lasts.
    pub(super) fn open_one(&self, context: &Context) -> Result<ze_event_handle_t> {
        if let Some(event) = self.open.get() {
            return Ok(event.raw());
        }
        let event = context.event_pool(EventKind::default()).create_event()?;
        event.signal()?;
        Ok(self.open.get_or_init(|| event).raw())
    }

    fn take(&self, context: &Context) -> Result<Arc<Signal>> {
        let new = || SignalPool::new(context.event_pool(EventKind::default()), Source::Gate);
        lock(&self.pool).get_or_insert_with(new).take(0)
    }
}

struct Gate {
    ready: Option<Arc<Signal>>,
    done: Option<Arc<Signal>>,
    /// Its lists must not serve another queue while the task holds them up.
    queue: Option<Ref<Queue>>,
}

impl host_tasks::Gate for Gate {
    fn has_failed(&self) -> bool {
        // The watcher has seen it set, or else its device lost.
        !self.ready.as_ref().is_some_and(|ready| ready.is_known_set() && !ready.has_failed())
    }
}

impl Drop for Gate {
    /// The queue goes before the signal. So a program that has waited for the task ends the context
    /// itself, and may destroy the native one next.
    fn drop(&mut self) {
        let Some((queue, done)) = self.queue.take().zip(self.done.take()) else { return };
        let (ended, own) = (queue.context.gates.ended.clone(), done.event.raw());
        self.ready = None;
        lock(&ended.0).push(done);
        drop(queue);
        ended.signal(|it| it.event.raw() == own);
        if !is_closing() {
            feed_all();
        }
    }
}

pub(super) fn enqueue(
    queue: &Object<Queue>,
    task: HostTask,
    order: &Order<LevelZero>,
) -> Result<Option<Ref<Event>>> {
    let done = queue.context.gates.take(&queue.context)?;
    let mut gate = Gate { ready: None, done: Some(done.clone()), queue: Some(queue.share()) };
    let submitted = queue.submit(Route::Compute, order, |chain| {
        gate.ready = Some(chain.signal()?);
        chain.wait_for([done]);
        Ok(())
    })?;
    let ready = gate.ready.clone().expect("both barriers are queued");
    // The last step that can fail, so that a task whose call has failed never runs.
    let waiting = Waiting::new(task, gate)?;
    watcher::watch((ready, queue.context.clone()), Box::new(|| waiting.start()))?;
    Queue::conclude(queue, order, submitted)
}
