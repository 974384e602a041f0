//! The events that recorded commands wait for and signal.

use super::gate::with_gate;
use super::*;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const SIGNALS: Place = Place { after: &[], waits: &[], signals: true };

fn waiting(events: &[EventHandle]) -> Place<'_> {
    Place { waits: events, ..Place::default() }
}

unsafe fn require_updates(t: &Rig) {
    let offered = info(t.device, OfDevice::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP);
    require(offered.contains(DeviceCommandBufferUpdateCapabilityFlags::EVENTS), "update of events");
}

/// Whether `event` is still incomplete a moment later.
unsafe fn is_held(event: EventHandle) -> bool {
    std::thread::sleep(std::time::Duration::from_millis(15));
    !is_complete(event)
}

cases!(
    #[needs(Results, Rur)]
    fn a_copy_and_a_fill_of_no_bytes_still_wait_and_signal(t: &Rig) {
        for queue in t.each_kind_of_queue() {
            let (cell, other, commands) =
                (t.usm(&[0u32]), t.usm(&[9u32]), t.commands(Shape::default()));
            let args = args![&cell, 5, 1_000_000];
            let first = commands.launch(*t.kernel(c"store_slowly"), &[1], args, after(&[]));
            let copy = append!(
                commands,
                Place { after: &[first.point], ..SIGNALS },
                urCommandBufferAppendUSMMemcpyExp(cell.start, other.start, 0)
            );
            let fill = append!(
                commands,
                waiting(&[copy.event()]),
                urCommandBufferAppendUSMFillExp(cell.start, source(&[7u32]), 4, 0)
            );
            commands.launch(*t.kernel(c"scale"), &[1], args![&cell, 2, 1], after(&[fill.point]));
            commands.finalize();
            commands.run(*queue);
            assert_eq!(cell.read::<u32>(), [11]);
        }
    }

    #[needs(Results)]
    fn a_commands_event_stands_for_its_latest_run(t: &Rig) {
        for queue in t.each_kind_of_queue() {
            let (kernel, cell, commands) =
                (t.kernel(c"scale"), t.buffer(&[1u32]), t.commands(IN_ORDER));
            let launch = commands.launch(*kernel, &[1], args![*cell, 2, 0], SIGNALS);
            commands.finalize();
            check_counting(launch.event());
            assert_eq!(info(launch.event(), OfEvent::COMMAND_TYPE), Command::KERNEL_LAUNCH);
            assert_eq!(info(launch.event(), OfEvent::CONTEXT), t.context);
            commands.status(*queue).ok();
            wait(&[launch.event()]);
            assert_eq!(t.read::<u32>(*cell), [2]);
            let mut found = [0u32];
            with_gate(t, |gate, open| {
                let (whole, to) = (commands.submit(*queue, &[gate]), target(&mut found));
                let read = create(|out| {
                    urEnqueueMemBufferRead(
                        t.queue,
                        *cell,
                        Bool::FALSE,
                        0,
                        4,
                        to,
                        1,
                        &launch.event(),
                        out,
                    )
                });
                let are_held = [is_held(*read), !is_complete(launch.event())];
                open();
                wait(&[*read, *whole]);
                assert_eq!(are_held, [true; 2]);
            });
            assert_eq!(found, [4]);
        }
    }

    #[needs(Results)]
    fn a_command_waits_for_one_of_another_buffer_at_every_run(t: &Rig) {
        let (slowly, scale) = (t.kernel(c"store_slowly"), t.kernel(c"scale"));
        let (cell, other) = (t.buffer(&[0u32]), t.new_queue(QueueFlags::empty()));
        let [first, second] = [(); 2].map(|()| t.commands(Shape::default()));
        let stored = first.launch(*slowly, &[1], args![*cell, 4, 3_000_000], SIGNALS);
        let events = [stored.event()];
        let doubled = second.launch(
            *scale,
            &[1],
            args![*cell, 2, 0],
            Place { signals: true, ..waiting(&events) },
        );
        second.launch(*scale, &[1], args![*cell, 1, 1], waiting(&[doubled.event()]));
        [&first, &second].into_iter().for_each(|commands| commands.finalize());
        for queue in t.each_kind_of_queue() {
            first.status(*other).ok();
            second.run(*queue);
            assert_eq!(t.read::<u32>(*cell), [9]);
        }
    }

    #[needs(Results)]
    fn the_events_that_a_command_waits_for_and_signals_are_replaced(t: &Rig) {
        require_updates(t);
        let (kernel, cell, commands) =
            (t.kernel(c"scale"), t.buffer(&[1u32]), t.commands(UPDATABLE));
        let past = t.marker(t.queue);
        let launch = commands.launch(
            *kernel,
            &[1],
            args![*cell, 2, 0],
            Place { waits: &[*past], ..SIGNALS },
        );
        drop(past);
        commands.finalize();
        commands.run(t.queue);
        urCommandBufferUpdateWaitEventsExp(launch.handle, 0, null())
            .is(Code::INVALID_EVENT_WAIT_LIST);
        let new = create(|out| urCommandBufferUpdateSignalEventExp(launch.handle, out));
        with_gate(t, |gate, open| {
            urCommandBufferUpdateWaitEventsExp(launch.handle, 1, &gate).ok();
            commands.status(t.queue).ok();
            let seen = [is_held(*new), is_complete(launch.event())];
            open();
            wait(&[*new]);
            assert_eq!(seen, [true; 2]);
            drop(commands);
        });
        assert!(is_complete(*new));
        assert_eq!(t.read::<u32>(*cell), [4]);
    }

    #[needs(Results)]
    fn a_callback_on_a_commands_event_gets_that_handle(t: &Rig) {
        static SEEN: AtomicUsize = AtomicUsize::new(0);
        extern "C" fn note(event: EventHandle, _: ExecutionInfo, _: *mut c_void) {
            SEEN.store(event.0.addr(), SeqCst);
        }
        let (cells, commands) = ([0, 1].map(|it: u32| t.buffer(&[it])), t.commands(IN_ORDER));
        let copy = commands.copy(*cells[0], *cells[1], 4, SIGNALS);
        commands.finalize();
        commands.run(t.queue);
        SEEN.store(0, SeqCst);
        urEventSetCallback(
            copy.event(),
            ExecutionInfo::COMPLETE,
            EventCallback(Some(note)),
            null_mut(),
        )
        .ok();
        eventually("the callback gets the handle", || SEEN.load(SeqCst) == copy.event().0.addr());
    }

    #[needs(Rur)]
    fn the_event_of_a_command_that_was_never_submitted_is_complete(t: &Rig) {
        let cells = [0, 1].map(|it: u32| t.buffer(&[it]));
        let [first, second] = [(); 2].map(|()| t.commands(IN_ORDER));
        let copy = first.copy(*cells[0], *cells[1], 4, SIGNALS);
        let event = copy.event();
        second.copy(*cells[1], *cells[0], 4, waiting(&[event]));
        second.finalize();
        assert!(is_complete(event));
        urEventWait(1, &event).ok();
        urEnqueueEventsWait(t.queue, 1, &event, null_mut()).ok();
        second.run(t.queue);
        urEventGetNativeHandle(event, unused())
            .is(Code::INVALID_EVENT)
            .naming("not been submitted");
    }
);
