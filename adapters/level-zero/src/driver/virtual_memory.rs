//! Reserved addresses, and the physical memory that is mapped there.

use super::owned::release;
use super::{Outcome, ZeContext, ZeDevice};
use std::ffi::c_void;
use std::ops::Range;
use ur_api::{Result, addresses};
use ze_sys::*;

pub struct ZePhysicalMemory {
    raw: ze_physical_mem_handle_t,
    context: ZeContext,
}

impl ZePhysicalMemory {
    pub fn new(context: &ZeContext, device: ZeDevice, size: usize) -> Result<Self> {
        let mut desc = ze_physical_mem_desc_t { size, ..Default::default() };
        // SAFETY: the handles are live.
        let raw = unsafe { get!(zePhysicalMemCreate(context.raw(), device.0, &mut desc)) }?;
        Ok(Self { raw, context: context.clone() })
    }
}

impl Drop for ZePhysicalMemory {
    fn drop(&mut self) {
        // SAFETY: it is ours. Whoever maps it keeps it until it is unmapped.
        release(|| unsafe { call!(zePhysicalMemDestroy(self.context.raw(), self.raw)) });
    }
}

fn start(range: &Range<usize>) -> *const c_void {
    range.start as *const c_void
}

impl ZeContext {
    /// The size of the pages for an allocation of `size` bytes.
    pub fn page_size(&self, device: ZeDevice, size: usize) -> Result<usize> {
        // SAFETY: the handles are live.
        unsafe { get!(zeVirtualMemQueryPageSize(self.raw(), device.0, size)) }
    }

    /// Returns the start, which may be another than the `wanted` one.
    pub fn reserve(&self, wanted: usize, size: usize) -> Result<usize> {
        // SAFETY: the context is live, and the address is only a hint.
        let start = unsafe { get!(zeVirtualMemReserve(self.raw(), wanted as *const _, size)) };
        start.map(|start: *mut c_void| start as usize)
    }

    /// Tries it, and gives the addresses back.
    pub fn can_reserve(&self, size: usize) -> Result<bool> {
        let Some(start) = self.reserve(0, size).if_offered()? else { return Ok(false) };
        // SAFETY: it is the whole reservation, with nothing in it.
        unsafe { self.unreserve(&(start..start + size)) }.map(|()| true)
    }

    /// # Safety
    /// `range` must be a whole reservation with nothing in it.
    pub unsafe fn unreserve(&self, range: &Range<usize>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(zeVirtualMemFree(self.raw(), start(range), range.len())) }
    }

    /// # Safety
    /// `range` must be reserved and vacant, and `memory` must live until it is unmapped.
    pub unsafe fn map(
        &self,
        range: &Range<usize>,
        memory: &ZePhysicalMemory,
        offset: usize,
        access: ze_memory_access_attribute_t,
    ) -> Result<()> {
        let (start, size) = (start(range), range.len());
        // SAFETY: the caller's promise.
        unsafe { call!(zeVirtualMemMap(self.raw(), start, size, memory.raw, offset, access)) }?;
        addresses::changed();
        Ok(())
    }

    /// # Safety
    /// `range` must be one whole mapping that no work uses.
    pub unsafe fn unmap(&self, range: &Range<usize>) -> Result<()> {
        addresses::changed();
        // SAFETY: the caller's promise.
        unsafe { call!(zeVirtualMemUnmap(self.raw(), start(range), range.len())) }
    }

    /// # Safety
    /// `range` must be mapped, and no work may use it.
    pub unsafe fn set_access(
        &self,
        range: &Range<usize>,
        access: ze_memory_access_attribute_t,
    ) -> Result<()> {
        let (start, size) = (start(range), range.len());
        // SAFETY: the caller's promise.
        unsafe { call!(zeVirtualMemSetAccessAttribute(self.raw(), start, size, access)) }
    }

    pub fn access(&self, range: &Range<usize>) -> Result<ze_memory_access_attribute_t> {
        let (start, size, mut access) = (start(range), range.len(), Default::default());
        // SAFETY: the driver only looks the range up, and both outputs are given.
        unsafe {
            call!(zeVirtualMemGetAccessAttribute(self.raw(), start, size, &mut access, &mut 0))
        }?;
        Ok(access)
    }
}
