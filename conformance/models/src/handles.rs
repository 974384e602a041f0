//! The two counts of an object. loom's `Arc` reports one that ends twice or never.

use crate::object::{Kind, Object, Ref, Tagged};
use crate::sync::{Plain, model};
use crate::sys::Backend;
use loom::thread::spawn;

/// Its end must come after both users' writes.
#[derive(Default)]
struct Queue([Plain; 2]);

// SAFETY: it is the only such type here.
unsafe impl Tagged for Queue {
    const BACKEND: Backend = Backend::HIP;
    const KIND: Kind = Kind::Queue;
}

impl Drop for Queue {
    fn drop(&mut self) {
        assert_eq!(self.0.each_ref().map(Plain::get), [1, 1]);
    }
}

/// Uses and gives up a reference of the application's. Returns whether it was the last.
fn use_and_release(handle: usize, user: usize) -> bool {
    let object = handle as *const Object<Queue>;
    // SAFETY: the caller has a reference.
    unsafe {
        (&*object).0[user].set(1);
        Ref::release(object).unwrap().is_some()
    }
}

#[test]
fn of_two_releases_one_is_the_last_and_sees_the_others_work() {
    model(4, || {
        let object = Ref::new(Queue::default());
        let handles = [object.clone(), object].map(|it| it.into_handle() as usize);
        let other = spawn(move || use_and_release(handles[1], 1));
        assert_ne!(use_and_release(handles[0], 0), other.join().unwrap());
    });
}

/// A query of a child gives its parent's handle, which the application then retains.
#[test]
fn a_retain_through_a_child_may_meet_the_last_release() {
    for gives_own in [false, true] {
        model(4, move || {
            let child = Ref::new(Queue::default());
            let handle = child.clone().into_handle() as usize;
            let other = spawn(move || {
                if gives_own {
                    child.into_handle();
                } else {
                    child.retain();
                    drop(child);
                }
                use_and_release(handle, 1)
            });
            assert!(use_and_release(handle, 0) | other.join().unwrap());
        });
    }
}

#[test]
fn two_retains_of_an_object_that_only_children_hold_may_meet() {
    model(4, || {
        let user = |child: Ref<Queue>, user| {
            child.retain();
            let handle = child.as_ptr() as usize;
            drop(child);
            use_and_release(handle, user)
        };
        let child = Ref::new(Queue::default());
        let other = spawn({
            let child = child.clone();
            move || user(child, 1)
        });
        assert!(user(child, 0) | other.join().unwrap());
    });
}
