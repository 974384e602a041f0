//! An event's handle is the adapter's event, that of a recorded command, or a reusable event.

use super::args::{self, FromRaw, Releasing, conversions};
use super::reusable::{ReusableEvent, Ticket};
use crate::adapter::{Adapter, Awaited, CommandEvent};
use crate::object::{Kind, Tag, Tagged};
use crate::sys::{Code, EventHandle};
use crate::{Error, Object, Ref, Result, ensure};

pub enum AnyEvent<'a, A: Adapter> {
    Plain(&'a Object<A::Event>),
    Command(&'a Object<CommandEvent<A>>),
    Reusable(&'a Object<ReusableEvent<A>>),
}

pub enum AnyReleasing<A: Adapter> {
    Plain(Releasing<A::Event>),
    Command(Releasing<CommandEvent<A>>),
    Reusable(Releasing<ReusableEvent<A>>),
}

/// The adapter's events that a list's handles stand for.
pub struct Resolved<A: Adapter> {
    events: Vec<*const Object<A::Event>>,
    _owners: Vec<Ref<A::Event>>,
    /// Those of captured calls, which stand for nothing and are left out of `events`.
    pub(super) captured: Vec<Ref<CommandEvent<A>>>,
    /// The signals of shared events that are among `events`.
    pub(super) tickets: Vec<Ticket>,
}

/// A list of the adapter's events. `events` must not outlive it.
pub struct EventList<'a, A: Adapter> {
    pub(super) events: &'a [&'a Object<A::Event>],
    pub(super) resolved: Option<Box<Resolved<A>>>,
}

/// A recorded command's wait list, which is resolved at each run.
pub struct Waits<A: Adapter>(pub Vec<Awaited<A>>);

conversions! {
    [A: Adapter] raw, name = EventHandle => AnyEvent<'_, A> {
        // SAFETY: passed on from the caller.
        unsafe {
            match kind_of::<A>(raw) {
                Kind::CommandEvent => args::object(raw, name).map(Self::Command),
                Kind::ReusableEvent => args::object(raw, name).map(Self::Reusable),
                _ => args::object(raw, name).map(Self::Plain),
            }
        }
    }
    [A: Adapter] raw, name = EventHandle => AnyReleasing<A> {
        // SAFETY: passed on from the caller.
        unsafe {
            match kind_of::<A>(raw) {
                Kind::CommandEvent => FromRaw::from_raw(raw, name).map(Self::Command),
                Kind::ReusableEvent => FromRaw::from_raw(raw, name).map(Self::Reusable),
                _ => FromRaw::from_raw(raw, name).map(Self::Plain),
            }
        }
    }
    [A: Adapter] (count, first), name = (u32, *const EventHandle) => EventList<'_, A> {
        // SAFETY: the list is null or has `count` handles. A pointer to an `Object` of the right
        // type has the layout of a reference to one.
        unsafe {
            let handles = args::slice(first, count as usize, name)?;
            if !handles.iter().all(|handle| has_tag::<A::Event>(*handle)) {
                return Self::resolve(handles, name);
            }
            let events = std::slice::from_raw_parts(handles.as_ptr().cast(), handles.len());
            Ok(Self { events, resolved: None })
        }
    }
    [A: Adapter] (count, first), name = (u32, *const EventHandle) => Waits<A> {
        check_wait_list(count, first, name)?;
        // SAFETY: passed on from the caller.
        let (waits, _) = unsafe { awaited::<A>(args::slice(first, count as usize, name)?, name) }
            .map_err(bad_wait_list)?;
        if waits.iter().any(|it| matches!(it, Awaited::Command(it) if it.captured.is_some())) {
            return Err(super::not_an_event());
        }
        Ok(Self(waits))
    }
}

/// # Safety
/// `handle` must be null or live.
#[inline]
unsafe fn has_tag<T: Tagged>(handle: EventHandle) -> bool {
    // SAFETY: the caller's promise.
    !handle.is_null() && unsafe { Tag::of(handle.0) } == T::TAG
}

/// Whatever is no event at all passes for a plain one, and is refused as that.
///
/// # Safety
/// `handle` must be null or live.
#[inline]
unsafe fn kind_of<A: Adapter>(handle: EventHandle) -> Kind {
    // SAFETY: the caller's promise.
    unsafe {
        match handle {
            _ if has_tag::<A::Event>(handle) => Kind::Event,
            _ if has_tag::<CommandEvent<A>>(handle) => Kind::CommandEvent,
            _ if has_tag::<ReusableEvent<A>>(handle) => Kind::ReusableEvent,
            _ => Kind::Event,
        }
    }
}

/// # Safety
/// Each handle must be null or live.
unsafe fn awaited<A: Adapter>(
    handles: &[EventHandle],
    name: &'static str,
) -> Result<(Vec<Awaited<A>>, Vec<Ticket>)> {
    let (mut awaited, mut tickets) = (Vec::new(), Vec::new());
    for handle in handles {
        // SAFETY: the caller's promise.
        let (event, ticket) = unsafe { AnyEvent::<A>::from_raw(*handle, name) }?.awaited()?;
        awaited.push(event);
        tickets.extend(ticket);
    }
    Ok((awaited, tickets))
}

#[inline]
pub(super) fn check_wait_list(count: u32, first: *const EventHandle, name: &str) -> Result<()> {
    let is_there = count == 0 || !first.is_null();
    ensure!(is_there, INVALID_EVENT_WAIT_LIST, "{name} is null, and its length {count}");
    Ok(())
}

#[cold]
pub(super) fn bad_wait_list(error: Error) -> Error {
    error.explain(Code::INVALID_EVENT_WAIT_LIST, "the wait list is not valid")
}

impl<A: Adapter> EventList<'_, A> {
    /// # Safety
    /// Each handle must be null or live.
    #[cold]
    unsafe fn resolve(handles: &[EventHandle], name: &'static str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (awaited, tickets) = unsafe { awaited::<A>(handles, name) }?;
        let (mut owners, mut captured) = (Vec::<Ref<A::Event>>::new(), Vec::new());
        for event in awaited {
            match event {
                Awaited::Command(event) if event.captured.is_some() => captured.push(event),
                _ => owners.extend(event.latest()),
            }
        }
        let events = owners.iter().map(|event| std::ptr::from_ref::<Object<_>>(event)).collect();
        let resolved = Box::new(Resolved::<A> { events, _owners: owners, captured, tickets });
        // SAFETY: the array stays where it is, and its events alive, as long as `resolved`.
        let events = unsafe {
            std::slice::from_raw_parts(resolved.events.as_ptr().cast(), resolved.events.len())
        };
        Ok(Self { events, resolved: Some(resolved) })
    }
}

impl<A: Adapter> AnyEvent<'_, A> {
    fn awaited(&self) -> Result<(Awaited<A>, Option<Ticket>)> {
        match self {
            Self::Plain(event) => Ok((Awaited::Event(event.share()), None)),
            Self::Command(event) => Ok((Awaited::Command(event.share()), None)),
            Self::Reusable(event) => event.latest(),
        }
    }

    /// The handle's address, and what keeps it valid.
    pub(super) fn keep(&self) -> (usize, Box<dyn Send>) {
        fn keep<T: Tagged>(event: &Object<T>) -> (usize, Box<dyn Send>) {
            (event.as_ptr().expose_provenance(), Box::new(event.share()))
        }
        match self {
            Self::Plain(event) => keep(event),
            Self::Command(event) => keep(event),
            Self::Reusable(event) => keep(event),
        }
    }

    /// Hands `act` the adapter's event.
    #[inline]
    pub(super) fn with<T>(&self, act: impl FnOnce(&Object<A::Event>) -> Result<T>) -> Result<T> {
        match self {
            Self::Plain(event) => act(event),
            _ => act(&*self.resolve()?),
        }
    }

    #[cold]
    fn resolve(&self) -> Result<Ref<A::Event>> {
        match self.awaited()?.0 {
            Awaited::Event(event) => Ok(event),
            Awaited::Command(event) => event.resolve(),
        }
    }
}
