//! Reserved address ranges, and physical memory as anonymous files that are mapped into them.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;

use libc::{
    MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_NONE,
};

use super::prelude::*;
use super::{Access, Charge, Extent, check_same_context};
use crate::objects::Kind;

const PAGE: usize = 64 << 10;
const RESERVED: c_int = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

pub struct PhysicalMemory {
    context: Parent<Context>,
    device: Ref<Device>,
    file: File,
    size: usize,
    _charge: Charge,
}

object!(PhysicalMemory, ze_physical_mem_handle_t, "physical_memory");

struct Reservation {
    context: Parent<Context>,
    size: usize,
}

impl Kind for Reservation {
    const NAME: &str = "reservation";
}

struct Page {
    physical: Parent<PhysicalMemory>,
    /// The start and size of the call that mapped it.
    mapping: (usize, usize),
    access: Mutex<ze_memory_access_attribute_t>,
}

impl Kind for Page {
    const NAME: &str = "mapped_page";
}

struct AddressSpace {
    reservations: BTreeMap<usize, Ref<Reservation>>,
    pages: BTreeMap<usize, Ref<Page>>,
}

static SPACE: Mutex<AddressSpace> =
    Mutex::new(AddressSpace { reservations: BTreeMap::new(), pages: BTreeMap::new() });

impl AddressSpace {
    /// The reservation around `address`, and how much of it is left from there.
    fn reservation(&self, address: Address) -> Option<(&Ref<Reservation>, usize)> {
        let (base, reservation) = self.reservations.range(..=address.0).next_back()?;
        (address.0 - base < reservation.size)
            .then(|| (reservation, base + reservation.size - address.0))
    }

    /// The starts of the pages of a range, which must be whole pages of one reservation.
    fn range(
        &self,
        context: &Ref<Context>,
        address: Address,
        size: usize,
    ) -> Result<impl Iterator<Item = usize> + Clone + use<>> {
        check_size(size)?;
        ensure!(
            address.0.is_multiple_of(PAGE),
            ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
            "{:#x} does not start a page",
            address.0
        );
        let reservation = self.reservation(address).filter(|(_, room)| size <= *room);
        let (reservation, _) = reservation.ok_or_else(|| {
            refusal!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the range is not reserved")
        })?;
        check_same_context(context, &reservation.context, "reservation")?;
        Ok((address.0..address.0 + size).step_by(PAGE))
    }

    fn mapped(&self, starts: impl Iterator<Item = usize>) -> Result<Vec<Ref<Page>>> {
        let page = |start| {
            self.pages.get(&start).cloned().ok_or_else(|| {
                violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "nothing is mapped at {start:#x}")
            })
        };
        starts.map(page).collect()
    }
}

fn check_size(size: usize) -> Result {
    ensure!(
        size != 0 && size.is_multiple_of(PAGE),
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
        "{size} bytes are not whole pages of {PAGE}"
    );
    Ok(())
}

fn protection(access: ze_memory_access_attribute_t) -> Result<c_int> {
    check_range("an access attribute", access.0, ZE_MEMORY_ACCESS_ATTRIBUTE_READONLY.0)?;
    Ok([PROT_NONE, libc::PROT_READ | libc::PROT_WRITE, libc::PROT_READ][access.0 as usize])
}

fn check_system(succeeded: bool) -> Result {
    ensure!(succeeded, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "{}", std::io::Error::last_os_error());
    Ok(())
}

/// The mapped pages among `size` bytes at `address`; none for memory that is not the driver's.
pub fn pages_at(
    context: &Ref<Context>,
    address: Address,
    size: usize,
    access: Access,
) -> Result<Vec<AnyRef>> {
    let space = lock(&SPACE);
    let Some((reservation, _)) = space.reservation(address) else { return Ok(Vec::new()) };
    check_same_context(context, &reservation.context, "reservation")?;
    let starts = (address.0 / PAGE * PAGE..address.0 + size.max(1)).step_by(PAGE);
    let pages = space.mapped(
        starts.filter(|start| access != Access::Point || space.pages.contains_key(start)),
    )?;
    for page in &pages {
        let granted = *lock(&page.access);
        let allowed = match access {
            Access::Point => true,
            Access::Read => granted != ZE_MEMORY_ACCESS_ATTRIBUTE_NONE,
            Access::Write => granted == ZE_MEMORY_ACCESS_ATTRIBUTE_READWRITE,
        };
        demand!(allowed, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the memory is mapped as {granted:?}");
    }
    Ok(pages.into_iter().map(|page| page as AnyRef).collect())
}

pub fn mapping_at(context: &Ref<Context>, address: Address) -> Option<Extent> {
    let space = lock(&SPACE);
    let page = space
        .pages
        .get(&(address.0 / PAGE * PAGE))
        .filter(|page| page.physical.context.is(context))?;
    let ((base, size), device) = (page.mapping, Some(page.physical.device.clone()));
    Some(Extent {
        kind: ZE_MEMORY_TYPE_DEVICE,
        device,
        id: page.physical.address().addr() as u64,
        base,
        size,
    })
}

pub fn zeVirtualMemQueryPageSize(
    _: Ref<Context>,
    _: Ref<Device>,
    size: usize,
    page_size: &mut usize,
) -> Result {
    ensure!(size != 0, ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "the size is zero");
    give(page_size, PAGE)
}

pub fn zeVirtualMemReserve(
    context: Ref<Context>,
    hint: *const c_void,
    size: usize,
    pointer: &mut *mut c_void,
) -> Result {
    check_size(size)?;
    // SAFETY: the mapping goes where nothing is, and only its own ends are cut off to align it.
    let base = unsafe {
        let start =
            libc::mmap(hint.cast_mut(), size.saturating_add(PAGE), PROT_NONE, RESERVED, -1, 0);
        check_system(start != MAP_FAILED)?;
        let before = start.addr().next_multiple_of(PAGE) - start.addr();
        libc::munmap(start, before);
        libc::munmap(start.byte_add(before + size), PAGE - before);
        start.byte_add(before)
    };
    let reservation = objects::without_handle(Reservation { context: Parent::new(context), size });
    lock(&SPACE).reservations.insert(base as usize, reservation);
    give(pointer, base)
}

pub fn zeVirtualMemFree(context: Ref<Context>, address: Address, size: usize) -> Result {
    let mut space = lock(&SPACE);
    let mut starts = space.range(&context, address, size)?;
    let whole =
        space.reservations.get(&address.0).filter(|reservation| reservation.size == size).cloned();
    let reservation = whole.ok_or_else(|| {
        violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "the range is only part of a reservation")
    })?;
    demand!(
        !starts.any(|start| space.pages.contains_key(&start)),
        ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
        "part of the range is still mapped"
    );
    reservation.destroy()?;
    reservation.context.release();
    space.reservations.remove(&address.0);
    // SAFETY: the range is this reservation's.
    check_system(unsafe { libc::munmap(address.0 as *mut c_void, size) } == 0)
}

pub fn zePhysicalMemCreate(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_physical_mem_desc_t>,
    physical: &mut ze_physical_mem_handle_t,
) -> Result {
    check_range("physical memory flags", desc.flags, 0x3)?;
    check_size(desc.size)?;
    context.check_has(&device)?;
    let _charge = Charge::new(&device, desc.size)?;
    let file = crate::storage::anonymous_file(c"ze-soft")?;
    check_system(file.set_len(desc.size as u64).is_ok())?;
    give(
        physical,
        objects::create(PhysicalMemory {
            context: Parent::new(context),
            device,
            file,
            size: desc.size,
            _charge,
        })
        .handle(),
    )
}

pub fn zePhysicalMemDestroy(context: Ref<Context>, physical: Ref<PhysicalMemory>) -> Result {
    check_same_context(&context, &physical.context, "physical memory")?;
    physical.destroy().map(|()| physical.context.release())
}

pub fn zeVirtualMemMap(
    context: Ref<Context>,
    address: Address,
    size: usize,
    physical: Ref<PhysicalMemory>,
    offset: usize,
    access: ze_memory_access_attribute_t,
) -> Result {
    let mut space = lock(&SPACE);
    let starts = space.range(&context, address, size)?;
    check_same_context(&context, &physical.context, "physical memory")?;
    ensure!(
        offset.is_multiple_of(PAGE),
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        "offset {offset} does not start a page"
    );
    ensure!(
        offset.saturating_add(size) <= physical.size,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "the physical memory has only {} bytes",
        physical.size
    );
    ensure!(
        !starts.clone().any(|start| space.pages.contains_key(&start)),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "part of the range is mapped already"
    );
    let (protection, file) = (protection(access)?, physical.file.as_raw_fd());
    // SAFETY: the range is reserved and unused.
    let mapped = unsafe {
        libc::mmap(
            address.0 as *mut c_void,
            size,
            protection,
            MAP_SHARED | MAP_FIXED,
            file,
            offset as i64,
        )
    };
    check_system(mapped != MAP_FAILED)?;
    let page = || Page {
        physical: Parent::new(physical.clone()),
        mapping: (address.0, size),
        access: access.into(),
    };
    space.pages.extend(starts.map(|start| (start, objects::without_handle(page()))));
    Ok(())
}

pub fn zeVirtualMemUnmap(context: Ref<Context>, address: Address, size: usize) -> Result {
    let mut space = lock(&SPACE);
    let starts = space.range(&context, address, size)?;
    let pages = space.mapped(starts.clone())?;
    pages.iter().try_for_each(|page| page.check_idle())?;
    for (start, page) in starts.zip(pages) {
        page.destroy_when_idle()?;
        page.physical.release();
        space.pages.remove(&start);
    }
    let (start, flags) = (address.0 as *mut c_void, RESERVED | MAP_FIXED);
    // SAFETY: the range is reserved, and no command uses it.
    check_system(unsafe { libc::mmap(start, size, PROT_NONE, flags, -1, 0) } != MAP_FAILED)
}

pub fn zeVirtualMemSetAccessAttribute(
    context: Ref<Context>,
    address: Address,
    size: usize,
    access: ze_memory_access_attribute_t,
) -> Result {
    let space = lock(&SPACE);
    let pages = space.mapped(space.range(&context, address, size)?)?;
    pages.iter().try_for_each(|page| page.check_idle())?;
    let protection = protection(access)?;
    // SAFETY: the range is mapped by this driver, and no command uses it.
    check_system(unsafe { libc::mprotect(address.0 as *mut c_void, size, protection) } == 0)?;
    pages.iter().for_each(|page| *lock(&page.access) = access);
    Ok(())
}

pub fn zeVirtualMemGetAccessAttribute(
    context: Ref<Context>,
    address: Address,
    size: usize,
    access: &mut ze_memory_access_attribute_t,
    same_for: &mut usize,
) -> Result {
    let space = lock(&SPACE);
    let access_at = |start| {
        space.pages.get(&start).map_or(ZE_MEMORY_ACCESS_ATTRIBUTE_NONE, |page| *lock(&page.access))
    };
    let starts = space.range(&context, address, size)?;
    *access = access_at(address.0);
    give(same_for, starts.take_while(|start| access_at(*start) == *access).count() * PAGE)
}
