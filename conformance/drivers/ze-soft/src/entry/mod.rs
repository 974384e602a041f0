//! The exported table getters, and what happens around every call.

mod call_log;

use std::cell::RefCell;
use std::ffi::CString;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ze_sys::*;

use crate::config::config;
use crate::convert::FromC;
use crate::error::Result;
use crate::{api, control, faults};

thread_local! {
    pub static LAST_ERROR: RefCell<CString> = RefCell::default();
}

fn call(name: &'static str, calls: &AtomicU64, body: impl FnOnce() -> Result) -> ze_result_t {
    calls.fetch_add(1, Relaxed);
    let outcome = catch_unwind(AssertUnwindSafe(|| faults::admit(name).and_then(|()| body())))
        .unwrap_or_else(|_| Err(violation!(ZE_RESULT_ERROR_UNKNOWN, "the driver panicked")));
    let Err(error) = outcome else { return ZE_RESULT_SUCCESS };
    if error.violation {
        control::note_violation(format!("{name}: {}", error.message));
    }
    if error.code != ZE_RESULT_NOT_READY {
        let text = CString::new(format!("{name}: {}", error.message)).unwrap_or_default();
        // The slot is gone once the thread has begun to exit.
        let _ = LAST_ERROR.try_with(|last| last.replace(text));
    }
    error.code
}

macro_rules! entry {
    // These are the loader's own.
    (zelLoaderTranslateHandle $($rest:tt)*) => {};
    (zelCheckIsLoaderInTearDown $($rest:tt)*) => {};
    (zeDriverGetDefaultContext $name:ident($driver:ident: $type:ty)) => {
        unsafe extern "C" fn $name($driver: $type) -> ze_context_handle_t {
            let mut context = ze_context_handle_t::NULL;
            // SAFETY: a handle is only looked up.
            call(stringify!($name), &calls::$name, || api::$name(unsafe { FromC::from_c($driver) }?, &mut context));
            context
        }
    };
    ($same:ident $name:ident($($parameter:ident: $type:ty),*)) => {
        unsafe extern "C" fn $name($($parameter: $type),*) -> ze_result_t {
            // SAFETY: the caller keeps to the specification as far as the driver cannot check it.
            let result = call(stringify!($name), &calls::$name, || api::$name($(unsafe { FromC::from_c($parameter) }?),*));
            if let Some(log) = call_log::file() {
                let arguments = [$(call_log::Argument::new(stringify!($parameter), &$parameter)),*];
                // SAFETY: as above, and the call has not returned yet.
                unsafe { call_log::write(log, stringify!($name), &arguments, result) };
            }
            result
        }
    };
}

macro_rules! entries {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) -> $result:ty;)*) => {
        #[allow(non_upper_case_globals)]
        mod calls {
            $(pub static $name: super::AtomicU64 = super::AtomicU64::new(0);)*
        }

        /// How often each function was called.
        pub static CALLS: &[(&str, &AtomicU64)] = &[$((stringify!($name), &calls::$name)),*];

        $(entry!($name $name($($parameter: $type),*));)*
    };
}

for_each_function!(entries);

pub mod private;

/// Fills the slots that both the loader's version and the driver's have: an older table is shorter.
///
/// # Safety
/// `table` is null, or a table of `version`.
unsafe fn fill(
    version: ze_api_version_t,
    table: *mut *const (),
    slots: &[(usize, u16, *const ())],
) -> ze_result_t {
    if table.is_null() {
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    if version.major() != 1 {
        return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
    }
    for &(index, since, function) in slots {
        if since <= version.min(config().api).minor() {
            // SAFETY: the table has this slot from `since` on.
            unsafe { table.add(index).write(function) };
        }
    }
    ZE_RESULT_SUCCESS
}

macro_rules! getters {
    ($($getter:ident { $($index:literal since $since:literal: $function:ident,)* })*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(version: ze_api_version_t, table: *mut *const ()) -> ze_result_t {
            // SAFETY: the loader passes the table that this getter is named after.
            unsafe { fill(version, table, &[$(($index, $since, $function as *const ())),*]) }
        }
    )*};
}

for_each_table!(getters);
