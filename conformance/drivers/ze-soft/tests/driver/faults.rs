//! Failures on request.

use std::ptr::null_mut;

use ze_sys::*;

use crate::harness::*;

#[test]
fn a_failing_init_leaves_no_driver() {
    with("init=ZE_RESULT_ERROR_UNINITIALIZED", || {
        assert_eq!(call!(zeInit(0)), ZE_RESULT_ERROR_UNINITIALIZED);
        assert!(count("calls.zeInit") > 0);
    });
}

#[test]
fn a_bad_setting_is_printed_and_fails_init() {
    let errors = with("tiles=none", || {
        assert_eq!(call!(zeInit(0)), ZE_RESULT_ERROR_UNINITIALIZED);
    });
    let expected = r#"ze-soft: RUR_ZE_SOFT: "tiles=none": expected a number from 1 to 16"#;
    errors.inspect(|errors| assert!(errors.contains(expected), "{errors}"));
}

#[test]
fn the_report_at_exit_names_what_is_left() {
    let errors = with("report=/dev/stderr", || {
        Gpu::open().ints(&[0]);
    });
    let expected = " live=2 live.allocation=1 live.context=1 pending=0 violations=0\n";
    errors.inspect(|errors| assert!(errors.contains(expected), "{errors}"));
}

#[test]
fn the_nth_call_fails_once_and_releases_do_not_count() {
    with("", || {
        let gpu = Gpu::open();
        let memory = gpu.ints(&[0]);
        set(c"fail=2");
        ok!(zeMemFree(gpu.context, memory.0));
        let results = [(); 3].map(|()| call!(zeContextGetStatus(gpu.context)));
        assert_eq!(
            results,
            [ZE_RESULT_SUCCESS, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, ZE_RESULT_SUCCESS]
        );
        assert_eq!(
            (count("faults"), count("calls.zeContextGetStatus"), count("no such counter")),
            (1, 3, -1)
        );
    });
}

#[test]
fn a_fault_can_name_its_function_and_result() {
    with("fail=1; fail_in=zeMemAllocHost; fail_with=ZE_RESULT_ERROR_UNKNOWN", || {
        let gpu = Gpu::open();
        assert_eq!(
            call!(zeMemAllocHost(gpu.context, &Default::default(), 4, 0, &mut null_mut())),
            ZE_RESULT_ERROR_UNKNOWN
        );
        assert_eq!(count("live.allocation"), 0);
    });
}

#[test]
fn a_lost_device_ends_waits_fails_calls_and_lets_objects_go() {
    with("", || {
        let gpu = Gpu::open();
        let (list, gate, target) = (gpu.in_order(), gpu.event(), gpu.ints(&[0]));
        fill(list, target, 1, NO_EVENT, &[gate]);
        let waiter = std::thread::spawn(move || call!(zeCommandListHostSynchronize(list, FOREVER)));
        while count("calls.zeCommandListHostSynchronize") == 0 {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        set(c"lose=1; fail_in=zeDeviceGetStatus");
        assert_eq!(call!(zeDeviceGetStatus(gpu.device)), ZE_RESULT_ERROR_DEVICE_LOST);
        assert_eq!(waiter.join().unwrap(), ZE_RESULT_ERROR_DEVICE_LOST);
        assert_eq!(append!(zeCommandListAppendBarrier(list)), ZE_RESULT_ERROR_DEVICE_LOST);
        ok!(zeEventDestroy(gate));
        ok!(zeMemFree(gpu.context, target.0));
        ok!(zeCommandListDestroy(list));
    });
}
