//! Learns of the queues that native code makes. OpenCL cannot list a context's queues, so the two
//! functions that make them get [hooks](super::dispatch).
//!
//! If a trial queue shows that calls do not pass the hooks, the context counts as one that native
//! code has made.

use super::dispatch::{install, original};
use super::{ClContext, ClDevice, ClQueue, QueueProperties, Version};
use opencl_sys::cl_function_types::{clCreateCommandQueue_t, clCreateCommandQueueWithProperties_t};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use rur_adapter_common::lock;
use std::cell::Cell;
use std::mem::{offset_of, transmute};
use std::sync::{Mutex, OnceLock};

const PLAIN: usize = offset_of!(cl_icd_dispatch, clCreateCommandQueue) / size_of::<usize>();
const WITH_LIST: usize =
    offset_of!(cl_icd_dispatch, clCreateCommandQueueWithProperties) / size_of::<usize>();

/// Is told of a queue of native code's, and of the address of its context.
pub type Observer = fn(context: usize, queue: &ClQueue);

static OBSERVER: OnceLock<Observer> = OnceLock::new();

thread_local! {
    static IS_OWN: Cell<bool> = const { Cell::new(false) };
    static HAS_PASSED: Cell<bool> = const { Cell::new(false) };
}

/// Makes a queue that is not native code's.
pub(super) fn as_own<T>(create: impl FnOnce() -> T) -> T {
    IS_OWN.set(true);
    let made = create();
    IS_OWN.set(false);
    made
}

/// Has `observer` told of the queues that are made from now on with this context's driver. It is
/// false if a trial shows that calls do not pass the hook.
pub fn observe_queues(context: &ClContext, device: &ClDevice, observer: Observer) -> bool {
    static PROVEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    let platform = device.platform;
    let mut proven = lock(&PROVEN);
    if proven.contains(&platform.id().raw().addr()) {
        return true;
    }
    let extensions = platform.id().info::<String>(CL_PLATFORM_EXTENSIONS).unwrap_or_default();
    if !extensions.split_ascii_whitespace().any(|name| name == "cl_khr_icd") {
        return false;
    }
    OBSERVER.get_or_init(|| observer);
    // SAFETY: that extension puts a table at the start of each handle, with the entries of the
    // platform's version. A loader's copy is written only where it is seen to be one.
    let is_installed = unsafe {
        install(context.raw(), PLAIN, create_plain as *const () as usize)
            && (platform.version() < Version(2, 0)
                || install(context.raw(), WITH_LIST, create_with_list as *const () as usize))
    };
    HAS_PASSED.set(false);
    let trial = || ClQueue::new(context, device, platform.version(), QueueProperties::default());
    let works = is_installed && trial().is_ok() && HAS_PASSED.get();
    proven.extend(works.then_some(platform.id().raw().addr()));
    works
}

/// # Safety
/// The queue must be null or live.
unsafe fn report(context: cl_context, queue: cl_command_queue) -> cl_command_queue {
    HAS_PASSED.set(true);
    if let Some(observer) = OBSERVER.get().filter(|_| !queue.is_null() && !IS_OWN.get()) {
        // SAFETY: native code does not have the queue yet, and so cannot release it.
        let lent = unsafe { ClQueue::borrow(queue) };
        _ = std::panic::catch_unwind(|| observer(context.addr(), &lent));
    }
    queue
}

unsafe extern "C" fn create_plain(
    context: cl_context,
    device: cl_device_id,
    bits: cl_command_queue_properties,
    status: *mut cl_int,
) -> cl_command_queue {
    // SAFETY: the original has this type, and gets the caller's arguments.
    unsafe {
        let create = transmute::<usize, clCreateCommandQueue_t>(original(context, PLAIN));
        report(context, create.map_or(std::ptr::null_mut(), |it| it(context, device, bits, status)))
    }
}

unsafe extern "C" fn create_with_list(
    context: cl_context,
    device: cl_device_id,
    list: *const cl_queue_properties,
    status: *mut cl_int,
) -> cl_command_queue {
    // SAFETY: the original has this type, and gets the caller's arguments.
    unsafe {
        let create =
            transmute::<usize, clCreateCommandQueueWithProperties_t>(original(context, WITH_LIST));
        report(context, create.map_or(std::ptr::null_mut(), |it| it(context, device, list, status)))
    }
}
