//! Allocations in queue order, their pools, and copies without a queue.

use crate::rig::*;
use rur::core::entry::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::sys::*;

const NO_POOL: UsmPoolHandle = UsmPoolHandle::NULL;

unsafe fn take(queue: QueueHandle, size: usize) -> *mut c_void {
    output(|out| {
        urEnqueueUSMSharedAllocExp(queue, NO_POOL, size, null(), 0, null(), out, null_mut())
    })
}

unsafe fn free(queue: QueueHandle, memory: *mut c_void) -> Code {
    enqueue!(urEnqueueUSMFreeExp(queue, NO_POOL, memory))
}

unsafe fn fill(queue: QueueHandle, memory: *mut c_void, size: usize) -> Code {
    enqueue!(urEnqueueUSMFill(queue, memory, 1, c"x".as_ptr().cast(), size))
}

#[test]
fn an_allocation_has_its_bounds_and_its_end_and_so_has_the_next_in_its_block() {
    let ids = ["usm-freed", "arg-freed", "usm-freed-twice", "usm-overrun", "free-interior"];
    expect_with("no-kernels", "reuse", &ids, |t| unsafe {
        let memory = take(t.queue, 64);
        ok(fill(t.queue, memory, 64));
        ok(free(t.queue, memory));
        ok(urQueueFinish(t.queue));
        assert_eq!(fill(t.queue, memory, 1), Code::INVALID_MEM_OBJECT);
        assert_ne!(t.with_kernel(|kernel| t.launch(kernel, Some(memory))), Code::SUCCESS);
        assert_eq!(free(t.queue, memory), Code::INVALID_MEM_OBJECT);
        assert_eq!(take(t.queue, 60), memory);
        ok(fill(t.queue, memory, 60));
        assert_eq!(fill(t.queue, memory, 61), Code::INVALID_SIZE);
        assert_eq!(free(t.queue, memory.byte_add(1)), Code::INVALID_MEM_OBJECT);
        ok(free(t.queue, memory));
    });
}

#[test]
fn a_free_must_come_after_the_transfers_of_other_queues() {
    for (role, ids) in [("other", &["hazard"][..]), ("same", &[])] {
        expect(role, ids, |t| unsafe {
            let (other, memory) = (t.new_queue(QueueFlags::empty()), take(t.queue, 64));
            ok(urQueueFinish(t.queue));
            ok(fill(other, memory, 64));
            ok(free(if ids.is_empty() { other } else { t.queue }, memory));
            ok(urQueueFinish(other));
            ok(urQueueRelease(other));
        });
    }
}

#[test]
fn an_address_that_the_driver_has_got_back_is_no_longer_known_as_freed() {
    expect("trimmed", &["free-unknown"], |t| unsafe {
        let memory = take(t.queue, 64);
        ok(free(t.queue, memory));
        ok(urQueueFinish(t.queue));
        let pool = output(|out| urUSMPoolGetDefaultDevicePoolExp(t.context, t.device, out));
        ok(urUSMPoolTrimToExp(t.context, t.device, pool, 0));
        assert_eq!(free(t.queue, memory), Code::INVALID_MEM_OBJECT);
    });
}

#[test]
fn an_allocation_and_a_pool_can_leak_and_a_destroyed_pool_is_stale() {
    expect("pools", &["handle-released", "leak", "leak"], |t| unsafe {
        let mut desc = UsmPoolDesc::default();
        let [set, destroyed] =
            [(); 2].map(|()| output(|out| urUSMPoolCreateExp(t.context, t.device, &mut desc, out)));
        ok(urUSMPoolSetDevicePoolExp(t.context, t.device, set));
        assert_eq!(output(|out| urUSMPoolGetDevicePoolExp(t.context, t.device, out)), set);
        ok(urUSMPoolDestroyExp(t.context, t.device, destroyed));
        assert_ne!(urUSMPoolTrimToExp(t.context, t.device, destroyed, 0), Code::SUCCESS);
        take(t.queue, 64);
    });
}

#[test]
fn a_copy_without_a_queue_is_checked_like_any_other() {
    expect("copy", &["usm-overrun", "copy-overlap", "hazard"], |t| unsafe {
        let mut host = [0u8; 65];
        let (host, copy) = (host.as_mut_ptr().cast(), urUSMContextMemcpyExp);
        assert_eq!(copy(t.context, host, t.memory, 65), Code::INVALID_SIZE);
        assert_eq!(copy(t.context, t.memory.byte_add(1), t.memory, 2), Code::OVERLAPPING_REGIONS);
        ok(t.fill(t.queue, &[], null_mut()));
        ok(copy(t.context, host, t.memory, 64));
        ok(urQueueFinish(t.queue));
        ok(copy(t.context, t.memory, host, 64));
    });
}
