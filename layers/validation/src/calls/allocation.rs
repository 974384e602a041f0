//! Allocating and freeing USM.

use crate::call::{Call, Outcome, outcome};
use crate::finding::{Finding, Id};
use crate::objects::ask;
use crate::record::Record;
use crate::usm::{self, Allocation, Pointee};
use crate::settings::OPTIONS;
use crate::{forward, kernels, quarantine, registry};
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::layer::{wait_for_users, with_red_zone};
use ur_api::sys::*;

/// An allocation must not fail for want of what the quarantine holds.
pub fn with_room(mut allocate: impl FnMut() -> Outcome) -> Outcome {
    match allocate() {
        Err(
            Code::OUT_OF_HOST_MEMORY
            | Code::OUT_OF_DEVICE_MEMORY
            | Code::OUT_OF_RESOURCES
            | Code::MEM_OBJECT_ALLOCATION_FAILURE,
        ) if quarantine::empty() => allocate(),
        outcome => outcome,
    }
}

macro_rules! allocators {
    ($($name:ident($($param:ident: $ty:ty),*) $(poisons($($for:ident),*))?;)*) => {$(
        pub unsafe fn $name(
            call: &mut Call,
            $($param: $ty,)*
            desc: *const UsmDesc,
            pool: UsmPoolHandle,
            size: usize,
            out: *mut *mut c_void,
        ) -> Outcome {
            // SAFETY: the caller's promise; a call that succeeds has written its output.
            unsafe {
                // An allocation must not fail for its red zone.
                let wanted = if call.settings.checks_kernels && pool.is_null() { kernels::red_zone(size) } else { 0 };
                let has_zone = wanted > 0 && with_red_zone(wanted, || forward::$name(call, $($param,)* desc, pool, size, out)).is_ok();
                if !has_zone {
                    with_room(|| forward::$name(call, $($param,)* desc, pool, size, out))?;
                }
                let zone = if has_zone { wanted } else { 0 };
                call.context.inspect(|context| usm::add((*out).addr(), size, zone, context, call.site()));
                $(if call.settings.checks_kernels && OPTIONS.unwritten {
                    kernels::unwritten::poison(call, $($for,)* *out, size);
                })?
            }
            Ok(())
        }
    )*};
}

allocators! {
    urUSMHostAlloc(context: ContextHandle);
    urUSMDeviceAlloc(context: ContextHandle, device: DeviceHandle) poisons(context, device);
    urUSMSharedAlloc(context: ContextHandle, device: DeviceHandle);
}

fn fault_of_free(pointer: usize, found: &Allocation, context: &Record) -> Option<Finding> {
    let (id, fault) = if found.freed.is_some() {
        (Id::UsmFreedTwice, "was freed before".into())
    } else if found.start != pointer {
        (Id::FreeInterior, format!("is not its start, {:#x}", found.start))
    } else if !found.context.current().is_some_and(|its| its.is_same_context(context)) {
        let (its, ours) = (found.context.record.address(), context.address());
        (Id::FreeWrongContext, format!("belongs to the context {its:#x}, and not to {ours:#x}"))
    } else {
        return None;
    };
    Some(found.explain(Finding::new(id, "pMem", format!("pMem ({}) {fault}", found.locate(pointer)))))
}

/// The allocation that a free of `memory` ends, if the layer knows one.
///
/// # Safety
/// The call's context must be alive.
pub unsafe fn check_free(call: &Call, memory: *mut c_void) -> Outcome<Option<Allocation>> {
    let Some(owner) = call.context.filter(|_| !memory.is_null()) else { return Ok(None) };
    let is_ours = |it: &Allocation| {
        fault_of_free(memory.addr(), it, owner).is_none() || it.is_there(Some(owner)) == Some(true)
    };
    let Some(found) = usm::find(memory.addr()).filter(is_ours) else {
        // Native code may have allocated it.
        let (context, query) = (ContextHandle(owner.address() as _), UsmAllocInfo::TYPE);
        // SAFETY: the caller's promise, and the pointer is only looked up.
        let kind = unsafe { ask!(call.below(), urUSMGetMemAllocInfo(context, memory, query) -> UsmType) };
        if kind == UsmType::UNKNOWN {
            let text = format!("pMem ({memory:p}) is no allocation, or was freed long ago");
            call.refuse(Code::INVALID_MEM_OBJECT, Finding::new(Id::FreeUnknown, "pMem", text))?;
        }
        return Ok(None);
    };
    match fault_of_free(memory.addr(), &found, owner) {
        Some(finding) => call.refuse(Code::INVALID_MEM_OBJECT, finding).map(|()| None),
        None => Ok(Some(found)),
    }
}

pub unsafe fn urUSMFree(call: &mut Call, context: ContextHandle, memory: *mut c_void) -> Outcome {
    // SAFETY: the context has been checked, and the adapter refuses what it has not allocated.
    let free = |call: &mut Call| unsafe { forward::urUSMFree(call, context, memory) };
    // SAFETY: the context has been checked.
    let Some((found, owner)) = unsafe { check_free(call, memory) }?.zip(call.context) else {
        return free(call);
    };
    if !usm::mark_freed(found.start, call.site()) {
        // SAFETY: as for this call, which has lost a race and will now be told so.
        return unsafe { urUSMFree(call, context, memory) };
    }
    // Its pool would count it as used for as long as the quarantine had it.
    let is_ordered = found.created.function.starts_with("urEnqueue");
    let is_held = call.settings.holds.load(Relaxed) && owner.may_be_held() && !is_ordered;
    if !is_held || found.size > quarantine::MOST_BYTES {
        usm::remove(found.start);
        return free(call);
    }
    // A program can rely on this wait of a free, so the quarantine must not take it away.
    wait_for_users(found.start);
    kernels::collect();
    // SAFETY: the application has given up the memory, and the retain is the quarantine's.
    unsafe {
        outcome((call.below().urContextRetain)(context))?;
        quarantine::hold_usm(context, memory, found.size);
    }
    Ok(())
}

/// Memory in quarantine must look as freed memory does: like any that is not USM. And a pool there
/// must look as if it had ended.
pub unsafe fn urUSMGetMemAllocInfo(
    call: &mut Call,
    context: ContextHandle,
    memory: *const c_void,
    query: UsmAllocInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Outcome {
    static NOT_USM: u8 = 0;
    let is_freed = matches!(usm::pointee(memory.addr()), Pointee::Freed);
    let memory = if is_freed { (&raw const NOT_USM).cast() } else { memory };
    // SAFETY: the caller's promise; the pointer is only looked up.
    unsafe { forward::urUSMGetMemAllocInfo(call, context, memory, query, room, value, size) }?;
    if query == UsmAllocInfo::POOL && !value.is_null() {
        let pool = value.cast::<usize>();
        // SAFETY: the query has written a handle there.
        unsafe {
            if registry::find(pool.read_unaligned()).is_some_and(|it| !it.is_usable()) {
                pool.write_unaligned(0);
            }
        }
    }
    Ok(())
}
