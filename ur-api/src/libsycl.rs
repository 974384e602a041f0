//! Whether the caller may be libsycl, which breaks a few rules of the specification.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether the process has loaded a libsycl. Until it has, each call looks through all libraries.
pub fn is_loaded() -> bool {
    static WAS_SEEN: AtomicBool = AtomicBool::new(false);
    // SAFETY: the callback has the right type, and takes no data.
    let find = || unsafe { libc::dl_iterate_phdr(Some(is_it), std::ptr::null_mut()) } != 0;
    if !WAS_SEEN.load(Relaxed) && find() {
        WAS_SEEN.store(true, Relaxed);
    }
    WAS_SEEN.load(Relaxed)
}

unsafe extern "C" fn is_it(library: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker passes a valid description, whose name is null or a C string.
    let path = unsafe { (*library).dlpi_name.as_ref().map(|it| CStr::from_ptr(it).to_bytes()) };
    let file = path.and_then(|path| path.rsplit(|byte| *byte == b'/').next());
    // Wheels add a hash to the name.
    file.is_some_and(|file| file.starts_with(b"libsycl")).into()
}
