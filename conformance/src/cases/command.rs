//! What holds for every command.

use super::*;

type Enqueue<'a> = &'a dyn Fn(u32, *const EventHandle, *mut EventHandle) -> Status;
type Visit<'a> = &'a dyn Fn(Command, Enqueue);

/// Visits each call, which lacks its wait list and its event.
macro_rules! commands {
    ($visit:ident: $($command:ident $function:ident($($argument:expr),*);)*) => {$(
        $visit(Command::$command, &|waits, list, out| $function($($argument,)* waits, list, out));
    )*};
}

unsafe fn plain_commands(t: &Rig, visit: Visit) {
    let (kernel, a, b) = (t.kernel(c"scale"), t.buffer(&[0u32; 4]), t.buffer(&[0u32; 4]));
    let (q, no, host, at, all) =
        (t.queue, Bool::FALSE, unused(), origin([0; 3]), region([4, 2, 1]));
    for style in STYLES {
        let launch = t.launch(*kernel, &[1], args![*a, 1, 1]).style(style);
        visit(Command::KERNEL_LAUNCH, &|waits, list, out| launch.raw(waits, list, out));
    }
    commands! { visit:
        EVENTS_WAIT urEnqueueEventsWait(q);
        EVENTS_WAIT_WITH_BARRIER urEnqueueEventsWaitWithBarrier(q);
        EVENTS_WAIT_WITH_BARRIER urEnqueueEventsWaitWithBarrierExt(q, null());
        MEM_BUFFER_READ urEnqueueMemBufferRead(q, *a, no, 0, 4, host);
        MEM_BUFFER_WRITE urEnqueueMemBufferWrite(q, *a, no, 0, 4, host);
        MEM_BUFFER_COPY urEnqueueMemBufferCopy(q, *a, *b, 0, 0, 4);
        MEM_BUFFER_FILL urEnqueueMemBufferFill(q, *a, host, 4, 0, 8);
        MEM_BUFFER_READ_RECT urEnqueueMemBufferReadRect(q, *a, no, at, at, all, 8, 16, 8, 16, host);
        MEM_BUFFER_WRITE_RECT urEnqueueMemBufferWriteRect(q, *a, no, at, at, all, 8, 16, 8, 16, host);
        MEM_BUFFER_COPY_RECT urEnqueueMemBufferCopyRect(q, *a, *b, at, at, all, 8, 16, 8, 16);
    }
    let mapped = std::cell::Cell::new(null_mut());
    let map = |waits, list, out| {
        urEnqueueMemBufferMap(q, *a, no, MapFlags::WRITE, 0, 4, waits, list, out, mapped.as_ptr())
    };
    visit(Command::MEM_BUFFER_MAP, &map);
    if mapped.get().is_null() {
        map(0, null(), null_mut()).ok();
    }
    let unmapped = std::cell::Cell::new(false);
    let unmap = |waits, list, out| {
        let status = urEnqueueMemUnmap(q, *a, mapped.get(), waits, list, out);
        unmapped.set(status.code == Code::SUCCESS);
        status
    };
    visit(Command::MEM_UNMAP, &unmap);
    if !unmapped.get() {
        unmap(0, null(), null_mut()).ok();
    }
    t.finish();
}

unsafe fn usm_commands(t: &Rig, visit: Visit) {
    let usm = t.usm_of(UsmType::SHARED, &[0u8; 128]);
    let (q, no, host, a, b) = (t.queue, Bool::FALSE, unused(), usm.start, usm.at(64));
    commands! { visit:
        USM_MEMCPY urEnqueueUSMMemcpy(q, no, a, b, 4);
        USM_FILL urEnqueueUSMFill(q, a, 4, host, 8);
        USM_FILL urEnqueueUSMFill(q, a, 3, source(&[1u8, 2, 3]), 9);
        USM_PREFETCH urEnqueueUSMPrefetch(q, a, 4, UsmMigrationFlags::HOST_TO_DEVICE);
    }
    if t.fills_2d() {
        commands! { visit: USM_FILL_2D urEnqueueUSMFill2D(q, a, 8, 2, host, 4, 3); }
    }
    if info(t.context, OfContext::USM_MEMCPY2D_SUPPORT).get() {
        commands! { visit: USM_MEMCPY_2D urEnqueueUSMMemcpy2D(q, no, a, 8, b, 6, 4, 3); }
    }
}

unsafe fn image_commands(t: &Rig, visit: Visit) {
    let [a, b] = [[0u32; 4]; 2].map(|pixels| t.image(RGBA8, image_2d(2, 2), &pixels));
    let (q, no, host, at, all) =
        (t.queue, Bool::FALSE, unused(), origin([0; 3]), region([2, 2, 1]));
    commands! { visit:
        MEM_IMAGE_READ urEnqueueMemImageRead(q, *a, no, at, all, 0, 0, host);
        MEM_IMAGE_WRITE urEnqueueMemImageWrite(q, *a, no, at, all, 0, 0, host);
        MEM_IMAGE_COPY urEnqueueMemImageCopy(q, *a, *b, at, at, all);
    }
    t.finish();
}

unsafe fn global_commands(t: &Rig, visit: Visit) {
    t.require(OfDevice::GLOBAL_VARIABLE_SUPPORT);
    let (program, name) = (t.program(spirv!("globals")), c"table".as_ptr());
    let (q, no, host) = (t.queue, Bool::FALSE, unused());
    commands! { visit:
        DEVICE_GLOBAL_VARIABLE_READ urEnqueueDeviceGlobalVariableRead(q, program, name, no, 4, 0, host);
        DEVICE_GLOBAL_VARIABLE_WRITE urEnqueueDeviceGlobalVariableWrite(q, program, name, no, 4, 0, host);
    }
    t.finish();
}

unsafe fn check_waiting(t: &Rig, commands: unsafe fn(&Rig, Visit)) {
    let (other, cell) = (t.new_queue(QueueFlags::empty()), t.buffer(&[0u32]));
    commands(t, &|command, enqueue| {
        let done = create(|out| urEnqueueEventsWait(*other, 0, null(), out));
        let busy = t.store_slowly(*other, *cell, 1);
        // A CPU driver may run queued work on the thread that waits. The slow kernel must have
        // another thread by then, or it would hide a command that does not wait for it.
        std::thread::sleep(std::time::Duration::from_millis(3));
        let event = create(|out| enqueue(2, [*done, *busy].as_ptr(), out));
        wait(&[*event]);
        assert!(is_complete(*busy), "{command:?} ended before its wait list");
    });
}

unsafe fn check_events(t: &Rig, commands: unsafe fn(&Rig, Visit)) {
    commands(t, &|command, enqueue| {
        let event = create(|out| enqueue(0, null(), out));
        assert_eq!(info(*event, OfEvent::COMMAND_TYPE), command);
        assert_eq!(info(*event, OfEvent::COMMAND_QUEUE), t.queue, "{command:?}");
        wait(&[*event]);
        assert!(is_complete(*event), "{command:?}");
    });
}

cases!(
    #[needs(Results)]
    fn launches_markers_and_buffer_commands_wait_for_another_queue(t: &Rig) {
        check_waiting(t, plain_commands);
    }

    #[needs(Results)]
    fn usm_commands_wait_for_another_queue(t: &Rig) {
        check_waiting(t, usm_commands);
    }

    #[needs(Results)]
    fn image_commands_wait_for_another_queue(t: &Rig) {
        check_waiting(t, image_commands);
    }

    #[needs(Results)]
    fn commands_on_globals_wait_for_another_queue(t: &Rig) {
        check_waiting(t, global_commands);
    }

    fn events_of_launches_markers_and_buffer_commands_name_them(t: &Rig) {
        check_events(t, plain_commands);
    }

    fn events_of_usm_commands_name_them(t: &Rig) {
        check_events(t, usm_commands);
    }

    fn events_of_image_commands_name_them(t: &Rig) {
        check_events(t, image_commands);
    }

    #[needs(Checks)]
    fn a_missing_wait_list_or_event_is_refused(t: &Rig) {
        for commands in [plain_commands, usm_commands] {
            commands(t, &|_, enqueue| {
                enqueue(1, null(), null_mut()).is(Code::INVALID_EVENT_WAIT_LIST);
                enqueue(1, &EventHandle::NULL, null_mut()).is(Code::INVALID_EVENT_WAIT_LIST);
            });
        }
    }

    #[needs(Rur)]
    fn an_empty_wait_list_may_have_any_address(t: &Rig) {
        plain_commands(t, &|_, enqueue| enqueue(0, std::ptr::dangling(), null_mut()).ok());
    }
);
