//! Virtual and physical memory, peer access, and imported memory.

use crate::driver::{Outcome, ZeContext, ZeMemory, is_closing, is_lost};
use crate::{Context, Device, LevelZero};
use rur_adapter_common::lock;
use std::ffi::c_void;
use std::ops::Range;
use std::os::fd::RawFd;
use std::sync::{Arc, Weak};
use ur_api::adapter::{Backing, MemoryControl, Native};
use ur_api::sys::{ExpExternalMemType, ExpPeerInfo, VirtualMemAccessFlags as Access};
use ur_api::{Object, Result, ensure, error};
use ze_sys::*;

const ACCESSES: [(Access, ze_memory_access_attribute_t); 2] = [
    (Access::READ_WRITE, ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE),
    (Access::READ_ONLY, ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY),
];

/// What a context's addresses keep alive.
#[derive(Default)]
pub struct Mapped {
    reserved: Vec<Range<usize>>,
    physical: Vec<(Range<usize>, Arc<Physical>)>,
    external: Vec<(usize, Arc<ZeMemory>)>,
    imported: Vec<Weak<ZeMemory>>,
}

struct Physical {
    context: ze_context_handle_t,
    raw: ze_physical_mem_handle_t,
}

impl Drop for Physical {
    fn drop(&mut self) {
        if !is_closing() {
            // SAFETY: it is ours, and its context outlives it. Nothing can be done about a failure.
            let _ = unsafe { call!(zePhysicalMemDestroy(self.context, self.raw)) };
        }
    }
}

struct External(Arc<ZeMemory>);

impl Mapped {
    /// The driver names these allocations too, but they end by calls of their own.
    pub fn check_is_not_ours(&self, address: usize) -> Result<()> {
        let is_reserved = self.reserved.iter().any(|it| it.contains(&address));
        ensure!(!is_reserved, INVALID_MEM_OBJECT, "{address:#x} is virtual memory, and no USM");
        let mut imported = self.imported.iter().filter_map(Weak::upgrade);
        let is_imported = imported.any(|it| it.address() == address);
        ensure!(!is_imported, INVALID_MEM_OBJECT, "{address:#x} is imported memory, and no USM");
        Ok(())
    }

    fn check_reserved(&self, range: &Range<usize>) -> Result<()> {
        let mut reached = range.start;
        // A mapping may span reservations that touch.
        while reached < range.end {
            let around = self.reserved.iter().find(|it| it.contains(&reached));
            reached = around
                .ok_or_else(|| {
                    error!(INVALID_VALUE, "{reached:#x} is not reserved in this context")
                })?
                .end;
        }
        Ok(())
    }

    fn is_any_mapped(&self, range: &Range<usize>) -> bool {
        self.physical.iter().any(|(it, _)| overlap(it, range))
    }

    fn check_mapped(&self, range: &Range<usize>) -> Result<()> {
        let shared =
            |it: &Range<usize>| it.end.min(range.end).saturating_sub(it.start.max(range.start));
        let bytes: usize = self.physical.iter().map(|(it, _)| shared(it)).sum();
        ensure!(bytes == range.len(), INVALID_VALUE, "only {bytes} bytes of {range:x?} are mapped");
        Ok(())
    }
}

fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

fn start(range: &Range<usize>) -> *const c_void {
    range.start as *const c_void
}

fn attribute(access: Access) -> ze_memory_access_attribute_t {
    ACCESSES.iter().find(|it| it.0 == access).map_or(ZE_MEMORY_ACCESS_ATTRIBUTE_NONE, |it| it.1)
}

fn import_flag(kind: ExpExternalMemType) -> ze_external_memory_type_flags_t {
    match kind {
        ExpExternalMemType::DMA_BUF => ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
        ExpExternalMemType::OPAQUE_FD => ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_FD,
        _ => 0,
    }
}

/// Queued work must not lose its memory. That of a lost device has ended.
fn drain(context: &Context) -> Result<()> {
    context.drain().or_else(|error| if is_lost(&error) { Ok(()) } else { Err(error) })
}

impl Device {
    pub fn imports(&self, kind: ExpExternalMemType) -> Result<bool> {
        let offered: Option<ze_device_external_memory_properties_t> =
            ask!(zeDeviceGetExternalMemoryProperties(self.raw)).if_offered()?;
        Ok(offered.is_some_and(|it| it.memoryAllocationImportTypes & import_flag(kind) != 0))
    }

    /// Only an attempt tells.
    pub fn has_virtual_memory(&self) -> Result<bool> {
        let desc = ze_context_desc_t::default();
        // SAFETY: the driver is live; the result is ours.
        let context =
            unsafe { ZeContext::adopt(create!(zeContextCreate(self.platform.raw, &desc))?) };
        let page: Option<usize> =
            ask!(zeVirtualMemQueryPageSize(context.raw(), self.raw, 1)).if_offered()?;
        let Some(page) = page.filter(|page| *page > 0) else { return Ok(false) };
        // Intel's driver 22.43 tells a page size, and then refuses to reserve.
        let reserved =
            ask!(zeVirtualMemReserve(context.raw(), std::ptr::null(), page)).if_offered()?;
        // SAFETY: it is the whole reservation, with nothing in it.
        let free =
            |start: *mut c_void| unsafe { call!(zeVirtualMemFree(context.raw(), start, page)) };
        Ok(reserved.map(free).transpose()?.is_some())
    }
}

impl MemoryControl<LevelZero> for LevelZero {
    fn granularity(
        &self,
        context: &Context,
        device: Option<&Object<Device>>,
        size: usize,
    ) -> Result<usize> {
        let page = |device: &Device| -> Result<usize> {
            ask!(zeVirtualMemQueryPageSize(context.raw(), device.raw, size))
        };
        match device {
            Some(device) => context.home_of(device).and_then(|_| page(device)),
            None => context.homes.iter().try_fold(1, |largest, home| Ok(page(home)?.max(largest))),
        }
    }

    fn reserve(&self, context: &Context, start: usize, size: usize) -> Result<usize> {
        let address: *mut c_void =
            ask!(zeVirtualMemReserve(context.raw(), start as *const c_void, size))?;
        lock(&context.mapped).reserved.push(address as usize..address as usize + size);
        Ok(address as usize)
    }

    unsafe fn unreserve(&self, context: &Context, range: Range<usize>) -> Result<()> {
        let mut mapped = lock(&context.mapped);
        ensure!(
            mapped.reserved.contains(&range),
            INVALID_VALUE,
            "{range:x?} is no whole reservation of this context"
        );
        ensure!(!mapped.is_any_mapped(&range), INVALID_OPERATION, "{range:x?} is still mapped");
        // SAFETY: it is a reservation with nothing in it.
        unsafe { call!(zeVirtualMemFree(context.raw(), start(&range), range.len())) }?;
        mapped.reserved.retain(|it| *it != range);
        Ok(())
    }

    fn physical(
        &self,
        context: &Object<Context>,
        device: &Object<Device>,
        size: usize,
    ) -> Result<Backing> {
        let mut desc = ze_physical_mem_desc_t { size, ..Default::default() };
        // SAFETY: the handles are live; the result is ours.
        let raw = unsafe { create!(zePhysicalMemCreate(context.raw(), device.raw, &mut desc)) }?;
        Ok(Box::new(Arc::new(Physical { context: context.raw(), raw })))
    }

    unsafe fn map(
        &self,
        context: &Context,
        range: Range<usize>,
        physical: &Backing,
        offset: usize,
        access: Access,
    ) -> Result<()> {
        let physical: &Arc<Physical> = physical.downcast_ref().expect("`physical` has made it");
        let mut mapped = lock(&context.mapped);
        mapped.check_reserved(&range)?;
        ensure!(
            !mapped.is_any_mapped(&range),
            INVALID_OPERATION,
            "a part of {range:x?} is mapped already"
        );
        // SAFETY: the addresses are reserved and vacant, and the memory is live.
        unsafe {
            call!(zeVirtualMemMap(
                context.raw(),
                start(&range),
                range.len(),
                physical.raw,
                offset,
                attribute(access)
            ))
        }?;
        ur_api::addresses::changed();
        mapped.physical.push((range, physical.clone()));
        Ok(())
    }

    unsafe fn unmap(&self, context: &Context, range: Range<usize>) -> Result<()> {
        drain(context)?;
        let mut mapped = lock(&context.mapped);
        mapped.check_mapped(&range)?;
        // Intel's driver removes the one mapping that starts at the address, whatever the size.
        let is_inside = |it: &Range<usize>| range.start <= it.start && it.end <= range.end;
        let is_cut = |it: &Range<usize>| overlap(it, &range) && !is_inside(it);
        if let Some((cut, _)) = mapped.physical.iter().find(|it| is_cut(&it.0)) {
            return Err(error!(INVALID_VALUE, "{range:x?} cuts the mapping {cut:x?}"));
        }
        while let Some(index) = mapped.physical.iter().position(|it| is_inside(&it.0)) {
            let whole = &mapped.physical[index].0;
            ur_api::addresses::changed();
            // SAFETY: no queued work is left, and the caller starts none there.
            unsafe { call!(zeVirtualMemUnmap(context.raw(), start(whole), whole.len())) }?;
            mapped.physical.swap_remove(index);
        }
        Ok(())
    }

    unsafe fn set_access(
        &self,
        context: &Context,
        range: Range<usize>,
        access: Access,
    ) -> Result<()> {
        drain(context)?;
        lock(&context.mapped).check_mapped(&range)?;
        // SAFETY: as in `unmap`.
        unsafe {
            call!(zeVirtualMemSetAccessAttribute(
                context.raw(),
                start(&range),
                range.len(),
                attribute(access)
            ))
        }
    }

    fn access(&self, context: &Context, range: Range<usize>) -> Result<Access> {
        lock(&context.mapped).check_mapped(&range)?;
        let (mut found, mut extent) = Default::default();
        // SAFETY: the driver only looks the range up, and both outputs are given.
        unsafe {
            call!(zeVirtualMemGetAccessAttribute(
                context.raw(),
                start(&range),
                range.len(),
                &mut found,
                &mut extent
            ))
        }?;
        // libsycl takes no flag, and not `NONE`, for no access.
        Ok(ACCESSES.iter().find(|it| it.1 == found).map_or(Access::empty(), |it| it.0))
    }

    fn peer(&self, device: &Device, peer: &Device, ability: ExpPeerInfo) -> Result<bool> {
        if !device.platform.is(&peer.platform) || !device.reaches(peer)? {
            return Ok(false);
        }
        if ability == ExpPeerInfo::UR_PEER_ACCESS_SUPPORT || device.raw == peer.raw {
            return Ok(true);
        }
        let link: ze_device_p2p_properties_t =
            ask!(zeDeviceGetP2PProperties(device.raw, peer.raw))?;
        Ok(link.flags & ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS != 0)
    }

    fn imports(&self, device: &Device, kind: ExpExternalMemType) -> Result<bool> {
        device.imports(kind)
    }

    fn import(
        &self,
        context: &Object<Context>,
        device: &Object<Device>,
        kind: ExpExternalMemType,
        descriptor: RawFd,
        size: usize,
    ) -> Result<Backing> {
        context.home_of(device)?;
        let file = ze_external_memory_import_fd_t {
            flags: import_flag(kind),
            fd: descriptor,
            ..Default::default()
        };
        let desc =
            ze_device_mem_alloc_desc_t { pNext: (&raw const file).cast(), ..Default::default() };
        // SAFETY: the handles are live and the chain is whole; the result is ours.
        let memory = unsafe {
            let address: *mut c_void =
                create!(zeMemAllocDevice(context.raw(), &desc, size, 0, device.raw)).map_err(
                    |error| {
                        error.about(format_args!(
                            "cannot import {size} bytes from descriptor {descriptor}"
                        ))
                    },
                )?;
            ZeMemory::import(context.raw(), Native { handle: address as usize, owned: true })
        };
        ur_api::addresses::changed();
        let (memory, mut mapped) = (Arc::new(memory), lock(&context.mapped));
        mapped.imported.retain(|it| it.strong_count() > 0);
        mapped.imported.push(Arc::downgrade(&memory));
        Ok(Box::new(External(memory)))
    }

    fn map_external(&self, context: &Context, external: &Backing, offset: usize) -> usize {
        let External(memory) = external.downcast_ref().expect("`import` has made it");
        lock(&context.mapped).external.push_mut((memory.address() + offset, memory.clone())).0
    }

    unsafe fn free_external(&self, context: &Context, address: usize) -> Result<()> {
        let mut mapped = lock(&context.mapped);
        let index = mapped.external.iter().position(|it| it.0 == address);
        let index = index.ok_or_else(|| {
            error!(INVALID_VALUE, "{address:#x} is no mapping of imported memory")
        })?;
        context.retire(mapped.external.swap_remove(index));
        Ok(())
    }
}
