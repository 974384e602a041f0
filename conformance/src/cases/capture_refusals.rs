//! What a capture refuses. A refusal changes nothing, and names its cause.

use super::*;
use crate::harness::ze::{Soft, queue_on};

/// What stands for oneAPI 2026.2's codes of a capture, which this release lacks.
const REFUSED: Code = Code::INVALID_OPERATION;

unsafe fn fill(
    queue: QueueHandle,
    cell: MemHandle,
    after: &[EventHandle],
    out: *mut EventHandle,
) -> Status {
    let (count, first) = (after.len() as u32, after.first().map_or(null(), std::ptr::from_ref));
    urEnqueueMemBufferFill(queue, cell, source(&[1u32]), 4, 0, 4, count, first, out)
}

cases!(
    #[needs(Rur, Results)]
    fn waits_maps_and_native_code_are_refused_and_the_capture_goes_on(t: &Rig) {
        extern "C" fn native(_: QueueHandle, _: *mut c_void) {
            unreachable!("a refused command's function is called");
        }
        let (queue, cell) = (t.new_queue(QueueFlags::empty()), t.buffer(&[0u32]));
        let (q, no, native) = (*queue, Bool::FALSE, ExpEnqueueNativeCommandFunction(Some(native)));
        let graph = t.capture(q, || {
            urQueueFinish(q).is(REFUSED).naming("a wait for the queue");
            enqueue!(urEnqueueMemBufferRead(q, *cell, Bool::TRUE, 0, 4, unused()))
                .is(REFUSED)
                .naming("blocks");
            urEnqueueMemBufferMap(
                q,
                *cell,
                no,
                MapFlags::READ,
                0,
                4,
                0,
                null(),
                null_mut(),
                unused(),
            )
            .is(REFUSED)
            .naming("a mapping");
            urEnqueueTimestampRecordingExp(q, no, 0, null(), unused())
                .is(REFUSED)
                .naming("timestamp");
            enqueue!(urEnqueueNativeCommandExp(q, native, null_mut(), 0, null(), null()))
                .is(REFUSED)
                .naming("native");
            urQueueGetNativeHandle(q, null_mut(), unused()).is(REFUSED).naming("native");
            urEnqueueUSMDeviceAllocExp(
                q,
                UsmPoolHandle::NULL,
                4,
                null(),
                0,
                null(),
                unused(),
                null_mut(),
            )
            .is(REFUSED)
            .naming("allocation");
            urQueueBeginGraphCaptureExp(q).is(Code::INVALID_OPERATION).naming("already");
            fill(q, *cell, &[], null_mut()).ok();
        });
        graph.instantiate().run(q);
        assert_eq!(t.read::<u32>(*cell), [1]);
    }

    #[needs(Rur, Results)]
    fn a_command_buffer_that_is_not_finalized_leaves_nothing_in_the_graph(t: &Rig) {
        let (queue, commands) = (t.new_queue(QueueFlags::empty()), t.commands(Shape::default()));
        let (held, holder) = super::host_task::blocked(t, t.queue);
        let graph = t.capture(*queue, || {
            urEnqueueCommandBufferExp(*queue, *commands.buffer, 1, &*held, null_mut())
                .is(Code::INVALID_OPERATION);
        });
        drop(holder);
        wait(&[*held]);
        assert!(graph.is_empty());
    }

    #[needs(Rur)]
    fn a_captured_event_is_of_no_use_outside_its_capture(t: &Rig) {
        let (queue, cell, graph) =
            (t.new_queue(QueueFlags::empty()), t.buffer(&[0u32]), t.new_graph());
        let mut event = None;
        graph.capture(*queue, || event = Some(create(|out| fill(*queue, *cell, &[], out))));
        let event = event.unwrap();
        assert_eq!(info(*event, OfEvent::COMMAND_QUEUE), *queue);
        check_counting(*event);
        let refused = |status: Status| status.is(REFUSED).naming("captured command");
        refused(urEventWait(1, &*event));
        refused(urEventGetNativeHandle(*event, unused()));
        refused(fill(*queue, *cell, &[*event], null_mut()));
        graph.capture(*queue, || refused(fill(*queue, *cell, &[*event], null_mut())));
        drop(graph);
        refused(fill(*queue, *cell, &[*event], null_mut()));
    }

    #[needs(Rur)]
    fn a_fork_that_is_not_joined_fails_the_capture_and_frees_its_queues(t: &Rig) {
        let ([first, fork], graph) =
            ([QueueFlags::empty(); 2].map(|it| t.new_queue(it)), t.new_graph());
        urQueueBeginCaptureIntoGraphExp(*first, graph.0).ok();
        urQueueBeginCaptureIntoGraphExp(*fork, graph.0).is(Code::INVALID_OPERATION);
        urEnqueueEventsWait(*fork, 1, &*t.marker(*first), null_mut()).ok();
        urQueueEndGraphCaptureExp(*fork, unused()).is(Code::INVALID_OPERATION).naming("begun");
        let mut given = graph.0;
        urQueueEndGraphCaptureExp(*first, &mut given).is(REFUSED).naming("each fork");
        assert!(given.is_null() && !is_capturing(*first) && !is_capturing(*fork));
        urGraphInstantiateGraphExp(graph.0, unused()).is(Code::INVALID_GRAPH);
        urGraphIsEmptyExp(graph.0, unused()).is(Code::INVALID_GRAPH);
    }

    #[needs(Rur)]
    fn two_captures_do_not_merge_and_a_refused_call_makes_no_fork(t: &Rig) {
        let [first, second] = [QueueFlags::empty(); 2].map(|flags| t.new_queue(flags));
        let other = Rig::new(&[t.device]);
        t.capture(*first, || {
            let event = t.marker(*first);
            t.capture(*second, || {
                urEnqueueEventsWait(*second, 1, &*event, null_mut()).is(REFUSED).naming("merge");
            });
            let code = if has_layers() { Code::INVALID_CONTEXT } else { REFUSED };
            urEnqueueEventsWait(other.queue, 1, &*event, null_mut()).is(code).naming("context");
            let code = if has_layers() { Code::INVALID_CONTEXT } else { Code::INVALID_MEM_OBJECT };
            fill(*second, *other.buffer(&[0u32]), &[*event], null_mut()).is(code);
            assert!(!is_capturing(*second) && !is_capturing(other.queue));
        });
    }

    #[needs(Rur)]
    fn the_end_of_the_graph_or_of_the_first_queue_ends_the_capture(t: &Rig) {
        let ([first, fork], graph) =
            ([QueueFlags::empty(); 2].map(|it| t.new_queue(it)), t.new_graph());
        urQueueBeginCaptureIntoGraphExp(*first, graph.0).ok();
        drop(graph);
        assert!(!is_capturing(*first));
        let graph = t.new_graph();
        urQueueBeginCaptureIntoGraphExp(*first, graph.0).ok();
        urEnqueueEventsWait(*fork, 1, &*t.marker(*first), null_mut()).ok();
        drop(first);
        assert!(!is_capturing(*fork));
    }

    #[needs(Rur)]
    fn a_refused_beginning_ties_a_graph_to_no_device() {
        let soft = Soft::start("device=A;device=B");
        let t = soft.rig();
        let (graph, far) = (t.new_graph(), queue_on(&t, soft.devices[1]));
        t.capture(t.queue, || {
            urQueueBeginCaptureIntoGraphExp(t.queue, graph.0).is(REFUSED).naming("already");
        });
        graph.capture(*far, || ());
    }

    #[needs(Checks)]
    fn a_queue_that_does_not_capture_has_no_graph_and_no_capture_to_end(t: &Rig) {
        let mut given = t.new_graph().0;
        urQueueGetGraphExp(t.queue, &mut given).is(Code::INVALID_OPERATION);
        assert!(given.is_null());
        urQueueEndGraphCaptureExp(t.queue, unused()).fails(REFUSED).naming("does not capture");
    }
);
