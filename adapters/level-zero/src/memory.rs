//! Virtual and physical memory, and imported memory. The rest of [`MemoryControl`] is in `usm/`.
//!
//! An unmap waits for the commands that name the memory, and takes whole mappings only. A change of
//! access waits for all work. The descriptor of an imported DMA-BUF stays the caller's.

use crate::driver::{Outcome, ZeContext, ZeIpcMemory, ZeMemory, ZePhysicalMemory, is_lost};
use crate::driver_context::DriverContext;
use crate::{Context, Device, LevelZero, usm};
use rur_adapter_common::address_space::{AddressSpace, let_work_end};
use rur_adapter_common::lock;
use std::collections::HashMap;
use std::ops::Range;
use std::os::fd::RawFd;
use std::sync::{Arc, Weak};
use ur_api::adapter::{Backing, MemoryControl, VirtualMemory};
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
    space: AddressSpace<Arc<ZePhysicalMemory>>,
    external: Vec<(usize, Arc<ZeMemory>)>,
    imported: Vec<Weak<ZeMemory>>,
    pub registered: Vec<ZeMemory>,
    /// Other processes' memory, by the address that the application has got.
    pub opened: Vec<(usize, ZeIpcMemory)>,
    /// The bytes for other processes that the application has got, by their address.
    pub handles: HashMap<usize, Box<[u8]>>,
}

struct External(Arc<ZeMemory>);

impl Mapped {
    /// The driver names these allocations too, but they end by calls of their own.
    pub fn check_is_not_ours(&self, address: usize) -> Result<()> {
        self.space.check_is_not_reserved(address)?;
        let mut imported = self.imported.iter().filter_map(Weak::upgrade);
        let is_imported = imported.any(|it| it.address() == address);
        ensure!(!is_imported, INVALID_MEM_OBJECT, "{address:#x} is imported memory, and no USM");
        let is_registered = self.registered.iter().any(|it| it.address() == address);
        ensure!(
            !is_registered,
            INVALID_MEM_OBJECT,
            "{address:#x} is registered, and not allocated"
        );
        let is_opened = self.opened.iter().any(|it| it.1.memory().address() == address);
        ensure!(!is_opened, INVALID_MEM_OBJECT, "{address:#x} is the memory of another process");
        Ok(())
    }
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
pub fn drain(context: &DriverContext) -> Result<()> {
    context.tracker.wait().or_else(|error| if is_lost(&error) { Ok(()) } else { Err(error) })
}

impl Device {
    pub fn imports(&self, kind: ExpExternalMemType) -> Result<bool> {
        let offered = self.raw.external_memory().if_offered()?;
        Ok(offered.is_some_and(|it| it.memoryAllocationImportTypes & import_flag(kind) != 0))
    }

    /// Only an attempt tells, because of [`crate::quirks::Quirk::RefusesReservations`].
    pub fn has_virtual_memory(&self) -> Result<bool> {
        let context = ZeContext::new(self.platform.raw)?;
        let page = context.page_size(self.raw, 1).if_offered()?;
        let Some(page) = page.filter(|page| *page > 0) else { return Ok(false) };
        context.can_reserve(page)
    }
}

impl VirtualMemory<LevelZero> for LevelZero {
    fn granularity(
        &self,
        context: &Context,
        device: Option<&Object<Device>>,
        size: usize,
    ) -> Result<usize> {
        let page = |device: &Device| context.raw().page_size(device.raw, size);
        match device {
            Some(device) => context.home_of(device).and_then(|_| page(device)),
            None => context.homes.iter().try_fold(1, |largest, home| Ok(page(home)?.max(largest))),
        }
    }

    fn reserve(&self, context: &Context, start: usize, size: usize) -> Result<usize> {
        let address = context.raw().reserve(start, size)?;
        lock(&context.mapped).space.note_reserved(address..address + size);
        Ok(address)
    }

    #[allow(unsafe_code)]
    unsafe fn unreserve(&self, context: &Context, range: Range<usize>) -> Result<()> {
        let (raw, own) = (context.raw().clone(), range.clone());
        // SAFETY: it is a reservation with nothing in it.
        let free = move || unsafe { raw.unreserve(&own) };
        lock(&context.mapped).space.unreserve(&range, &context.driver.tracker, free)
    }

    fn physical(
        &self,
        context: &Object<Context>,
        device: &Object<Device>,
        size: usize,
    ) -> Result<Backing> {
        Ok(Box::new(Arc::new(ZePhysicalMemory::new(context.raw(), device.raw, size)?)))
    }

    #[allow(unsafe_code)]
    unsafe fn map(
        &self,
        context: &Context,
        range: Range<usize>,
        physical: &Backing,
        offset: usize,
        access: Access,
    ) -> Result<()> {
        let physical: &Arc<ZePhysicalMemory> =
            physical.downcast_ref().expect("`physical` has made it");
        if lock(&context.mapped).space.has_lingering(&range) {
            let_work_end(&context.driver.tracker);
        }
        lock(&context.mapped).space.map(&range, || {
            // SAFETY: the addresses are reserved and vacant, and `space` keeps the memory.
            unsafe { context.raw().map(&range, physical, offset, attribute(access)) }?;
            Ok(physical.clone())
        })
    }

    #[allow(unsafe_code)]
    unsafe fn unmap(&self, context: &Context, range: Range<usize>) -> Result<()> {
        let (raw, tracker) = (context.raw().clone(), &context.driver.tracker);
        tracker.wait_for_users(range.clone());
        // One call for each mapping, because of `Quirk::UnmapsOneMapping`.
        // SAFETY: the commands that name it have ended, and the caller starts none there. So has all
        // earlier work by then, unless `map` could not wait for it and relies on its caller's promise.
        lock(&context.mapped).space.unmap(&range, tracker, move |it| unsafe { raw.unmap(it) })
    }

    #[allow(unsafe_code)]
    unsafe fn set_access(
        &self,
        context: &Context,
        range: Range<usize>,
        access: Access,
    ) -> Result<()> {
        context.driver.tracker.wait_for_users(range.clone());
        let_work_end(&context.driver.tracker);
        lock(&context.mapped).space.check_mapped(&range)?;
        // SAFETY: the commands that name it have ended. So has other work, or else the caller's
        // promise covers it.
        unsafe { context.raw().set_access(&range, attribute(access)) }
    }

    fn access(&self, context: &Context, range: Range<usize>) -> Result<Access> {
        lock(&context.mapped).space.check_mapped(&range)?;
        let found = context.raw().access(&range)?;
        // libsycl takes no flag, and not `NONE`, for no access.
        Ok(ACCESSES.iter().find(|it| it.1 == found).map_or(Access::empty(), |it| it.0))
    }
}

impl MemoryControl<LevelZero> for LevelZero {
    fn peer(&self, device: &Device, peer: &Device, ability: ExpPeerInfo) -> Result<bool> {
        if !device.platform.is(&peer.platform) || !device.reaches(peer)? {
            return Ok(false);
        }
        if ability == ExpPeerInfo::UR_PEER_ACCESS_SUPPORT || device.raw == peer.raw {
            return Ok(true);
        }
        Ok(device.raw.link_to(peer.raw)?.flags & ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS != 0)
    }

    fn switch_peer_access(&self, device: &Device, peer: &Device, on: bool) -> Result<()> {
        if on {
            usm::enable_peer_access(device, peer)
        } else {
            usm::disable_peer_access(device, peer)
        }
    }

    #[allow(unsafe_code)]
    unsafe fn pin(&self, context: &Context, range: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { context.pin(range) }
    }

    fn unpin(&self, context: &Context, start: usize) {
        context.unpin(start);
    }

    #[allow(unsafe_code)]
    unsafe fn register(
        &self,
        context: &Context,
        range: Range<usize>,
        is_read_only: bool,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { context.register(range, is_read_only) }
    }

    #[allow(unsafe_code)]
    unsafe fn unregister(&self, context: &Context, start: usize) -> Result<()> {
        context.unregister(start)
    }

    fn share(&self, context: &Context, address: usize) -> Result<Range<usize>> {
        context.export(address)
    }

    fn put_handle(&self, context: &Context, start: usize) -> Result<()> {
        context.put_handle(start)
    }

    fn open_shared(&self, context: &Context, device: &Device, handle: &[u8]) -> Result<usize> {
        context.open_shared(device, handle)
    }

    #[allow(unsafe_code)]
    unsafe fn close_shared(&self, context: &Context, address: usize) -> Result<()> {
        context.close_shared(address)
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
        let memory = context.raw().import_file(device.raw, import_flag(kind), descriptor, size);
        let memory = memory.map_err(|error| {
            error.about(format_args!("cannot import {size} bytes from descriptor {descriptor}"))
        })?;
        let (memory, mut mapped) = (Arc::new(memory), lock(&context.mapped));
        mapped.imported.retain(|it| it.strong_count() > 0);
        mapped.imported.push(Arc::downgrade(&memory));
        Ok(Box::new(External(memory)))
    }

    fn map_external(&self, context: &Context, external: &Backing, offset: usize) -> usize {
        let External(memory) = external.downcast_ref().expect("`import` has made it");
        lock(&context.mapped).external.push_mut((memory.address() + offset, memory.clone())).0
    }

    #[allow(unsafe_code)]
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
