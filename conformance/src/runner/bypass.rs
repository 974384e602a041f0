//! Asks a Level Zero driver for work in a process that has no Unified Runtime, so that what goes
//! wrong is the driver's own.

use super::bypass_opencl::{GROUP_LIMIT, LINK_LOG};
use crate::harness::ze::ze;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use ze_sys::*;

/// The proofs' names in a report.
pub const FILL: &str = "driver::a_fill_changes_memory_with_no_runtime_in_the_process";
pub const TIMER: &str = "driver::the_timer_answers_with_no_runtime_in_the_process";
pub const PROFILE: &str = "driver::ended_work_has_times_with_no_runtime_in_the_process";
pub const PROOFS: [&str; 5] = [FILL, TIMER, PROFILE, LINK_LOG, GROUP_LIMIT];

/// Panics if the device of this name fails the proof.
pub unsafe fn run(proof: &str, device: &str) {
    let (driver, device) = find(device).expect("the Level Zero loader lists no such device");
    match proof {
        TIMER => ze!(zeDeviceGetGlobalTimestamps(device, &mut 0, &mut 0)),
        _ => fill(driver, device, proof == PROFILE),
    }
}

/// What a call lists, given the place for the count and the array.
fn listed<T: Default + Clone>(call: impl Fn(*mut u32, *mut T)) -> Vec<T> {
    let mut count = 0;
    call(&mut count, null_mut());
    let mut items = vec![T::default(); count as usize];
    call(&mut count, items.as_mut_ptr());
    items
}

unsafe fn find(name: &str) -> Option<(ze_driver_handle_t, ze_device_handle_t)> {
    ze!(zeInit(0));
    listed(|count, list| ze!(zeDriverGet(count, list))).into_iter().find_map(|driver| {
        let devices = listed(|count, list| ze!(zeDeviceGet(driver, count, list)));
        let is_it = |device: &ze_device_handle_t| {
            let properties: ze_device_properties_t = ze!(zeDeviceGetProperties(*device; ..));
            CStr::from_ptr(properties.name.as_ptr()).to_string_lossy().trim() == name
        };
        Some((driver, devices.into_iter().find(is_it)?))
    })
}

unsafe fn fill(driver: ze_driver_handle_t, device: ze_device_handle_t, is_timed: bool) {
    const BEFORE: u32 = 1;
    const AFTER: u32 = 2;
    let context: ze_context_handle_t = ze!(zeContextCreate(driver, &Default::default(); ..));
    let memory: *mut c_void = ze!(zeMemAllocHost(context, &Default::default(), 4, 4; ..));
    memory.cast::<u32>().write(BEFORE);
    let queue: ze_command_queue_handle_t =
        ze!(zeCommandQueueCreate(context, device, &Default::default(); ..));
    let mut list = ze!(zeCommandListCreate(context, device, &Default::default(); ..));
    let flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    let desc = ze_event_pool_desc_t { flags, count: 1, ..Default::default() };
    let pool = ze!(zeEventPoolCreate(context, &desc, 0, null_mut(); ..));
    let event: ze_event_handle_t = ze!(zeEventCreate(pool, &ze_event_desc_t::default(); ..));
    let pattern = std::ptr::from_ref(&AFTER).cast();
    ze!(zeCommandListAppendMemoryFill(list, memory, pattern, 4, 4, event, 0, null_mut()));
    ze!(zeCommandListClose(list));
    ze!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, ze_fence_handle_t::NULL));
    ze!(zeCommandQueueSynchronize(queue, u64::MAX));
    let seen = memory.cast::<u32>().read_volatile();
    if is_timed {
        ze!(zeEventQueryKernelTimestamp(event, &mut Default::default()));
    }
    ze!(zeCommandListDestroy(list));
    ze!(zeEventDestroy(event));
    ze!(zeEventPoolDestroy(pool));
    ze!(zeCommandQueueDestroy(queue));
    ze!(zeMemFree(context, memory));
    ze!(zeContextDestroy(context));
    assert!(
        seen != BEFORE,
        "zeCommandListAppendMemoryFill ended well, and the memory is unchanged"
    );
    assert_eq!(seen, AFTER, "what zeCommandListAppendMemoryFill wrote");
}
