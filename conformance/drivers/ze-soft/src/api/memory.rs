//! Unified shared memory. All of it is the host's, but each kind keeps its rules.

use std::collections::BTreeMap;

use super::Charge;
use super::prelude::*;
use crate::objects::Kind;
use crate::storage::{HOST_PAGE, Storage};

pub struct Allocation {
    pub(super) context: Parent<Context>,
    pub device: Option<Ref<Device>>,
    pub kind: ze_memory_type_t,
    pub storage: Storage,
    /// From the handle of another process.
    pub is_opened: bool,
    /// For devices.
    pub is_read_only: bool,
    pub resident_on: Mutex<Vec<Ref<Device>>>,
    pub(super) _charge: Option<Charge>,
}

impl Kind for Allocation {
    const NAME: &str = "allocation";
}

impl Allocation {
    pub fn new(
        context: Ref<Context>,
        device: Option<Ref<Device>>,
        kind: ze_memory_type_t,
        storage: Storage,
    ) -> Self {
        let (is_opened, is_read_only, resident_on, _charge) = Default::default();
        let context = Parent::new(context);
        Self { context, device, kind, storage, is_opened, is_read_only, resident_on, _charge }
    }

    pub fn register(self) -> *mut c_void {
        let base = self.storage.base;
        lock(&ALLOCATIONS).insert(base, objects::without_handle(self));
        base as *mut c_void
    }

    pub fn end(&self) -> usize {
        self.storage.base + self.storage.size
    }
}

static ALLOCATIONS: Mutex<BTreeMap<usize, Ref<Allocation>>> = Mutex::new(BTreeMap::new());

pub fn containing(address: Address) -> Option<Ref<Allocation>> {
    let allocations = lock(&ALLOCATIONS);
    let (_, allocation) = allocations.range(..=address.0).next_back()?;
    (address.0 < allocation.end()).then(|| allocation.clone())
}

/// Of the allocation that `address` lies in, or zero.
pub fn size_of_allocation(address: Address) -> u64 {
    containing(address).map_or(0, |allocation| allocation.storage.size as u64)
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
        let import = super::import_around(address, size);
        return import
            .map_or_else(|| super::pages_at(context, address, size, access), |it| Ok(vec![it]));
    };
    let room = allocation.end() - address.0;
    demand!(
        access != Access::Write || !allocation.is_read_only,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "devices may only read the memory"
    );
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
    system_memory: Option<ze_external_memmap_sysmem_ext_desc_t>,
    is_read_only: bool,
    exported: bool,
    beyond_limit: bool,
}

impl Extras {
    fn of<T: Chained>(desc: &Desc<T>) -> Self {
        let relaxed = desc.next::<ze_relaxed_allocation_limits_exp_desc_t>();
        Self {
            import: desc.next().copied(),
            system_memory: desc.next().copied(),
            is_read_only: false,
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
    let storage = match (extras.import, extras.system_memory) {
        (Some(import), _) => map_file(&import, size)?,
        (None, Some(memory)) => map_system_memory(&memory, kind, size)?,
        (None, None) => Storage::from_heap(size, alignment, kind == ZE_MEMORY_TYPE_DEVICE)?,
    };
    let (new, is_read_only) =
        (Allocation::new(context, device, kind, storage), extras.is_read_only);
    Ok(Allocation { _charge, is_read_only, ..new }.register())
}

fn map_file(import: &ze_external_memory_import_fd_t, size: usize) -> Result<Storage> {
    ensure!(
        import.flags == ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
        ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION,
        "only a DMA-BUF can be imported"
    );
    Storage::from_file(import.fd, 0, Some(size))
}

fn map_system_memory(
    memory: &ze_external_memmap_sysmem_ext_desc_t,
    kind: ze_memory_type_t,
    size: usize,
) -> Result<Storage> {
    need_extension(ZE_EXTERNAL_MEMORY_MAPPING_EXT_NAME)?;
    let start = memory.pSystemMemory as usize;
    let are_pages = start != 0 && (start | size).is_multiple_of(HOST_PAGE);
    demand!(
        kind == ZE_MEMORY_TYPE_HOST && are_pages && memory.size == size as u64,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "system memory becomes a host allocation of the same whole pages"
    );
    let before = lock(&ALLOCATIONS).range(..start + size).next_back().map(|(_, it)| it.end());
    demand!(
        before.is_none_or(|end| end <= start),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "a part of the system memory is the driver's already"
    );
    Ok(Storage::borrowed(start, size))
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
    let is_read_only = desc.flags & ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY != 0;
    let extras = Extras { is_read_only, ..Extras::of(&desc) };
    give(pointer, allocate(context, None, ZE_MEMORY_TYPE_HOST, extras, size, alignment)?)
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
    let allocation = allocation_starting_at(context, address)?;
    demand!(
        !allocation.is_opened,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "an IPC handle gave the memory"
    );
    if policy == 0 {
        allocation.check_idle()?;
    } else {
        engine::lend_to_indirect_kernels(&(allocation.clone() as AnyRef));
    }
    if policy == ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE {
        // A lost device has let go of it too.
        let _ = engine::wait(u64::MAX, || !allocation.is_held());
    }
    unregister(&allocation)
}

pub fn allocation_starting_at(context: &Ref<Context>, address: Address) -> Result<Ref<Allocation>> {
    let allocation = containing(address).filter(|it| it.storage.base == address.0);
    let allocation = allocation.ok_or_else(|| {
        violation!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "no allocation starts at {:#x}", address.0)
    })?;
    super::check_same_context(context, &allocation.context, "allocation").map(|()| allocation)
}

pub fn unregister(allocation: &Ref<Allocation>) -> Result {
    allocation.destroy_when_idle()?;
    allocation.context.release();
    lock(&ALLOCATIONS).remove(&allocation.storage.base);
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
        base: found.storage.base,
        size: found.storage.size,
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
