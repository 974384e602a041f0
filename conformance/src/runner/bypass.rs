//! Asks a Level Zero driver for work in a process that has no Unified Runtime, so that what goes
//! wrong is the driver's own.

use crate::harness::ze::ze;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use ze_sys::*;

/// Its name in a report.
pub const CASE: &str = "driver::a_fill_changes_memory_with_no_runtime_in_the_process";
pub const SYMPTOM: &str = "the memory is unchanged";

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

/// Panics unless a fill on the device of this name reaches the host.
pub unsafe fn fill(device: &str) {
    const BEFORE: u32 = 1;
    const AFTER: u32 = 2;
    let (driver, device) = find(device).expect("the Level Zero loader lists no such device");
    let context: ze_context_handle_t = ze!(zeContextCreate(driver, &Default::default(); ..));
    let memory: *mut c_void = ze!(zeMemAllocHost(context, &Default::default(), 4, 4; ..));
    memory.cast::<u32>().write(BEFORE);
    let queue: ze_command_queue_handle_t =
        ze!(zeCommandQueueCreate(context, device, &Default::default(); ..));
    let mut list = ze!(zeCommandListCreate(context, device, &Default::default(); ..));
    let (pattern, none) = (std::ptr::from_ref(&AFTER).cast(), ze_event_handle_t::NULL);
    ze!(zeCommandListAppendMemoryFill(list, memory, pattern, 4, 4, none, 0, null_mut()));
    ze!(zeCommandListClose(list));
    ze!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, ze_fence_handle_t::NULL));
    ze!(zeCommandQueueSynchronize(queue, u64::MAX));
    let seen = memory.cast::<u32>().read_volatile();
    ze!(zeCommandListDestroy(list));
    ze!(zeCommandQueueDestroy(queue));
    ze!(zeMemFree(context, memory));
    ze!(zeContextDestroy(context));
    assert!(seen != BEFORE, "zeCommandListAppendMemoryFill ended well, and {SYMPTOM}");
    assert_eq!(seen, AFTER, "what zeCommandListAppendMemoryFill wrote");
}
