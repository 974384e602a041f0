use super::*;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

type Action = Box<dyn FnOnce(EventHandle, ExecutionInfo) + Send>;

unsafe extern "C" fn act(event: EventHandle, status: ExecutionInfo, action: *mut c_void) {
    Box::from_raw(action.cast::<Action>())(event, status);
}

/// The callback sends what `observe` makes of its arguments.
unsafe fn on<T: Send + 'static>(
    event: EventHandle,
    status: ExecutionInfo,
    sender: &Sender<T>,
    observe: impl FnOnce(EventHandle, ExecutionInfo) -> T + Send + 'static,
) {
    only_if(!expects_no_result(), "the driver's work ends with no wait");
    let sender = sender.clone();
    let action: Action =
        Box::new(move |event, status| sender.send(observe(event, status)).unwrap());
    urEventSetCallback(
        event,
        status,
        EventCallback(Some(act)),
        Box::into_raw(Box::new(action)).cast(),
    )
    .ok();
}

const PATIENCE: Duration = Duration::from_secs(20);

cases!(
    fn it_knows_its_context_and_counts_references(t: &Rig) {
        let event = t.marker(t.queue);
        wait(&[*event]);
        assert_eq!(info(*event, OfEvent::CONTEXT), t.context);
        check_counting(*event);
    }

    #[needs(Results)]
    fn it_is_complete_only_when_the_result_is_there(t: &Rig) {
        let cell = t.usm_of(UsmType::HOST, &[0u32]);
        let busy = t.store_slowly(t.queue, &cell, 5);
        eventually("the event completed without a wait", || is_complete(*busy));
        assert_eq!(cell.start.cast::<u32>().read_volatile(), 5);
    }

    #[needs(Results)]
    fn one_wait_covers_events_of_two_contexts(t: &Rig) {
        let (other, cell) = (Rig::new(&[t.device]), t.buffer(&[0u32]));
        let (quick, busy) = (t.marker(other.queue), t.store_slowly(t.queue, *cell, 1));
        wait(&[*quick, *busy]);
        assert!(is_complete(*quick) && is_complete(*busy));
    }

    #[needs(Results)]
    fn profiled_times_are_in_order_and_in_nanoseconds(t: &Rig) {
        let (queue, cell) = (t.new_queue(QueueFlags::PROFILING_ENABLE), t.buffer(&[0u32]));
        let started = Instant::now();
        let events = [1, 2].map(|value| t.store_slowly(*queue, *cell, value));
        wait(&[*events[1]]);
        let most = started.elapsed();
        let [first, second] = events.each_ref().map(|event| {
            [
                OfProfile::COMMAND_QUEUED,
                OfProfile::COMMAND_SUBMIT,
                OfProfile::COMMAND_START,
                OfProfile::COMMAND_END,
            ]
            .map(|moment| optional_info(**event, moment))
        });
        assert!(first.iter().flatten().is_sorted(), "the times are {first:?}");
        assert!(first[3] <= second[2], "{second:?} began before {first:?} ended");
        let took = Duration::from_nanos(first[3].unwrap() - first[2].unwrap());
        assert!((Duration::from_millis(1)..most).contains(&took), "{took:?} of {most:?}");
    }

    #[needs(Results)]
    fn profiled_times_are_on_the_devices_clock(t: &Rig) {
        let (queue, cell) = (t.new_queue(QueueFlags::PROFILING_ENABLE), t.buffer(&[0u32]));
        let now = |out| urDeviceGetGlobalTimestamps(t.device, out, null_mut());
        t.require_timer();
        let (before, event) = (output(now), t.store_slowly(*queue, *cell, 1));
        wait(&[*event]);
        let times = [before, info(*event, OfProfile::COMMAND_START), output(now)];
        assert!(times.is_sorted(), "before, start and after are {times:?}");
    }

    fn there_are_no_times_without_profiling(t: &Rig) {
        let event = t.marker(t.queue);
        wait(&[*event]);
        ProfilingInfo::COMMAND_END
            .ask(*event, 8, unused(), null_mut())
            .is(Code::PROFILING_INFO_NOT_AVAILABLE);
        ProfilingInfo::COMMAND_QUEUED
            .ask(*event, 8, null_mut(), null_mut())
            .is(Code::PROFILING_INFO_NOT_AVAILABLE);
    }

    #[needs(Results)]
    fn a_callback_comes_after_the_result_though_the_event_is_released(t: &Rig) {
        let (cell, (sender, receiver)) = (t.usm_of(UsmType::HOST, &[0u32]), channel());
        let address = cell.start.expose_provenance();
        let busy = t.store_slowly(t.queue, &cell, 5);
        on(*busy, ExecutionInfo::COMPLETE, &sender, move |_, _| {
            (address as *const u32).read_volatile()
        });
        drop(busy);
        assert_eq!(receiver.recv_timeout(PATIENCE), Ok(5));
    }

    fn callbacks_for_each_status_run_on_an_event_that_has_ended(t: &Rig) {
        let (event, (sender, receiver)) = (t.marker(t.queue), channel());
        wait(&[*event]);
        for status in [ExecutionInfo::SUBMITTED, ExecutionInfo::RUNNING, ExecutionInfo::COMPLETE] {
            on(*event, status, &sender, |event, status| (event, status));
            assert_eq!(receiver.recv_timeout(PATIENCE), Ok((*event, status)));
        }
    }

    #[needs(Results, Rur)]
    fn a_callback_may_make_blocking_calls(t: &Rig) {
        let (cell, (sender, receiver)) = (t.buffer(&[0u32]), channel());
        let (queue, buffer, busy) = (t.queue, *cell, t.store_slowly(t.queue, *cell, 5));
        on(*busy, ExecutionInfo::COMPLETE, &sender, move |event, _| {
            let mut seen = [0u32];
            enqueue!(urEnqueueMemBufferRead(queue, buffer, Bool::TRUE, 0, 4, target(&mut seen)))
                .ok();
            (is_complete(event), seen)
        });
        assert_eq!(receiver.recv_timeout(PATIENCE), Ok((true, [5])));
    }

    #[needs(Checks)]
    fn a_callback_needs_a_function_and_a_status_to_come(t: &Rig) {
        let event = t.marker(t.queue);
        let set = |status, function| {
            urEventSetCallback(*event, status, EventCallback(function), null_mut())
        };
        set(ExecutionInfo::COMPLETE, None).is(Code::INVALID_NULL_POINTER);
        set(ExecutionInfo::QUEUED, Some(act)).is(Code::UNSUPPORTED_ENUMERATION);
        set(ExecutionInfo(9), Some(act)).is(Code::INVALID_ENUMERATION);
    }
);
