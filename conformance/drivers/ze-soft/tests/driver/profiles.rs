//! The profiles are as hostile as they say. An adapter's tests would pass on kinder ones too.

use std::ffi::c_void;
use std::ptr::null_mut;

use ze_sys::*;

use crate::harness::*;

/// Has a kernel write 7 over a 0, and returns once the host has seen `event` set by polling.
fn write_and_poll(gpu: &Gpu, event: ze_event_handle_t) -> Ints {
    let module = gpu.module(MAIN);
    let (kernel, out) = (kernel(module, c"ids"), gpu.ints(&[0]));
    argument(kernel, 0, &out.0);
    argument(kernel, 1, &7);
    ok!(zeKernelSetGroupSize(kernel, 1, 1, 1));
    let groups = ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
    ok!(zeCommandListAppendLaunchKernel(gpu.in_order(), kernel, &groups, event, 0, null_mut()));
    while call!(zeEventQueryStatus(event)) == ZE_RESULT_NOT_READY {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    out
}

fn copy(list: ze_command_list_handle_t, target: *mut c_void, source: *const c_void) {
    ok!(zeCommandListAppendMemoryCopy(list, target, source, 4, NO_EVENT, 0, null_mut()));
}

#[test]
fn a_wait_flushes_for_a_counter_based_event_and_a_poll_does_not() {
    with("profile=lnl", || {
        let gpu = Gpu::open();
        let event = gpu.counter_event();
        let out = write_and_poll(&gpu, event);
        assert_eq!(out.read(), [0]);
        ok!(zeEventHostSynchronize(event, FOREVER));
        assert_eq!(out.read(), [7]);
    });
}

#[test]
fn that_wait_flushes_only_the_events_own_card() {
    with("profile=a770-26.14;device=A;device=B", || {
        let mut gpu = Gpu::open();
        let event = gpu.counter_event();
        gpu.device = gpu.devices[1];
        let out = write_and_poll(&gpu, event);
        ok!(zeEventHostSynchronize(event, FOREVER));
        assert_eq!(out.read(), [0]);
        finish(gpu.in_order());
        assert_eq!(out.read(), [7]);
    });
}

#[test]
fn a_queued_wait_holds_up_another_list_of_its_engine_and_none_of_another() {
    with("profile=b580", || {
        let gpu = Gpu::open();
        let (gate, target, stalled) = (gpu.event(), gpu.ints(&[0]), gpu.in_order());
        let copier = ze_command_queue_desc_t { ordinal: 1, ..Default::default() };
        let copier = gpu.immediate_on(gpu.device, copier);
        fill(gpu.in_order(), gpu.ints(&[0]), 1, NO_EVENT, &[gate]);
        fill(stalled, target, 1, NO_EVENT, &[]);
        fill(copier, target, 2, NO_EVENT, &[]);
        finish(copier);
        assert_eq!(call!(zeCommandListHostSynchronize(stalled, 20_000_000)), ZE_RESULT_NOT_READY);
        ok!(zeEventHostSignal(gate));
        finish(stalled);
        assert_eq!(target.read(), [1]);
    });
}

#[test]
fn a_short_copy_returns_only_after_the_work_before_it() {
    with("profile=a770-25.13;latency_us=60000000", || {
        let gpu = Gpu::open();
        let (list, earlier) = (gpu.in_order(), gpu.ints(&[0]));
        fill(list, earlier, 1, NO_EVENT, &[]);
        copy(list, gpu.device_memory(gpu.device, 4), chain(&5));
        assert_eq!(earlier.read(), [1]);
    });
}

#[test]
fn a_staged_upload_reads_its_source_in_the_call() {
    with("profile=b580;latency_us=60000000", || {
        let gpu = Gpu::open();
        let (list, target, mut source) = (gpu.in_order(), gpu.ints(&[0]), [1]);
        let source = Ints(chain_mut(&mut source), 1);
        copy(list, target.0, source.0);
        source.write(&[2]);
        finish(list);
        assert_eq!(target.read(), [1]);
    });
}
