//! What orders commands, and what does not.

use std::ptr::null_mut;

use ze_sys::*;

use crate::harness::*;

/// Fills with 1, calls `between`, fills with 2, and gives what is left.
fn survivor(gpu: &Gpu, list: ze_command_list_handle_t, between: impl FnOnce()) -> i32 {
    let target = gpu.ints(&[0]);
    set(c"hold=on");
    fill(list, target, 1, NO_EVENT, &[]);
    between();
    fill(list, target, 2, NO_EVENT, &[]);
    set(c"hold=off");
    finish(list);
    target.read()[0]
}

#[test]
fn work_waits_until_the_host_blocks() {
    with("latency_us=60000000", || {
        let gpu = Gpu::open();
        let (target, event) = (gpu.ints(&[0]), gpu.event());
        fill(gpu.in_order(), target, 1, event, &[]);
        std::thread::sleep(std::time::Duration::from_millis(20));
        assert_eq!((call!(zeEventQueryStatus(event)), target.read()[0]), (ZE_RESULT_NOT_READY, 0));
        ok!(zeEventHostSynchronize(event, FOREVER));
        assert_eq!(target.read(), [1]);
    });
}

#[test]
fn work_also_ends_for_a_host_that_only_polls() {
    with("", || {
        let gpu = Gpu::open();
        let (target, event) = (gpu.ints(&[0]), gpu.event());
        fill(gpu.in_order(), target, 1, event, &[]);
        while call!(zeEventQueryStatus(event)) == ZE_RESULT_NOT_READY {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        assert_eq!(target.read(), [1]);
    });
}

#[test]
fn unordered_commands_run_backwards() {
    with("", || {
        let gpu = Gpu::open();
        assert_eq!(survivor(&gpu, gpu.immediate(0), || {}), 1);
    });
}

#[test]
fn an_in_order_list_or_a_barrier_orders_them() {
    with("", || {
        let gpu = Gpu::open();
        assert_eq!(survivor(&gpu, gpu.in_order(), || {}), 2);
        let list = gpu.immediate(0);
        assert_eq!(
            survivor(&gpu, list, || assert_eq!(
                append!(zeCommandListAppendBarrier(list)),
                ZE_RESULT_SUCCESS
            )),
            2
        );
    });
}

#[test]
fn a_barrier_with_events_waits_for_those_alone() {
    with("", || {
        let gpu = Gpu::open();
        let (list, mut event) = (gpu.immediate(0), gpu.event());
        ok!(zeEventHostSignal(event));
        assert_eq!(
            survivor(&gpu, list, || ok!(zeCommandListAppendBarrier(list, NO_EVENT, 1, &mut event))),
            1
        );
    });
}

#[test]
fn an_event_orders_two_lists_and_holds_up_what_follows_its_wait() {
    with("", || {
        let gpu = Gpu::open();
        let (first, second, gate, done) =
            (gpu.immediate(0), gpu.immediate(0), gpu.event(), gpu.event());
        let (target, behind) = (gpu.ints(&[0]), gpu.ints(&[0]));
        fill(first, target, 1, done, &[gate]);
        fill(second, target, 2, NO_EVENT, &[done]);
        fill(second, behind, 3, NO_EVENT, &[]);
        assert_eq!(call!(zeCommandListHostSynchronize(second, 20_000_000)), ZE_RESULT_NOT_READY);
        assert_eq!((target.read()[0], behind.read()[0]), (0, 0));
        ok!(zeEventHostSignal(gate));
        ok!(zeDeviceSynchronize(gpu.device));
        assert_eq!((target.read()[0], behind.read()[0]), (2, 3));
    });
}

#[test]
fn a_device_wait_covers_the_lists_and_queues_of_every_context() {
    with("latency_us=60000000", || {
        let (gpu, other) = (Gpu::open(), Gpu::open());

        let targets = [gpu.ints(&[0]), other.ints(&[0]), other.ints(&[0])];
        fill(gpu.in_order(), targets[0], 1, NO_EVENT, &[]);
        fill(other.immediate(0), targets[1], 2, NO_EVENT, &[]);
        let mut list = other.regular();
        fill(list, targets[2], 3, NO_EVENT, &[]);
        ok!(zeCommandListClose(list));
        ok!(zeCommandQueueExecuteCommandLists(other.queue(), 1, &mut list, Default::default()));
        assert_eq!(targets.map(|target| target.read()[0]), [0; 3]);
        ok!(zeDeviceSynchronize(gpu.device));
        assert_eq!(targets.map(|target| target.read()[0]), [1, 2, 3]);
    });
}

#[test]
fn a_device_wait_leaves_the_work_of_its_tiles_and_of_other_cards_alone() {
    with("tiles=2;device=A;device=B", || {
        let gpu = Gpu::open();
        for device in [list!(zeDeviceGetSubDevices(gpu.device))[1], gpu.devices[1]] {
            let list = gpu.immediate_on(device, Default::default());
            fill(list, gpu.ints(&[0]), 1, NO_EVENT, &[gpu.event()]);
        }
        ok!(zeDeviceSynchronize(gpu.device));
        assert_eq!(count("pending"), 2);
    });
}

#[test]
fn a_driver_before_1_14_has_no_device_wait() {
    with("api=1.13", || {
        let lacking = [
            ZE_RESULT_ERROR_UNINITIALIZED,
            ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            ZE_RESULT_ERROR_UNSUPPORTED_VERSION,
        ];
        assert!(lacking.contains(&call!(zeDeviceSynchronize(Gpu::open().device))));
    });
}

#[test]
fn a_wait_keeps_the_state_that_a_counter_based_event_had_when_it_was_appended() {
    with("", || {
        let gpu = Gpu::open();
        let (gate, event, target) = (gpu.event(), gpu.counter_event(), gpu.ints(&[0]));
        let (gated, waiting) = (gpu.in_order(), gpu.in_order());
        ok!(zeEventQueryStatus(event));
        fill(gated, target, 1, event, &[gate]);
        fill(waiting, target, 2, NO_EVENT, &[event]);
        ok!(zeCommandListAppendSignalEvent(gpu.in_order(), event));
        ok!(zeEventHostSynchronize(event, FOREVER));
        ok!(zeEventDestroy(event));
        assert_eq!(call!(zeCommandListHostSynchronize(waiting, 20_000_000)), ZE_RESULT_NOT_READY);
        ok!(zeEventHostSignal(gate));
        finish(waiting);
        assert_eq!(target.read(), [2]);
    });
}

#[test]
fn a_closed_list_runs_again_on_a_queue_and_on_an_immediate_list() {
    with("", || {
        let gpu = Gpu::open();
        let (mut list, queue, target, event) =
            (gpu.regular(), gpu.queue(), gpu.ints(&[0]), gpu.event());
        let fence = get!(zeFenceCreate(queue, &Default::default()));
        fill(list, target, 5, NO_EVENT, &[]);
        ok!(zeCommandListClose(list));
        ok!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, fence));
        ok!(zeFenceHostSynchronize(fence, FOREVER));
        assert_eq!(target.read(), [5]);
        target.write(&[0]);
        ok!(zeCommandListImmediateAppendCommandListsExp(
            gpu.immediate(0),
            1,
            &mut list,
            event,
            0,
            null_mut()
        ));
        ok!(zeEventHostSynchronize(event, FOREVER));
        assert_eq!(target.read(), [5]);
    });
}

#[test]
fn a_synchronous_list_returns_when_its_command_has_run() {
    with("latency_us=60000000", || {
        let gpu = Gpu::open();
        let desc = ze_command_queue_desc_t {
            mode: ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
            ..Default::default()
        };
        let target = gpu.ints(&[0]);
        fill(gpu.immediate_on(gpu.device, desc), target, 1, NO_EVENT, &[]);
        assert_eq!(target.read(), [1]);
    });
}

#[test]
fn with_work_off_a_command_ends_at_once_and_touches_nothing() {
    with("work=off", || {
        let gpu = Gpu::open();
        let (target, event) = (gpu.ints(&[0]), gpu.event());
        fill(gpu.in_order(), target, 1, event, &[]);
        ok!(zeEventQueryStatus(event));
        assert_eq!(target.read(), [0]);
    });
}
