//! Queues that capture their commands into graphs, and the graphs' runs.

use super::host_task::ORDERS;
use super::*;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// Appends `digit` to the decimal number in `cell`.
unsafe fn append(
    t: &Rig,
    queue: QueueHandle,
    cell: MemHandle,
    digit: u32,
    after: &[EventHandle],
) -> Owned<EventHandle> {
    t.launch(*t.kernel(c"scale"), &[1], args![cell, 10, digit]).on(queue).after(after).submit()
}

unsafe fn copy(
    queue: QueueHandle,
    from: MemHandle,
    to: MemHandle,
    after: &[EventHandle],
) -> Owned<EventHandle> {
    let (count, first) = (after.len() as u32, after.first().map_or(null(), std::ptr::from_ref));
    create(|out| urEnqueueMemBufferCopy(queue, from, to, 0, 0, 4, count, first, out))
}

unsafe extern "C" fn count(counter: *mut c_void) {
    (*counter.cast::<AtomicU32>()).fetch_add(1, SeqCst);
}

cases!(
    #[needs(Results)]
    fn nothing_runs_until_the_graph_does_and_then_all_in_order_each_time(t: &Rig) {
        let (kernel, cell, mut seen) = (t.kernel(c"scale"), t.buffer(&[0u32]), [0u32]);
        let (queue, host) = (t.new_queue(QueueFlags::empty()), target(&mut seen));
        let graph = t.capture(*queue, || {
            assert!(is_capturing(*queue) && !is_capturing(t.queue));
            // The second launch is like the first, and wants no event.
            for (digit, style) in (1..).zip(STYLES).chain([(3, STYLES[0]), (3, STYLES[1])]) {
                t.launch(*kernel, &[1], args![*cell, 10, digit])
                    .style(style)
                    .on(*queue)
                    .status()
                    .ok();
            }
            enqueue!(urEnqueueMemBufferRead(*queue, *cell, Bool::FALSE, 0, 4, host)).ok();
        });
        assert!(!is_capturing(*queue) && !graph.is_empty());
        urQueueFinish(*queue).ok();
        assert_eq!(t.read::<u32>(*cell), [0]);
        let executable = graph.instantiate();
        for (flags, expected) in ORDERS.into_iter().zip([1233, 12_331_233]) {
            executable.run(*t.new_queue(flags));
            assert_eq!(host.cast::<u32>().read_volatile(), expected, "with {flags:?}");
        }
    }

    #[needs(Results)]
    fn usm_commands_keep_the_pattern_of_their_call_and_read_memory_when_they_run(t: &Rig) {
        let (queue, from, to) =
            (t.new_queue(QueueFlags::empty()), t.usm(&[0u32; 2]), t.usm(&[0u32; 2]));
        let mut pattern = [7u32];
        let graph = t.capture(*queue, || {
            enqueue!(urEnqueueUSMFill(*queue, from.start, 4, target(&mut pattern), 4)).ok();
            target(&mut pattern).cast::<u32>().write_volatile(8);
            enqueue!(urEnqueueUSMMemcpy(*queue, Bool::FALSE, to.start, from.start, 8)).ok();
        });
        t.copy(from.at(4), source(&[9u32]), 4);
        graph.instantiate().run(*queue);
        assert_eq!(to.read::<u32>(), [7, 9]);
    }

    #[needs(Results)]
    fn events_and_barriers_order_the_commands_of_an_out_of_order_queue(t: &Rig) {
        let queue = t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (queue, cells) = (*queue, [0u32; 12].map(|zero| t.buffer(&[zero])));
        let graph = t.capture(queue, || {
            let slow = t.store_slowly(queue, *cells[0], 1);
            append(t, queue, *cells[0], 2, &[*slow]);
            // So many that the barrier becomes a command.
            cells[2..].iter().for_each(|cell| _ = append(t, queue, **cell, 5, &[]));
            enqueue!(urEnqueueEventsWaitWithBarrier(queue)).ok();
            append(t, queue, *cells[0], 3, &[]);
            t.store_slowly(queue, *cells[1], 4);
            let all = t.marker(queue);
            _ = [0, 1].map(|at| append(t, queue, *cells[at], 6, &[*all]));
        });
        graph.instantiate().run(queue);
        assert_eq!([0, 1, 11].map(|at| t.read::<u32>(*cells[at])[0]), [1236, 46, 5]);
    }

    #[needs(Results)]
    fn a_queue_that_waits_for_a_captured_event_is_captured_until_the_end(t: &Rig) {
        for flags in ORDERS {
            let [first, fork, runner] =
                [QueueFlags::empty(), flags, flags].map(|it| t.new_queue(it));
            let (cell, other) = (t.buffer(&[0u32]), t.buffer(&[0u32]));
            let graph = t.capture(*first, || {
                let slow = t.store_slowly(*first, *cell, 1);
                assert_eq!(info(*slow, OfEvent::COMMAND_TYPE), Command::KERNEL_LAUNCH);
                assert!(!is_capturing(*fork));
                let copied = copy(*fork, *cell, *other, &[*slow]);
                let graph_of = |queue| output(|out| urQueueGetGraphExp(queue, out));
                assert!(is_capturing(*fork) && graph_of(*fork) == graph_of(*first));
                let last =
                    append(t, *fork, *other, 2, &[*copied][..usize::from(!flags.is_empty())]);
                copy(*first, *other, *cell, &[*last]);
                append(t, *first, *cell, 3, &[]);
            });
            assert!(!is_capturing(*fork));
            assert_eq!(t.read::<u32>(*other), [0]);
            graph.instantiate().run(*runner);
            assert_eq!(t.read::<u32>(*cell), [123], "with {flags:?}");
        }
    }

    #[needs(Results)]
    fn a_run_waits_for_its_wait_list_even_if_the_graph_is_empty(t: &Rig) {
        only_if(!expects_no_result(), "the driver's commands wait for events");
        let (other, cell) = (t.new_queue(QueueFlags::empty()), t.buffer(&[0u32]));
        let graphs = [t.new_graph(), t.capture(*other, || _ = append(t, *other, *cell, 1, &[]))];
        assert_eq!(graphs.each_ref().map(|graph| graph.is_empty()), [true, false]);
        for executable in graphs.each_ref().map(|graph| graph.instantiate()) {
            assert!(gate::waits(t, *other, |held| {
                let event = create(|out| urEnqueueGraphExp(t.queue, executable.0, 1, &held, out));
                assert_eq!(info(*event, OfEvent::COMMAND_TYPE), Command::ENQUEUE_GRAPH_EXP);
                event
            }));
        }
    }

    #[needs(Results, Rur)]
    fn a_captured_command_waits_for_an_ordinary_event(t: &Rig) {
        only_if(!expects_no_result(), "the driver's commands wait for events");
        let [other, queue] = [QueueFlags::empty(); 2].map(|flags| t.new_queue(flags));
        let (cell, mut kept) = (t.buffer(&[0u32]), None);
        assert!(gate::waits(t, *other, |held| {
            let graph = t.capture(*queue, || _ = append(t, *queue, *cell, 1, &[held]));
            kept.insert((graph.instantiate(), graph)).0.submit(*queue)
        }));
    }

    #[needs(Results, Rur)]
    fn a_further_capture_adds_to_the_graph_and_not_to_its_earlier_copies(t: &Rig) {
        let (graph, cell) = (t.new_graph(), t.buffer(&[0u32]));
        let queue = t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        graph.capture(*queue, || _ = t.store_slowly(*queue, *cell, 1));
        let short = graph.instantiate();
        graph.capture(*queue, || _ = append(t, *queue, *cell, 2, &[]));
        for (executable, expected) in [(short, 1), (graph.instantiate(), 12)] {
            executable.run(*queue);
            assert_eq!(t.read::<u32>(*cell), [expected]);
        }
    }

    #[needs(Results, Rur)]
    fn a_graph_and_a_command_buffer_are_captured_as_copies(t: &Rig) {
        let (queue, cell) = (t.new_queue(QueueFlags::PROFILING_ENABLE), t.buffer(&[0u32]));
        let (queue, cell, kernel) = (*queue, *cell, t.kernel(c"scale"));
        let inner = t.capture(queue, || _ = [2, 3].map(|digit| append(t, queue, cell, digit, &[])));
        let commands = t.commands(Shape::default());
        commands.launch(*kernel, &[1], args![cell, 10, 4], Place::default());
        commands.finalize();
        let outer = t.capture(queue, || {
            t.store_slowly(queue, cell, 1);
            inner.instantiate().submit(queue);
            enqueue!(urEnqueueCommandBufferExp(queue, *commands.buffer)).ok();
            inner.instantiate().submit(queue);
        });
        drop((inner, commands));
        assert_eq!(t.read::<u32>(cell), [0]);
        outer.instantiate().run(queue);
        assert_eq!(t.read::<u32>(cell), [123_423]);
        outer.instantiate().run(*t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE));
        assert_eq!(t.read::<u32>(cell), [123_423]);
    }

    #[needs(Results)]
    fn a_host_task_runs_at_each_run(t: &Rig) {
        t.require(OfDevice::ENQUEUE_HOST_TASK_SUPPORT_EXP);
        only_if(!expects_no_result(), "the driver's commands wait for events");
        let (queue, runs) = (t.new_queue(QueueFlags::empty()), AtomicU32::new(0));
        let (task, data) = (ExpHostTaskFunction(Some(count)), runs.as_ptr().cast());
        let graph =
            t.capture(*queue, || enqueue!(urEnqueueHostTaskExp(*queue, task, data, null())).ok());
        let executable = graph.instantiate();
        (0..3).for_each(|_| _ = executable.submit(*queue));
        urQueueFinish(*queue).ok();
        assert_eq!(runs.load(SeqCst), 3);
    }

    fn ids_grow_and_each_callback_runs_once_when_its_graph_is_destroyed(t: &Rig) {
        let (calls, graphs) = (AtomicU32::new(0), [t.new_graph(), t.new_graph()]);
        let ids = graphs.each_ref().map(|graph| output(|out| urGraphGetIdExp(graph.0, out)));
        assert!(ids[0] < ids[1], "{ids:?}");
        let [first, second] = graphs;
        for graph in [&first, &first, &second] {
            let callback = ExpGraphDestructionCallback(Some(count));
            urGraphSetDestructionCallbackExp(graph.0, callback, calls.as_ptr().cast()).ok();
        }
        assert_eq!(calls.load(SeqCst), 0);
        drop(first);
        assert_eq!(calls.load(SeqCst), 2);
        if is_rur() {
            // A copy may still run host tasks whose data the callback frees.
            let copy = second.instantiate();
            drop(second);
            assert_eq!(calls.load(SeqCst), 2);
            drop(copy);
            assert_eq!(calls.load(SeqCst), 3);
        }
    }

    #[needs(Rur)]
    fn the_dump_has_each_call_and_its_dependencies(t: &Rig) {
        let (queue, cell) = (t.new_queue(QueueFlags::empty()), t.buffer(&[0u32]));
        let graph = t.capture(*queue, || {
            enqueue!(urEnqueueMemBufferFill(*queue, *cell, source(&[1u32]), 4, 0, 4)).ok();
            append(t, *queue, *cell, 1, &[]);
        });
        let path = std::env::temp_dir().join(format!("rur-graph-{}.dot", std::process::id()));
        let name = CString::new(path.as_os_str().as_encoded_bytes()).unwrap();
        urGraphDumpContentsExp(graph.0, name.as_ptr()).ok();
        let dump = std::fs::read_to_string(&path).unwrap();
        urGraphDumpContentsExp(graph.0, name.as_ptr()).ok();
        std::fs::write(&path, "my notes").unwrap();
        urGraphDumpContentsExp(graph.0, name.as_ptr())
            .is(Code::UNKNOWN)
            .naming("will not overwrite");
        assert_eq!(std::fs::read_to_string(&path).unwrap(), "my notes");
        std::fs::remove_file(path).unwrap();
        let id = output(|out| urGraphGetIdExp(graph.0, out));
        let nodes = "    0 [label=\"mem_buffer_fill of 4 bytes\"];\n    1 [label=\"kernel_launch scale [1]\"];\n";
        assert_eq!(dump, format!("digraph graph_{id} {{\n{nodes}    0 -> 1;\n}}\n"));
        urGraphDumpContentsExp(graph.0, c"/dev/null/graph".as_ptr())
            .is(Code::UNKNOWN)
            .naming("/dev/null/graph");
    }
);
