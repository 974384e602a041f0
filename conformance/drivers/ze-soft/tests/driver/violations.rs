//! What the specification forbids.

use std::ptr::null;

use ze_sys::*;

use crate::harness::*;

const IN_USE: ze_result_t = ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE;
const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

#[test]
fn nothing_that_queued_work_uses_can_go_and_afterwards_all_can() {
    with("", || {
        let gpu = Gpu::open();
        let (module, list, out) = (gpu.module(MAIN), gpu.in_order(), gpu.ints(&[0]));
        let (kernel, pool) =
            (kernel(module, c"specialized"), gpu.pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE, null()));
        let mut gate = get!(zeEventCreate(pool, &Default::default()));
        argument(kernel, 0, &out.0);
        ok!(zeKernelSetGroupSize(kernel, 1, 1, 1));
        ok!(zeCommandListAppendWaitOnEvents(list, 1, &mut gate));
        assert_eq!(launch(list, kernel, 1), ZE_RESULT_SUCCESS);
        let releases: [&dyn Fn() -> ze_result_t; 8] = [
            &|| call!(zeEventHostReset(gate)),
            &|| call!(zeEventDestroy(gate)),
            &|| call!(zeEventPoolDestroy(pool)),
            &|| call!(zeKernelDestroy(kernel)),
            &|| call!(zeModuleDestroy(module)),
            &|| call!(zeMemFree(gpu.context, out.0)),
            &|| call!(zeCommandListDestroy(list)),
            &|| call!(zeContextDestroy(gpu.context)),
        ];
        releases.iter().for_each(|release| violates!(release(), IN_USE));
        assert_eq!(count("live"), 7);
        ok!(zeEventHostSignal(gate));
        finish(list);
        releases.iter().for_each(|release| assert_eq!(release(), ZE_RESULT_SUCCESS));
        assert_eq!(count("live"), 0);
        violates!(call!(zeEventQueryStatus(gate)), INVALID);
    });
}

#[test]
fn a_list_takes_commands_while_open_and_runs_once_closed_and_while_its_memory_lives() {
    with("", || {
        let gpu = Gpu::open();
        let (list, queue, target) = (gpu.regular(), gpu.queue(), gpu.ints(&[0]));
        let execute = || {
            call!(zeCommandQueueExecuteCommandLists(
                queue,
                1,
                &mut { list },
                ze_fence_handle_t::NULL
            ))
        };
        fill(list, target, 1, NO_EVENT, &[]);
        violates!(execute(), INVALID);
        ok!(zeCommandListClose(list));
        violates!(append!(zeCommandListAppendBarrier(list)), INVALID);
        ok!(zeMemFree(gpu.context, target.0));
        violates!(execute(), INVALID);
    });
}

#[test]
fn a_wrong_structure_type_is_refused() {
    with("", || {
        let gpu = Gpu::open();
        let mut properties = ze_device_properties_t {
            stype: ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES,
            ..Default::default()
        };
        violates!(call!(zeDeviceGetProperties(gpu.device, &mut properties)), INVALID);
        let mut description = null();
        ok!(zeDriverGetLastErrorDescription(gpu.driver, &mut description));
        // SAFETY: the description is a C string.
        let description = unsafe { std::ffi::CStr::from_ptr(description) };
        assert_eq!(description, c"zeDeviceGetProperties: a ze_device_properties_t has the stype ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES");
    });
}

#[test]
fn events_keep_to_their_pool_context_and_kind() {
    with("", || {
        let gpu = Gpu::open();
        let counter_based = ze_event_pool_counter_based_exp_desc_t::default();
        let pool = gpu.pool(ZE_EVENT_POOL_FLAG_HOST_VISIBLE, chain(&counter_based));
        let event = get!(zeEventCreate(pool, &Default::default()));
        for index in [0, 2] {
            violates!(
                call!(zeEventCreate(
                    pool,
                    &ze_event_desc_t { index, ..Default::default() },
                    &mut Default::default()
                )),
                INVALID
            );
        }
        violates!(call!(zeEventHostSignal(event)), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
        violates!(call!(zeCommandListAppendSignalEvent(gpu.immediate(0), event)), INVALID);
        violates!(call!(zeCommandListAppendSignalEvent(Gpu::open().in_order(), event)), INVALID);
        violates!(
            call!(zeEventQueryKernelTimestamp(event, &mut Default::default())),
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT
        );
    });
}

#[test]
fn a_command_keeps_within_its_memory_its_engine_and_its_peers() {
    with("peer_access=off; device=A; device=B", || {
        let gpu = Gpu::open();
        let copier = gpu
            .immediate_on(gpu.device, ze_command_queue_desc_t { ordinal: 1, ..Default::default() });
        let (small, remote) = (gpu.ints(&[0; 6]), gpu.device_memory(gpu.devices[1], 64));
        let fill = |list, pattern_size, size| {
            append!(zeCommandListAppendMemoryFill(
                list,
                small.0,
                chain(&[0; 4]),
                pattern_size,
                size
            ))
        };
        violates!(fill(copier, 4, 28), ZE_RESULT_ERROR_INVALID_SIZE);
        violates!(fill(copier, 8, 24), ZE_RESULT_ERROR_INVALID_SIZE);
        violates!(fill(gpu.in_order(), 12, 24), ZE_RESULT_ERROR_INVALID_SIZE);
        violates!(append!(zeCommandListAppendMemoryCopy(copier, small.0, remote, 4)), INVALID);
        let kernel = kernel(gpu.module(MAIN), c"specialized");
        violates!(launch(copier, kernel, 1), ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE);
        violates!(launch(gpu.immediate_on(gpu.devices[1], Default::default()), kernel, 1), INVALID);
    });
}
