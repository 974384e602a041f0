//! Allocations, and what the driver knows of an address.

use super::owned::release;
use super::{ZeContext, ZeDevice};
use rur_adapter_common::lock;
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::RawFd;
use ur_api::adapter::Native;
use ur_api::{Result, addresses, ensure};
use ze_sys::*;

pub struct ZeMemory {
    context: ZeContext,
    address: usize,
    is_owned: bool,
}

/// Of an allocation.
#[derive(Clone, Copy)]
pub struct Size {
    pub bytes: usize,
    /// That of the driver, which must have the extension that relaxes it.
    pub is_over_limit: bool,
}

impl Size {
    /// Calls `allocate` with the chain that a descriptor needs for this size.
    fn with_chain<T>(self, allocate: impl FnOnce(*const c_void) -> T) -> T {
        self.before(std::ptr::null(), allocate)
    }

    /// Intel's driver finds the relaxed limit of host memory only at the head of a chain.
    fn before<T>(self, rest: *const c_void, allocate: impl FnOnce(*const c_void) -> T) -> T {
        let flags = ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE;
        let relaxed =
            ze_relaxed_allocation_limits_exp_desc_t { pNext: rest, flags, ..Default::default() };
        allocate(if self.is_over_limit { (&raw const relaxed).cast() } else { rest })
    }
}

impl ZeContext {
    pub fn allocate_host(
        &self,
        flags: ze_host_mem_alloc_flags_t,
        size: Size,
        align: usize,
    ) -> Result<ZeMemory> {
        size.with_chain(|chain| {
            let desc = ze_host_mem_alloc_desc_t { pNext: chain, flags, ..Default::default() };
            // SAFETY: the context is live and the chain is whole; the result is ours.
            unsafe { Ok(self.adopt(get!(zeMemAllocHost(self.raw(), &desc, size.bytes, align))?)) }
        })
    }

    /// Host memory that is the pages at `start`. The driver must have the extension for that.
    ///
    /// # Safety
    /// The pages must stay mapped until the result is freed.
    pub unsafe fn map_host(
        &self,
        start: usize,
        size: Size,
        flags: ze_host_mem_alloc_flags_t,
    ) -> Result<ZeMemory> {
        let pages = ze_external_memmap_sysmem_ext_desc_t {
            pSystemMemory: start as *mut c_void,
            size: size.bytes as u64,
            ..Default::default()
        };
        let memory = size.before((&raw const pages).cast(), |chain| {
            let desc = ze_host_mem_alloc_desc_t { pNext: chain, flags, ..Default::default() };
            // SAFETY: the caller's promise, and the chain is whole; the result is ours.
            unsafe {
                get!(zeMemAllocHost(self.raw(), &desc, size.bytes, 1)).map(|it| self.adopt(it))
            }
        })?;
        ensure!(
            memory.address == start,
            UNSUPPORTED_FEATURE,
            "the driver maps the pages elsewhere"
        );
        Ok(memory)
    }

    pub fn allocate_device(&self, device: ZeDevice, size: Size, align: usize) -> Result<ZeMemory> {
        size.with_chain(|chain| {
            let desc = ze_device_mem_alloc_desc_t { pNext: chain, ..Default::default() };
            let (context, size) = (self.raw(), size.bytes);
            // SAFETY: the handles are live and the chain is whole; the result is ours.
            unsafe {
                Ok(self.adopt(get!(zeMemAllocDevice(context, &desc, size, align, device.0))?))
            }
        })
    }

    pub fn allocate_shared(
        &self,
        device: Option<ZeDevice>,
        flags: ze_device_mem_alloc_flags_t,
        host_flags: ze_host_mem_alloc_flags_t,
        size: Size,
        align: usize,
    ) -> Result<ZeMemory> {
        let host = ze_host_mem_alloc_desc_t { flags: host_flags, ..Default::default() };
        let device = device.map_or(ze_device_handle_t::NULL, |it| it.0);
        size.with_chain(|chain| {
            let desc = ze_device_mem_alloc_desc_t { pNext: chain, flags, ..Default::default() };
            let (context, size) = (self.raw(), size.bytes);
            // SAFETY: the handles are live and the chain is whole; the result is ours.
            unsafe {
                Ok(self.adopt(get!(zeMemAllocShared(context, &desc, &host, size, align, device))?))
            }
        })
    }

    /// Device memory that shows the file `fd`, which stays the caller's.
    pub fn import_file(
        &self,
        device: ZeDevice,
        flags: ze_external_memory_type_flags_t,
        fd: RawFd,
        size: usize,
    ) -> Result<ZeMemory> {
        let file = ze_external_memory_import_fd_t { flags, fd, ..Default::default() };
        let desc =
            ze_device_mem_alloc_desc_t { pNext: (&raw const file).cast(), ..Default::default() };
        // SAFETY: the handles are live and the chain is whole; the result is ours.
        unsafe { Ok(self.adopt(get!(zeMemAllocDevice(self.raw(), &desc, size, 0, device.0))?)) }
    }

    /// # Safety
    /// `memory` must be a new allocation of this context.
    unsafe fn adopt(&self, memory: *mut c_void) -> ZeMemory {
        addresses::changed();
        // SAFETY: the caller's promise.
        unsafe { ZeMemory::import(self, Native { handle: memory as usize, owned: true }) }
    }

    /// The bytes of the allocation that `address` lies in. Some drivers fail for one that they do not know.
    pub fn address_range(&self, address: usize) -> Result<Option<Range<usize>>> {
        let mut base = std::ptr::null_mut();
        // SAFETY: the driver only looks the address up, and both outputs are given.
        let size: usize =
            unsafe { get!(zeMemGetAddressRange(self.raw(), address as *const _, &mut base)) }?;
        Ok((!base.is_null()).then(|| base as usize..base as usize + size))
    }

    /// The kind of memory at `address`, and its device if it has one.
    pub fn memory_type(&self, address: usize) -> Result<(ze_memory_type_t, Option<ZeDevice>)> {
        let mut about = ze_memory_allocation_properties_t::default();
        // SAFETY: the driver only looks the address up, and both outputs are given.
        let device =
            unsafe { get!(zeMemGetAllocProperties(self.raw(), address as *const _, &mut about)) }?;
        Ok((about.r#type, ZeDevice::answered(device)))
    }
}

impl ZeMemory {
    /// # Safety
    /// `native` must be in an allocation of `context`. If it is owned, it must be the start of one
    /// that nothing else frees.
    pub unsafe fn import(context: &ZeContext, native: Native) -> Self {
        Self { context: context.clone(), address: native.handle, is_owned: native.owned }
    }

    /// Gives the allocation to the caller, who may [import](Self::import) it again to free it.
    pub fn into_address(mut self) -> usize {
        self.is_owned = false;
        self.address
    }

    pub fn is_owned(&self) -> bool {
        self.is_owned
    }

    pub fn address(&self) -> usize {
        self.address
    }

    pub(super) fn context(&self) -> &ZeContext {
        &self.context
    }

    /// Call it before the driver lets go of the address.
    pub(super) fn announce_end(&self) {
        lock(self.context.offers()).remove(&self.address);
        addresses::changed();
    }

    /// Like a drop, but the caller learns of a failure.
    pub fn free(mut self) -> Result<()> {
        self.free_once()
    }

    fn free_once(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_owned) {
            return Ok(());
        }
        let (context, memory) = (self.context.raw(), self.address as *mut c_void);
        let blocking = ze_memory_free_ext_desc_t {
            freePolicy: ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE,
            ..Default::default()
        };
        self.announce_end();
        // SAFETY: the memory is ours. Whoever queues a command keeps its memory from being freed.
        unsafe {
            match self.context.frees_wait() {
                true => call!(zeMemFreeExt(context, &blocking, memory)),
                false => call!(zeMemFree(context, memory)),
            }
        }
    }
}

impl Drop for ZeMemory {
    fn drop(&mut self) {
        if self.is_owned {
            release(|| self.free_once());
        }
    }
}
