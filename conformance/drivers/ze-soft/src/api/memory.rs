//! Unified shared memory. All of it is the host's, but each kind keeps its rules.

use std::alloc::Layout;
use std::collections::BTreeMap;

use super::Charge;
use super::prelude::*;
use crate::objects::Kind;

/// Enough for the widest type and no more, so that nothing can rely on whole pages.
const DEFAULT_ALIGNMENT: usize = 128;
/// How much of a new allocation is filled with junk, so that nothing can rely on zeros.
const JUNK_BYTES: usize = 64 << 10;

pub struct Allocation {
    context: Parent<Context>,
    device: Option<Ref<Device>>,
    kind: ze_memory_type_t,
    base: usize,
    size: usize,
    /// `None` for a mapped file.
    layout: Option<Layout>,
    _charge: Option<Charge>,
}

impl Kind for Allocation {
    const NAME: &str = "allocation";
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the memory came from the matching call in `allocate`, and no command uses it any more.
        unsafe {
            match self.layout {
                Some(layout) => std::alloc::dealloc(self.base as *mut u8, layout),
                None => drop(libc::munmap(self.base as *mut c_void, self.size)),
            }
        }
    }
}

static ALLOCATIONS: Mutex<BTreeMap<usize, Ref<Allocation>>> = Mutex::new(BTreeMap::new());

fn containing(address: Address) -> Option<Ref<Allocation>> {
    let allocations = lock(&ALLOCATIONS);
    let (base, allocation) = allocations.range(..=address.0).next_back()?;
    (address.0 - base < allocation.size).then(|| allocation.clone())
}

/// Of the allocation that `address` lies in, or zero.
pub fn size_of_allocation(address: Address) -> u64 {
    containing(address).map_or(0, |allocation| allocation.size as u64)
}

/// Of the allocation that `address` lies in.
pub fn memory_type(address: Address) -> ze_memory_type_t {
    containing(address).map_or(ZE_MEMORY_TYPE_UNKNOWN, |allocation| allocation.kind)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The address is only passed on.
    Point,
    Read,
    Write,
}

/// The driver's memory among `size` bytes at `address`, if `device` may reach them in `context`.
pub fn memory_at(
    context: &Ref<Context>,
    device: &Device,
    address: Address,
    size: usize,
    access: Access,
) -> Result<Vec<AnyRef>> {
    demand!(
        address.0.checked_add(size).is_some(),
        ZE_RESULT_ERROR_INVALID_SIZE,
        "{size} bytes pass the end of memory"
    );
    let Some(allocation) = containing(address) else {
        return super::pages_at(context, address, size, access);
    };
    let room = allocation.base + allocation.size - address.0;
    demand!(
        size <= room,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "{size} bytes are used where the allocation has {room} left"
    );
    if let Some(owner) =
        allocation.device.as_ref().filter(|_| allocation.kind == ZE_MEMORY_TYPE_DEVICE)
    {
        super::check_same_context(context, &allocation.context, "device memory")?;
        demand!(
            device.can_access(owner),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the memory is on a device that is not a peer"
        );
    }
    Ok(vec![allocation])
}

/// What the chain of an allocation's descriptor asks for.
struct Extras {
    import: Option<ze_external_memory_import_fd_t>,
    exported: bool,
    beyond_limit: bool,
}

impl Extras {
    fn of<T: Chained>(desc: &Desc<T>) -> Self {
        let relaxed = desc.next::<ze_relaxed_allocation_limits_exp_desc_t>();
        Self {
            import: desc.next().copied(),
            exported: desc.next::<ze_external_memory_export_desc_t>().is_some(),
            beyond_limit: has_extension(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME)
                && relaxed.is_some_and(|relaxed| relaxed.flags != 0),
        }
    }
}

fn allocate(
    context: Ref<Context>,
    device: Option<Ref<Device>>,
    kind: ze_memory_type_t,
    extras: Extras,
    size: usize,
    alignment: usize,
) -> Result<*mut c_void> {
    device.iter().try_for_each(|device| context.check_has(device))?;
    let limit = device.as_ref().unwrap_or(&super::DRIVER.cards[0]).max_allocation();
    ensure!(
        size != 0 && (extras.beyond_limit || size as u64 <= limit),
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
        "{size} bytes are not within 1 to {limit}"
    );
    ensure!(
        alignment == 0 || alignment.is_power_of_two(),
        ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
        "{alignment} is no power of two"
    );
    ensure!(!extras.exported, ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION, "memory cannot be exported");
    let on_device =
        device.as_ref().filter(|_| kind == ZE_MEMORY_TYPE_DEVICE && extras.import.is_none());
    let _charge = on_device.map(|device| Charge::new(device, size)).transpose()?;
    let (base, layout) = match extras.import {
        Some(import) => (map_file(&import, size)?, None),
        None => from_heap(size, alignment).map(|(base, layout)| (base, Some(layout)))?,
    };
    let allocation =
        Allocation { context: Parent::new(context), device, kind, base, size, layout, _charge };
    lock(&ALLOCATIONS).insert(base, objects::without_handle(allocation));
    Ok(base as *mut c_void)
}

fn from_heap(size: usize, alignment: usize) -> Result<(usize, Layout)> {
    let exhausted =
        || refusal!(ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "the host has no room for {size} bytes");
    let layout =
        Layout::from_size_align(size, alignment.max(DEFAULT_ALIGNMENT)).map_err(|_| exhausted())?;
    // SAFETY: the size is not zero.
    let base =
        std::ptr::NonNull::new(unsafe { std::alloc::alloc(layout) }).ok_or_else(exhausted)?;
    if config().work {
        // SAFETY: the allocation has at least this many bytes.
        unsafe { base.write_bytes(0xcd, size.min(JUNK_BYTES)) };
    }
    Ok((base.as_ptr() as usize, layout))
}

fn map_file(import: &ze_external_memory_import_fd_t, size: usize) -> Result<usize> {
    ensure!(
        import.flags == ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
        ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION,
        "only a DMA-BUF can be imported"
    );
    // SAFETY: these calls refuse a bad descriptor, and the mapping goes where nothing is.
    let (length, base) = unsafe {
        let length = libc::lseek(import.fd, 0, libc::SEEK_END);
        ensure!(
            length >= size as i64,
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "descriptor {} is no buffer of {size} bytes",
            import.fd
        );
        (
            length,
            libc::mmap(
                std::ptr::null_mut(),
                size,
                libc::PROT_READ | libc::PROT_WRITE,
                libc::MAP_SHARED,
                import.fd,
                0,
            ),
        )
    };
    ensure!(
        base != libc::MAP_FAILED,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "a buffer of {length} bytes cannot be mapped: {}",
        std::io::Error::last_os_error()
    );
    Ok(base as usize)
}

fn check_device_desc(desc: &ze_device_mem_alloc_desc_t) -> Result {
    demand!(
        desc.ordinal == 0,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the device has no memory {}",
        desc.ordinal
    );
    check_range("device allocation flags", desc.flags, 0x7)
}

pub fn zeMemAllocDevice(
    context: Ref<Context>,
    desc: Desc<ze_device_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: Ref<Device>,
    pointer: &mut *mut c_void,
) -> Result {
    check_device_desc(&desc)?;
    give(
        pointer,
        allocate(context, Some(device), ZE_MEMORY_TYPE_DEVICE, Extras::of(&desc), size, alignment)?,
    )
}

pub fn zeMemAllocHost(
    context: Ref<Context>,
    desc: Desc<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    pointer: &mut *mut c_void,
) -> Result {
    check_range("host allocation flags", desc.flags, 0x1f)?;
    give(pointer, allocate(context, None, ZE_MEMORY_TYPE_HOST, Extras::of(&desc), size, alignment)?)
}

pub fn zeMemAllocShared(
    context: Ref<Context>,
    desc: Desc<ze_device_mem_alloc_desc_t>,
    host_desc: Desc<ze_host_mem_alloc_desc_t>,
    size: usize,
    alignment: usize,
    device: Option<Ref<Device>>,
    pointer: &mut *mut c_void,
) -> Result {
    check_device_desc(&desc)?;
    check_range("host allocation flags", host_desc.flags, 0x1f)?;
    give(
        pointer,
        allocate(context, device, ZE_MEMORY_TYPE_SHARED, Extras::of(&desc), size, alignment)?,
    )
}

pub fn zeMemFree(context: Ref<Context>, address: Address) -> Result {
    free(&context, address, 0)
}

pub fn zeMemFreeExt(
    context: Ref<Context>,
    desc: Desc<ze_memory_free_ext_desc_t>,
    address: Address,
) -> Result {
    need_extension(ZE_MEMORY_FREE_POLICIES_EXT_NAME)?;
    check_range(
        "a free policy",
        desc.freePolicy,
        ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE,
    )?;
    free(&context, address, desc.freePolicy)
}

fn free(
    context: &Ref<Context>,
    address: Address,
    policy: ze_driver_memory_free_policy_ext_flags_t,
) -> Result {
    let allocation = containing(address).filter(|allocation| allocation.base == address.0);
    let allocation = allocation.ok_or_else(|| {
        violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no allocation starts at {:#x}", address.0)
    })?;
    super::check_same_context(context, &allocation.context, "allocation")?;
    if policy == 0 {
        allocation.check_idle()?;
    } else {
        engine::lend_to_indirect_kernels(&(allocation.clone() as AnyRef));
    }
    if policy == ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE {
        // A lost device has let go of it too.
        let _ = engine::wait(u64::MAX, || !allocation.is_held());
    }
    allocation.destroy_when_idle()?;
    allocation.context.release();
    lock(&ALLOCATIONS).remove(&address.0);
    Ok(())
}

/// What the pointer queries answer.
pub struct Extent {
    pub kind: ze_memory_type_t,
    pub device: Option<Ref<Device>>,
    pub id: u64,
    pub base: usize,
    pub size: usize,
}

fn extent_at(context: &Ref<Context>, address: Address) -> Option<Extent> {
    let Some(found) = containing(address) else { return super::mapping_at(context, address) };
    let (id, device) = (found.address().addr() as u64, found.device.clone());
    found.context.is(context).then_some(Extent {
        kind: found.kind,
        device,
        id,
        base: found.base,
        size: found.size,
    })
}

pub fn zeMemGetAllocProperties(
    context: Ref<Context>,
    address: Address,
    mut properties: Properties<ze_memory_allocation_properties_t>,
    device: Option<&mut ze_device_handle_t>,
) -> Result {
    let extent = extent_at(&context, address);
    (properties.r#type, properties.id, properties.pageSize) = extent
        .as_ref()
        .map_or((ZE_MEMORY_TYPE_UNKNOWN, 0, 0), |extent| (extent.kind, extent.id, 4096));
    if let Some(device) = device {
        *device = extent
            .and_then(|extent| extent.device)
            .map(|device| device.handle())
            .unwrap_or_default();
    }
    Ok(())
}

pub fn zeMemGetAddressRange(
    context: Ref<Context>,
    address: Address,
    base: Option<&mut *mut c_void>,
    size: Option<&mut usize>,
) -> Result {
    let extent = extent_at(&context, address).ok_or_else(|| {
        refusal!(ZE_RESULT_ERROR_ADDRESS_NOT_FOUND, "{:#x} is in no allocation", address.0)
    })?;
    base.into_iter().for_each(|base| *base = extent.base as *mut c_void);
    size.into_iter().for_each(|size| *size = extent.size);
    Ok(())
}

fn no_ipc() -> Result {
    Err(refusal!(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "memory cannot be shared between processes"))
}

pub fn zeMemGetIpcHandle(_: Ref<Context>, _: Address, _: &mut ze_ipc_mem_handle_t) -> Result {
    no_ipc()
}

pub fn zeMemPutIpcHandle(_: Ref<Context>, _: ze_ipc_mem_handle_t) -> Result {
    no_ipc()
}

pub fn zeMemOpenIpcHandle(
    _: Ref<Context>,
    _: Ref<Device>,
    _: ze_ipc_mem_handle_t,
    _: u32,
    _: &mut *mut c_void,
) -> Result {
    no_ipc()
}

pub fn zeMemCloseIpcHandle(_: Ref<Context>, _: Address) -> Result {
    no_ipc()
}
