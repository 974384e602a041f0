//! Lists, waits and what native code shares with a queue, on a ze-soft that each case sets up.

use super::level_zero::append_fill;
use super::*;
use crate::harness::ze::{Gate, Soft, native_context, ze};
use ze_sys::*;

const NO_IN_ORDER_LISTS: &str = "api=1.6;without=ZE_experimental_event_pool_counter_based";

unsafe fn list_of(queue: QueueHandle) -> ze_command_list_handle_t {
    ze_command_list_handle_t(output(|out| urQueueGetNativeHandle(queue, null_mut(), out)) as _)
}

unsafe fn events_of_ten_launches(settings: &str) -> i64 {
    let soft = Soft::start(&format!("work=off;{settings}"));
    let t = soft.rig();
    let (number, kernel) = (t.usm(&[0u32]), t.kernel(c"scale"));
    let launch = t.launch(*kernel, &[1], args![&number, 1, 1]);
    // The first that names the memory has an event, for a free to wait for.
    launch.status().ok();
    soft.growth("calls.zeEventCreate", || (0..10).for_each(|_| launch.status().ok()))
}

cases!(
    #[needs(Rur)]
    fn a_finish_waits_once_for_a_used_list_even_if_its_work_is_known_to_have_ended() {
        let soft = Soft::start("");
        let t = soft.rig();
        let waits = || soft.growth("calls.zeCommandListHostSynchronize", || t.finish());
        assert_eq!(waits(), 0);
        let _filled_by_a_blocking_copy = t.usm(&[0u32]);
        assert_eq!([waits(), waits()], [1, 0]);
    }

    #[needs(Rur)]
    fn the_driver_sees_one_wait_for_an_event_that_a_later_one_vouches_for() {
        let soft = Soft::start("");
        let t = soft.rig();
        let (number, kernel) = (t.usm(&[0u32]), t.kernel(c"scale"));
        let launch = t.launch(*kernel, &[1], args![&number, 1, 1]);
        // Later rounds use the events again.
        for _ in 0..20 {
            let (first, second) = (launch.submit(), launch.submit());
            let waits = |event| soft.growth("calls.zeEventHostSynchronize", || wait(&[event]));
            assert_eq!([*second, *first, *first, *second].map(waits), [1, 1, 0, 0]);
        }
    }

    #[needs(Rur)]
    fn a_driver_of_api_1_6_with_counter_based_events_has_in_order_lists() {
        assert_eq!(events_of_ten_launches("api=1.6"), 0);
    }

    #[needs(Rur)]
    fn a_driver_of_api_1_6_without_them_orders_by_events() {
        assert!(events_of_ten_launches(NO_IN_ORDER_LISTS) > 0);
    }

    #[needs(Rur)]
    fn native_commands_and_ours_keep_their_order_on_a_list_that_is_not_in_order() {
        let soft = Soft::start(NO_IN_ORDER_LISTS);
        let t = soft.rig();
        let (number, kernel, list) = (t.usm(&[0u32]), t.kernel(c"scale"), list_of(t.queue));
        let copy = t.usm(&[0u32]);
        t.finish();
        soft.set("hold=on");
        append_fill(list, &number, &4);
        t.launch(*kernel, &[1], args![&number, 10, 2]).status().ok();
        let none = ze_event_handle_t::NULL;
        ze!(zeCommandListAppendMemoryCopy(list, copy.start, number.start, 4, none, 0, null_mut()));
        soft.set("hold=off");
        assert_eq!(copy.read::<u32>(), [42]);
    }

    #[needs(Rur)]
    fn work_of_a_second_context_over_the_native_one_keeps_what_the_first_releases() {
        let soft = Soft::start("");
        let t = soft.rig();
        let native = native_context(&t).0 as usize;
        let twin = create(|out| {
            urContextCreateWithNativeHandle(native, t.adapter, 1, &t.device, null(), out)
        });
        let queue = create(|out| urQueueCreate(*twin, t.device, null(), out));
        let memory = output(|out| t.try_alloc(UsmType::DEVICE, null(), 4, out));
        let kernel = t.indirect_kernel();
        soft.set("hold=on");
        t.launch(*kernel, &[1], indirect_args([memory; 2], 1, 0, 0)).on(*queue).status().ok();
        urUSMFree(t.context, memory).ok();
        urUSMFree(*twin, memory).is(Code::INVALID_MEM_OBJECT);
        drop((kernel, t));
        assert_eq!([soft.count("live.kernel"), soft.count("calls.zeMemFree")], [1, 0]);
        soft.set("hold=off");
        eventually("the ended work lets go", || {
            urQueueFinish(*queue).ok();
            soft.count("live.kernel") == 0
        });
    }

    #[needs(Rur)]
    fn native_work_keeps_its_memory_on_a_driver_with_no_device_wait() {
        let soft = Soft::start("api=1.13;latency_us=10000000");
        let t = soft.rig();
        let (buffer, result) = (t.buffer(&[7u32]), t.usm_of(UsmType::HOST, &[0u32]));
        let (list, none) = (list_of(t.queue), ze_event_handle_t::NULL);
        let address = output(|out| urMemGetNativeHandle(*buffer, t.device, out)) as *const c_void;
        t.finish();
        ze!(zeCommandListAppendMemoryCopy(list, result.start, address, 4, none, 0, null_mut()));
        drop(buffer);
        assert_eq!(*result.start.cast::<u32>(), 7);
    }

    #[needs(Rur)]
    fn a_released_buffer_lasts_until_native_work_has_ended() {
        let soft = Soft::start("");
        let t = soft.rig();
        let (buffer, result) = (t.buffer(&[7u32]), t.usm_of(UsmType::HOST, &[0u32]));
        let (list, none) = (list_of(t.queue), ze_event_handle_t::NULL);
        let address = output(|out| urMemGetNativeHandle(*buffer, t.device, out)) as *const c_void;
        t.finish();
        soft.set("hold=on");
        ze!(zeCommandListAppendMemoryCopy(list, result.start, address, 4, none, 0, null_mut()));
        let frees = soft.count("calls.zeMemFree");
        drop(buffer);
        assert_eq!(soft.count("calls.zeMemFree"), frees);
        soft.set("hold=off");
        eventually("the buffer goes", || soft.count("calls.zeMemFree") > frees);
        assert_eq!(*result.start.cast::<u32>(), 7);
    }

    #[needs(Rur)]
    fn a_list_lives_while_a_queued_command_waits_for_one_of_its_events() {
        let soft = Soft::start("");
        let t = soft.rig();
        let (early, late, queue) = (Gate::new(&t), Gate::new(&t), t.new_queue(QueueFlags::empty()));
        // The context gives such a list to no other queue.
        list_of(*queue);
        // Only on a list that native code has is a wait for its event queued.
        list_of(t.queue);
        let ended = create(|out| urEnqueueEventsWait(*queue, 1, early.event().as_ptr(), out));
        urEnqueueEventsWait(t.queue, 2, [*ended, late.event()[0]].as_ptr(), null_mut()).ok();
        early.open();
        drop((ended, queue));
        let destroyed = || soft.count("calls.zeCommandListDestroy");
        eventually("only the gated wait is left", || soft.count("pending") == 1);
        // A new queue makes the context look at its lists.
        drop(t.new_queue(QueueFlags::empty()));
        assert_eq!(destroyed(), 0);
        late.open();
        t.finish();
        eventually("the list goes", || destroyed() == 1);
    }
);
