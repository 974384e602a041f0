//! Owners of a driver's objects. Level Zero counts no references, so an imported object that the
//! application keeps is only borrowed.

use super::is_closing;
use rur_adapter_common::leaked;
use std::ffi::c_void;
use ur_api::adapter::Native;
use ur_api::sys::Backend;
use ur_api::{Result, addresses};
use ze_sys::*;

macro_rules! owners {
    ($($name:ident($handle:ident): $destroy:ident;)*) => {$(
        pub struct $name {
            raw: $handle,
            owned: bool,
        }

        #[allow(dead_code, reason = "not every kind can be imported")]
        impl $name {
            /// # Safety
            /// `raw` must be a live object that nothing else destroys.
            pub unsafe fn adopt(raw: $handle) -> Self {
                Self { raw, owned: true }
            }

            /// Call it after all that can fail, since a failed import must leave the object alone.
            ///
            /// # Safety
            /// `native` must be a live object of this type, and stay so if it is not owned.
            pub unsafe fn import(native: Native) -> Self {
                Self { raw: $handle(native.handle as *mut c_void), owned: native.owned }
            }

            pub fn is_owned(&self) -> bool {
                self.owned
            }

            #[inline]
            pub fn raw(&self) -> $handle {
                self.raw
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                if self.owned && !is_closing() {
                    // SAFETY: the object is ours.
                    let destroyed = unsafe { call!($destroy(self.raw)) };
                    destroyed.unwrap_or_else(|error| leaked(Backend::LEVEL_ZERO, error));
                }
            }
        }
    )*};
}

owners! {
    ZeContext(ze_context_handle_t): zeContextDestroy;
    ZeImage(ze_image_handle_t): zeImageDestroy;
    ZeSampler(ze_sampler_handle_t): zeSamplerDestroy;
    ZeModule(ze_module_handle_t): zeModuleDestroy;
    ZeLog(ze_module_build_log_handle_t): zeModuleBuildLogDestroy;
    ZeKernel(ze_kernel_handle_t): zeKernelDestroy;
    ZeQueue(ze_command_queue_handle_t): zeCommandQueueDestroy;
    ZeList(ze_command_list_handle_t): zeCommandListDestroy;
    ZeEventPool(ze_event_pool_handle_t): zeEventPoolDestroy;
    ZeEvent(ze_event_handle_t): zeEventDestroy;
}

/// An allocation. It must be dropped before its context.
pub struct ZeMemory {
    context: ze_context_handle_t,
    address: usize,
    owned: bool,
    waits: bool,
}

impl ZeMemory {
    /// # Safety
    /// `native` must be the start of an allocation of `context`.
    pub unsafe fn import(context: ze_context_handle_t, native: Native) -> Self {
        Self { context, address: native.handle, owned: native.owned, waits: false }
    }

    pub fn is_owned(&self) -> bool {
        self.owned
    }

    pub fn address(&self) -> usize {
        self.address
    }

    /// Has the driver, which must have free policies, wait for all that uses it when it is dropped.
    pub fn wait_when_freed(&mut self) {
        self.waits = true;
    }

    /// # Safety
    /// `memory` must be an allocation of `context` that nothing else frees, and nothing new uses.
    pub unsafe fn free_blocking(context: ze_context_handle_t, memory: *mut c_void) -> Result<()> {
        let desc = ze_memory_free_ext_desc_t {
            freePolicy: ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
            ..Default::default()
        };
        addresses::changed();
        // SAFETY: the caller's promise; the driver waits for all work that uses the memory.
        unsafe { call!(zeMemFreeExt(context, &desc, memory)) }
    }
}

impl Drop for ZeMemory {
    fn drop(&mut self) {
        if self.owned && !is_closing() {
            let memory = self.address as *mut c_void;
            addresses::changed();
            // SAFETY: the memory is ours.
            let freed = unsafe {
                match self.waits {
                    true => Self::free_blocking(self.context, memory),
                    false => call!(zeMemFree(self.context, memory)),
                }
            };
            freed.unwrap_or_else(|error| leaked(Backend::LEVEL_ZERO, error));
        }
    }
}
