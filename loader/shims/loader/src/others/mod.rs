//! Adapters of other makers, beside ours. Each of their handles begins with a pointer to their own
//! table, in the active release's layout, so their calls go there unconverted and meet no layer.

/// A function that sends the call to the table of whoever made its handle.
macro_rules! route {
    (@handle $handle:ident) => { $handle.0 };
    (@handle $list:ident $count:ident) => {
        if $count > 0 && !$list.is_null() { (*$list).0 } else { std::ptr::null_mut() }
    };
    ($name:ident [loader] $params:tt) => { slot!(rur::core::entry::$name) };
    ($name:ident [adapter $($handle:ident)+] ($($param:ident: $ty:ty),*)) => {{
        unsafe extern "C" fn send($($param: $ty),*) -> Code {
            // SAFETY: the caller keeps the ABI's rules, and the slot has the active release's
            // signature, as this function has.
            unsafe {
                let target = $crate::others::target(route!(@handle $($handle)+), at!($name));
                let target: Option<unsafe extern "C" fn($($ty),*) -> Code> =
                    std::mem::transmute(target);
                // Intel's loader answers so for an empty slot.
                target.map_or(Code::UNINITIALIZED, |target| target($($param),*))
            }
        }
        slot!(send)
    }};
}

mod find;
mod lists;
mod open;

use crate::choice::Choice;
use crate::slots::{COUNT, FunctionPointer, FunctionTable};
use std::ffi::{c_char, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;
use ur_api::sys::*;

pub struct Other {
    pub path: PathBuf,
    /// It has a reference of ours for good, so that its table stays valid.
    adapter: AdapterHandle,
    /// What each of its handles begins with.
    first_word: usize,
    /// Null where it has no function.
    slots: FunctionTable,
    /// For our own calls, to functions that are the same in every release.
    essential: Table,
}

struct Routes {
    others: Vec<Other>,
    own: FunctionTable,
}

static ROUTES: OnceLock<Routes> = OnceLock::new();

/// Loads the others. Where there are none, the result is `own`, so that no call pays for them.
pub fn beside(own: FunctionTable, choice: &Choice) -> FunctionTable {
    let others = find::load(choice);
    if others.is_empty() {
        return own;
    }
    ROUTES.get_or_init(|| Routes { others, own });
    let mut slots = ROUTED;
    for function in choice.shim.changed {
        slots[function.at] = function.route;
    }
    slots
}

pub fn all() -> &'static [Other] {
    ROUTES.get().map_or(&[], |routes| &routes.others)
}

/// # Safety
/// `handle` must be null or live.
#[inline]
pub unsafe fn maker_of(handle: *mut c_void) -> Option<&'static Other> {
    // SAFETY: the caller's promise; every handle begins with a pointer.
    let is_its = |other: &&Other| unsafe { handle.cast::<usize>().read() } == other.first_word;
    if handle.is_null() { None } else { all().iter().find(is_its) }
}

/// The function at `at` for `handle`, which may be null.
///
/// # Safety
/// `handle` must be null or live.
pub unsafe fn target(handle: *mut c_void, at: usize) -> FunctionPointer {
    // SAFETY: the caller's promise.
    match unsafe { maker_of(handle) } {
        Some(other) => other.slots[at],
        None => ROUTES.get().map_or(FunctionPointer(std::ptr::null()), |routes| routes.own[at]),
    }
}

impl Other {
    /// The handle, with a reference for the application.
    pub fn acquire(&self) -> AdapterHandle {
        // SAFETY: our own reference keeps the adapter.
        unsafe { (self.essential.urAdapterRetain)(self.adapter) };
        self.adapter
    }

    pub fn release(&self) -> Code {
        // SAFETY: as in `acquire`.
        unsafe { (self.essential.urAdapterRelease)(self.adapter) }
    }
}

macro_rules! routed {
    ($($name:ident $id:ident $route:tt ($($param:ident: $ty:ty = $usage:expr),*);)*) => {
        const ROUTED: FunctionTable = {
            let mut slots = [FunctionPointer(std::ptr::null()); COUNT];
            $(slots[at!($name)] = route!($name $route ($($param: $ty),*));)*
            // The core answers these itself, and knows only its own adapters.
            slots[at!(urAdapterGet)] = slot!(lists::adapters);
            slots[at!(urDeviceGetSelected)] = slot!(lists::selected_devices);
            slots[at!(urAdapterSetLoggerCallback)] = route!(urAdapterSetLoggerCallback [adapter of]
                (of: AdapterHandle, callback: LoggerCallback, data: *mut c_void, level: LoggerLevel));
            slots[at!(urAdapterSetLoggerCallbackLevel)] = route!(urAdapterSetLoggerCallbackLevel
                [adapter of] (of: AdapterHandle, level: LoggerLevel));
            slots
        };
    };
}

ur_api::for_each_function!(routed);
