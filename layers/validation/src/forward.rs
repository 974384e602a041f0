//! Calls the table below, and notes what the spec says about the result: new handles, handles in
//! an answer, and a command's place in the order.
//!
//! Each function needs its pointers to be null or valid, and its handles to have been checked.

use crate::call::{Call, Outcome, outcome};
use crate::{kernels, order};
use std::ffi::{c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use ur_api::query::QueryKey;
use ur_api::reflect::Type;
use ur_api::sys::*;

macro_rules! forward {
    ($read:ident; $($name:ident($($param:ident: $ty:ty),*)
        uses $uses:tt lists $lists:tt gives [$($out:ident)*]
        answers [$($query:ident $value:ident $size:ident)?] command [$($event:ident)?]
        blocks [$($blocking:ident)?] needs $needs:tt judged $judged:tt $conditions:tt)*) => {$(
        #[inline(always)]
        #[allow(dead_code)]
        pub unsafe fn $name(call: &mut Call, $($param: $ty),*) -> Outcome {
            $(let mut size = 0;
            let $size = if $size.is_null() && !$value.is_null() { &raw mut size } else { $size };)?
            // SAFETY: the caller's promise; a call that succeeds has written its outputs.
            unsafe {
                outcome((call.below().$name)($($param),*))?;
                $(if let Some(handle) = $out.as_ref() {
                    call.gave(*handle, const { imports(stringify!($name)) });
                })*
                $(if !$value.is_null() {
                    answered(call, $query, $value, *$size);
                })?
            }
            $(let _ = $event;
            order::submitted(call);)?
            $(if $blocking.get() {
                call.past.settle();
                kernels::collect();
            })?
            if const { gives_foreign_memory(stringify!($name)) } {
                kernels::note_foreign_memory();
            }
            Ok(())
        }
    )*};
}

ur_api::for_each_checked_function!(forward);

const fn imports(function: &str) -> bool {
    matches!(function.as_bytes().last_chunk(), Some(b"WithNativeHandle"))
}

/// Whether it lets kernels reach memory that is no USM allocation.
const fn gives_foreign_memory(function: &str) -> bool {
    matches!(
        function.as_bytes(),
        b"urVirtualMemReserve"
            | b"urIPCOpenMemHandleExp"
            | b"urBindlessImagesMapExternalLinearMemoryExp"
            | b"urUSMPitchedAllocExp"
            | b"urUSMHostAllocRegisterExp"
            | b"urProgramGetGlobalVariablePointer"
            | b"urMemGetNativeHandle"
    )
}

/// # Safety
/// `value` must hold the answer to `query`, of `size` bytes.
#[inline]
unsafe fn answered(call: &Call, query: impl QueryKey, value: *mut c_void, size: usize) {
    let Some(facts) = query.facts() else { return };
    match facts.answer {
        Some(Type::Opaque | Type::List(Type::Opaque)) => {
            for index in 0..size / size_of::<usize>() {
                // SAFETY: the answer has that many handles, which the asked object keeps alive.
                unsafe { call.lent(value.cast::<*mut c_void>().add(index).read_unaligned()) };
            }
        }
        // The adapter's count would show the quarantine's references.
        Some(Type::Unsigned(4)) if facts.c_name.ends_with("_REFERENCE_COUNT") => {
            if let Some(record) = call.first.filter(|it| !it.is_permanent.load(Relaxed)) {
                // SAFETY: the answer has this type.
                unsafe { value.cast::<u32>().write_unaligned(record.count()) };
            }
        }
        _ => {}
    }
}
