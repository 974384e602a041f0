//! Variables that a driver reads.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// Adds a `NAME=value` to the process's variables.
///
/// `setenv` may free the list of variables while a driver's thread is in `getenv`. This publishes
/// a longer copy with one store and frees nothing, so a reader has one whole list or the other.
/// POSIX lets a program replace `environ`, and the C library copies such a list before it grows it.
pub fn add_to_environment(setting: &CStr) {
    unsafe extern "C" {
        static environ: AtomicPtr<*mut c_char>;
    }
    let mut list = Vec::new();
    // SAFETY: `environ` is null or ends with a null entry. We read it as `getenv` does, so only a
    // `setenv` at the same moment could disturb that, as it would every driver.
    unsafe {
        let old = environ.load(Acquire);
        while !old.is_null() && !old.add(list.len()).read().is_null() {
            list.push(old.add(list.len()).read());
        }
        // A copy, since a library that links rur may be unloaded, and its constants with it.
        list.extend([setting.to_owned().into_raw(), null_mut()]);
        environ.store(list.leak().as_mut_ptr(), Release);
    }
}
