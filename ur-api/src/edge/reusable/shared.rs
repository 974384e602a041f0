//! Reusable events that processes share.
//!
//! Few drivers can share an event that is signalled more than once, so the hosts do it. A signal is
//! a host task that marks its ticket on the [`Board`] as done. To wait for another handle's signal
//! is to wait for a host task that watches the ticket.
//!
//! Either process may signal the event and wait for it, on any device. The handle's bytes are good
//! for as long as one process has the event. These limits hold:
//!
//! - The native handle is private to its process, and a signal cannot be captured into a graph.
//! - Each event takes a System V segment, of which Linux allows 4,096 by default (`kernel.shmmni`).
//! - With 1,020 signals of one event queued, the next call waits until one has run.
//! - If the work before a signal fails, the signal counts as given.
//! - If a process ends before its signal has run, each use of the event fails until the next
//!   signal, but work that already waits goes on. Such an end is seen only in the PID namespace in
//!   which the event was made.

use super::board::{Board, Key, Ticket};
use super::{ReusableEvent, enqueue_after, first_device, unsignalled};
use crate::adapter::{Adapter, Awaited, Callback, Event, HostTask, Queue, Work};
use crate::edge::any_event::AnyEvent;
use crate::edge::args;
use crate::edge::outputs::Out;
use crate::sys::{Command, EventHandle, EventStatus, ExecutionInfo, QueueFlags};
use crate::{Object, Ref, Result, ensure, error, lock};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub struct Shared<A: Adapter> {
    board: Arc<Board>,
    is_opened: bool,
    /// Any of the context's will do for a host task.
    device: Ref<A::Device>,
    /// The last ticket that this handle has met, and the event that ends with it.
    known: Mutex<Option<(Ticket, Ref<A::Event>)>>,
}

impl<A: Adapter> Shared<A> {
    fn on(board: Board, is_opened: bool, context: &Object<A::Context>) -> Result<Self> {
        let device = first_device::<A>(context)?;
        Ok(Self { board: Arc::new(board), is_opened, device, known: Mutex::default() })
    }

    pub(super) fn create(context: &Object<A::Context>) -> Result<Self> {
        Self::on(Board::create()?, false, context)
    }

    pub(super) fn signal(
        &self,
        queue: &Object<A::Queue>,
        barrier: &Object<A::Event>,
    ) -> Result<()> {
        let claim = self.board.claim();
        let ticket = claim.ticket();
        let event = enqueue_closure::<A>(queue, &[barrier], Box::new(|| drop(claim)))?;
        let _earlier = lock(&self.known).replace((ticket.clone(), event));
        ticket.publish();
        Ok(())
    }

    /// It queues nothing, so a wait for the device does not come to depend on another process.
    pub(in crate::edge) fn status(&self) -> Result<EventStatus> {
        let Some(ticket) = self.board.pending() else { return Ok(EventStatus::COMPLETE) };
        ticket.check().map(|()| EventStatus::SUBMITTED)
    }

    pub(super) fn latest(
        &self,
        context: &Object<A::Context>,
    ) -> Result<(Awaited<A>, Option<Ticket>)> {
        let Some(ticket) = self.board.pending() else { return Ok((unsignalled(context), None)) };
        ticket.check()?;
        let known = lock(&self.known).clone().filter(|(known, _)| *known == ticket);
        let event = match known {
            Some((_, event)) => event,
            None => {
                // A queue of its own, since the tickets of several processes end in any order.
                let queue = A::Queue::create(context, &self.device, QueueFlags::empty(), None)?;
                let watched = ticket.clone();
                let event = enqueue_closure::<A>(&queue, &[], Box::new(move || watched.wait()))?;
                let _earlier = lock(&self.known).replace((ticket.clone(), event.clone()));
                event
            }
        };
        Ok((Awaited::Event(event), Some(ticket)))
    }
}

/// Queues `task` as a host task. If that is skipped, as after failed work, `task` is dropped.
fn enqueue_closure<A: Adapter>(
    queue: &Object<A::Queue>,
    after: &[&Object<A::Event>],
    task: Callback,
) -> Result<Ref<A::Event>> {
    static TASKS: Mutex<BTreeMap<usize, Callback>> = Mutex::new(BTreeMap::new());
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    fn take(number: usize) -> Option<Callback> {
        lock(&TASKS).remove(&number)
    }
    extern "C" fn run(number: *mut c_void) {
        if let Some(task) = take(number.addr()) {
            task();
        }
    }
    let number = NEXT.fetch_add(1, Relaxed);
    lock(&TASKS).insert(number, task);
    // SAFETY: `run` takes any number.
    let work =
        Work::HostTask(unsafe { HostTask::new(run, std::ptr::without_provenance_mut(number)) });
    let event = enqueue_after::<A>(queue, after, Command::HOST_TASK_EXP, work)
        .inspect_err(|_| drop(take(number)))?;
    event.on_status(ExecutionInfo::COMPLETE, Box::new(move || drop(take(number))))?;
    queue.flush()?;
    Ok(event)
}

/// The handles that the application has been given, by address.
static LENT: Mutex<BTreeMap<usize, Box<Key>>> = Mutex::new(BTreeMap::new());

pub fn ipc_get_event_handle_exp<A: Adapter>(
    event: AnyEvent<A>,
    data: Out<*mut c_void>,
    size: Out<usize>,
) -> Result<()> {
    let shared = match event {
        AnyEvent::Reusable(event) => event.shared.as_ref(),
        _ => None,
    };
    let shared = shared.ok_or_else(|| {
        error!(INVALID_EVENT, "hEvent was not made with UR_EXP_EVENT_FLAG_IPC_EXP")
    })?;
    ensure!(!shared.is_opened, INVALID_EVENT, "hEvent was opened: pass its handle on instead");
    let key = Box::new(shared.board.key);
    let address = std::ptr::from_ref(&*key).expose_provenance();
    lock(&LENT).insert(address, key);
    data.set(std::ptr::with_exposed_provenance_mut(address))?;
    size.set(size_of::<Key>())
}

pub fn ipc_put_event_handle_exp<A: Adapter>(
    _context: &Object<A::Context>,
    data: NonNull<c_void>,
) -> Result<()> {
    let was_lent = lock(&LENT).remove(&data.addr().get()).is_some();
    ensure!(
        was_lent,
        INVALID_VALUE,
        "{data:p} is not from urIPCGetEventHandleExp, or was put before"
    );
    Ok(())
}

pub unsafe fn ipc_open_event_handle_exp<A: Adapter>(
    context: &Object<A::Context>,
    data: NonNull<c_void>,
    size: usize,
    out: Out<EventHandle>,
) -> Result<()> {
    let expected = size_of::<Key>();
    ensure!(size == expected, INVALID_VALUE, "an event's handle has {expected} bytes, not {size}");
    // SAFETY: the ABI has `size` bytes there.
    let key = bytemuck::pod_read_unaligned(unsafe { args::bytes(data, size, "the handle") }?);
    let shared = Shared::on(Board::open(key)?, true, context)?;
    out.give(ReusableEvent::<A>::new(context, false, Some(shared)))
}
