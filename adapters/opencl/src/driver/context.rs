//! Calls on contexts and their USM.

use super::query::FromInfo;
use super::{ClContext, ClDevice, Extensions, api, missing};
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::Result;
use ur_api::sys::UsmType;

impl ClContext {
    /// There must be a device, and all are of one platform.
    pub fn new(devices: &[&ClDevice]) -> Result<Self> {
        // Intel's CPU driver reads some of them for its first context.
        rur_adapter_common::cache::note_variables();
        let ids: Vec<_> = devices.iter().map(|device| device.raw()).collect();
        let platform = devices[0].platform.id().raw() as cl_context_properties;
        let (properties, count) = ([CL_CONTEXT_PLATFORM, platform, 0], ids.len() as u32);
        // SAFETY: the devices are live and the properties terminated; the result is ours.
        unsafe {
            create!(
                api(),
                clCreateContext(properties.as_ptr(), count, ids.as_ptr(), None, null_mut())
            )
            .map(|raw| Self::adopt(raw))
        }
    }

    /// Memory of Intel's extension, whose functions are in `usm`.
    pub fn allocate_usm(
        &self,
        usm: &Extensions,
        (kind, device): (UsmType, Option<&ClDevice>),
        (hints, flags): (cl_mem_alloc_flags_intel, cl_mem_flags),
        (size, align): (usize, u32),
    ) -> Result<usize> {
        const CL_MEM_FLAGS_INTEL: u64 = 0x10001;
        let list = match (hints, flags) {
            (_, 0) => [CL_MEM_ALLOC_FLAGS_INTEL, hints, 0, 0, 0],
            _ => [CL_MEM_FLAGS_INTEL, flags, CL_MEM_ALLOC_FLAGS_INTEL, hints, 0],
        };
        let list = if hints | flags == 0 { null() } else { list.as_ptr() };
        let (this, device) = (self.raw(), device.map_or(null_mut(), ClDevice::raw));
        // SAFETY: the context and the device are live, and the properties terminated.
        let made = unsafe {
            match kind {
                UsmType::HOST => create!(usm, clHostMemAllocINTEL(this, list, size, align)),
                UsmType::DEVICE => {
                    create!(usm, clDeviceMemAllocINTEL(this, device, list, size, align))
                }
                _ => create!(usm, clSharedMemAllocINTEL(this, device, list, size, align)),
            }
        };
        made.map(|address| address as usize)
    }

    /// Zero for memory that the driver does not know.
    pub fn usm_info<T: FromInfo>(
        &self,
        usm: &Extensions,
        address: usize,
        name: cl_uint,
    ) -> Result<T> {
        let (memory, mut answer) = (address as *const c_void, [0u8; size_of::<usize>()]);
        // It is asked for each pointer of native code's, so in one call and without the heap.
        let (size, value) = (size_of::<T>().min(answer.len()), answer.as_mut_ptr().cast());
        // SAFETY: the driver only looks the address up, and `value` has `size` bytes.
        unsafe {
            call!(usm, clGetMemAllocInfoINTEL(self.raw(), memory, name, size, value, null_mut()))
        }?;
        Ok(T::from_info(&answer))
    }

    /// # Safety
    /// `address` must start an allocation that nothing new uses. Unless the free `blocks`, no queued
    /// work may use it either.
    pub unsafe fn free_usm(&self, usm: &Extensions, address: usize, blocks: bool) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match blocks {
                true => call!(usm, clMemBlockingFreeINTEL(self.raw(), address as _)),
                false => call!(usm, clMemFreeINTEL(self.raw(), address as _)),
            }
        }
    }

    /// Zero if there is no memory. The devices must have SVM.
    pub fn allocate_svm(&self, flags: cl_svm_mem_flags, size: usize, align: u32) -> Result<usize> {
        let allocate = api().clSVMAlloc.ok_or_else(|| missing("clSVMAlloc"))?;
        // SAFETY: the context is live.
        Ok(unsafe { allocate(self.raw(), flags, size, align) } as usize)
    }

    /// # Safety
    /// `address` must be from [`Self::allocate_svm`], and no work may use it any more.
    pub unsafe fn free_svm(&self, address: usize) {
        // SAFETY: the caller's promise.
        api().clSVMFree.inspect(|free| unsafe { free(self.raw(), address as _) });
    }
}
