//! The face of oneAPI 2026.1, whose numbers and signatures are the core's.

use crate::{interop, print, tables};
use std::ffi::{c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use tables::Slot;
use ur_api::sys::*;

mod calls {
    pub use super::init as urLoaderInit;
    pub use rur::core::entry::*;
}

/// # Safety
/// As for `urLoaderInit`.
pub unsafe extern "C" fn init(flags: DeviceInitFlags, config: LoaderConfigHandle) -> Code {
    ur_api::object::FACE_TABLE.store(TABLES.as_ptr().cast_mut().cast(), Relaxed);
    // SAFETY: the caller's promise.
    let code = unsafe { rur::core::entry::urLoaderInit(flags, config) };
    interop::load();
    code
}

macro_rules! face {
    (functions { $($function:ident)* }
     tables { $($getter:ident [$($slot:ident)*])* }
     value_printers { $($value_printer:ident $ty:ident)* }
     param_printers { $($param_printer:ident $id:ident)* }) => {
        /// `ur_dditable_t`
        static TABLES: &[Slot] = &[$($(Slot(calls::$slot as *const ()),)*)*];

        $(unsafe extern "C" fn $getter(version: ApiVersion, out: *mut Slot) -> Code {
            // SAFETY: the ABI has room for this table there.
            unsafe { tables::fill(stringify!($getter), &[$(Slot(calls::$slot as *const ())),*], version, out) }
        })*

        $(unsafe extern "C" fn $param_printer(
            params: *const c_void, buffer: *mut c_char, room: usize, size: *mut usize,
        ) -> Code {
            // SAFETY: the ABI's rules are the same for both.
            unsafe { print::params(Function::$id, params, buffer, room, size) }
        })*

        export! {
            $($function => calls::$function;)*
            $($getter => $getter;)*
            $($value_printer => print::value::<$ty>;)*
            $($param_printer => $param_printer;)*
            urPrintFunctionParams => print::params;
        }
    };
}

ur_api::release_2026_1!(face);
