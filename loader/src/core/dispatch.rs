//! The bottom of the stack: sends each call to the adapter that its handle names.
#![allow(non_snake_case)]

use super::backends;
use super::{config::calls::*, lifecycle::calls::*, log::calls::*, select::calls::*};
use std::ffi::{c_char, c_void};
use ur_api::edge::report;
use ur_api::error;
use ur_api::object::Tag;
use ur_api::sys::*;

/// # Safety
/// `handle` must be null or live.
#[inline]
pub(super) unsafe fn backend_of(handle: *mut c_void) -> Option<Backend> {
    // SAFETY: the caller's promise.
    (!handle.is_null()).then(|| unsafe { Tag::of(handle) })?.backend()
}

/// A C function cannot unwind, so its callers need no frame and only jump.
#[cold]
#[inline(never)]
extern "C" fn no_adapter(&(call, name): &(&'static str, &str), handle: *mut c_void) -> Code {
    let error = match handle.is_null() {
        true => error!(INVALID_NULL_HANDLE, "{name} is null"),
        false => error!(INVALID_ARGUMENT, "{name} ({handle:p}) is no handle of an adapter"),
    };
    report::fail(Backend::UNKNOWN, call, error)
}

#[cold]
fn no_list(call: &'static str, name: &str, is_null: bool) -> Code {
    let error = match is_null {
        true => error!(INVALID_NULL_POINTER, "{name} is null"),
        false => error!(INVALID_VALUE, "{name} is empty"),
    };
    report::fail(Backend::UNKNOWN, call, error)
}

macro_rules! route {
    ($name:ident [loader] ($($param:ident),*)) => {
        report::guard(Backend::UNKNOWN, stringify!($name), || $name($($param),*))
    };
    ($name:ident [adapter $list:ident $count:ident] $params:tt) => {{
        if $list.is_null() || $count == 0 {
            return no_list(stringify!($name), stringify!($list), $list.is_null());
        }
        let first = *$list;
        route!($name [adapter first] $params)
    }};
    ($name:ident [adapter $handle:ident] ($($param:ident),*)) => {
        match (!$handle.0.is_null()).then(|| Tag::of($handle.0)).and_then(backends::table) {
            Some(table) => (table.$name)($($param),*),
            None => no_adapter(&(stringify!($name), stringify!($handle)), $handle.0),
        }
    };
}

macro_rules! dispatch {
    ($($name:ident $id:ident $route:tt ($($param:ident: $ty:ty = $usage:expr),*);)*) => {
        pub static DISPATCH: Table = Table {
            $($name: {
                #[allow(unused_unsafe, clippy::redundant_closure)]
                unsafe extern "C" fn send($($param: $ty),*) -> Code {
                    // SAFETY: the caller keeps the ABI's rules for this function.
                    unsafe { route!($name $route ($($param),*)) }
                }
                send
            },)*
        };
    };
}

ur_api::for_each_function!(dispatch);
