//! Reusable events, which a barrier signals again and again.
//!
//! A driver's event is set once, so a reusable one stands for the event of its latest signal, and
//! adapters never see it. Whatever waits for it takes the event that it stands for at that moment.
//!
//! To signal one, put it in `*phEvent` of `urEnqueueEventsWaitWithBarrierExt`. Any other value
//! there is overwritten with a new event. Before its first signal it is complete, and has no times,
//! callbacks or native handle. With profiling, each signal is also a timestamp. On a queue that
//! captures a graph, a signal is captured, and a wait for it forks or joins the capture.

mod board;
mod shared;

pub(super) use board::Ticket;
pub(super) use shared::*;

use super::args::{self, FromRaw, conversions};
use super::outputs::{Events, Out};
use crate::adapter::{Adapter, Awaited, CommandEvent, Context, Queue, Work};
use crate::object::{Kind, Tagged};
use crate::sys::{Backend, Command, ContextInfo, EventHandle, ExpEventDesc, ExpEventFlags};
use crate::{Object, Ref, Result, ensure, lock};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

/// The handles of the reusable events that are alive.
static HANDLES: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
static HAS_HAD_ONE: AtomicBool = AtomicBool::new(false);

pub struct ReusableEvent<A: Adapter> {
    pub(super) context: Ref<A::Context>,
    /// Each signal has times, on any queue.
    profiles: bool,
    latest: Mutex<Awaited<A>>,
    pub(super) shared: Option<Shared<A>>,
    handle: OnceLock<usize>,
}

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter> Tagged for ReusableEvent<A> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = Kind::ReusableEvent;
}

/// The reusable event in a barrier's `phEvent`, if there is one. To most callers that is only an
/// output, and may hold anything, so it is looked up and never followed.
///
/// # Safety
/// `place` must be null or readable.
#[inline]
pub unsafe fn reusable_event_at(place: *const EventHandle) -> Option<EventHandle> {
    if place.is_null() || !HAS_HAD_ONE.load(Relaxed) {
        return None;
    }
    // SAFETY: the caller's promise. A volatile read gives some value even where C has stored none.
    let handle = unsafe { place.read_volatile() };
    lock(&HANDLES).contains(&handle.0.addr()).then_some(handle)
}

/// A barrier's wait list, and either the place for its event or the event that it signals.
pub struct BarrierEvents<'a, A: Adapter> {
    pub(super) events: Events<'a, A>,
    pub(super) signalled: Option<&'a Object<ReusableEvent<A>>>,
}

conversions! {
    [A: Adapter] raw, name = (u32, *const EventHandle, *mut EventHandle) => BarrierEvents<'_, A> {
        // SAFETY: passed on from the caller, who keeps an event alive that it gives to be signalled.
        unsafe {
            let signalled = reusable_event_at(raw.2).map(|it| args::object(it, "*phEvent"));
            Ok(Self { events: FromRaw::from_raw(raw, name)?, signalled: signalled.transpose()? })
        }
    }
}

impl<A: Adapter> ReusableEvent<A> {
    fn new(context: &Object<A::Context>, profiles: bool, shared: Option<Shared<A>>) -> Ref<Self> {
        let (latest, handle) = (Mutex::new(unsignalled(context)), OnceLock::new());
        let event = Ref::new(Self { context: context.share(), profiles, latest, shared, handle });
        lock(&HANDLES).insert(*event.handle.get_or_init(|| event.as_ptr().addr()));
        HAS_HAD_ONE.store(true, Relaxed);
        event
    }

    pub(super) fn command(&self) -> Command {
        if self.profiles {
            Command::TIMESTAMP_RECORDING_EXP
        } else {
            Command::EVENTS_WAIT_WITH_BARRIER
        }
    }

    /// What it stands for now, with the ticket of a signal that another handle has queued.
    pub(super) fn latest(&self) -> Result<(Awaited<A>, Option<Ticket>)> {
        match &self.shared {
            Some(shared) => shared.latest(&self.context),
            None => Ok((lock(&self.latest).clone(), None)),
        }
    }

    /// Queues a barrier, and makes the event stand for it.
    pub(super) fn signal(&self, queue: &Object<A::Queue>, events: Events<A>) -> Result<()> {
        ensure!(queue.home().0.is(&self.context), INVALID_EVENT, "*phEvent is of another context");
        let command = Command::EVENTS_WAIT_WITH_BARRIER;
        let signal = if self.shared.is_none() && events.are_captured(queue) {
            Awaited::Command(events.capture_barrier(queue)?)
        } else {
            let order = events.order_now(queue, "the signal of a shared event", command, false)?;
            // SAFETY: the work has no addresses.
            let barrier = unsafe { A::Queue::enqueue(queue, Work::Barrier, &order) }?;
            let barrier = barrier.expect("the order wants an event");
            if let Some(shared) = &self.shared {
                return shared.signal(queue, &barrier);
            }
            Awaited::Event(match self.profiles {
                true => enqueue_after::<A>(queue, &[&barrier], self.command(), Work::Timestamp)?,
                false => barrier,
            })
        };
        // The earlier one goes outside the lock, since that may run a context's deleters.
        let _earlier = std::mem::replace(&mut *lock(&self.latest), signal);
        Ok(())
    }
}

impl<A: Adapter> Drop for ReusableEvent<A> {
    fn drop(&mut self) {
        self.handle.get().inspect(|handle| _ = lock(&HANDLES).remove(handle));
    }
}

/// It is complete, and holds nothing back.
fn unsignalled<A: Adapter>(context: &Object<A::Context>) -> Awaited<A> {
    Awaited::Command(CommandEvent::new(context.share(), Command::EVENTS_WAIT_WITH_BARRIER))
}

/// `work` is a timestamp or a host task.
fn enqueue_after<A: Adapter>(
    queue: &Object<A::Queue>,
    after: &[&Object<A::Event>],
    command: Command,
    work: Work<A>,
) -> Result<Ref<A::Event>> {
    let order = crate::adapter::Order { after, blocking: false, wants_event: true, command };
    // SAFETY: such work has no addresses.
    Ok(unsafe { A::Queue::enqueue(queue, work, &order) }?.expect("the order wants an event"))
}

pub fn event_create_exp<A: Adapter>(
    context: &Object<A::Context>,
    _device: &Object<A::Device>,
    desc: &ExpEventDesc,
    out: Out<EventHandle>,
) -> Result<()> {
    let flags = args::known(desc.flags, "pEventDesc->flags")?;
    let profiles = flags.contains(ExpEventFlags::ENABLE_PROFILING);
    let is_shared = flags.contains(ExpEventFlags::IPC_EXP);
    ensure!(
        !(profiles && is_shared),
        INVALID_VALUE,
        "an event that processes share cannot profile"
    );
    let shared = is_shared.then(|| Shared::create(context)).transpose()?;
    out.give(ReusableEvent::<A>::new(context, profiles, shared))
}

fn first_device<A: Adapter>(context: &Object<A::Context>) -> Result<Ref<A::Device>> {
    let devices = context.info(ContextInfo::DEVICES)?;
    // SAFETY: a handle is as good as a size, and the context keeps its devices alive.
    unsafe {
        let address = devices.sizes().next().unwrap_or(0);
        let handle = crate::sys::DeviceHandle(std::ptr::with_exposed_provenance_mut(address));
        args::object::<A::Device>(handle, "the context's device").map(Object::share)
    }
}
