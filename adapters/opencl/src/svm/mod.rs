//! USM over OpenCL's shared virtual memory, for drivers without Intel's extension.
//!
//! Device memory is coarse-grained SVM, and host and shared memory are fine-grained. OpenCL has no
//! query about such a pointer, so the pool's index is all that knows of it.

mod family;
mod free;
mod reach;

pub use reach::Reach;

use self::family::Family;
use crate::driver::{api, missing};
use crate::{Context, Device, OpenCl};
use opencl_sys::*;
use rur_adapter_common::pool::Allocation;
use std::sync::{Arc, Mutex};
use ur_api::adapter::UsmRequest;
use ur_api::sys::{Code, DeviceUsmAccessCapabilityFlags as Access, UsmType};
use ur_api::{Error, Object, Result, ensure};

/// That of `long16`, which is the default and the most that a driver must give.
const LARGEST_ALIGNMENT: usize = 128;

pub struct Svm {
    family: Arc<Family>,
    /// An allocation of rur's own that keeps a kernel's list from being empty, or zero.
    anchor: Mutex<usize>,
}

/// What a device can do with memory that needs this grain of SVM.
pub fn access(device: &Device, grain: cl_device_svm_capabilities) -> Access {
    if device.svm & grain == 0 {
        Access::empty()
    } else if grain == CL_DEVICE_SVM_COARSE_GRAIN_BUFFER {
        Access::ACCESS | Access::ATOMIC_ACCESS
    } else if device.svm & CL_DEVICE_SVM_ATOMICS == 0 {
        Access::ACCESS | Access::CONCURRENT_ACCESS
    } else {
        Access::all()
    }
}

impl Svm {
    pub fn new(context: cl_context) -> Self {
        Self { family: Family::of(context), anchor: Mutex::default() }
    }

    /// Lets other contexts over the same native one reach a new one.
    pub fn enrol(&self, context: &Object<Context>) {
        self.family.join(context);
    }

    pub fn allocate(
        &self,
        context: &Context,
        request: &UsmRequest<OpenCl>,
        size: usize,
    ) -> Result<usize> {
        let offered = match request.device {
            Some(device) => context.check_has(device).map(|()| device.svm)?,
            None => context.devices.iter().fold(0, |all, device| all | device.svm),
        };
        let mut flags = CL_MEM_READ_WRITE;
        if request.kind != UsmType::DEVICE {
            ensure!(
                offered & CL_DEVICE_SVM_FINE_GRAIN_BUFFER != 0,
                INVALID_OPERATION,
                "the driver has no host or shared USM: it lacks cl_intel_unified_shared_memory \
                 and fine-grained SVM"
            );
            flags |= CL_MEM_SVM_FINE_GRAIN_BUFFER;
            flags |= if offered & CL_DEVICE_SVM_ATOMICS != 0 { CL_MEM_SVM_ATOMICS } else { 0 };
        }
        ensure!(offered != 0, INVALID_OPERATION, "the device has no USM: it lacks SVM");
        self.obtain(context, flags, size, request.align as usize)
    }

    fn obtain(&self, context: &Context, flags: u64, size: usize, align: usize) -> Result<usize> {
        let allocate = api().clSVMAlloc.ok_or_else(|| missing("clSVMAlloc"))?;
        let padded = size.saturating_add(if align > LARGEST_ALIGNMENT { align - 1 } else { 0 });
        let asked = align.min(LARGEST_ALIGNMENT) as cl_uint;
        // SAFETY: the context is live.
        let start = unsafe { allocate(context.raw(), flags, padded, asked) } as usize;
        if start == 0 {
            let is_device = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER == 0;
            let code =
                if is_device { Code::OUT_OF_DEVICE_MEMORY } else { Code::OUT_OF_HOST_MEMORY };
            return Err(Error::new(code, format!("clSVMAlloc has no {padded} bytes")));
        }
        let address = start.next_multiple_of(if padded > size { align } else { 1 });
        self.family.add(context, address, start..start + padded);
        Ok(address)
    }

    /// What another context over the same native one has allocated around `address`.
    #[inline]
    pub fn find_foreign(&self, context: &Context, address: usize) -> Allocation {
        let found = self.family.owner_of(context, address);
        found.map_or(Allocation::NONE, |(_, allocation)| Allocation { pool: 0, ..allocation })
    }
}
