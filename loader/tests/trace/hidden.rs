use crate::raw::*;
use crate::*;
use rur::core::entry::*;
use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use ur_api::sys::*;

fn look_for_the_layer() {
    static IS_DELETED: AtomicBool = AtomicBool::new(false);
    extern "C" fn deleter(_: *mut c_void) {
        IS_DELETED.store(true, SeqCst);
    }
    let place @ (context, _) = context();
    // SAFETY: every handle is live while it is used.
    unsafe {
        urContextSetExtendedDeleter(context, ContextExtendedDeleter(Some(deleter)), null_mut());
        for (flags, profiling) in [
            (QueueFlags::empty(), Code::PROFILING_INFO_NOT_AVAILABLE),
            (QueueFlags::PROFILING_ENABLE, Code::SUCCESS),
        ] {
            let filler @ Filler { queue, .. } = Filler::new(place, flags);
            assert_eq!(filler.fill(&[], null_mut()), Code::SUCCESS);
            let event = made(|out| filler.fill(&[], out));
            assert_eq!(ask(urEventGetInfo, event, EventInfo::REFERENCE_COUNT).1, 1);
            assert_eq!(ask(urQueueGetInfo, queue, QueueInfo::FLAGS).1, u64::from(flags.bits()));
            assert_eq!(ask(urQueueGetInfo, queue, QueueInfo::REFERENCE_COUNT).1, 1);
            urQueueFinish(queue);
            filler.release();
            let (answer, _) = ask(urEventGetProfilingInfo, event, ProfilingInfo::COMMAND_END);
            assert_eq!(answer, profiling);
            urEventRelease(event);
        }
        // The context goes before its last queue, whose work the layer has an event for.
        let last = Filler::new(place, QueueFlags::empty());
        urContextRelease(context);
        last.fill(&[], null_mut());
        urQueueFinish(last.queue);
        last.release();
    }
    assert!(IS_DELETED.load(SeqCst));
}

#[test]
fn flags_counts_profiling_queries_and_deleters_are_as_without_the_layer() {
    assert_eq!(Run::idle(look_for_the_layer).with("RUR_LAYERS", "").stderr(), "");
    assert_eq!(Run::idle(look_for_the_layer).trace().count("fill buffer"), 5);
}

#[test]
fn a_busy_queue_has_each_command_written_and_each_event_released_once() {
    // SAFETY: every handle is live while it is used, and the driver's function has this type.
    let trace = Run::idle(|| unsafe {
        let filler = Filler::new(context(), QueueFlags::empty());
        let mut events = Vec::new();
        for _ in 0..12 {
            events.extend((0..1100).map(|_| made(|out| filler.fill(&[], out))));
            // By now it is waiting to be released by a later fill, or has been.
            let earlier = events[events.len() - 100];
            assert_eq!(ask(urEventGetInfo, earlier, EventInfo::REFERENCE_COUNT).1, 1);
            (0..1100).for_each(|_| assert_eq!(filler.fill(&[], null_mut()), Code::SUCCESS));
        }
        filler.release();
        let live: unsafe extern "C" fn(*const c_char) -> i64 =
            function("OCL_ICD_FILENAMES", "rur_test_opencl_live");
        assert_eq!(live(c"event".as_ptr()), 13_200);
        events.into_iter().for_each(|event| assert_eq!(urEventRelease(event), Code::SUCCESS));
        assert_eq!([c"event", c"queue"].map(|kind| live(kind.as_ptr())), [0, 0]);
    })
    .with("RUR_TRACE_CALLS", "urQueueRelease")
    .trace();
    assert_eq!(trace.count("fill buffer"), 26_400);
}
