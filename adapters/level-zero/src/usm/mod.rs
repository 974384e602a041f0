//! Allocations.

mod host_memory;
mod ipc;
mod peers;
mod source;

pub use peers::{disable_peer_access, enable_peer_access};

use crate::driver::{Size, ZeDevice, ZeMemory};
use crate::driver_context::DriverContext;
use crate::{Context, Device, LevelZero};
use rur_adapter_common::usm::Allocation;
use std::ffi::c_void;
use std::ops::Range;
use ur_api::adapter::UsmRequest;
use ur_api::sys::{Code, UsmAllocInfo, UsmDeviceMemFlags, UsmHostMemFlags, UsmType};
use ur_api::{Answer, Object, Ref, Result, ensure, error};
use ze_sys::*;

impl DriverContext {
    pub fn ask_extent(&self, address: usize) -> Result<Option<Range<usize>>> {
        match self.raw.address_range(address) {
            Ok(range) => Ok(range),
            // Drivers differ in their code for an address that they do not know.
            Err(_) if self.ask_owner(address)?.0 == UsmType::UNKNOWN => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn ask_owner(&self, address: usize) -> Result<(UsmType, Option<ZeDevice>)> {
        Ok(match (address != 0).then(|| self.raw.memory_type(address)).transpose()? {
            Some((ZE_MEMORY_TYPE_HOST | ZE_MEMORY_TYPE_HOST_IMPORTED, _)) => (UsmType::HOST, None),
            Some((ZE_MEMORY_TYPE_DEVICE, device)) => (UsmType::DEVICE, device),
            Some((ZE_MEMORY_TYPE_SHARED, device)) => (UsmType::SHARED, device),
            _ => (UsmType::UNKNOWN, None),
        })
    }
}

impl Context {
    /// Any device may be handed the memory.
    fn note_size(&self, bytes: usize) {
        self.homes.iter().for_each(|home| home.properties.allocation.note_allocation(bytes));
    }

    /// Of an allocation on `device`, or else for all devices.
    fn checked_size(&self, device: Option<&Object<Device>>, bytes: usize) -> Result<Size> {
        let least = |of: fn(&Device) -> u64| {
            let of_all = || self.homes.iter().map(|home| of(home)).min().unwrap_or(0);
            device.map_or_else(of_all, |device| of(device))
        };
        let limit = least(|it| it.properties.allocation.largest);
        ensure!(
            bytes as u64 <= limit,
            INVALID_USM_SIZE,
            "{bytes} bytes are over the device's limit of {limit} for one allocation"
        );
        self.note_size(bytes);
        let is_over_limit = bytes as u64 > least(|it| it.properties.allocation.of_driver);
        Ok(Size { bytes, is_over_limit })
    }

    fn allocate(&self, request: &UsmRequest<LevelZero>) -> Result<ZeMemory> {
        let UsmRequest { device, size, align, .. } = *request;
        device.map(|device| self.home_of(device)).transpose()?;
        self.driver.tracker.collect();
        self.provide(request).map_err(|error| match error.code() {
            Code::UNSUPPORTED_SIZE => {
                error.explain(Code::INVALID_USM_SIZE, format_args!("{size} bytes are too many"))
            }
            Code::UNSUPPORTED_ALIGNMENT => error.explain(
                Code::INVALID_VALUE,
                format_args!("the driver cannot align to {align} bytes"),
            ),
            _ => error,
        })
    }

    fn provide(&self, request: &UsmRequest<LevelZero>) -> Result<ZeMemory> {
        let memory = self.ask_for(request)?;
        if let Some(owner) = request.device.filter(|_| request.kind == UsmType::DEVICE) {
            self.make_resident(owner, &memory, request.size)?;
        }
        Ok(memory)
    }

    /// A kernel may reach device memory through a pointer that the driver never sees. And a driver
    /// that backs memory late tells only here that the device is full.
    fn make_resident(&self, owner: &Device, memory: &ZeMemory, size: usize) -> Result<()> {
        let is_sibling = |home: &&Ref<Device>| home.card() == owner.card() && home.raw != owner.raw;
        memory.make_resident(owner.raw, size)?;
        self.homes.iter().filter(is_sibling).try_for_each(|it| memory.make_resident(it.raw, size))
    }

    fn ask_for(&self, request: &UsmRequest<LevelZero>) -> Result<ZeMemory> {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let is_shared = request.kind == UsmType::SHARED;
        let on_device =
            is_shared && request.device_flags.contains(UsmDeviceMemFlags::INITIAL_PLACEMENT);
        let on_host = is_shared
            && !on_device
            && request.host_flags.contains(UsmHostMemFlags::INITIAL_PLACEMENT);
        let is_combined = request.device_flags.contains(UsmDeviceMemFlags::WRITE_COMBINED);
        let device_flags = flag(on_device, ZE_DEVICE_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT);
        let host_flags = flag(on_host, ZE_HOST_MEM_ALLOC_FLAG_BIAS_INITIAL_PLACEMENT)
            | flag(is_combined, ZE_HOST_MEM_ALLOC_FLAG_BIAS_WRITE_COMBINED);
        let (context, size, align) = (self.raw(), request.size, request.align as usize);
        let size = self.checked_size(request.device, size)?;
        match (request.kind, request.device.map(|device| device.raw)) {
            (UsmType::HOST, _) => context.allocate_host(host_flags, size, align),
            (UsmType::DEVICE, Some(device)) => context.allocate_device(device, size, align),
            (UsmType::DEVICE, None) => Err(error!(INVALID_DEVICE, "device memory needs a device")),
            (_, device) => context.allocate_shared(device, device_flags, host_flags, size, align),
        }
    }

    /// Memory for the adapter's own use: of `device`, or else of the host.
    pub fn own_memory(&self, device: Option<&Object<Device>>, size: usize) -> Result<ZeMemory> {
        /// That of the largest type, `long16`.
        const ALIGN: u32 = 128;
        let kind = if device.is_some() { UsmType::DEVICE } else { UsmType::HOST };
        let (host_flags, device_flags) = (UsmHostMemFlags::empty(), UsmDeviceMemFlags::empty());
        let request =
            UsmRequest { kind, device, size, align: ALIGN, host_flags, device_flags, pool: None };
        self.pool.with_room(|| self.allocate(&request))
    }

    /// The bytes of the allocation that `address` lies in.
    pub fn extent(&self, address: usize) -> Result<Option<Range<usize>>> {
        match self.pool.find(address) {
            Some(ours) => Ok((ours.size > 0).then(|| ours.base..ours.base + ours.size)),
            None => self.driver.ask_extent(address),
        }
    }

    /// The kind of memory at `address`, and its device if it has one.
    #[allow(unsafe_code)]
    pub fn owner(&self, address: usize) -> Result<(UsmType, Option<Ref<Device>>)> {
        if let Some(ours) = self.pool.find(address) {
            // SAFETY: every device lives as long as the process.
            return Ok((ours.kind, unsafe { ours.owner::<Device>() }.map(Object::share)));
        }
        let (kind, device) = self.driver.ask_owner(address)?;
        Ok((kind, device.map(|device| self.device(device)).transpose()?))
    }

    /// The device that has the memory at `address`, if `user` cannot reach it there.
    #[inline]
    pub fn foreign_owner(&self, address: usize, user: &Device) -> Result<Option<Ref<Device>>> {
        if !self.spans_cards {
            return Ok(None);
        }
        match self.owner(address)? {
            (UsmType::DEVICE, Some(owner)) if !user.reaches(&owner)? => Ok(Some(owner)),
            _ => Ok(None),
        }
    }

    /// For memory that the pool does not know.
    fn describe_foreign(&self, memory: *const c_void, query: UsmAllocInfo) -> Result<Answer> {
        let address = memory as usize;
        Ok(match query {
            UsmAllocInfo::TYPE => self.owner(address)?.0.into(),
            UsmAllocInfo::BASE_PTR => self.extent(address)?.map_or(0, |it| it.start).into(),
            UsmAllocInfo::SIZE => self.extent(address)?.map_or(0, |it| it.len()).into(),
            UsmAllocInfo::DEVICE => self.owner(address)?.1.as_deref().into(),
            _ => Allocation::NONE.answer(query)?,
        })
    }
}
