use crate::*;
use rur::core::entry::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use ur_api::sys::*;

type GetInfo<H, Q> = unsafe extern "C" fn(H, Q, usize, *mut c_void, *mut usize) -> Code;

unsafe fn ask<H, Q>(get: GetInfo<H, Q>, handle: H, query: Q) -> (Code, u64) {
    let mut answer = 0u64;
    // SAFETY: the handle is live, and `answer` has the size stated.
    (unsafe { get(handle, query, 8, (&raw mut answer).cast(), null_mut()) }, answer)
}

fn made<T: Default>(make: impl FnOnce(*mut T) -> Code) -> T {
    let mut made = T::default();
    assert_eq!(make(&mut made), Code::SUCCESS);
    made
}

fn look_for_the_layer() {
    static IS_DELETED: AtomicBool = AtomicBool::new(false);
    extern "C" fn deleter(_: *mut c_void) {
        IS_DELETED.store(true, SeqCst);
    }
    let _runtime = Runtime::new().unwrap();
    let device = rur::core::select::roots(Backend::OPENCL).unwrap()[0].device();
    // SAFETY: every handle is live while it is used.
    unsafe {
        let context = made(|out| urContextCreate(1, &device, null(), out));
        urContextSetExtendedDeleter(context, ContextExtendedDeleter(Some(deleter)), null_mut());
        let buffer = made(|out| urMemBufferCreate(context, MemFlags::READ_WRITE, 4, null(), out));
        for (flags, profiling) in [
            (QueueFlags::empty(), Code::PROFILING_INFO_NOT_AVAILABLE),
            (QueueFlags::PROFILING_ENABLE, Code::SUCCESS),
        ] {
            let properties = QueueProperties { flags, ..Default::default() };
            let queue = made(|out| urQueueCreate(context, device, &properties, out));
            let pattern = c"abc".as_ptr().cast();
            let fill =
                |out| urEnqueueMemBufferFill(queue, buffer, pattern, 4, 0, 4, 0, null(), out);
            assert_eq!(fill(null_mut()), Code::SUCCESS);
            let event = made(fill);
            assert_eq!(ask(urEventGetInfo, event, EventInfo::REFERENCE_COUNT).1, 1);
            assert_eq!(ask(urQueueGetInfo, queue, QueueInfo::FLAGS).1, u64::from(flags.bits()));
            assert_eq!(ask(urQueueGetInfo, queue, QueueInfo::REFERENCE_COUNT).1, 1);
            urQueueFinish(queue);
            urQueueRelease(queue);
            assert_eq!(
                ask(urEventGetProfilingInfo, event, ProfilingInfo::COMMAND_END).0,
                profiling
            );
            urEventRelease(event);
        }
        // The context goes before its last queue, whose work the layer has an event for.
        let last = made(|out| urQueueCreate(context, device, null(), out));
        urContextRelease(context);
        urEnqueueMemBufferFill(
            last,
            buffer,
            c"abc".as_ptr().cast(),
            4,
            0,
            4,
            0,
            null(),
            null_mut(),
        );
        urQueueFinish(last);
        urMemRelease(buffer);
        urQueueRelease(last);
    }
    assert!(IS_DELETED.load(SeqCst));
}

#[test]
fn flags_counts_profiling_queries_and_deleters_are_as_without_the_layer() {
    assert_eq!(Run::idle(look_for_the_layer).with("RUR_LAYERS", "").stderr(), "");
    assert_eq!(Run::idle(look_for_the_layer).trace().count("fill buffer"), 5);
}
