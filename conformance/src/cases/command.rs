//! What holds for every command.

use super::*;

pub type Enqueue<'a> = &'a dyn Fn(u32, *const EventHandle, *mut EventHandle) -> Status;
pub type Visit<'a> = &'a dyn Fn(Command, Enqueue);

/// Visits each call, which lacks its wait list and its event.
macro_rules! commands {
    ($visit:ident: $($command:ident $function:ident($($argument:expr),*);)*) => {$(
        $visit(Command::$command, &|waits, list, out| $function($($argument,)* waits, list, out));
    )*};
}

pub unsafe fn plain_commands(t: &Rig, q: QueueHandle, visit: Visit) {
    let (kernel, a, b) = (t.kernel(c"scale"), t.buffer(&[0u32; 4]), t.buffer(&[0u32; 4]));
    let (no, host, at, all) = (Bool::FALSE, unused(), origin([0; 3]), region([4, 2, 1]));
    for style in STYLES {
        let launch = t.launch(*kernel, &[1], args![*a, 1, 1]).on(q).style(style);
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

pub unsafe fn usm_commands(t: &Rig, q: QueueHandle, visit: Visit) {
    let usm = t.usm_of(t.preferring(UsmType::SHARED), &[0u8; 128]);
    let (no, host, a, b) = (Bool::FALSE, unused(), usm.start, usm.at(64));
    commands! { visit:
        USM_MEMCPY urEnqueueUSMMemcpy(q, no, a, b, 4);
        USM_FILL urEnqueueUSMFill(q, a, 4, host, 8);
        USM_PREFETCH urEnqueueUSMPrefetch(q, a, 4, UsmMigrationFlags::HOST_TO_DEVICE);
    }
    if is_rur() {
        commands! { visit: USM_FILL urEnqueueUSMFill(q, a, 3, source(&[1u8, 2, 3]), 9); }
    }
    if t.fills_2d() {
        commands! { visit: USM_FILL_2D urEnqueueUSMFill2D(q, a, 8, 2, host, 4, 3); }
    }
    if info(t.context, OfContext::USM_MEMCPY2D_SUPPORT).get() {
        commands! { visit: USM_MEMCPY_2D urEnqueueUSMMemcpy2D(q, no, a, 8, b, 6, 4, 3); }
    }
}

/// Copies so long that an adapter may give them to another engine.
pub unsafe fn long_commands(t: &Rig, q: QueueHandle, visit: Visit) {
    const SIZE: usize = 1 << 18;
    let mut bytes = vec![0u8; SIZE];
    let (buffer, usm) = (t.buffer(&bytes), t.usm(&bytes));
    let (no, host) = (Bool::FALSE, target(&mut bytes));
    commands! { visit:
        MEM_BUFFER_READ urEnqueueMemBufferRead(q, *buffer, no, 0, SIZE, host);
        MEM_BUFFER_WRITE urEnqueueMemBufferWrite(q, *buffer, no, 0, SIZE, host);
        USM_MEMCPY urEnqueueUSMMemcpy(q, no, usm.start, host, SIZE);
        USM_MEMCPY urEnqueueUSMMemcpy(q, no, host, usm.start, SIZE);
    }
}

pub unsafe fn image_commands(t: &Rig, q: QueueHandle, visit: Visit) {
    let [a, b] = [[0u32; 4]; 2].map(|pixels| t.image(RGBA8, image_2d(2, 2), &pixels));
    let (no, host, at, all) = (Bool::FALSE, unused(), origin([0; 3]), region([2, 2, 1]));
    commands! { visit:
        MEM_IMAGE_READ urEnqueueMemImageRead(q, *a, no, at, all, 0, 0, host);
        MEM_IMAGE_WRITE urEnqueueMemImageWrite(q, *a, no, at, all, 0, 0, host);
        MEM_IMAGE_COPY urEnqueueMemImageCopy(q, *a, *b, at, at, all);
    }
    t.finish();
}

unsafe fn global_commands(t: &Rig, q: QueueHandle, visit: Visit) {
    t.require(OfDevice::GLOBAL_VARIABLE_SUPPORT);
    let (program, name) = (t.program(spirv!("globals")), c"table".as_ptr());
    let (no, host) = (Bool::FALSE, unused());
    commands! { visit:
        DEVICE_GLOBAL_VARIABLE_READ urEnqueueDeviceGlobalVariableRead(q, program, name, no, 4, 0, host);
        DEVICE_GLOBAL_VARIABLE_WRITE urEnqueueDeviceGlobalVariableWrite(q, program, name, no, 4, 0, host);
    }
    t.finish();
}

pub unsafe fn task_commands(t: &Rig, q: QueueHandle, visit: Visit) {
    extern "C" fn task(_: *mut c_void) {}
    extern "C" fn native(_: QueueHandle, _: *mut c_void) {}
    t.require(OfDevice::ENQUEUE_HOST_TASK_SUPPORT_EXP);
    t.require(OfDevice::ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP);
    t.require(OfDevice::TIMESTAMP_RECORDING_SUPPORT_EXP);
    let task = ExpHostTaskFunction(Some(task));
    let native = ExpEnqueueNativeCommandFunction(Some(native));
    commands! { visit:
        HOST_TASK_EXP urEnqueueHostTaskExp(q, task, null_mut(), null());
        ENQUEUE_NATIVE_EXP urEnqueueNativeCommandExp(q, native, null_mut(), 0, null(), null());
        TIMESTAMP_RECORDING_EXP urEnqueueTimestampRecordingExp(q, Bool::FALSE);
    }
}

unsafe fn check_waiting(t: &Rig, commands: unsafe fn(&Rig, QueueHandle, Visit)) {
    only_if(!expects_no_result(), "the driver's commands wait for events");
    let other = t.new_queue(QueueFlags::empty());
    commands(t, t.queue, &|command, enqueue| {
        let done = t.marker(*other);
        let after = |held| create(|out| enqueue(2, [*done, held].as_ptr(), out));
        assert!(gate::waits(t, *other, after), "{command:?} ended before its wait list");
    });
}

unsafe fn check_events(t: &Rig, commands: unsafe fn(&Rig, QueueHandle, Visit)) {
    commands(t, t.queue, &|command, enqueue| {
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
    fn long_copies_wait_for_another_queue(t: &Rig) {
        check_waiting(t, long_commands);
    }

    #[needs(Results, Rur)]
    fn every_piece_of_an_odd_fill_or_a_2d_copy_waits_out_of_order(t: &Rig) {
        require(info(t.context, OfContext::USM_MEMCPY2D_SUPPORT).get(), "2D copy");
        let queue = t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (from, to, pattern) = (t.usm(&[0u32; 3000]), t.usm(&[0u32; 4]), noise(12, 1));
        let (start, size) = (from.start, from.size);
        // The kernel writes the fill's last bytes, and later the copy's last row.
        let busy = t.store_slowly(*queue, from.at(size - 4), 1);
        let filled = create(|out| {
            urEnqueueUSMFill(*queue, start, 12, source(&pattern), size, 1, &*busy, out)
        });
        wait(&[*filled]);
        assert_same(&from.read(), &pattern.repeat(1000), "the filled memory");
        let busy = t.store_slowly(*queue, from.at(3 * 12), 7);
        let copied = create(|out| {
            urEnqueueUSMMemcpy2D(*queue, Bool::FALSE, to.start, 4, start, 12, 4, 4, 1, &*busy, out)
        });
        wait(&[*copied]);
        assert_eq!(to.read::<u32>()[3], 7);
    }

    #[needs(Results)]
    fn image_commands_wait_for_another_queue(t: &Rig) {
        check_waiting(t, image_commands);
    }

    #[needs(Results)]
    fn commands_on_globals_wait_for_another_queue(t: &Rig) {
        check_waiting(t, global_commands);
    }

    #[needs(Results)]
    fn host_tasks_native_commands_and_timestamps_wait_for_another_queue(t: &Rig) {
        check_waiting(t, task_commands);
    }

    fn events_of_host_tasks_native_commands_and_timestamps_name_them(t: &Rig) {
        check_events(t, task_commands);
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
            commands(t, t.queue, &|_, enqueue| {
                enqueue(1, null(), null_mut()).is(Code::INVALID_EVENT_WAIT_LIST);
                enqueue(1, &EventHandle::NULL, null_mut()).is(Code::INVALID_EVENT_WAIT_LIST);
            });
        }
    }

    #[needs(Rur, NoLayers)]
    fn an_empty_wait_list_may_have_any_address(t: &Rig) {
        plain_commands(t, t.queue, &|_, enqueue| enqueue(0, std::ptr::dangling(), null_mut()).ok());
    }
);
