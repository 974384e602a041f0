//! The quarantine keeps addresses from returning, and the program cannot see it.

use crate::rig::*;
use rur::core::entry::*;
use std::collections::HashSet;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::sys::*;

#[test]
fn addresses_return_only_after_the_documented_number_of_releases() {
    expect("events", &[], |t| unsafe {
        let cycle = |_| Some(t.marker()).inspect(|event| ok(urEventRelease(*event)));
        let events: Vec<_> = (0..20_000).map(cycle).collect();
        assert_eq!(HashSet::<_>::from_iter(&events[..257]).len(), 257);
        assert!(HashSet::<_>::from_iter(&events).len() < 10_000, "nothing is let go");
    });
}

#[test]
fn queries_show_neither_the_hold_on_memory_nor_that_on_its_context() {
    expect("queries", &[], |t| unsafe {
        let (memory, kind, count) =
            (t.allocate(8), UsmAllocInfo::TYPE, ContextInfo::REFERENCE_COUNT);
        ok(urUSMFree(t.context, memory));
        let kind: UsmType =
            answer(|a, b, c| urUSMGetMemAllocInfo(t.context, memory, kind, a, b, c));
        let count: u32 = answer(|a, b, c| urContextGetInfo(t.context, count, a, b, c));
        assert_eq!((kind, count), (UsmType::UNKNOWN, 1));
    });
}

#[test]
fn a_deleter_runs_at_the_last_release() {
    unsafe extern "C" fn deleter(ran: *mut c_void) {
        *ran.cast() = true;
    }
    expect("deleter", &[], |t| unsafe {
        let (context, mut ran) = (t.new_context(), false);
        ok(urQueueRelease(output(|out| urQueueCreate(context, t.device, null(), out))));
        let deleter = ContextExtendedDeleter(Some(deleter));
        ok(urContextSetExtendedDeleter(context, deleter, (&raw mut ran).cast()));
        ok(urContextRelease(context));
        assert!(ran);
    });
}

#[test]
fn threads_that_share_a_queue_and_its_memory_in_order_have_no_finding() {
    expect("threads", &[], |t| unsafe {
        let queue = t.new_queue(QueueFlags::empty());
        let work = || {
            for _ in 0..500 {
                ok(urEventRelease(output(|out| t.fill(queue, &[], out))));
                ok(t.fill(queue, &[], null_mut()));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(work))));
        ok(urQueueFinish(queue));
        ok(urQueueRelease(queue));
    });
}

unsafe fn free_during_a_fill(t: &Rig) {
    const LONG: usize = 32 << 20;
    let (memory, byte) = (t.allocate(LONG), c"x".as_ptr().cast());
    let event = output(|out| urEnqueueUSMFill(t.queue, memory, 1, byte, LONG, 0, null(), out));
    ok(urUSMFree(t.context, memory));
    let query = EventInfo::COMMAND_EXECUTION_STATUS;
    assert_eq!(EventStatus::COMPLETE, answer(|a, b, c| urEventGetInfo(event, query, a, b, c)));
    ok(urEventRelease(event));
}

#[test]
fn a_free_that_would_wait_for_queued_work_still_does() {
    expect("shared queue", &[], |t| unsafe {
        output(|out| urQueueGetNativeHandle(t.queue, null_mut(), out));
        free_during_a_fill(t);
    });
    expect("imported context", &[], |t| unsafe {
        ok(urContextRelease(t.import_context()));
        free_during_a_fill(t);
    });
    let ending =
        run("no pool", &[FULL, ("RUR_USM_POOL", "off")], |t| unsafe { free_during_a_fill(t) });
    ending.inspect(|it| assert_eq!(it.status, Some(0), "{}", it.stderr));
}

#[test]
fn only_a_free_pushes_freed_memory_out() {
    expect("buffers", &["usm-freed-twice"], |t| unsafe {
        let memory = t.allocate(8);
        ok(urUSMFree(t.context, memory));
        let buffer = |out| urMemBufferCreate(t.context, MemFlags::READ_WRITE, 8, null(), out);
        (0..1100).for_each(|_| ok(urMemRelease(output(buffer))));
        assert_eq!(urUSMFree(t.context, memory), Code::INVALID_MEM_OBJECT);
    });
}
