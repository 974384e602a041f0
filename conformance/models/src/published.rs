//! Atomics through which one thread tells others of what it has done.

use crate::sync::{Plain, model};
use crate::sys::Table;
use crate::{addresses, cache, link, validation};
use loom::thread::spawn;
use std::sync::Arc;

/// Whoever `is_seen` what `publish` has done to `state` must see the writes before that too.
fn check<T: 'static>(state: fn() -> T, publish: fn(&T), is_seen: fn(&T) -> bool) {
    let seen = Arc::new(std::sync::Mutex::new([false; 2]));
    let outcomes = seen.clone();
    model(4, move || {
        let shared = std::rc::Rc::new((state(), Plain::default()));
        assert!(!is_seen(&shared.0));
        let theirs = shared.clone();
        let other = spawn(move || {
            theirs.1.set(1);
            publish(&theirs.0);
        });
        let is_early = is_seen(&shared.0);
        assert!(!is_early || shared.1.get() == 1);
        other.join().unwrap();
        assert!(is_early || is_seen(&shared.0));
        outcomes.lock().unwrap()[usize::from(is_early)] = true;
    });
    assert_eq!(*seen.lock().unwrap(), [true; 2], "both orders must occur");
}

#[test]
fn a_table_is_whole_when_a_layer_finds_it() {
    static TABLE: Table = Table::UNSUPPORTED;
    check(link::Link::new, |link| link.set(&TABLE), |link| std::ptr::eq(link.below(), &TABLE));
}

#[test]
fn a_record_is_whole_when_validation_follows_a_link_to_it() {
    check(validation::Link::none, |link| link.set(Some(&1)), |link| link.get().is_some());
}

#[test]
fn a_thread_learns_again_of_a_handle_that_has_become_another_object() {
    const HANDLE: *mut std::ffi::c_void = std::ptr::dangling_mut();
    let learnt = || {
        let cache = cache::Cache::new();
        cache.get(HANDLE, || false);
        cache
    };
    check(learnt, |_| cache::outdate(HANDLE), |cache| cache.get(HANDLE, || true));
}

#[test]
fn a_launch_learns_that_an_address_has_changed_its_meaning() {
    for change in [|_: &_| addresses::changed(), |_: &_| addresses::lose_sight()] {
        check(addresses::generation, change, |before| addresses::generation() != *before);
    }
}
