//! Events that have times on any queue.

use super::*;
use std::time::{Duration, Instant};

pub unsafe fn stamp(t: &Rig, queue: QueueHandle, after: &[EventHandle]) -> Owned<EventHandle> {
    t.require(OfDevice::TIMESTAMP_RECORDING_SUPPORT_EXP);
    let (count, first) = (after.len() as u32, after.first().map_or(null(), std::ptr::from_ref));
    create(|out| urEnqueueTimestampRecordingExp(queue, Bool::FALSE, count, first, out))
}

unsafe fn end_of(event: EventHandle) -> u64 {
    wait(&[event]);
    info(event, OfProfile::COMMAND_END)
}

cases!(
    #[needs(Results)]
    fn two_enclose_the_work_between_them_on_any_queue(t: &Rig) {
        let profiled = t.new_queue(QueueFlags::PROFILING_ENABLE);
        let out_of_order = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
        for flags in [QueueFlags::empty(), QueueFlags::PROFILING_ENABLE, out_of_order] {
            let (queue, cell, started) = (t.new_queue(flags), t.buffer(&[0u32]), Instant::now());
            let before = stamp(t, *queue, &[]);
            urEnqueueEventsWait(*profiled, 1, &*before, null_mut()).ok();
            let work = t.store_slowly(*profiled, *cell, 1);
            let after = stamp(t, *queue, &[*work]);
            let [first, end, last] = [*before, *work, *after].map(|event| end_of(event));
            let times = [first, info(*work, OfProfile::COMMAND_START), end, last];
            assert!(times.is_sorted(), "with {flags:?} the times are {times:?}");
            assert!(Duration::from_nanos(last - first) < started.elapsed());
        }
    }

    #[needs(Results, Rur)]
    fn a_marker_and_a_barrier_end_after_the_work_that_they_wait_for(t: &Rig) {
        only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
        let (queue, cell) = (t.new_queue(QueueFlags::PROFILING_ENABLE), t.buffer(&[0u32]));
        for enqueue in [urEnqueueEventsWait, urEnqueueEventsWaitWithBarrier] {
            let work = t.store_slowly(*queue, *cell, 1);
            let after = create(|out| enqueue(*queue, 1, &*work, out));
            let times = [*work, *after].map(|event| end_of(event));
            assert!(times.is_sorted(), "the work and what waits for it end at {times:?}");
        }
    }

    #[needs(Results)]
    fn it_is_queued_at_the_call_and_starts_and_ends_when_it_is_reached(t: &Rig) {
        only_if(!expects_no_result(), "the driver's commands wait for events");
        // Native code has no queue of this context.
        let t = &Rig::new(&[t.device]);
        gate::with_gate(t, |gate, open| {
            let held = stamp(t, t.queue, &[gate]);
            // SYCL asks for this without waiting.
            let early = optional_info(*held, OfProfile::COMMAND_SUBMIT);
            let meanwhile = end_of(*stamp(t, *t.new_queue(QueueFlags::empty()), &[]));
            open();
            let end = end_of(*held);
            let [queued, submitted, start] =
                [OfProfile::COMMAND_QUEUED, OfProfile::COMMAND_SUBMIT, OfProfile::COMMAND_START]
                    .map(|moment| info(*held, moment));
            assert_eq!((early, queued, start), (Some(submitted), submitted, end));
            assert!(submitted <= meanwhile && meanwhile <= end, "{submitted} {meanwhile} {end}");
        });
    }

    #[needs(Results, Rur)]
    fn its_queued_and_submit_times_lie_between_earlier_work_and_its_end_on_any_queue(t: &Rig) {
        only_if(!expects_no_result(), "the driver's commands have times");
        only_if_undisguised();
        let cell = t.buffer(&[0u32]);
        for queue in t.each_kind_of_queue() {
            for is_busy in [false, true] {
                let earlier = end_of(*stamp(t, *queue, &[]));
                let _busy = is_busy.then(|| t.store_slowly(*queue, *cell, 1));
                let event = stamp(t, *queue, &[]);
                // SYCL asks for this without waiting.
                let early = info(*event, OfProfile::COMMAND_SUBMIT);
                let end = end_of(*event);
                let [queued, submitted] = [OfProfile::COMMAND_QUEUED, OfProfile::COMMAND_SUBMIT]
                    .map(|it| info(*event, it));
                let (times, flags) =
                    ([1, earlier, queued, submitted, end], info(*queue, OfQueue::FLAGS));
                assert!(
                    times.is_sorted() && early == submitted,
                    "{times:?}, {early} with {flags:?}"
                );
            }
        }
    }

    #[needs(Results)]
    fn one_that_blocks_returns_after_earlier_work_with_a_time_of_the_devices_clock(t: &Rig) {
        t.require(OfDevice::TIMESTAMP_RECORDING_SUPPORT_EXP);
        t.require_timer();
        let now = || output(|out| urDeviceGetGlobalTimestamps(t.device, out, null_mut()));
        let (cell, before) = (t.buffer(&[0u32]), now());
        let busy = t.store_slowly(t.queue, *cell, 1);
        let event =
            create(|out| urEnqueueTimestampRecordingExp(t.queue, Bool::TRUE, 0, null(), out));
        assert!(is_complete(*busy) && is_complete(*event));
        let times = [before, info(*event, OfProfile::COMMAND_END), now()];
        assert!(times.is_sorted(), "before, the timestamp and after are {times:?}");
    }
);
