//! A driver's kernel, which keeps its arguments and its group size from one launch to the next.

use super::owned::Owned;
use super::{ZeContext, ZeModule, text};
use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::Arc;
use ur_api::Result;
use ur_api::adapter::Native;
use ze_sys::*;

pub struct ZeKernel {
    raw: Owned<ze_kernel_handle_t>,
    _module: Option<Arc<ZeModule>>,
    _context: ZeContext,
}

impl ZeKernel {
    pub fn new(module: &Arc<ZeModule>, name: &CStr) -> Result<Self> {
        let desc = ze_kernel_desc_t { pKernelName: name.as_ptr(), ..Default::default() };
        // SAFETY: the module is live; the result is ours.
        let raw = unsafe { Owned::adopt(get!(zeKernelCreate(module.raw(), &desc))?) };
        Ok(Self { raw, _module: Some(module.clone()), _context: module.context.clone() })
    }

    /// # Safety
    /// `native` must be a live kernel of `context`, and stay so if it is not owned. Nothing else
    /// may change it during a call of ours.
    pub unsafe fn import(
        context: &ZeContext,
        module: Option<Arc<ZeModule>>,
        native: Native,
    ) -> Self {
        // SAFETY: the caller's promise.
        Self { raw: unsafe { Owned::import(native) }, _module: module, _context: context.clone() }
    }

    pub fn raw(&self) -> ze_kernel_handle_t {
        self.raw.raw()
    }

    pub fn name(&self) -> Result<String> {
        // SAFETY: the kernel is live.
        Ok(text(&unsafe { list!(zeKernelGetName(self.raw())) }?))
    }

    pub fn attributes(&self) -> Result<String> {
        let (raw, mut size) = (self.raw(), 0);
        // SAFETY: the kernel is live, and the buffer has the size that the driver has just given.
        unsafe {
            call!(zeKernelGetSourceAttributes(raw, &mut size, std::ptr::null_mut()))?;
            let mut characters = vec![0 as c_char; size as usize + 1];
            call!(zeKernelGetSourceAttributes(raw, &mut size, &mut characters.as_mut_ptr()))?;
            Ok(text(&characters))
        }
    }

    pub fn properties(&self) -> Result<ze_kernel_properties_t> {
        // SAFETY: the kernel is live.
        unsafe { get!(zeKernelGetProperties(self.raw())) }
    }

    /// The answer of `ZE_extension_kernel_max_group_size_properties`.
    pub fn max_group_size(&self) -> Result<u32> {
        type Size = ze_kernel_max_group_size_properties_ext_t;
        // SAFETY: the kernel is live, and the structure extends its properties.
        let size = unsafe {
            get_chained!(zeKernelGetProperties(self.raw()), ze_kernel_properties_t, Size)
        };
        Ok(size?.maxGroupSize)
    }

    /// The size of its register file, or zero from a driver that does not tell.
    pub fn registers(&self) -> Result<u32> {
        type Size = zex_kernel_register_file_size_exp_t;
        // SAFETY: the kernel is live, and the structure extends its properties.
        let size = unsafe {
            get_chained!(zeKernelGetProperties(self.raw()), ze_kernel_properties_t, Size)
        };
        Ok(size?.registerFileSize)
    }

    pub fn suggest_group_size(&self, [x, y, z]: [u32; 3]) -> Result<[u32; 3]> {
        let (mut a, mut b, mut c) = (0, 0, 0);
        // SAFETY: the kernel is live, and the outputs are given.
        unsafe { call!(zeKernelSuggestGroupSize(self.raw(), x, y, z, &mut a, &mut b, &mut c)) }?;
        Ok([a, b, c])
    }

    /// For the group size and the local memory that are set.
    pub fn most_cooperative_groups(&self) -> Result<u32> {
        // SAFETY: the kernel is live.
        unsafe { get!(zeKernelSuggestMaxCooperativeGroupCount(self.raw())) }
    }

    pub fn set_group_size(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the kernel is live, and no other thread uses it.
        unsafe { call!(zeKernelSetGroupSize(self.raw(), x, y, z)) }
    }

    pub fn set_global_offset(&mut self, [x, y, z]: [u32; 3]) -> Result<()> {
        // SAFETY: the kernel is live, and no other thread uses it.
        unsafe { call!(zeKernelSetGlobalOffsetExp(self.raw(), x, y, z)) }
    }

    pub fn set_indirect_access(&mut self, flags: ze_kernel_indirect_access_flags_t) -> Result<()> {
        // SAFETY: the kernel is live, and no other thread uses it.
        unsafe { call!(zeKernelSetIndirectAccess(self.raw(), flags)) }
    }

    pub fn set_cache_config(&mut self, flags: ze_cache_config_flags_t) -> Result<()> {
        // SAFETY: the kernel is live, and no other thread uses it.
        unsafe { call!(zeKernelSetCacheConfig(self.raw(), flags)) }
    }

    pub fn set_local_memory(&mut self, index: u32, size: usize) -> Result<()> {
        // SAFETY: the kernel is live, no other thread uses it, and there is no value to read.
        unsafe { call!(zeKernelSetArgumentValue(self.raw(), index, size, null())) }
    }

    /// # Safety
    /// For an image or a sampler, `value` must be a live handle of that kind: the driver follows it.
    pub unsafe fn set_argument(&mut self, index: u32, value: &[u8]) -> Result<()> {
        // Level Zero spells a null pointer as no value, which for a number means zero too.
        let bytes = if value == [0; size_of::<usize>()] { null() } else { value.as_ptr() };
        // SAFETY: the caller's promise; no other thread uses the kernel, and the driver copies the value.
        unsafe { call!(zeKernelSetArgumentValue(self.raw(), index, value.len(), bytes.cast())) }
    }
}
