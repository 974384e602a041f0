//! Ownership of a driver's object. Level Zero counts no references, so an imported object that the
//! application keeps is only borrowed.

use super::is_closing;
use rur_adapter_common::leaked;
use std::ffi::c_void;
use ur_api::Result;
use ur_api::adapter::Native;
use ur_api::sys::Backend;
use ze_sys::*;

pub trait Handle: Copy {
    fn from_address(address: usize) -> Self;

    /// # Safety
    /// The object must be live, and nothing may use it again.
    unsafe fn destroy(self) -> Result<()>;
}

macro_rules! handles {
    ($($handle:ident: $destroy:ident,)*) => {$(
        impl Handle for $handle {
            fn from_address(address: usize) -> Self {
                Self(address as *mut c_void)
            }

            unsafe fn destroy(self) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe { call!($destroy(self)) }
            }
        }
    )*};
}

handles! {
    ze_context_handle_t: zeContextDestroy,
    ze_image_handle_t: zeImageDestroy,
    ze_sampler_handle_t: zeSamplerDestroy,
    ze_module_handle_t: zeModuleDestroy,
    ze_module_build_log_handle_t: zeModuleBuildLogDestroy,
    ze_kernel_handle_t: zeKernelDestroy,
    ze_command_queue_handle_t: zeCommandQueueDestroy,
    ze_command_list_handle_t: zeCommandListDestroy,
    ze_event_pool_handle_t: zeEventPoolDestroy,
    ze_event_handle_t: zeEventDestroy,
}

/// A live object. It must be declared before the fields that keep what it was made from.
pub struct Owned<H: Handle> {
    raw: H,
    pub is_owned: bool,
}

impl<H: Handle> Owned<H> {
    /// # Safety
    /// `raw` must be a live object that nothing else destroys.
    pub unsafe fn adopt(raw: H) -> Self {
        Self { raw, is_owned: true }
    }

    /// Call it after all that can fail, since a failed import must leave the object alone.
    ///
    /// # Safety
    /// `native` must be a live object of this type, and stay so if it is not owned.
    pub unsafe fn import(native: Native) -> Self {
        Self { raw: H::from_address(native.handle), is_owned: native.owned }
    }

    pub fn raw(&self) -> H {
        self.raw
    }
}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: the object is ours.
            release(|| unsafe { self.raw.destroy() });
        }
    }
}

/// Runs a destructor's call of the driver, unless the loader has let go of that at exit.
pub fn release(destroy: impl FnOnce() -> Result<()>) {
    if !is_closing() {
        destroy().unwrap_or_else(|error| leaked(Backend::LEVEL_ZERO, error));
    }
}
