//! Ownership of the ABI's handles, and its ways of returning them.

use super::error::Result;
use crate::core::entry::top;
use std::ptr::null_mut;
use ur_api::sys::*;

pub(super) trait Counted: Handle {
    /// # Safety
    /// The caller gives up a reference that it owns.
    unsafe fn release(self);
}

macro_rules! counted {
    ($($handle:ty => $release:ident,)*) => {$(
        impl Counted for $handle {
            unsafe fn release(self) {
                // SAFETY: the caller's promise. A failure is in the log, and no one can act on it.
                unsafe { (top().$release)(self) };
            }
        }
    )*};
}

counted! {
    AdapterHandle => urAdapterRelease,
    DeviceHandle => urDeviceRelease,
    ContextHandle => urContextRelease,
    QueueHandle => urQueueRelease,
    ProgramHandle => urProgramRelease,
    KernelHandle => urKernelRelease,
    EventHandle => urEventRelease,
}

/// One reference to a live object. As a first field, it is released before the object's parents.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Owned<H: Counted>(H);

impl<H: Counted> Owned<H> {
    /// # Safety
    /// The caller hands over a reference that it owns.
    pub unsafe fn new(handle: H) -> Self {
        Self(handle)
    }

    /// # Safety
    /// If `create` succeeds, it must have written a new reference.
    pub unsafe fn create(create: impl FnOnce(*mut H) -> Result<()>) -> Result<Self> {
        let mut handle = H::from_ptr(null_mut());
        create(&raw mut handle).map(|()| Self(handle))
    }

    pub fn get(&self) -> H {
        self.0
    }
}

impl<H: Counted> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: this is the reference's owner.
        unsafe { self.0.release() }
    }
}

/// Runs a function that lists handles, first for their number.
pub(super) fn list<H: Handle>(get: impl Fn(u32, *mut H, *mut u32) -> Result<()>) -> Result<Vec<H>> {
    let mut count = 0;
    get(0, null_mut(), &raw mut count)?;
    let mut handles = vec![H::from_ptr(null_mut()); count as usize];
    if count > 0 {
        get(count, handles.as_mut_ptr(), null_mut())?;
    }
    handles.retain(|handle| !handle.as_ptr().is_null());
    Ok(handles)
}

/// The length of a list as the ABI takes it, and its address, which is null if it is empty.
pub(super) fn counted_list<T>(items: &[T]) -> Result<(u32, *const T)> {
    let count = u32::try_from(items.len())
        .map_err(|_| ur_api::error!(INVALID_SIZE, "a list of {} is too long", items.len()))?;
    Ok((count, if count == 0 { std::ptr::null() } else { items.as_ptr() }))
}
