//! Ordinary memory that Intel's driver keeps mapped for copies, in all of its contexts.

use super::ZeDriver;
use super::error::check;
use super::owned::release;
use std::ffi::c_void;
use std::ops::Range;
use ur_api::{Result, addresses};
use ze_sys::*;

type Import = unsafe extern "C" fn(*mut c_void, *mut c_void, usize) -> ze_result_t;
type Release = unsafe extern "C" fn(*mut c_void, *mut c_void) -> ze_result_t;

pub struct ZeHostPointer {
    pub driver: ZeDriver,
    pub range: Range<usize>,
    /// The driver's handle for itself, which the loader may have wrapped.
    own_handle: usize,
    end: Release,
}

impl ZeHostPointer {
    /// # Safety
    /// The memory must stay mapped until the drop, which must come after the commands that name it.
    pub unsafe fn new(driver: ZeDriver, range: Range<usize>) -> Result<Self> {
        // SAFETY: the functions have these types, and the caller vouches for the memory.
        unsafe {
            let begin: Import = driver.private_function(c"zexDriverImportExternalPointer")?;
            let end: Release = driver.private_function(c"zexDriverReleaseImportedPointer")?;
            let own = driver.own_handle()?;
            check(begin(own, range.start as _, range.len()), "zexDriverImportExternalPointer")?;
            addresses::changed();
            Ok(Self { driver, range, own_handle: own as usize, end })
        }
    }
}

impl Drop for ZeHostPointer {
    fn drop(&mut self) {
        addresses::changed();
        // SAFETY: the import is ours, and the contract of `new`.
        let end = || unsafe { (self.end)(self.own_handle as _, self.range.start as _) };
        release(|| check(end(), "zexDriverReleaseImportedPointer"));
    }
}
