//! Intel's unified shared memory, made from buffers, SVM and pinned host memory.
//!
//! On NVIDIA's cards, host and shared USM are both pinned host memory, which never moves to the
//! card. Only a card's own queues take commands on its device USM. On PoCL 3.1, host and shared USM
//! are fine-grained SVM.

mod commands;
mod memory;
pub mod native_svm;
mod service;
mod staging;
pub mod transfer;

pub use commands::{copy_on_device, copy_with_host};
pub use service::Service;

use crate::driver::{Buffer, Context, Device, Error, Handle, Queue, Result, Value, require};
use crate::platform::Profile;
use crate::queues;
use memory::Memory;
use opencl_sys::*;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What the drivers' allocations are aligned to: the size of OpenCL C's largest type.
const ALIGNMENT: usize = 128;

/// By first address, since queries come with addresses inside an allocation.
static ALLOCATIONS: RwLock<BTreeMap<usize, Arc<Allocation>>> = RwLock::new(BTreeMap::new());

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Host,
    Device,
    Shared,
}

pub struct Allocation {
    base: usize,
    size: usize,
    kind: Kind,
    device: usize,
    flags: cl_mem_alloc_flags_intel,
    memory: Memory,
    service: Arc<Service>,
}

impl Allocation {
    pub fn at(address: usize) -> Option<Arc<Self>> {
        let allocations = ALLOCATIONS.read();
        let (_, found) = allocations.range(..=address).next_back()?;
        (address - found.base < found.size).then(|| found.clone())
    }

    /// The allocation at `address`, if any. It must have `size` bytes from there on.
    pub fn holding(address: usize, size: usize) -> Result<Option<Arc<Self>>> {
        let found = Self::at(address);
        let fits = found.as_ref().is_none_or(|it| size <= it.base + it.size - address);
        require(fits, CL_INVALID_VALUE).map(|()| found)
    }

    pub fn is_on_device(&self) -> bool {
        self.kind == Kind::Device
    }

    /// Whether the driver's SVM commands know it.
    pub fn is_svm(&self) -> bool {
        matches!(self.memory, Memory::Svm(_))
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.memory, Memory::Variable(_))
    }

    /// The buffer that holds an address of this allocation, and the offset in it.
    fn buffer_at(&self, address: usize) -> Option<(&Buffer, usize)> {
        let Memory::Device { buffer, address: start, .. } = &self.memory else { return None };
        Some((buffer, address - start))
    }

    /// A command of another card would move the buffer there, and away from its address.
    fn check_reach(&self, queue: &Queue) -> Result {
        require(self.is_of(queue.info(CL_QUEUE_CONTEXT)?.number() as usize), CL_INVALID_CONTEXT)?;
        crate::fault::check_not_lost(queue)?;
        let is_anywhere =
            !self.is_on_device() || matches!(self.memory, Memory::Device { svm: Some(_), .. });
        let is_home = || Ok(queue.device()?.first()?.id() == self.device);
        require(is_anywhere || is_home()?, CL_INVALID_DEVICE)
    }

    fn is_of(&self, context: usize) -> bool {
        self.service.context.id() == context
    }
}

pub struct Request<'a> {
    pub kind: Kind,
    pub device: Option<&'a Device>,
    pub flags: cl_mem_alloc_flags_intel,
    pub size: usize,
    pub alignment: usize,
}

pub fn allocate(context: &Context, request: &Request) -> Result<usize> {
    let Request { kind, device, flags, size, alignment } = *request;
    let host =
        Profile::of_context(context).and_then(|it| it.usm).ok_or(Error(CL_INVALID_CONTEXT))?;
    let devices = context.devices()?;
    require(alignment == 0 || alignment.is_power_of_two(), CL_INVALID_VALUE)?;
    require(device.is_some() || kind != Kind::Device, CL_INVALID_DEVICE)?;
    let home = device.map_or_else(|| devices.first(), Ok)?;
    let limit = home.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)? as usize;
    require((1..=limit).contains(&size), CL_INVALID_BUFFER_SIZE)?;
    let padded = size + alignment.saturating_sub(ALIGNMENT);

    let service = Service::of(context)?;
    let memory = match kind {
        Kind::Device => Memory::on_device(&service, home, padded)?,
        Kind::Host | Kind::Shared => Memory::on_host(&service, home, host, padded)?,
    };
    let start = memory.address();
    let (base, device) = (start.next_multiple_of(alignment.max(1)), device.map_or(0, Handle::id));
    require(base + size <= start + padded, CL_OUT_OF_RESOURCES)?;
    let allocation = Allocation { base, size, kind, device, flags, memory, service };
    ALLOCATIONS.write().insert(base, Arc::new(allocation));
    Ok(base)
}

pub fn free(context: &Context, address: usize, is_blocking: bool) -> Result {
    if address == 0 {
        return Ok(());
    }
    let is_start =
        |it: &Allocation| it.base == address && it.is_of(context.id()) && !it.is_variable();
    require(Allocation::at(address).is_some_and(|it| is_start(&it)), CL_INVALID_VALUE)?;
    if is_blocking {
        queues::wait_for(context)?;
    }
    queues::forget_ended_markers();
    let freed = ALLOCATIONS.write().remove(&address);
    require(freed.is_some(), CL_INVALID_VALUE)
}

pub fn has_allocations(context: usize) -> bool {
    ALLOCATIONS.read().values().any(|it| it.is_of(context))
}

pub fn info(context: &Context, address: usize, name: cl_mem_info_intel) -> Result<Value> {
    let found = Allocation::at(address).filter(|it| it.is_of(context.id()));
    let found = found.as_deref();
    Ok(match name {
        CL_MEM_ALLOC_TYPE_INTEL => Value::of(match found.map(|it| it.kind) {
            Some(Kind::Host) => CL_MEM_TYPE_HOST_INTEL,
            Some(Kind::Device) => CL_MEM_TYPE_DEVICE_INTEL,
            Some(Kind::Shared) => CL_MEM_TYPE_SHARED_INTEL,
            None => CL_MEM_TYPE_UNKNOWN_INTEL,
        }),
        CL_MEM_ALLOC_BASE_PTR_INTEL => Value::of(found.map_or(0, |it| it.base)),
        CL_MEM_ALLOC_SIZE_INTEL => Value::of(found.map_or(0, |it| it.size)),
        CL_MEM_ALLOC_DEVICE_INTEL => Value::of(found.map_or(0, |it| it.device)),
        _ if cl_mem_properties_intel::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => {
            Value::of(found.map_or(0, |it| it.flags))
        }
        _ => return Err(Error(CL_INVALID_VALUE)),
    })
}

/// A program-scope variable. While it lasts, its address serves as device memory.
pub struct Variable(Arc<Allocation>);

impl Variable {
    pub fn new(context: &Context, device: &Device, base: usize, size: usize) -> Result<Self> {
        let (kind, device, service) = (Kind::Device, device.id(), Service::of(context)?);
        let memory = Memory::Variable(base);
        let allocation =
            Arc::new(Allocation { base, size, kind, device, flags: 0, memory, service });
        let replaced = ALLOCATIONS.write().insert(base, allocation.clone());
        drop(replaced);
        Ok(Self(allocation))
    }

    pub fn address(&self) -> usize {
        self.0.base
    }
}

impl Drop for Variable {
    fn drop(&mut self) {
        ALLOCATIONS.write().remove(&self.0.base);
    }
}
