//! The places where a call leaves its results.

use super::any_event::{EventList, Resolved, bad_wait_list, check_wait_list};
use super::args::{FromRaw, conversions, non_null, null_pointer};
use crate::adapter::{Adapter, CommandEvent, Order, Queue, Work};
use crate::query::QueryKey;
use crate::sys::{Command, EventHandle, Handle};
use crate::{Answer, Error, Object, Ref, Result, ensure, error};
use std::ffi::c_void;
use std::ptr::NonNull;

conversions! {
    [T] raw, name = *mut T => Out<T> { non_null(raw, name).map(Out) }
    [T] raw, _ = *mut T => Option<Out<T>> { Ok(NonNull::new(raw).map(Out)) }
    [H] (room, first), name = (u32, *mut H) => OutList<H> {
        ensure!(room > 0 || first.is_null(), INVALID_SIZE, "{name} is given, with room for nothing");
        ensure!(room == 0 || !first.is_null(), INVALID_NULL_POINTER, "{name} is null");
        Ok(OutList { first, room: room as usize })
    }
    [] (room, value, size), name = (usize, *mut c_void, *mut usize) => Reply {
        if room > 0 && value.is_null() {
            return Err(null_pointer(name));
        }
        Ok(Reply { room, value, size: NonNull::new(size).map(Out) })
    }
    [] raw, name = (usize, *mut c_void, *mut usize) => LateReply {
        // SAFETY: passed on from the caller.
        Ok(LateReply(unsafe { Reply::from_raw(raw, name) }))
    }
    [A: Adapter] (count, first, event), name = (u32, *const EventHandle, *mut EventHandle) => Events<'_, A> {
        let mut events = Events::unordered(NonNull::new(event).map(Out));
        if count != 0 {
            // SAFETY: passed on from the caller.
            let list = unsafe { wait_list::<A>(count, first, name) }?;
            (events.after, events.resolved) = (list.events, list.resolved);
        }
        Ok(events)
    }
}

/// # Safety
/// `first` must be null, or have `count` handles that are null or live for `'a`.
#[inline(never)]
unsafe fn wait_list<'a, A: Adapter>(
    count: u32,
    first: *const EventHandle,
    name: &'static str,
) -> Result<EventList<'a, A>> {
    check_wait_list(count, first, name)?;
    // SAFETY: the caller's promise.
    unsafe { FromRaw::from_raw((count, first), name) }.map_err(bad_wait_list)
}

/// Room for one value.
pub struct Out<T>(NonNull<T>);

impl<T> Out<T> {
    #[inline]
    pub fn set(self, value: T) -> Result<()> {
        // SAFETY: `from_raw` was promised a valid pointer.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

impl Out<usize> {
    /// Hands the caller the driver's handle of a context, or of something in one.
    pub(super) fn lend(self, native: usize) -> Result<()> {
        crate::addresses::lose_sight();
        self.set(native)
    }
}

impl<H: Handle> Out<H> {
    /// Hands the caller a reference to `object`.
    #[inline]
    pub fn give<T>(self, object: Ref<T>) -> Result<()> {
        self.set(H::from_ptr(object.into_handle()))
    }
}

/// Room for some handles, or none.
pub struct OutList<H> {
    first: *mut H,
    room: usize,
}

impl<H: Handle> OutList<H> {
    pub fn is_absent(&self) -> bool {
        self.room == 0
    }

    /// Writes as many of `items` as there is room for, and their whole number to `count`. Only
    /// those that are written go through `to_handle`.
    #[inline]
    pub fn fill<T>(
        self,
        items: impl IntoIterator<Item = T>,
        to_handle: impl Fn(T) -> *mut c_void,
        count: Option<Out<u32>>,
    ) -> Result<()> {
        let mut total = 0;
        for item in items {
            if total < self.room {
                // SAFETY: `from_raw` was promised room for that many.
                unsafe { self.first.add(total).write(H::from_ptr(to_handle(item))) };
            }
            total += 1;
        }
        count.map_or(Ok(()), |count| count.set(total as u32))
    }
}

/// The buffer of a query, and the place for the answer's size.
pub struct Reply {
    room: usize,
    value: *mut c_void,
    size: Option<Out<usize>>,
}

/// For a query whose lack of an answer comes before any fault of its buffer.
pub struct LateReply(pub(super) Result<Reply>);

impl Reply {
    pub(super) fn has_no_output(&self) -> bool {
        self.value.is_null() && self.size.is_none()
    }

    pub(super) fn has_empty_buffer(&self) -> bool {
        self.room == 0 && !self.value.is_null()
    }

    #[inline]
    pub fn send<K: QueryKey>(self, query: K, answer: &Answer) -> Result<()> {
        debug_assert!(
            query.facts().and_then(|it| it.answer).is_some_and(|ty| answer.has_size_of(&ty)),
            "the answer to {query:?} does not have the size of its type"
        );
        let bytes = answer.bytes();
        if let Some(value) = self.reserve(query, bytes.len())? {
            // SAFETY: `from_raw` was promised `room` bytes, and the answer fits.
            let copy = |size| unsafe {
                value.as_ptr().copy_from_nonoverlapping(bytes.as_ptr().cast(), size)
            };
            // With a known size, a number takes no call.
            match bytes.len() {
                4 => copy(4),
                8 => copy(8),
                size => copy(size),
            }
        }
        Ok(())
    }

    /// Reports `size`, and returns the buffer if there is one. It has at least that many bytes.
    #[inline]
    pub(super) fn reserve(self, query: impl QueryKey, size: usize) -> Result<Option<NonNull<u8>>> {
        let (room, value) = (self.room, NonNull::new(self.value.cast()));
        match self.size {
            Some(out) => out.set(size)?,
            // libsycl asks for an empty list with the data of an empty vector.
            None if value.is_none() && size > 0 => return Err(null_pointer("pPropValue")),
            None => {}
        }
        if value.is_some() && room < size {
            return Err(no_room(query, size, room));
        }
        Ok(value)
    }
}

#[cold]
fn no_room(query: impl QueryKey, size: usize, room: usize) -> Error {
    error!(INVALID_SIZE, "{query:?} needs {size} bytes, and propSize is {room}")
}

/// The wait list of a command, and the place for its event.
pub struct Events<'a, A: Adapter> {
    /// It must not outlive `self`.
    pub(super) after: &'a [&'a Object<A::Event>],
    pub(super) out: Option<Out<EventHandle>>,
    resolved: Option<Box<Resolved<A>>>,
}

impl<'a, A: Adapter> Events<'a, A> {
    /// With an empty wait list.
    #[inline]
    pub(super) fn unordered(out: Option<Out<EventHandle>>) -> Self {
        Self { after: &[], out, resolved: None }
    }

    /// The events of captured calls in the wait list, which `after` lacks.
    #[inline]
    pub(super) fn captured(&self) -> &[Ref<CommandEvent<A>>] {
        self.resolved.as_ref().map_or(&[], |list| &list.captured)
    }

    /// Whether the command is for a graph, and not for the adapter.
    #[inline]
    pub(super) fn are_captured(&self, queue: &Object<A::Queue>) -> bool {
        queue.capture().is_on() || !self.captured().is_empty()
    }

    /// For `what` cannot be captured, in the words of its refusal.
    #[inline]
    pub(super) fn order_now(
        &self,
        queue: &Object<A::Queue>,
        what: &str,
        command: Command,
        blocking: bool,
    ) -> Result<Order<'_, A>> {
        match self.are_captured(queue) {
            true => Err(self.refuse(queue, what)),
            false => Ok(self.order(command, blocking)),
        }
    }

    /// Only for a command that [is not captured](Self::are_captured).
    #[inline]
    pub(super) fn order(&self, command: Command, blocking: bool) -> Order<'_, A> {
        Order { after: self.after, blocking, wants_event: self.out.is_some(), command }
    }

    #[inline]
    pub(super) fn give(self, event: Option<Ref<A::Event>>) -> Result<()> {
        self.out.zip(event).map_or(Ok(()), |(out, event)| out.give(event))
    }

    /// # Safety
    /// As for [`Queue::enqueue`].
    #[inline]
    pub(super) unsafe fn enqueue(
        self,
        queue: &Object<A::Queue>,
        command: Command,
        blocking: bool,
        work: Work<A>,
    ) -> Result<()> {
        if self.are_captured(queue) {
            return self.capture_work(queue, command, blocking, work);
        }
        // SAFETY: the caller's promise.
        let event = unsafe { A::Queue::enqueue(queue, work, &self.order(command, blocking)) }?;
        self.give(event)
    }
}
