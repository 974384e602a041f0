//! Owners of one reference to a driver's object.

use super::query::{FromInfo, query};
use super::{ClPlatform, api};
use opencl_sys::cl_uint;
use rur_adapter_common::leaked;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use ur_api::Result;
use ur_api::adapter::Native;
use ur_api::sys::Backend;

/// An owner that calls functions which only some platforms have knows its platform. Its
/// constructors then take that too, and their callers promise that it is the object's own.
macro_rules! owners {
    ($($name:ident $(of $platform:ident)? $(with $field:ident: $ty:ty)?
        => $retain:ident, $release:ident, $info:ident;)*) => {$(
        pub struct $name {
            raw: *mut c_void,
            $(pub(super) $platform: &'static ClPlatform,)?
            $(pub(super) $field: $ty,)?
        }

        // SAFETY: OpenCL is thread-safe, but for changes to a kernel, which need `ExclusiveKernel`.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}

        impl $name {
            /// # Safety
            /// `raw` must be a live object of this type, with a reference to give away.
            pub unsafe fn adopt(raw: *mut c_void $(, $platform: &'static ClPlatform)?) -> Self {
                Self { raw, $($platform,)? $($field: Default::default(),)? }
            }

            /// Lends an object, with no reference of its own.
            ///
            /// # Safety
            /// `raw` must be an object of this type that outlives the result, which must stay
            /// in its wrapper.
            #[allow(dead_code, reason = "not every kind of object is queried before its import")]
            pub unsafe fn borrow(
                raw: *mut c_void $(, $platform: &'static ClPlatform)?
            ) -> ManuallyDrop<Self> {
                // SAFETY: the caller's promise, and no reference is given back.
                ManuallyDrop::new(unsafe { Self::adopt(raw $(, $platform)?) })
            }

            /// Takes a reference of our own, or the application's if it gives that up. Call it
            /// after all that can fail, since a failed import must leave the reference alone.
            ///
            /// # Safety
            /// `native` must be a live object of this type.
            pub unsafe fn import(
                native: Native $(, $platform: &'static ClPlatform)?
            ) -> Result<Self> {
                let raw = native.handle as *mut c_void;
                // SAFETY: the caller's promise.
                unsafe {
                    if !native.owned {
                        call!(api(), $retain(raw))?;
                    }
                    Ok(Self::adopt(raw $(, $platform)?))
                }
            }

            pub fn raw(&self) -> *mut c_void {
                self.raw
            }

            pub fn info<T: FromInfo>(&self, name: cl_uint) -> Result<T> {
                // SAFETY: the object is live, and `query` passes a buffer of the size that it states.
                query(|size, value, size_out| unsafe {
                    call!(api(), $info(self.raw, name, size, value, size_out))
                })
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this gives back the reference that we own.
                let released = unsafe { call!(api(), $release(self.raw)) };
                released.unwrap_or_else(|error| leaked(Backend::OPENCL, error));
            }
        }
    )*};
}

owners! {
    ClDevice of platform => clRetainDevice, clReleaseDevice, clGetDeviceInfo;
    ClContext => clRetainContext, clReleaseContext, clGetContextInfo;
    ClMem => clRetainMemObject, clReleaseMemObject, clGetMemObjectInfo;
    ClSampler => clRetainSampler, clReleaseSampler, clGetSamplerInfo;
    ClProgram of platform with code: parking_lot::RwLock<()>
        => clRetainProgram, clReleaseProgram, clGetProgramInfo;
    ClKernel of platform => clRetainKernel, clReleaseKernel, clGetKernelInfo;
    ClQueue => clRetainCommandQueue, clReleaseCommandQueue, clGetCommandQueueInfo;
    ClEvent => clRetainEvent, clReleaseEvent, clGetEventInfo;
}

/// Not for programs and kernels, whose soundness rests on having one owner.
macro_rules! shareable {
    ($($name:ident $($platform:ident)?),*) => {$(
        impl $name {
            /// Another reference to the same object.
            pub fn try_clone(&self) -> Result<Self> {
                let native = Native { handle: self.raw as usize, owned: false };
                // SAFETY: `self` keeps the object alive.
                unsafe { Self::import(native $(, self.$platform)?) }
            }
        }
    )*};
}

shareable!(ClDevice platform, ClContext, ClMem, ClQueue, ClEvent);

impl ClProgram {
    /// Keeps the driver's object alive, and allows no call on it.
    pub fn keep_alive(&self) -> Result<impl Send + use<>> {
        // SAFETY: `self` keeps the object alive until the new reference is taken.
        unsafe { Self::import(Native { handle: self.raw as usize, owned: false }, self.platform) }
    }
}

impl ClEvent {
    /// In nanoseconds.
    pub fn profiling_info(&self, name: cl_uint) -> Result<u64> {
        // SAFETY: the event is live, and `query` passes a buffer of the size that it states.
        query(|size, value, size_out| unsafe {
            call!(api(), clGetEventProfilingInfo(self.raw, name, size, value, size_out))
        })
    }
}
