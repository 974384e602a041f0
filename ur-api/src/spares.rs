//! Uses the memory of short-lived objects again, so that making one allocates nothing.

use crate::object::Tagged;
use crate::{Object, Ref, lock};
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex};

/// How many rooms one [`Spares`] keeps.
const MOST: usize = 1024;

/// The memory of an object that has ended. The edge refuses its handle.
pub struct Room<T>(Arc<MaybeUninit<Object<T>>>);

pub struct Spares<T>(Mutex<Vec<Room<T>>>);

impl<T> Default for Spares<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Tagged> Ref<T> {
    /// Like [`Ref::new`], in `room` if there is one.
    #[inline]
    pub fn new_in(room: Option<Room<T>>, value: T) -> Self {
        let Some(Room(room)) = room else { return Self::new(value) };
        // SAFETY: a room has one owner and holds no object, and `Ref::new` has exposed it.
        unsafe {
            Arc::as_ptr(&room).cast_mut().write(MaybeUninit::new(Object::new(value)));
            Self(room.assume_init())
        }
    }
}

impl<T> Spares<T> {
    #[inline]
    pub fn take(&self) -> Option<Room<T>> {
        lock(&self.0).pop()
    }

    #[inline]
    pub fn keep(&self, room: Room<T>) {
        let mut rooms = lock(&self.0);
        if rooms.len() < MOST {
            rooms.push(room);
        }
    }
}

/// Parts an object into its value and its memory. With another owner left, it only drops this one.
#[inline]
pub fn vacate<T>(Ref(mut object): Ref<T>) -> Option<(T, Room<T>)> {
    let only = Arc::get_mut(&mut object)?;
    only.refuse_handle();
    // SAFETY: there is no other owner, and from here on the memory counts as uninitialised.
    unsafe {
        let value = std::ptr::read::<T>(&**only);
        Some((value, Room(Arc::from_raw(Arc::into_raw(object).cast()))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Tag;

    struct Event(Arc<u32>);
    crate::tag_objects!(HIP: Event);

    #[test]
    fn only_the_last_owner_leaves_a_room_and_the_next_object_there_is_new() {
        let (spares, held) = (Spares::default(), Arc::new(1));
        let first = Ref::new_in(spares.take(), Event(held.clone()));
        let handle = first.as_ptr();
        assert!(vacate(first.clone()).is_none());
        let (value, room) = vacate(first).unwrap();
        spares.keep(room);
        // SAFETY: `spares` keeps the memory.
        assert!(unsafe { Tag::of(handle) }.backend().is_none());
        drop(value);
        assert_eq!(Arc::strong_count(&held), 1);

        let second = Ref::new_in(spares.take(), Event(Arc::new(2)));
        assert_eq!((second.as_ptr(), *(*second).0, second.reference_count()), (handle, 2, 0));
        // SAFETY: `second` is alive.
        assert!(unsafe { Tag::of(handle) } == Event::TAG);
    }
}
