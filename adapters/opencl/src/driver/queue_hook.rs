//! Learns of the queues that native code makes. OpenCL cannot list a context's queues, and a layer
//! cannot be added to a running process. But the loader sends each call through the table that the
//! handle points to, so the two entries that make queues are replaced there.

use super::{ClContext, ClDevice, ClQueue, QueueProperties, Version};
use opencl_sys::cl_function_types::{clCreateCommandQueue_t, clCreateCommandQueueWithProperties_t};
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use rur_adapter_common::lock;
use std::cell::Cell;
use std::mem::{offset_of, transmute};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

/// The first entry of a table under `cl_khr_icd` 2.0. The loader may then call through a copy, which
/// the handle's second word points to.
const ICD2_TAG: usize = usize::from_be_bytes(*b"OPENCL31");

const PLAIN: usize = offset_of!(cl_icd_dispatch, clCreateCommandQueue) / size_of::<usize>();
const WITH_LIST: usize =
    offset_of!(cl_icd_dispatch, clCreateCommandQueueWithProperties) / size_of::<usize>();

/// Is told of a queue of native code's, and of the address of its context.
pub type Observer = fn(context: usize, queue: &ClQueue);

static OBSERVER: OnceLock<Observer> = OnceLock::new();

/// The driver's functions, by the address of its table and the position there.
static ORIGINALS: Mutex<Vec<((usize, usize), usize)>> = Mutex::new(Vec::new());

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
        install(context, PLAIN, create_plain as *const () as usize)
            && (platform.version() < Version(2, 0)
                || install(context, WITH_LIST, create_with_list as *const () as usize))
    };
    HAS_PASSED.set(false);
    let trial = || ClQueue::new(context, device, platform.version(), QueueProperties::default());
    let works = is_installed && trial().is_ok() && HAS_PASSED.get();
    proven.extend(works.then_some(platform.id().raw().addr()));
    works
}

/// # Safety
/// The context must start with a dispatch table, and `hook` have the type of its entry `position`.
unsafe fn install(context: &ClContext, position: usize, hook: usize) -> bool {
    let words = context.raw().cast::<*mut usize>();
    // SAFETY: the caller's promise. An aligned word is replaced whole for the threads that call it.
    unsafe {
        let table = *words;
        let copy = if *table == ICD2_TAG { *words.add(1) } else { std::ptr::null_mut() };
        let original = *table.add(position);
        if original == hook || original == 0 {
            return true;
        }
        lock(&ORIGINALS).push(((table.addr(), position), original));
        let entries =
            [table, copy].into_iter().filter(|it| !it.is_null()).map(|it| it.add(position));
        entries.filter(|entry| **entry == original).all(|entry| {
            // The table may be read-only, and may share its page with anything.
            let Ok(before) = region::query(entry) else { return false };
            let writable = before.protection() | region::Protection::WRITE;
            let opened = region::protect_with_handle(entry, size_of::<usize>(), writable);
            opened.map(|_restores| AtomicUsize::from_ptr(entry).store(hook, SeqCst)).is_ok()
        })
    }
}

/// # Safety
/// The context must be live.
unsafe fn original(context: cl_context, position: usize) -> usize {
    // SAFETY: the loader has just called through this word.
    let table = unsafe { *context.cast::<usize>() };
    lock(&ORIGINALS).iter().rfind(|it| it.0 == (table, position)).map_or(0, |it| it.1)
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
