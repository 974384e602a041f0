//! Allocations in queue order, their pools, and copies without a queue.
//!
//! Memory that is freed in queue order stays out of the quarantine, which would undo its reuse. It
//! is known as freed until it is allocated again, or leaves the adapter's pool.

use super::allocation::{check_free, with_room};
use crate::call::{Call, Outcome, outcome};
use crate::hazards::{Access, Transfer};
use crate::region::Region;
use crate::{forward, registry, usm};
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::object::Kind;
use ur_api::sys::*;

/// With an empty list, the command comes after all of its queue.
fn follow_queue(call: &mut Call, count: u32) {
    if let Some(queue) = call.first.filter(|_| count == 0) {
        call.past = queue.whole_past().get();
    }
}

macro_rules! allocators {
    ($($name:ident)*) => {$(
        pub unsafe fn $name(
            call: &mut Call,
            queue: QueueHandle,
            pool: UsmPoolHandle,
            size: usize,
            more: *const ExpAsyncUsmAllocProperties,
            count: u32,
            after: *const EventHandle,
            out: *mut *mut c_void,
            event: *mut EventHandle,
        ) -> Outcome {
            follow_queue(call, count);
            // SAFETY: the caller's promise; a call that succeeds has written its output.
            unsafe {
                with_room(|| forward::$name(call, queue, pool, size, more, count, after, out, event))?;
                call.context.inspect(|context| usm::add((*out).addr(), size, 0, context, call.site()));
            }
            Ok(())
        }
    )*};
}

allocators!(urEnqueueUSMDeviceAllocExp urEnqueueUSMSharedAllocExp urEnqueueUSMHostAllocExp);

pub unsafe fn urEnqueueUSMFreeExp(
    call: &mut Call,
    queue: QueueHandle,
    pool: UsmPoolHandle,
    memory: *mut c_void,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    follow_queue(call, count);
    // SAFETY: the caller's promise, and the adapter refuses what it has not allocated.
    let free = |call: &mut Call| unsafe { forward::urEnqueueUSMFreeExp(call, queue, pool, memory, count, after, event) };
    // SAFETY: the queue has been checked, and keeps its context.
    let Some(found) = (unsafe { check_free(call, memory) })? else { return free(call) };
    // The next allocation may write all of it.
    if let Some((transfer, region)) = Transfer::begin(call, true).zip(Region::bytes(found.start, found.size)) {
        let access = Access { name: "pMem", region, history: Some(&found.live.history) };
        transfer.submitted(call, None, Some(&access));
    }
    ur_api::layer::watch_blocks(usm::forget_if_freed);
    // Another thread may get the address as soon as the adapter has it.
    if !usm::mark_freed(found.start, call.site()) {
        // SAFETY: as for this call, which has lost a race and will now be told so.
        return unsafe { urEnqueueUSMFreeExp(call, queue, pool, memory, count, after, event) };
    }
    // SAFETY: the queue keeps the context alive.
    free(call).inspect_err(|_| unsafe { usm::add(found.start, found.size, found.red_zone, found.context.record, found.created) })
}

pub unsafe fn urUSMContextMemcpyExp(
    call: &mut Call,
    context: ContextHandle,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
) -> Outcome {
    // The checks take a call's first handle for its queue.
    call.first = None;
    let (reads, writes) = (call.bytes("pSrc", from, size)?, call.bytes("pDst", to, size)?);
    if let (Some(from), Some(to)) = (&reads, &writes) {
        call.must_be_apart(from, to)?;
    }
    // SAFETY: the caller's promise.
    unsafe { forward::urUSMContextMemcpyExp(call, context, to, from, size) }?;
    Transfer::without_queue(call).inspect(|it| it.submitted(call, reads.as_ref(), writes.as_ref()));
    Ok(())
}

pub unsafe fn urUSMPoolDestroyExp(
    call: &mut Call,
    context: ContextHandle,
    device: DeviceHandle,
    pool: UsmPoolHandle,
) -> Outcome {
    // The adapter refuses a default pool, to which the application has no reference.
    let record = registry::find(pool.0.addr()).filter(|it| it.is(Kind::UsmPool) && it.count() > 0);
    record.map(|record| call.take_reference("hPool", record)).transpose()?;
    // SAFETY: the handles have been checked.
    unsafe { forward::urUSMPoolDestroyExp(call, context, device, pool) }
        .inspect_err(|_| _ = record.map(|record| record.references.fetch_add(1, Relaxed)))
}

/// These give no reference.
macro_rules! lenders {
    ($($name:ident)*) => {$(
        pub unsafe fn $name(call: &mut Call, context: ContextHandle, device: DeviceHandle, out: *mut UsmPoolHandle) -> Outcome {
            // SAFETY: the caller's promise; a call that succeeds has written a live pool.
            unsafe {
                outcome((call.below().$name)(context, device, out))?;
                call.lent_pool((*out).0);
            }
            Ok(())
        }
    )*};
}

lenders!(urUSMPoolGetDefaultDevicePoolExp urUSMPoolGetDevicePoolExp);
