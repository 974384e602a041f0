//! Owners of one reference to a driver's object.

use super::api;
use rur_adapter_common::leaked;
use std::ffi::c_void;
use ur_api::Result;
use ur_api::adapter::Native;
use ur_api::sys::Backend;

macro_rules! owners {
    ($($name:ident: $retain:ident, $release:ident;)*) => {$(
        pub struct $name(*mut c_void);

        // SAFETY: OpenCL is thread-safe, but for a kernel's arguments, which `Kernel` locks.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl $name {
            /// # Safety
            /// `raw` must be a live object of this type, with a reference to give away.
            pub unsafe fn adopt(raw: *mut c_void) -> Self {
                Self(raw)
            }

            /// Takes a reference of our own, or the application's if it gives that up. Call it
            /// after all that can fail, since a failed import must leave the reference alone.
            ///
            /// # Safety
            /// `native` must be a live object of this type.
            pub unsafe fn import(native: Native) -> Result<Self> {
                let raw = native.handle as *mut c_void;
                if !native.owned {
                    // SAFETY: the caller's promise.
                    unsafe { call!(api(), $retain(raw)) }?;
                }
                Ok(Self(raw))
            }

            #[inline]
            pub fn raw(&self) -> *mut c_void {
                self.0
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives back the reference that we own.
                let released = unsafe { call!(api(), $release(self.0)) };
                released.unwrap_or_else(|error| leaked(Backend::OPENCL, error));
            }
        }
    )*};
}

owners! {
    ClDevice: clRetainDevice, clReleaseDevice;
    ClContext: clRetainContext, clReleaseContext;
    ClMem: clRetainMemObject, clReleaseMemObject;
    ClSampler: clRetainSampler, clReleaseSampler;
    ClProgram: clRetainProgram, clReleaseProgram;
    ClKernel: clRetainKernel, clReleaseKernel;
    ClQueue: clRetainCommandQueue, clReleaseCommandQueue;
    ClEvent: clRetainEvent, clReleaseEvent;
}
