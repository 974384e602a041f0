//! What the layer believes of a handle or a pointer follows what has really become of it.

use crate::rig::*;
use rur::core::entry::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::object::Kind;
use ur_api::sys::*;

/// The adapter may refuse it, and touches nothing.
unsafe fn hint_past_the_end(t: &Rig, memory: *mut c_void) {
    enqueue!(urEnqueueUSMPrefetch(t.queue, memory, 128, UsmMigrationFlags::empty()));
}

#[test]
fn memory_that_native_code_has_freed_has_no_bounds_and_is_no_leak() {
    expect("live", &["usm-overrun", "leak"], |t| unsafe { hint_past_the_end(t, t.allocate(64)) });
    expect("freed", &[], |t| unsafe {
        let memory = t.allocate(64);
        ok((t.adapters.urUSMFree)(t.context, memory));
        hint_past_the_end(t, memory);
    });
}

#[test]
fn memory_of_a_context_that_has_ended_has_no_bounds_but_is_a_leak() {
    expect("ended", &["leak"], |t| unsafe {
        let context = t.new_context();
        let memory = output(|out| urUSMHostAlloc(context, null(), UsmPoolHandle::NULL, 64, out));
        ok(urContextRelease(context));
        hint_past_the_end(t, memory);
    });
}

/// A driver need not give an address out again, so a table does.
#[test]
fn a_leak_of_a_context_that_has_ended_is_named_though_its_address_is_used_again() {
    extern "C" fn allocate(
        _: ContextHandle,
        _: *const UsmDesc,
        _: UsmPoolHandle,
        _: usize,
        out: *mut *mut c_void,
    ) -> Code {
        unsafe { *out = 0x1000 as _ };
        Code::SUCCESS
    }
    extern "C" fn free(_: ContextHandle, _: *mut c_void) -> Code {
        Code::SUCCESS
    }
    for (role, ids) in [("left", &["leak"][..]), ("freed", &[])] {
        expect(role, ids, |t| unsafe {
            let table = Table { urUSMHostAlloc: allocate, urUSMFree: free, ..*t.adapters };
            put_layer_over(Box::leak(Box::new(table)), "UR_LAYER_LEAK_CHECKING");
            let new = |context| {
                output(|out| urUSMHostAlloc(context, null(), UsmPoolHandle::NULL, 64, out))
            };
            let context = t.new_context();
            let memory = new(context);
            ids.is_empty().then(|| ok(urUSMFree(context, memory)));
            ok(urContextRelease(context));
            ok(urUSMFree(t.context, new(t.context)));
            put_layer_over(t.adapters, FULL.1);
        });
    }
}

#[test]
fn memory_may_be_freed_in_any_context_over_its_native_one() {
    expect("imported", &[], |t| unsafe {
        let (memory, imported) = (t.allocate(8), t.import_context());
        ok(urUSMFree(imported, memory));
        ok(urContextRelease(imported));
    });
}

#[test]
fn a_released_parent_is_good_while_any_child_that_has_lent_it_is() {
    expect("lenders", &["handle-released"], |t| unsafe {
        let queue = t.new_queue(QueueFlags::empty());
        let events = [(); 20].map(|()| output(|out| t.fill(queue, &[], out)));
        ok(urQueueRelease(queue));
        for event in events.repeat(3) {
            let lent = answer(|a, b, c| urEventGetInfo(event, EventInfo::COMMAND_QUEUE, a, b, c));
            assert_eq!(queue, lent);
        }
        for event in events.into_iter().rev() {
            ok(urQueueFinish(queue));
            ok(urEventRelease(event));
        }
        assert_eq!(urQueueFinish(queue), Code::INVALID_QUEUE);
    });
}

#[test]
fn an_argument_stays_freed_when_other_memory_takes_its_place() {
    expect("pointer", &["arg-freed"], |t| unsafe {
        t.with_kernel(|kernel| {
            let memory = t.allocate(8);
            ok(urKernelSetArgPointer(kernel, 1, null(), memory));
            ok(urUSMFree(t.context, memory));
            (0..1024).for_each(|_| ok(urUSMFree(t.context, t.allocate(8))));
            let newer = t.allocate(8);
            assert_eq!(t.launch(kernel, None), Code::INVALID_KERNEL_ARGS);
            ok(urKernelSetArgPointer(kernel, 1, null(), newer));
            ok(t.launch(kernel, None));
            ok(urUSMFree(t.context, newer));
        })
    });
}

#[test]
fn a_checked_kernel_may_have_a_freed_argument_that_it_does_not_follow() {
    expect("unused", &[], |t| unsafe {
        t.with_kernel(|kernel| {
            let memory = t.allocate(8);
            ok(urKernelSetArgPointer(kernel, 1, null(), memory));
            ok(urUSMFree(t.context, memory));
            let run = |pointer| {
                ok(t.launch(kernel, pointer));
                ok(urQueueFinish(t.queue));
            };
            run(None);
            run(Some(memory));
            ok(urKernelSetArgPointer(kernel, 1, null(), memory));
            run(None);
        })
    });
}

#[test]
fn a_freed_argument_is_refused_where_the_kernel_would_not_find_an_access() {
    expect("native", &["arg-freed"], |t| unsafe {
        t.with_kernel(|kernel| {
            let memory = t.allocate(8);
            ok(urUSMFree(t.context, memory));
            output(|out| urKernelGetNativeHandle(kernel, out));
            assert_eq!(urKernelSetArgPointer(kernel, 1, null(), memory), Code::INVALID_KERNEL_ARGS);
        })
    });
    expect("released context", &["arg-freed"], |t| unsafe {
        let other = t.new_context();
        let memory = output(|out| urUSMHostAlloc(other, null(), UsmPoolHandle::NULL, 8, out));
        ok(urUSMFree(other, memory));
        ok(urContextRelease(other));
        let code = t.with_kernel(|kernel| t.launch(kernel, Some(memory)));
        assert_eq!(code, Code::INVALID_KERNEL_ARGS);
    });
}

#[test]
fn the_end_of_an_allocation_stays_a_good_argument_when_its_neighbour_is_freed() {
    for (role, ids, offset) in [("end", &[][..], 0), ("beyond", &["arg-freed"], 4)] {
        expect_with("no-kernels", role, ids, |t| unsafe {
            let pool = output(|out| urUSMPoolCreate(t.context, &mut Default::default(), out));
            let allocate = |out| urUSMSharedAlloc(t.context, t.device, null(), pool, 1024, out);
            let (first, second) = (output(allocate), output(allocate));
            assert_eq!(first.byte_add(1024), second);
            t.with_kernel(|kernel| {
                ok(urKernelSetArgPointer(kernel, 1, null(), second.byte_add(offset)));
                ok(urUSMFree(t.context, second));
                assert_eq!(t.launch(kernel, None) == Code::SUCCESS, ids.is_empty());
            });
            ok(urUSMFree(t.context, first));
            ok(urUSMPoolRelease(pool));
        });
    }
}

/// OpenCL imports no memory, so a table stands in for an adapter that does.
#[test]
fn imported_external_memory_has_a_lifetime() {
    static EXTERNAL: StandIn = StandIn::new(Backend::OPENCL, Kind::ExternalMem);
    type External = ExpExternalMemHandle;
    unsafe extern "C" fn import(
        _: ContextHandle,
        _: DeviceHandle,
        _: usize,
        _: ExpExternalMemType,
        _: *mut ExpExternalMemDesc,
        out: *mut External,
    ) -> Code {
        *out = ExpExternalMemHandle(EXTERNAL.handle());
        Code::SUCCESS
    }
    extern "C" fn release(_: ContextHandle, _: DeviceHandle, _: External) -> Code {
        Code::SUCCESS
    }
    let imported = |t: &Rig| unsafe {
        put_layer_over(
            Box::leak(Box::new(Table {
                urBindlessImagesImportExternalMemoryExp: import,
                urBindlessImagesReleaseExternalMemoryExp: release,
                ..*t.adapters
            })),
            FULL.1,
        );
        let (kind, desc) = (ExpExternalMemType::OPAQUE_FD, &mut Default::default());
        output(|out| {
            urBindlessImagesImportExternalMemoryExp(t.context, t.device, 8, kind, desc, out)
        })
    };
    expect("left", &["leak"], |t| _ = imported(t));
    expect("stale", &["handle-released-twice", "handle-released"], |t| unsafe {
        let memory = imported(t);
        let release = || urBindlessImagesReleaseExternalMemoryExp(t.context, t.device, memory);
        assert_eq!([release(), release()], [Code::SUCCESS, Code::INVALID_OPERATION]);
        let map = urBindlessImagesMapExternalLinearMemoryExp;
        assert_eq!(
            map(t.context, t.device, 0, 8, memory, &mut null_mut()),
            Code::INVALID_MEM_OBJECT
        );
    });
}

#[test]
fn a_usm_pool_has_a_lifetime_that_its_allocations_outlast() {
    let new_pool =
        |context| unsafe { output(|out| urUSMPoolCreate(context, &mut Default::default(), out)) };
    expect("left", &["leak"], |t| _ = new_pool(t.context));
    expect("stale", &["handle-released", "handle-released-twice"], |t| unsafe {
        let pool = new_pool(t.context);
        let allocate = |out| urUSMHostAlloc(t.context, null(), pool, 8, out);
        let (memory, query) = (output(allocate), UsmAllocInfo::POOL);
        let its_pool = || answer(|a, b, c| urUSMGetMemAllocInfo(t.context, memory, query, a, b, c));
        assert_eq!(pool, its_pool());
        ok(urUSMPoolRelease(pool));
        assert_eq!(UsmPoolHandle::NULL, its_pool());
        assert_eq!(allocate(&mut null_mut()), Code::INVALID_ARGUMENT);
        assert_eq!(urUSMPoolRelease(pool), Code::INVALID_OPERATION);
        ok(urUSMFree(t.context, memory));
    });
}

#[test]
fn an_adapter_that_has_stopped_answering_hides_no_leak() {
    extern "C" fn mute(
        _: ContextHandle,
        _: *const c_void,
        _: UsmAllocInfo,
        _: usize,
        _: *mut c_void,
        _: *mut usize,
    ) -> Code {
        Code::SUCCESS
    }
    expect("mute", &["leak"], |t| unsafe {
        t.allocate(8);
        put_layer_over(
            Box::leak(Box::new(Table { urUSMGetMemAllocInfo: mute, ..*t.adapters })),
            FULL.1,
        );
    });
}
