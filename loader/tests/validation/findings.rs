//! For each id, a mistake and its valid twin. `bad` is all that tells them apart.

use crate::rig::*;
use rur::core::entry::*;
use rur_validation::Id;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::object::Kind;
use ur_api::sys::*;

macro_rules! twins {
    ($($name:ident: $id:literal $code:ident |$t:ident, $bad:ident| $body:expr;)*) => {
        const PROVOKED: &[&str] = &[$($id),*];
        $(#[test]
        fn $name() {
            let body = |$t: &Rig, $bad: bool| unsafe { $body };
            // A checked kernel may have a freed argument.
            let options = either($id == "arg-freed", "no-kernels", "");
            expect_with(options, "mistake", &[$id], |t| assert_eq!(body(t, true), Code::$code));
            expect_with(options, "twin", &[], |t| ok(body(t, false)));
        })*
    };
}

#[test]
fn every_id_is_provoked_and_explained_in_the_manual() {
    for id in Id::ALL.iter().map(|id| id.name()) {
        let by_sycl =
            include_str!("../../../conformance/clients/kernel_checks/test_kernel_checks.py");
        let in_kernel = |kind| by_sycl.contains(&format!("{kind}\""));
        assert!(
            PROVOKED.contains(&id) || id.strip_prefix("kernel-").is_some_and(in_kernel),
            "{id}"
        );
        assert!(
            include_str!("../../../docs/validation.md").contains(&format!("| `{id}` |")),
            "{id}"
        );
    }
}

const BYTE: *const c_void = c"x".as_ptr().cast();

fn either<T>(bad: bool, wrong: T, right: T) -> T {
    if bad { wrong } else { right }
}

unsafe fn copy(t: &Rig, to: *mut c_void, from: *const c_void, size: usize) -> Code {
    enqueue!(urEnqueueUSMMemcpy(t.queue, Bool::TRUE, to, from, size))
}

/// Runs `body` with `memory` freed before it if `bad`, and else after it.
unsafe fn around_free(
    t: &Rig,
    bad: bool,
    memory: *mut c_void,
    body: impl FnOnce() -> Code,
) -> Code {
    bad.then(|| ok(urUSMFree(t.context, memory)));
    let code = body();
    (!bad).then(|| ok(urUSMFree(t.context, memory)));
    code
}

/// Two fills of one memory, and between them what `order` does with the first one's event.
unsafe fn two_fills(t: &Rig, bad: bool, order: impl FnOnce(EventHandle) -> Code) -> Code {
    let first = output(|out| t.fill(t.queue, &[], out));
    (!bad).then(|| ok(order(first)));
    ok(urEventRelease(first));
    t.fill(t.queue, &[], null_mut())
}

/// Lends an image of four rows, each of four pixels of four bytes.
unsafe fn with_image(t: &Rig, kind: MemType, body: impl FnOnce(MemHandle) -> Code) -> Code {
    let format = ImageFormat {
        channelOrder: ImageChannelOrder::RGBA,
        channelType: ImageChannelType::UNSIGNED_INT8,
    };
    let desc = ImageDesc { r#type: kind, width: 4, height: 4, arraySize: 4, ..Default::default() };
    let flags = MemFlags::READ_WRITE;
    let image = output(|out| urMemImageCreate(t.context, flags, &format, &desc, null_mut(), out));
    let code = body(image);
    ok(urMemRelease(image));
    code
}

twins! {
    a_null_queue: "null-handle" INVALID_NULL_HANDLE |t, bad| {
        urQueueFlush(either(bad, QueueHandle::NULL, t.queue))
    };
    a_null_source: "null-pointer" INVALID_NULL_POINTER |t, bad| {
        copy(t, t.memory, either(bad, null(), BYTE), 1)
    };
    a_null_buffer_with_room_where_only_the_size_may_be_asked: "null-pointer" INVALID_NULL_POINTER |t, bad| {
        urDeviceGetInfo(t.device, DeviceInfo::NAME, either(bad, 8, 0), null_mut(), &mut 0)
    };
    a_query_that_the_abi_lacks: "unknown-enum" INVALID_ENUMERATION |t, bad| {
        urQueueGetInfo(t.queue, either(bad, QueueInfo(99), QueueInfo::FLAGS), 0, null_mut(), &mut 0)
    };
    a_pattern_that_does_not_divide_the_size: "bad-size" INVALID_SIZE |t, bad| {
        enqueue!(urEnqueueUSMFill(t.queue, t.memory, 2, BYTE, either(bad, 7, 8)))
    };
    a_wait_list_that_is_missing_and_not_just_empty: "bad-value" INVALID_EVENT_WAIT_LIST |t, bad| {
        urEnqueueEventsWait(t.queue, bad.into(), null(), null_mut())
    };
    a_short_buffer_for_an_answer: "adapter-refused" INVALID_SIZE |t, bad| {
        let (query, mut units) = (DeviceInfo::MAX_COMPUTE_UNITS, 0u32);
        urDeviceGetInfo(t.device, query, either(bad, 2, 4), (&raw mut units).cast(), null_mut())
    };
    an_argument_left_unset: "arg-unset" INVALID_KERNEL_ARGS |t, bad| {
        t.with_kernel(|kernel| t.launch(kernel, either(bad, None, Some(null_mut()))))
    };
    a_fill_past_the_end_of_a_buffer: "buffer-overrun" INVALID_SIZE |t, bad| {
        enqueue!(urEnqueueMemBufferFill(t.queue, t.buffer, BYTE, 1, 60, either(bad, 5, 4)))
    };
    a_map_past_the_end_of_a_buffer: "buffer-overrun" INVALID_SIZE |t, bad| {
        let (size, flags, mut at) = (either(bad, 65, 64), MapFlags::READ, null_mut());
        match urEnqueueMemBufferMap(t.queue, t.buffer, Bool::TRUE, flags, 0, size, 0, null(), null_mut(), &mut at) {
            Code::SUCCESS => enqueue!(urEnqueueMemUnmap(t.queue, t.buffer, at)),
            code => code,
        }
    };
    a_copy_past_the_size_that_was_asked_for: "usm-overrun" INVALID_SIZE |t, bad| {
        let odd = t.allocate(13);
        around_free(t, false, odd, || copy(t, odd.byte_add(3), t.memory, either(bad, 11, 10)))
    };
    a_last_row_past_the_end_and_not_just_its_pitch: "usm-overrun" INVALID_SIZE |t, bad| {
        enqueue!(urEnqueueUSMFill2D(t.queue, t.memory, 30, 1, BYTE, either(bad, 5, 4), 3))
    };
    pixels_read_past_the_end: "usm-overrun" INVALID_SIZE |t, bad| with_image(t, MemType::IMAGE2D, |image| {
        let (all, to) = (RectRegion { width: 4, height: 4, depth: 1 }, t.memory.byte_add(bad.into()));
        enqueue!(urEnqueueMemImageRead(t.queue, image, Bool::TRUE, RectOffset::default(), all, 0, 0, to))
    });
    layers_written_from_past_the_end: "usm-overrun" INVALID_SIZE |t, bad| with_image(t, MemType::IMAGE1D_ARRAY, |image| {
        let (two, slice) = (RectRegion { width: 4, height: 2, depth: 1 }, either(bad, 64, 48));
        enqueue!(urEnqueueMemImageWrite(t.queue, image, Bool::TRUE, RectOffset::default(), two, 0, slice, t.memory))
    });
    a_copy_onto_its_source: "copy-overlap" OVERLAPPING_REGIONS |t, bad| {
        copy(t, t.memory.byte_add(either(bad, 31, 32)), t.memory, 32)
    };
    rows_that_overlap_and_do_not_just_interleave: "copy-overlap" OVERLAPPING_REGIONS |t, bad| {
        let to = t.memory.byte_add(either(bad, 7, 8));
        enqueue!(urEnqueueUSMMemcpy2D(t.queue, Bool::TRUE, to, 16, t.memory, 16, 8, 4))
    };
    fills_with_no_wait_between: "hazard" SUCCESS |t, bad| two_fills(t, bad, |it| urEventWait(1, &it));
    fills_with_no_finish_between: "hazard" SUCCESS |t, bad| two_fills(t, bad, |_| urQueueFinish(t.queue));
    fills_with_no_barrier_between: "hazard" SUCCESS |t, bad| {
        two_fills(t, bad, |_| enqueue!(urEnqueueEventsWaitWithBarrier(t.queue)))
    };
    fills_on_two_queues_with_no_chain_of_events: "hazard" SUCCESS |t, bad| {
        let in_order = t.new_queue(QueueFlags::empty());
        ok(t.fill(in_order, &[], null_mut()));
        ok(t.fill(in_order, &[], null_mut()));
        let later = output(|out| urEnqueueEventsWait(in_order, 0, null(), out));
        ok(t.fill(t.queue, either(bad, &[], &[later]), null_mut()));
        ok(urQueueFinish(in_order));
        ok(urEventRelease(later));
        urQueueRelease(in_order)
    };
    a_handle_that_points_nowhere: "handle-unknown" INVALID_QUEUE |t, bad| {
        urQueueFlush(either(bad, QueueHandle(0x1230 as _), t.queue))
    };
    a_released_event_in_a_wait_list: "handle-released" INVALID_EVENT_WAIT_LIST |t, bad| {
        let event = t.marker();
        bad.then(|| ok(urEventRelease(event)));
        let code = t.fill(t.queue, &[event], null_mut());
        (!bad).then(|| ok(urEventRelease(event)));
        code
    };
    a_released_parent_that_no_child_has_lent: "handle-released" INVALID_QUEUE |t, bad| {
        let queue = t.new_queue(QueueFlags::empty());
        let event = output(|out| t.fill(queue, &[], out));
        ok(urQueueRelease(queue));
        ok(urEventWait(1, &event));
        let ask = |room, value, size| urEventGetInfo(event, EventInfo::COMMAND_QUEUE, room, value, size);
        let code = urQueueFinish(if bad { queue } else { answer(ask) });
        ok(urEventRelease(event));
        code
    };
    a_second_release: "handle-released-twice" INVALID_OPERATION |t, bad| {
        let event = t.marker();
        (!bad).then(|| ok(urEventRetain(event)));
        ok(urEventRelease(event));
        urEventRelease(event)
    };
    a_buffer_for_a_queue: "handle-wrong-type" INVALID_QUEUE |t, bad| {
        urQueueFlush(either(bad, QueueHandle(t.buffer.0), t.queue))
    };
    a_buffer_of_another_context: "handle-wrong-context" INVALID_CONTEXT |t, bad| {
        let other = t.new_context();
        let queue = output(|out| urQueueCreate(either(bad, other, t.context), t.device, null(), out));
        let code = enqueue!(urEnqueueMemBufferFill(queue, t.buffer, BYTE, 1, 0, 4));
        ok(urQueueRelease(queue));
        ok(urContextRelease(other));
        code
    };
    a_device_of_another_adapter: "handle-wrong-adapter" INVALID_DEVICE |t, bad| {
        let device = either(bad, device_of_a_second_adapter(t), t.device);
        urMemGetNativeHandle(t.buffer, device, &mut 0)
    };
    a_copy_from_freed_memory: "usm-freed" INVALID_MEM_OBJECT |t, bad| {
        let memory = t.allocate(8);
        around_free(t, bad, memory, || copy(t, t.memory, memory, 8))
    };
    a_second_free: "usm-freed-twice" INVALID_MEM_OBJECT |t, bad| {
        let first = t.allocate(8);
        ok(urUSMFree(t.context, first));
        let second = t.allocate(8);
        bad.then(|| ok(urUSMFree(t.context, second)));
        urUSMFree(t.context, either(bad, first, second))
    };
    a_free_inside_an_allocation: "free-interior" INVALID_MEM_OBJECT |t, bad| {
        urUSMFree(t.context, if bad { t.memory.byte_add(8) } else { t.allocate(8) })
    };
    a_free_of_host_memory: "free-unknown" INVALID_MEM_OBJECT |t, bad| {
        urUSMFree(t.context, if bad { BYTE.cast_mut() } else { t.allocate(8) })
    };
    a_free_in_another_context: "free-wrong-context" INVALID_MEM_OBJECT |t, bad| {
        let other = t.new_context();
        let own = || output(|out| urUSMHostAlloc(other, null(), UsmPoolHandle::NULL, 8, out));
        let code = urUSMFree(other, if bad { t.memory } else { own() });
        ok(urContextRelease(other));
        code
    };
    a_freed_pointer_in_a_launch: "arg-freed" INVALID_KERNEL_ARGS |t, bad| t.with_kernel(|kernel| {
        let memory = t.allocate(8);
        around_free(t, bad, memory, || t.launch(kernel, Some(memory.byte_add(4))))
    });
    a_pointer_freed_after_it_was_set: "arg-freed" INVALID_KERNEL_ARGS |t, bad| t.with_kernel(|kernel| {
        let memory = t.allocate(8);
        ok(urKernelSetArgPointer(kernel, 1, null(), memory));
        around_free(t, bad, memory, || t.launch(kernel, None))
    });
    an_event_left_at_teardown: "leak" SUCCESS |t, bad| {
        let event = t.marker();
        if bad { urEventRetain(event) } else { urEventRelease(event) }
    };
}

/// The rig has one adapter. So the layer is put over a table that lists a device of another, to
/// learn of it, and then back over the adapters.
unsafe fn device_of_a_second_adapter(t: &Rig) -> DeviceHandle {
    static DEVICE: StandIn = StandIn::new(Backend::HIP, Kind::Device);
    unsafe extern "C" fn get(
        _: PlatformHandle,
        _: DeviceType,
        _: u32,
        out: *mut DeviceHandle,
        count: *mut u32,
    ) -> Code {
        (*out, *count) = (DeviceHandle(DEVICE.handle()), 1);
        Code::SUCCESS
    }
    static SECOND: Table = Table { urDeviceGet: get, ..Table::UNSUPPORTED };
    put_layer_over(&SECOND, "UR_LAYER_LEAK_CHECKING");
    let device =
        output(|out| urDeviceGet(PlatformHandle::NULL, DeviceType::ALL, 1, out, null_mut()));
    put_layer_over(t.adapters, FULL.1);
    device
}
