//! Whether the caller is libsycl, which breaks a few rules of the specification.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether the process has loaded a libsycl. Until it has, each call looks through all libraries.
pub fn is_loaded() -> bool {
    static WAS_SEEN: AtomicBool = AtomicBool::new(false);
    if !WAS_SEEN.load(Relaxed) && !code().is_empty() {
        WAS_SEEN.store(true, Relaxed);
    }
    WAS_SEEN.load(Relaxed)
}

/// Whether a function of libsycl is on this thread's stack. It takes microseconds.
#[cold]
pub fn is_calling() -> bool {
    has_frame(|_| true)
}

/// Like [`is_calling`], for an exported function whose mangled name holds `name`.
pub fn is_calling_from(name: &str) -> bool {
    // SAFETY: `dladdr` only compares the address, and gives null or a C string as the symbol. That
    // lasts, since a library is not unloaded while it runs.
    has_frame(|address| unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as _, &mut found) != 0
            && !found.dli_sname.is_null()
            && CStr::from_ptr(found.dli_sname).to_string_lossy().contains(name)
    })
}

/// Walks up the stack until `is_wanted` takes an address in libsycl.
fn has_frame(is_wanted: impl Fn(usize) -> bool) -> bool {
    type Visit<'a> = &'a mut dyn FnMut(usize) -> bool;
    type Step = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    // The unwinder of the C++ ABI, which Rust's standard library links too.
    unsafe extern "C" {
        fn _Unwind_Backtrace(step: Step, data: *mut c_void) -> c_int;
        fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    }
    unsafe extern "C" fn step(frame: *mut c_void, visit: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live frame, and the pointer that it was given.
        let (visit, returns_to) = unsafe { (&mut *visit.cast::<Visit>(), _Unwind_GetIP(frame)) };
        if visit(returns_to.wrapping_sub(1)) { STOP } else { GO_ON }
    }
    let (code, mut is_found) = (code(), false);
    let mut visit: Visit = &mut |address| {
        is_found = code.iter().any(|it| it.contains(&address)) && is_wanted(address);
        is_found
    };
    if !code.is_empty() {
        // SAFETY: `step` takes `visit`, which outlives the call.
        unsafe { _Unwind_Backtrace(step, (&raw mut visit).cast()) };
    }
    is_found
}

/// The addresses of each libsycl's code.
fn code() -> Vec<Range<usize>> {
    unsafe extern "C" fn note(it: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a valid description, whose name is null or a C string,
        // and the vector that it was given.
        unsafe {
            let library = &*it;
            let path = library.dlpi_name.as_ref().map(|it| CStr::from_ptr(it).to_bytes());
            let file = path.and_then(|path| path.rsplit(|byte| *byte == b'/').next());
            // Wheels add a hash to the name.
            if file.is_some_and(|file| file.starts_with(b"libsycl")) {
                let segments =
                    std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
                for segment in segments.iter().filter(|it| it.p_flags & libc::PF_X != 0) {
                    let start = (library.dlpi_addr + segment.p_vaddr) as usize;
                    (*all.cast::<Vec<_>>()).push(start..start + segment.p_memsz as usize);
                }
            }
        }
        0
    }
    let mut all = Vec::<Range<usize>>::new();
    // SAFETY: `note` takes the vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut all).cast()) };
    all
}
