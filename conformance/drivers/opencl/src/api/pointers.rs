//! Allocations that are plain pointers: Intel's USM, and SVM.

use super::context::require_member;
use super::large::{self, properties_lift_limit};
use super::prelude::*;
use crate::{counters, idle};
use std::sync::atomic::Ordering::Relaxed;

pub struct Allocation {
    size: usize,
    /// One of Intel's memory types; "unknown" for SVM.
    memory_type: cl_uint,
    device: Option<Ref>,
}

impl Allocation {
    fn kind(&self) -> Kind {
        if self.memory_type == CL_MEM_TYPE_UNKNOWN_INTEL { Kind::Svm } else { Kind::Usm }
    }

    fn record(self, context: &Object, pointer: Raw) {
        counters::count_live(self.kind(), 1);
        context.allocations.write().unwrap().insert(pointer.addr(), self);
    }
}

fn allocate(
    context: Context,
    device: Option<Device>,
    (memory_type, size, alignment): (cl_uint, usize, cl_uint),
    lifts_limit: bool,
    real: impl FnOnce() -> Result<Raw>,
) -> Result<Raw> {
    device.map_or(Ok(()), |device| require_member(&context, &device))?;
    let pointer =
        if context.is_idle() { idle::allocate(size, alignment, lifts_limit) } else { real() }?;
    if !pointer.is_null() {
        let idle_size = if context.is_idle() { size } else { 0 };
        large::note_memory(pointer.addr()..pointer.addr() + size, idle_size);
        let device = device.map(|device| device.share());
        Allocation { size, memory_type, device }.record(&context, pointer);
    }
    Ok(pointer)
}

/// Forgets the pointers before `real` frees them: afterwards another thread may get them again.
pub(super) fn free(
    context: &Object,
    kind: Kind,
    pointers: &[Raw],
    real: impl FnOnce() -> Result,
) -> Result {
    let mut taken = smallvec::SmallVec::<[_; 1]>::new();
    let mut allocations = context.allocations.write().unwrap();
    let pointers = pointers.iter().filter(|pointer| !pointer.is_null());
    let is_live = |p: &Raw| allocations.get(&p.addr()).is_some_and(|a| a.kind() == kind);
    if !pointers.clone().all(is_live) {
        return Err(violation(CL_INVALID_VALUE, "a pointer that is not allocated in this context"));
    }
    taken.extend(pointers.filter_map(|&p| Some((p, allocations.remove(&p.addr())?))));
    drop(allocations);
    counters::count_live(kind, -(taken.len() as i64));
    let result = real();
    for (pointer, allocation) in taken {
        if result.is_err() {
            allocation.record(context, pointer);
        } else if context.is_idle() {
            // SAFETY: it came from `idle::allocate`, and was in the map only once.
            unsafe { libc::free(pointer) };
        }
    }
    result
}

/// NVIDIA's driver crashes on a launch whose list has SVM that has been freed.
#[inline]
pub(super) fn check_svm_list(kernel: &Object) -> Result {
    let Some(list) = kernel.svm_list.get() else { return Ok(()) };
    let (list, allocations) = (list.lock().unwrap(), kernel.context().allocations.read().unwrap());
    counters::LISTED.store(list.len() as i64, Relaxed);
    let is_live = |at: &usize| {
        allocations.range(..=at).next_back().is_some_and(|(base, it)| at - base < it.size)
    };
    match list.iter().all(is_live) {
        true => Ok(()),
        false => Err(violation(CL_INVALID_OPERATION, "a launch that lists freed SVM")),
    }
}

fn describe(context: &Object, address: usize, name: cl_uint) -> Option<Bytes> {
    let allocations = context.allocations.read().unwrap();
    let nearest = allocations.range(..=address).next_back();
    let found = nearest.filter(|(base, a)| address - **base < a.size && a.kind() == Kind::Usm);
    let (base, allocation) = found.unzip();
    Some(match name {
        CL_MEM_ALLOC_DEVICE_INTEL => {
            scalar(allocation.and_then(|a| a.device.as_ref()).map_or(null_mut(), |d| d.handle()))
        }
        _ if !context.is_idle() => return None,
        CL_MEM_ALLOC_TYPE_INTEL => {
            scalar(allocation.map_or(CL_MEM_TYPE_UNKNOWN_INTEL, |a| a.memory_type))
        }
        CL_MEM_ALLOC_BASE_PTR_INTEL => scalar(base.copied().unwrap_or(0)),
        CL_MEM_ALLOC_SIZE_INTEL => scalar(allocation.map_or(0, |a| a.size)),
        _ if u64::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => scalar(0u64),
        _ => return None,
    })
}

creators! {
    fn clHostMemAllocINTEL(context: Context, properties: *const u64, size: usize, align: cl_uint) {
        allocate(context, None, (CL_MEM_TYPE_HOST_INTEL, size, align), properties_lift_limit(properties), || {
            Ok(create!(context, clHostMemAllocINTEL(context, properties, size, align)))
        })
    }

    fn clDeviceMemAllocINTEL(context: Context, device: Device, properties: *const u64, size: usize,
        align: cl_uint)
    {
        allocate(context, Some(device), (CL_MEM_TYPE_DEVICE_INTEL, size, align), properties_lift_limit(properties), || {
            Ok(create!(context, clDeviceMemAllocINTEL(context, device, properties, size, align)))
        })
    }

    fn clSharedMemAllocINTEL(context: Context, device: Nullable<Device>, properties: *const u64,
        size: usize, align: cl_uint)
    {
        allocate(context, device.0, (CL_MEM_TYPE_SHARED_INTEL, size, align), properties_lift_limit(properties), || {
            Ok(create!(context, clSharedMemAllocINTEL(context, device, properties, size, align)))
        })
    }
}

entry!(
    clSVMAlloc(context: Context, flags: u64, size: usize, align: cl_uint) -> Raw,
    Result::unwrap_or_default,
    allocate(context, None, (CL_MEM_TYPE_UNKNOWN_INTEL, size, align), false, || {
        Ok(forward!(context, clSVMAlloc(context, flags, size, align)))
    })
);

entry!(
    clSVMFree(context: Context, pointer: Raw) -> (),
    Result::unwrap_or_default,
    free(&context, Kind::Svm, &[pointer], || {
        forward!(context, clSVMFree(context, pointer));
        Ok(())
    })
);

calls! {
    fn clMemFreeINTEL(context: Context, pointer: Raw) {
        free(&context, Kind::Usm, &[pointer], || {
            check(forward!(context, clMemFreeINTEL(context, pointer)))
        })
    }

    fn clMemBlockingFreeINTEL(context: Context, pointer: Raw) {
        free(&context, Kind::Usm, &[pointer], || {
            check(forward!(context, clMemBlockingFreeINTEL(context, pointer)))
        })
    }

    fn clGetMemAllocInfoINTEL(context: Context, pointer: In, name: cl_uint, size: usize,
        value: Raw, size_ret: *mut usize)
    {
        let own = || Ok(describe(&context, pointer.addr(), name));
        Query { name, size, value, size_ret }.answer(&context, own, |size, to, ret| {
            Ok(forward!(context, clGetMemAllocInfoINTEL(context, pointer, name, size, to, ret)))
        })
    }
}
