//! The driver's handles. A `&Context` is a live context, and an `Owned<Context>` is a reference to one.

use super::{Error, Result, check};
use opencl_sys::*;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::ops::Deref;

pub type Raw = *mut c_void;
type Count = unsafe extern "C" fn(Raw) -> cl_int;

/// # Safety
/// The type must be a transparent wrapper of an OpenCL handle.
pub unsafe trait Handle: Sized {
    fn raw(&self) -> Raw;

    /// # Safety
    /// `raw` must be null, which the loader refuses, or stay a live object of this type.
    unsafe fn borrow(raw: &Raw) -> &Self {
        // SAFETY: the types have one layout.
        unsafe { &*std::ptr::from_ref(raw).cast() }
    }

    /// For maps, and for answers to queries.
    fn id(&self) -> usize {
        self.raw() as usize
    }
}

pub trait Counted: Handle {
    fn retain_and_release() -> Result<[Count; 2]>;

    fn share(&self) -> Result<Owned<Self>> {
        // SAFETY: the object is live, and the new reference is ours.
        check(unsafe { Self::retain_and_release()?[0](self.raw()) })?;
        Ok(Owned(self.raw(), std::marker::PhantomData))
    }
}

macro_rules! handles {
    ($($name:ident $(: $retain:ident, $release:ident)?;)*) => {$(
        #[repr(transparent)]
        pub struct $name(Raw);

        // SAFETY: OpenCL's objects serve any thread. A kernel's arguments are under its user's lock.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}
        // SAFETY: it is transparent.
        unsafe impl Handle for $name {
            fn raw(&self) -> Raw {
                self.0
            }
        }

        $(impl Counted for $name {
            fn retain_and_release() -> Result<[Count; 2]> {
                Ok([next!($retain), next!($release)])
            }
        })?
    )*};
}

handles! {
    Platform;
    Device;
    Context: clRetainContext, clReleaseContext;
    Queue: clRetainCommandQueue, clReleaseCommandQueue;
    Buffer: clRetainMemObject, clReleaseMemObject;
    Program: clRetainProgram, clReleaseProgram;
    Kernel: clRetainKernel, clReleaseKernel;
    Event: clRetainEvent, clReleaseEvent;
}

pub struct Owned<T: Counted>(Raw, std::marker::PhantomData<T>);

// SAFETY: as for the handles.
unsafe impl<T: Counted> Send for Owned<T> {}
// SAFETY: as for the handles.
unsafe impl<T: Counted> Sync for Owned<T> {}

impl<T: Counted> Owned<T> {
    /// Runs a function that creates an object, and has a place for its status.
    ///
    /// # Safety
    /// `create` must return null, or an object of this type with a reference to give away.
    pub unsafe fn create(create: impl FnOnce(*mut cl_int) -> Raw) -> Result<Self> {
        let mut status = CL_SUCCESS;
        let raw = create(&mut status);
        let made = (!raw.is_null()).then(|| Self(raw, std::marker::PhantomData));
        check(status)?;
        made.ok_or(Error(CL_OUT_OF_RESOURCES))
    }

    /// Hands the reference to the application.
    pub fn into_raw(self) -> Raw {
        ManuallyDrop::new(self).0
    }
}

impl<T: Counted> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: our reference keeps it alive.
        unsafe { T::borrow(&self.0) }
    }
}

impl<T: Counted> Drop for Owned<T> {
    fn drop(&mut self) {
        if let Ok([_, release]) = T::retain_and_release() {
            // SAFETY: the reference is ours.
            unsafe { release(self.0) };
        }
    }
}

/// A handle without a reference, for a record that must not keep its object alive.
pub struct Unowned<T>(usize, std::marker::PhantomData<T>);

impl<T: Handle> Unowned<T> {
    /// # Safety
    /// The result must not be used once the object is gone.
    pub unsafe fn new(handle: &T) -> Self {
        Self(handle.id(), std::marker::PhantomData)
    }
}

impl<T: Handle> Deref for Unowned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the promise to `new`; a `usize` has a pointer's layout.
        unsafe { &*std::ptr::from_ref(&self.0).cast() }
    }
}
