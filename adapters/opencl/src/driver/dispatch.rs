//! Hooks in a driver's dispatch table. A layer cannot be added to a running process. But the loader
//! sends each call through the table that the handle points to, so an entry can be replaced there.

use rur_adapter_common::{library, lock};
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// The first entry of a table under `cl_khr_icd` 2.0. The loader may then call through a copy, which
/// the handle's second word points to.
const ICD2_TAG: usize = usize::from_be_bytes(*b"OPENCL31");

/// The driver's functions, by the address of its table and the position there.
static ORIGINALS: Mutex<Vec<((usize, usize), usize)>> = Mutex::new(Vec::new());

/// # Safety
/// The handle must start with a dispatch table, and `hook` have the type of its entry `position`.
pub unsafe fn install(handle: *mut c_void, position: usize, hook: usize) -> bool {
    let words = handle.cast::<*mut usize>();
    library::keep_loaded(hook);
    // SAFETY: the caller's promise. An aligned word is replaced whole for the threads that call it.
    unsafe {
        let table = *words;
        let copy = if *table == ICD2_TAG { *words.add(1) } else { std::ptr::null_mut() };
        let original = *table.add(position);
        if original == hook || original == 0 {
            return true;
        }
        lock(&ORIGINALS).push(((table.addr(), position), original));
        let entries =
            [table, copy].into_iter().filter(|it| !it.is_null()).map(|it| it.add(position));
        entries.filter(|entry| **entry == original).all(|entry| {
            // The table may be read-only, and may share its page with anything.
            let Ok(before) = region::query(entry) else { return false };
            let writable = before.protection() | region::Protection::WRITE;
            let open = || region::protect_with_handle(entry, size_of::<usize>(), writable);
            let opened = (!before.is_writable()).then(open).transpose();
            opened.map(|_restores| AtomicUsize::from_ptr(entry).store(hook, SeqCst)).is_ok()
        })
    }
}

/// The function that a hook has replaced, or zero.
///
/// # Safety
/// The handle must be live.
pub unsafe fn original(handle: *mut c_void, position: usize) -> usize {
    // SAFETY: the loader has just called through this word.
    let table = unsafe { *handle.cast::<usize>() };
    lock(&ORIGINALS).iter().rfind(|it| it.0 == (table, position)).map_or(0, |it| it.1)
}
