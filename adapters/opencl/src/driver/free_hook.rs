//! Learns whether native code can free USM. The functions for that belong to an extension, so it has
//! to look them up, and most libraries never do.
//!
//! Until a lookup happens, rur tells a pointer's type without the driver. It does not see a lookup
//! that rests on `dlsym`, so memory that is freed that way may keep its old type in a query. Frees
//! and copies still check the size with the driver.

use super::dispatch::{install, original};
use super::{Extensions, PlatformId, Words, api};
use opencl_sys::cl_function_types::clGetExtensionFunctionAddressForPlatform_t as LookUp;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use rur_adapter_common::imports::ImportWatch;
use rur_adapter_common::library;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::mem::{offset_of, transmute};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

const FREES: [&CStr; 2] = [c"clMemFreeINTEL", c"clMemBlockingFreeINTEL"];
const POSITION: usize =
    offset_of!(cl_icd_dispatch, clGetExtensionFunctionAddressForPlatform) / size_of::<usize>();

static EARLIER_LIBRARIES: OnceLock<Vec<PathBuf>> = OnceLock::new();
static IS_LOOKED_UP: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// A lookup of rur's own is on its way to the hook.
    static IS_ON_TRIAL: Cell<bool> = const { Cell::new(false) };
}

/// Call it before the loader loads the drivers.
pub fn note_libraries() {
    EARLIER_LIBRARIES.get_or_init(library::all_loaded);
}

/// Says whether [`is_looked_up`] speaks for this platform. It does not if the driver was there before
/// rur, or if a trial shows that lookups do not pass the hook.
pub fn observe_lookups(platform: PlatformId, functions: &Extensions) -> bool {
    let is_new = |file| EARLIER_LIBRARIES.get().is_some_and(|earlier| !earlier.contains(&file));
    let driver = functions.clMemFreeINTEL.and_then(|free| library::containing(free as usize));
    let Some(find) = api().clGetExtensionFunctionAddressForPlatform else { return false };
    let is_fit = |list| {
        let list = Words(list);
        list.has("cl_khr_icd") && list.has("cl_intel_unified_shared_memory")
    };
    let passes_hook = |name: &&CStr| {
        IS_ON_TRIAL.set(true);
        // SAFETY: the platform is live, and the name ends with a zero.
        unsafe { find(platform.raw(), name.as_ptr()) };
        !IS_ON_TRIAL.replace(false)
    };
    driver.is_some_and(is_new)
        && platform.info(CL_PLATFORM_EXTENSIONS).is_ok_and(is_fit)
        // SAFETY: `cl_khr_icd` puts a table at the start of each handle, which has this entry from
        // OpenCL 1.2 on.
        && unsafe { install(platform.raw(), POSITION, look_up as *const () as usize) }
        && FREES.iter().all(passes_hook)
}

/// Call it whenever native code gets a handle. The deprecated lookup goes through no table, and a
/// library may link the driver itself. So whoever links one of these counts as having looked.
pub fn note_linked_frees() {
    static LINKED: ImportWatch =
        ImportWatch::new(&[c"clGetExtensionFunctionAddress", FREES[0], FREES[1]]);
    if !is_looked_up() && LINKED.is_any_imported() {
        IS_LOOKED_UP.store(true, SeqCst);
    }
}

#[inline]
pub fn is_looked_up() -> bool {
    IS_LOOKED_UP.load(SeqCst)
}

unsafe extern "C" fn look_up(platform: cl_platform_id, name: *const c_char) -> *mut c_void {
    // SAFETY: a name ends with a zero. The original has this type, and gets the caller's arguments.
    unsafe {
        if !name.is_null() && FREES.contains(&CStr::from_ptr(name)) && !IS_ON_TRIAL.replace(false) {
            IS_LOOKED_UP.store(true, SeqCst);
        }
        let find = transmute::<usize, LookUp>(original(platform, POSITION));
        find.map_or(std::ptr::null_mut(), |find| find(platform, name))
    }
}
