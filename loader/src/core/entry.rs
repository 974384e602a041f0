//! The top of the stack, where every call comes in.
#![allow(non_snake_case, clippy::too_many_arguments)]

use super::dispatch::DISPATCH;
use std::ffi::{c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use ur_api::sys::*;

static TOP: AtomicPtr<Table> = AtomicPtr::new((&raw const DISPATCH).cast_mut());

/// Where the pointer to [`top`] is kept, for the exports that jump through it. It is raw, since
/// safe code must not be able to store there:
///
/// ```compile_fail,E0603
/// rur::core::entry::TOP.store(std::ptr::null_mut(), std::sync::atomic::Ordering::SeqCst);
/// ```
pub fn top_address() -> *const AtomicPtr<Table> {
    &raw const TOP
}

/// The topmost layer's table, or the dispatch table if no layer is on.
#[inline]
pub fn top() -> &'static Table {
    // SAFETY: it only ever holds a `&'static Table`.
    unsafe { &*TOP.load(Acquire) }
}

pub(super) fn set_top(table: &'static Table) {
    TOP.store(std::ptr::from_ref(table).cast_mut(), Release);
}

macro_rules! entries {
    ($($name:ident $id:ident [$($route:tt)*] ($($param:ident: $ty:ty = $usage:expr),*);)*) => {$(
        /// # Safety
        /// The arguments must keep the ABI's rules for this function.
        #[inline]
        pub unsafe extern "C" fn $name($($param: $ty),*) -> Code {
            // SAFETY: the caller's promise.
            unsafe { (top().$name)($($param),*) }
        }
    )*};
}

ur_api::for_each_function!(entries);
