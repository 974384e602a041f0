use super::any_event::{AnyEvent, AnyReleasing, EventList};
use super::args;
use super::outputs::{LateReply, Out, Reply};
use super::reusable::{ReusableEvent, Ticket};
use crate::adapter::{Adapter, Awaited, CommandEvent, Event};
use crate::sys::{
    EventCallback, EventHandle, EventInfo, EventNativeProperties, EventStatus, ExecutionInfo,
    ProfilingInfo, QueueHandle,
};
use crate::{Object, Result, ensure};
use std::ffi::c_void;

#[inline]
pub fn event_retain<A: Adapter>(event: AnyEvent<A>) -> Result<()> {
    match event {
        AnyEvent::Plain(event) => event.retain(),
        AnyEvent::Command(event) => event.retain(),
        AnyEvent::Reusable(event) => event.retain(),
    }
    Ok(())
}

#[inline]
pub fn event_release<A: Adapter>(event: AnyReleasing<A>) -> Result<()> {
    match event {
        AnyReleasing::Plain(event) => event.release().map(drop),
        AnyReleasing::Command(event) => event.release().map(drop),
        AnyReleasing::Reusable(event) => event.release().map(drop),
    }
}

#[inline]
pub fn event_get_info<A: Adapter>(
    event: AnyEvent<A>,
    query: EventInfo,
    reply: Reply,
) -> Result<()> {
    let event = match event {
        AnyEvent::Plain(event) => event,
        AnyEvent::Command(event) => return describe_recorded(event, query, reply),
        AnyEvent::Reusable(event) => return describe_reusable(event, query, reply),
    };
    match query {
        EventInfo::COMMAND_EXECUTION_STATUS => reply.send(query, &event.status()?.into()),
        _ => describe::<A>(event, query, reply),
    }
}

/// Apart, since programs ask for the status all the time.
#[inline(never)]
fn describe<A: Adapter>(event: &Object<A::Event>, query: EventInfo, reply: Reply) -> Result<()> {
    let answer = match query {
        EventInfo::REFERENCE_COUNT => event.reference_count().into(),
        _ => event.info(query)?,
    };
    reply.send(query, &answer)
}

#[cold]
fn describe_recorded<A: Adapter>(
    event: &Object<CommandEvent<A>>,
    query: EventInfo,
    reply: Reply,
) -> Result<()> {
    let answer = match (query, event.latest()) {
        (EventInfo::REFERENCE_COUNT, _) => event.reference_count().into(),
        (EventInfo::CONTEXT, _) => (&event.context).into(),
        (EventInfo::COMMAND_TYPE, _) => event.command.into(),
        (EventInfo::COMMAND_EXECUTION_STATUS, Some(latest)) => latest.status()?.into(),
        (EventInfo::COMMAND_EXECUTION_STATUS, None) => match event.captured {
            Some(_) => EventStatus::QUEUED.into(),
            None => EventStatus::COMPLETE.into(),
        },
        (_, Some(latest)) => latest.info(query)?,
        (_, None) => event.captured.as_ref().map(|call| &*call.queue).into(),
    };
    reply.send(query, &answer)
}

#[cold]
fn describe_reusable<A: Adapter>(
    event: &Object<ReusableEvent<A>>,
    query: EventInfo,
    reply: Reply,
) -> Result<()> {
    let answer = match (query, &event.shared) {
        (EventInfo::REFERENCE_COUNT, _) => event.reference_count().into(),
        (EventInfo::CONTEXT, _) => (&event.context).into(),
        (EventInfo::COMMAND_TYPE, _) => event.command().into(),
        (EventInfo::COMMAND_EXECUTION_STATUS, Some(shared)) => shared.status()?.into(),
        // The queue of a shared event's signal may be another process's.
        (EventInfo::COMMAND_QUEUE, Some(_)) => QueueHandle::NULL.into(),
        _ => {
            return match event.latest()?.0 {
                Awaited::Event(latest) => {
                    event_get_info(AnyEvent::<A>::Plain(&latest), query, reply)
                }
                Awaited::Command(latest) => describe_recorded(&latest, query, reply),
            };
        }
    };
    reply.send(query, &answer)
}

pub fn event_get_profiling_info<A: Adapter>(
    event: AnyEvent<A>,
    moment: ProfilingInfo,
    LateReply(reply): LateReply,
) -> Result<()> {
    let is_empty = reply.as_ref().is_ok_and(Reply::has_empty_buffer);
    ensure!(!is_empty, INVALID_VALUE, "pPropValue is given, and propSize is zero");
    let time = event.with(|event| event.profile(moment))?;
    reply?.send(moment, &time.into())
}

#[inline]
pub fn event_wait<A: Adapter>(list: EventList<A>) -> Result<()> {
    if list.resolved.as_ref().is_some_and(|it| !it.captured.is_empty()) {
        return Err(super::not_an_event());
    }
    A::Event::wait(list.events)?;
    list.resolved.iter().flat_map(|it| &it.tickets).try_for_each(Ticket::check)
}

pub fn event_get_native_handle<A: Adapter>(event: AnyEvent<A>, out: Out<usize>) -> Result<()> {
    out.lend(event.with(|event| event.native())?)
}

pub unsafe fn event_create_with_native_handle<A: Adapter>(
    native: usize,
    context: &Object<A::Context>,
    properties: Option<&EventNativeProperties>,
    out: Out<EventHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    // SAFETY: the ABI asks for a live event of the context.
    out.give(unsafe { A::Event::import(native, context) }?)
}

pub unsafe fn event_set_callback<A: Adapter>(
    event: AnyEvent<A>,
    status: ExecutionInfo,
    notify: EventCallback,
    data: *mut c_void,
) -> Result<()> {
    let notify = notify.0.ok_or_else(|| args::null_pointer("pfnNotify"))?;
    let is_ahead = status != ExecutionInfo::QUEUED;
    ensure!(is_ahead, UNSUPPORTED_ENUMERATION, "every event is queued already");
    let ((handle, kept), data) = (event.keep(), data.expose_provenance());
    let callback = move || {
        let _kept = kept;
        // SAFETY: the ABI lets the runtime call it once with `data`, on any thread; `kept` keeps the
        // handle valid until it returns.
        unsafe { notify(EventHandle(handle as *mut c_void), status, data as *mut c_void) }
    };
    event.with(|event| event.on_status(status, Box::new(callback)))
}
