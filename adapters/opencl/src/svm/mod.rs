//! USM over OpenCL's shared virtual memory, for drivers without Intel's extension.
//!
//! Device memory is coarse-grained SVM, and host and shared memory are fine-grained. OpenCL has no
//! query about such a pointer, so the pools of the UR contexts are all that knows of it.
//!
//! NVIDIA's driver and PoCL 3.1 come here only while rur's OpenCL layer is off. NVIDIA's has no
//! fine-grained SVM, and an allocation of a kind that a device lacks fails with
//! `INVALID_OPERATION`. On a GPU that is alone in its context, allocations of up to 256 KiB are cut
//! from slabs. `clSVMFree` waits for nothing, so it is put off until the launches have ended whose
//! list names the memory.
//!
//! Native code must keep these rules:
//!
//! - It may use rur's pointers, and must not free them.
//! - Its own SVM has the type `UNKNOWN`. That serves as an argument and in copies and fills, but
//!   `urUSMFree` refuses it, and it is on no kernel's list.
//! - Before it launches a kernel with indirect access, it must set `CL_KERNEL_EXEC_INFO_SVM_PTRS`,
//!   since the list of rur's last launch may name freed memory.
//! - On NVIDIA's driver, a launch through UR may run on a substitute kernel, which has none of the
//!   arguments that native code has set.
//! - In a context that it has made, it must finish its older queues before what they use is freed.
//!   rur cannot find them, and SVM has no blocking free.
//!
//! UR contexts over one native context know each other's allocations, and may free them, as long as
//! the context that made them lives.

mod reach;

pub use reach::Reach;

use crate::driver::ClContext;
use crate::{Context, Device, OpenCl};
use opencl_sys::*;
use parking_lot::{RwLock, RwLockReadGuard};
use rur_adapter_common::lock;
use rur_adapter_common::usm::{Allocation, Pool};
use std::collections::HashMap;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Weak};
use ur_api::adapter::UsmRequest;
use ur_api::sys::{Code, DeviceUsmAccessCapabilityFlags as Access, UsmType};
use ur_api::{Error, Result, ensure};

/// That of `long16`, which is the default and the most that a driver must give.
const LARGEST_ALIGNMENT: usize = 128;

/// The SVM of one OpenCL context.
#[derive(Default)]
pub struct Svm {
    /// What the driver gave, by the address that rur has aligned.
    starts: Mutex<HashMap<usize, usize>>,
    /// Counts the changes of `starts`.
    version: AtomicU64,
    /// Those of the UR contexts.
    pools: Mutex<Vec<Weak<Pool>>>,
    has_several: AtomicBool,
    /// Held for reading by a launch with the list of all allocations, until it is on its timeline.
    launches: RwLock<()>,
    /// Queued work may have such a list, which outlives its kernel.
    has_listed: AtomicBool,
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
    /// Lets the other UR contexts reach a new one.
    pub fn enrol(&self, pool: &Arc<Pool>) {
        let mut pools = lock(&self.pools);
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(pool));
        self.has_several.store(pools.len() > 1, Relaxed);
    }

    pub fn begin_launch(&self) -> RwLockReadGuard<'_, ()> {
        self.launches.read()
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
        let padded = size.saturating_add(if align > LARGEST_ALIGNMENT { align - 1 } else { 0 });
        let asked = align.min(LARGEST_ALIGNMENT) as cl_uint;
        let start = context.handle().allocate_svm(flags, padded, asked)?;
        if start == 0 {
            let is_device = flags & CL_MEM_SVM_FINE_GRAIN_BUFFER == 0;
            let code =
                if is_device { Code::OUT_OF_DEVICE_MEMORY } else { Code::OUT_OF_HOST_MEMORY };
            return Err(Error::new(code, format!("clSVMAlloc has no {padded} bytes")));
        }
        let address = start.next_multiple_of(if padded > size { align } else { 1 });
        lock(&self.starts).insert(address, start);
        self.version.fetch_add(1, AcqRel);
        Ok(address)
    }

    /// What the driver gave for `address`. No launch lists it that is not on a timeline by now.
    pub fn remove(&self, address: usize) -> usize {
        let start = lock(&self.starts).remove(&address).unwrap_or(address);
        self.version.fetch_add(1, AcqRel);
        drop(self.launches.write());
        start
    }

    /// A driver may look at a launch's list as late as the launch runs.
    pub fn has_listed(&self) -> bool {
        self.has_listed.load(Relaxed)
    }

    /// What any of the UR contexts has allocated around `address`.
    pub fn find_foreign(&self, address: usize) -> Allocation {
        let pools = self.has_several.load(Relaxed).then(|| lock(&self.pools).clone());
        let mut found = pools.iter().flatten().filter_map(|pool| pool.upgrade()?.find(address));
        let found = found.find(|allocation| allocation.kind != UsmType::UNKNOWN);
        found.map_or(Allocation::NONE, |allocation| Allocation { pool: 0, ..allocation })
    }

    /// # Safety
    /// All work of the context must have ended.
    #[allow(unsafe_code)]
    pub unsafe fn close(&self, context: &ClContext) {
        let anchor = std::mem::take(&mut *lock(&self.anchor));
        if anchor != 0 {
            // SAFETY: the caller's promise.
            unsafe { context.free_svm(anchor) };
        }
    }
}
