//! Allocations, over `cl_intel_unified_shared_memory` or else [SVM](crate::svm).

mod commands;
mod source;

use crate::driver::FromInfo;
use crate::{Context, Device, OpenCl};
use opencl_sys::*;
use rur_adapter_common::lock;
use rur_adapter_common::usm::Allocation;
use std::ffi::c_void;
use ur_api::adapter::{Context as _, UsmRequest};
use ur_api::sys::{Code, UsmAllocInfo, UsmDeviceMemFlags, UsmHostMemFlags, UsmType};
use ur_api::{Answer, Ref, Result, ensure};

impl Context {
    fn allocate(&self, request: &UsmRequest<OpenCl>, size: usize) -> Result<usize> {
        let UsmRequest { kind, device, align, .. } = *request;
        self.check_has_usm()?;
        let smallest =
            || self.devices.iter().map(|device| device.allocation.largest).min().unwrap_or(0);
        let limit = device.map_or_else(smallest, |device| device.allocation.largest);
        ensure!(
            size as u64 <= limit,
            INVALID_USM_SIZE,
            "{size} bytes are over the device's limit of {limit} for one allocation"
        );
        device.inspect(|device| self.keep(device));
        if let Some(svm) = self.svm() {
            return svm.allocate(self, request, size);
        }
        let (context, usm, hints) = (self.handle(), self.functions(), allocation_flags(request));
        let needed = self.flags_for_size(size);
        // The flags are only hints, and Intel's CPU driver refuses those about placement.
        let on = |id: Option<&_>| {
            let allocate =
                |hints| context.allocate_usm(usm, (kind, id), (hints, needed), (size, align));
            (hints != 0).then(|| allocate(hints).ok()).flatten().map_or_else(|| allocate(0), Ok)
        };
        let made = device.map_or_else(|| on(None), |it| self.on_device(it, |id| on(Some(id))));
        made.map_err(|error| match error.driver_code() {
            CL_INVALID_BUFFER_SIZE => {
                error.explain(Code::INVALID_USM_SIZE, format_args!("{size} bytes are too many"))
            }
            CL_INVALID_VALUE if align > 0 && error.code() != Code::INVALID_DEVICE => error.explain(
                Code::INVALID_VALUE,
                format_args!("the driver cannot align to {align} bytes"),
            ),
            _ => error,
        })
    }

    /// Zero for memory that the driver does not know.
    fn ask_usm<T: FromInfo>(&self, address: usize, name: cl_uint) -> Result<T> {
        match self.has_intels_usm {
            true => self.handle().usm_info(self.functions(), address, name),
            false => Ok(T::from_info(&[])),
        }
    }

    fn ask_base(&self, address: usize) -> Result<usize> {
        self.ask_usm(address, CL_MEM_ALLOC_BASE_PTR_INTEL)
    }

    #[inline]
    pub fn usm_type(&self, memory: *const c_void) -> Result<UsmType> {
        self.pool
            .find(memory as usize)
            .map_or_else(|| self.ask_type(memory.addr()), |it| Ok(it.kind))
    }

    fn ask_type(&self, address: usize) -> Result<UsmType> {
        if let Some(svm) = self.svm() {
            return Ok(svm.find_foreign(address).kind);
        }
        self.ask_usm(address, CL_MEM_ALLOC_TYPE_INTEL).map(kind_of)
    }

    fn ask_device(&self, address: usize) -> Result<Option<Ref<Device>>> {
        let id: cl_device_id = self.ask_usm(address, CL_MEM_ALLOC_DEVICE_INTEL)?;
        (!id.is_null()).then(|| self.device(id)).transpose()
    }

    /// The device that alone can reach `memory`, unless that is a part of the same GPU as `user`.
    /// All of a context's devices reach its SVM.
    #[allow(unsafe_code)]
    pub fn foreign_owner(
        &self,
        memory: *const c_void,
        user: &Device,
    ) -> Result<Option<Ref<Device>>> {
        if !self.spans_roots || self.svm().is_some() {
            return Ok(None);
        }
        let owner = match self.pool.find(memory as usize) {
            // SAFETY: `allocate` has had the context keep the device.
            Some(ours @ Allocation { kind: UsmType::DEVICE, .. }) => unsafe {
                ours.owner::<Device>().map(|device| device.share())
            },
            None if self.ask_type(memory.addr())? == UsmType::DEVICE => {
                self.ask_device(memory.addr())?
            }
            _ => None,
        };
        Ok(owner.filter(|owner| owner.root_id() != user.root_id()))
    }

    /// Refuses bytes that start in an allocation and run past its end. Drivers do so only for the
    /// commands of Intel's extension.
    pub fn check_fits(&self, first: *const c_void, bytes: usize) -> Result<()> {
        let foreign = || self.svm().map(|svm| svm.find_foreign(first.addr()));
        let known = self.pool.find(first.addr());
        let end = match known.or_else(|| foreign().filter(|it| it.kind != UsmType::UNKNOWN)) {
            Some(ours) => ours.base + ours.size,
            None if self.ask_type(first.addr())? == UsmType::UNKNOWN => return Ok(()),
            None => {
                self.ask_base(first.addr())?
                    + self.ask_usm::<usize>(first.addr(), CL_MEM_ALLOC_SIZE_INTEL)?
            }
        };
        let room = end.saturating_sub(first.addr());
        ensure!(
            bytes <= room,
            INVALID_SIZE,
            "the work takes {bytes} bytes at {first:p}, and {room} are allocated there"
        );
        Ok(())
    }

    /// For memory that the pool does not know.
    fn describe_foreign(&self, address: usize, query: UsmAllocInfo) -> Result<Answer> {
        if let Some(mapping) = lock(&self.pages).find(address) {
            return mapping.answer(query);
        }
        if let Some(svm) = self.svm() {
            return svm.find_foreign(address).answer(query);
        }
        Ok(match query {
            UsmAllocInfo::TYPE => self.ask_type(address)?.into(),
            UsmAllocInfo::BASE_PTR => self.ask_base(address)?.into(),
            UsmAllocInfo::SIZE => self.ask_usm::<usize>(address, CL_MEM_ALLOC_SIZE_INTEL)?.into(),
            UsmAllocInfo::DEVICE => self.ask_device(address)?.as_deref().into(),
            _ => Allocation::NONE.answer(query)?,
        })
    }
}

fn kind_of(theirs: cl_uint) -> UsmType {
    match theirs {
        CL_MEM_TYPE_HOST_INTEL => UsmType::HOST,
        CL_MEM_TYPE_DEVICE_INTEL => UsmType::DEVICE,
        CL_MEM_TYPE_SHARED_INTEL => UsmType::SHARED,
        _ => UsmType::UNKNOWN,
    }
}

/// The hints that OpenCL has a flag for. Placement applies to shared memory alone.
fn allocation_flags(request: &UsmRequest<OpenCl>) -> cl_mem_alloc_flags_intel {
    let placement = match request.kind {
        UsmType::SHARED if request.device_flags.contains(UsmDeviceMemFlags::INITIAL_PLACEMENT) => {
            CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL
        }
        UsmType::SHARED if request.host_flags.contains(UsmHostMemFlags::INITIAL_PLACEMENT) => {
            CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL
        }
        _ => 0,
    };
    let is_combined = request.device_flags.contains(UsmDeviceMemFlags::WRITE_COMBINED);
    placement | if is_combined { CL_MEM_ALLOC_WRITE_COMBINED_INTEL } else { 0 }
}
