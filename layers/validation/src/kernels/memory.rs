//! The memory that the host shares with checked kernels: reports, footprints and the table of
//! allocations. It is host USM, so neither side needs a command to reach it.

use super::table::Tables;
use crate::call::outcome;
use crate::objects::ask;
use crate::record::Record;
use crate::settings::Settings;
use dashmap::DashMap;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::{Arc, LazyLock, Mutex};
use ur_api::lock;
use ur_api::sys::*;

/// An address below this is a null pointer with an offset.
pub const NULL_PAGES: usize = 64 << 10;
/// A driver may take a millisecond for any allocation, so small blocks are cut from one of this size.
const SLAB_BYTES: usize = 256 << 10;

/// By the addresses of the context and the device.
static ALL: LazyLock<DashMap<(usize, usize), Arc<Memory>>> = LazyLock::new(DashMap::new);

/// That of one device in one context.
pub struct Memory {
    pub context: &'static Record,
    /// Its kernels can use any memory of the process.
    pub reaches_host: bool,
    heap: Arc<Heap>,
    pub tables: Tables,
}

/// It has a reference to the context.
struct Heap {
    context: usize,
    /// A device whose atomics work on shared USM alone, which is then used.
    shares_with: Option<usize>,
    lists: Mutex<Lists>,
}

#[derive(Default)]
struct Lists {
    /// By their size, which is a power of two.
    free: BTreeMap<usize, Vec<usize>>,
    slabs: Vec<usize>,
}

/// It must be kept until the kernels that use it have ended.
pub struct Block {
    pub address: usize,
    capacity: usize,
    heap: Arc<Heap>,
}

pub fn forget(context: &Record) {
    let keys =
        Vec::from_iter(ALL.iter().map(|it| *it.key()).filter(|it| it.0 == context.address()));
    keys.iter().for_each(|key| _ = ALL.remove(key));
}

impl Memory {
    /// # Safety
    /// The context and the device must be alive.
    pub unsafe fn of(context: &'static Record, device: DeviceHandle) -> Arc<Self> {
        let key = (context.address(), device.0.expose_provenance());
        if let Some(known) = ALL.get(&key) {
            return known.clone();
        }
        let below = Settings::current().below;
        // SAFETY: the caller's promise.
        let has = |query, wanted| unsafe {
            ask!(below, urDeviceGetInfo(device, query) -> DeviceUsmAccessCapabilityFlags)
                .contains(wanted)
        };
        let has_atomics = |query| has(query, DeviceUsmAccessCapabilityFlags::ATOMIC_ACCESS);
        let shares = !has_atomics(DeviceInfo::USM_HOST_SUPPORT)
            && has_atomics(DeviceInfo::USM_SINGLE_SHARED_SUPPORT);
        let reaches_host =
            has(DeviceInfo::USM_SYSTEM_SHARED_SUPPORT, DeviceUsmAccessCapabilityFlags::ACCESS);
        // SAFETY: the caller's promise.
        unsafe { (below.urContextRetain)(ContextHandle(key.0 as _)) };
        let heap = Arc::new(Heap {
            context: key.0,
            shares_with: shares.then_some(key.1),
            lists: Mutex::default(),
        });
        let new = Arc::new(Self { context, reaches_host, heap, tables: Tables::default() });
        // A queue may outlive the last release of its context, after which nothing would remove it.
        if context.count() > 0 {
            ALL.insert(key, new.clone());
        }
        new
    }

    /// Its first `size` bytes are zero.
    pub fn block(&self, size: usize) -> Option<Block> {
        let capacity = if size < SLAB_BYTES { size.max(128).next_power_of_two() } else { size };
        let block = Block { address: self.heap.take(capacity)?, capacity, heap: self.heap.clone() };
        // SAFETY: the block is ours, and no kernel uses it.
        unsafe { (block.address as *mut u8).write_bytes(0, size) };
        Some(block)
    }
}

impl Heap {
    fn take(&self, capacity: usize) -> Option<usize> {
        // The host and a running kernel must not share a page that migrates.
        if capacity >= SLAB_BYTES || self.shares_with.is_some() {
            return self.allocate(capacity);
        }
        let Lists { free, slabs } = &mut *lock(&self.lists);
        let list = free.entry(capacity).or_default();
        if list.is_empty() {
            let slab = *slabs.push_mut(self.allocate(SLAB_BYTES)?);
            list.extend((slab..slab + SLAB_BYTES).step_by(capacity));
        }
        list.pop()
    }

    fn allocate(&self, size: usize) -> Option<usize> {
        let (below, context) = (Settings::current().below, ContextHandle(self.context as _));
        let (pool, mut start) = (UsmPoolHandle::NULL, null_mut::<c_void>());
        // SAFETY: we have a reference to the context, and the device is that of a launch in it.
        let code = unsafe {
            match self.shares_with.map(|it| DeviceHandle(it as _)) {
                Some(device) => {
                    (below.urUSMSharedAlloc)(context, device, null(), pool, size, &mut start)
                }
                None => (below.urUSMHostAlloc)(context, null(), pool, size, &mut start),
            }
        };
        outcome(code).ok().map(|()| start.expose_provenance())
    }

    fn free(&self, start: usize) {
        // SAFETY: it is from `allocate`, and nothing uses it any longer.
        unsafe {
            (Settings::current().below.urUSMFree)(ContextHandle(self.context as _), start as _)
        };
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        lock(&self.lists).slabs.iter().for_each(|slab| self.free(*slab));
        // SAFETY: we own this reference.
        unsafe { (Settings::current().below.urContextRelease)(ContextHandle(self.context as _)) };
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        if self.capacity >= SLAB_BYTES || self.heap.shares_with.is_some() {
            return self.heap.free(self.address);
        }
        lock(&self.heap.lists).free.entry(self.capacity).or_default().push(self.address);
    }
}

impl Block {
    /// Whether the host may read it while a kernel uses it.
    pub fn is_coherent(&self) -> bool {
        self.heap.shares_with.is_none()
    }
}
