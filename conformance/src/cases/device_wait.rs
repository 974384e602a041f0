//! Waiting for all that a device has been given.

use super::host_task::{A_WHILE, ORDERS, host_task};
use super::native::Exchanged;
use super::*;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

/// Whether a wait for `device` lasts until an event has ended, behind which `enqueue` puts work.
unsafe fn waits(t: &Rig, device: DeviceHandle, enqueue: impl FnOnce(EventHandle)) -> bool {
    t.require(OfDevice::DEVICE_WAIT_SUPPORT_EXP);
    only_if(!expects_no_result(), "the driver's commands wait for events");
    let (is_open, mut has_waited) = (AtomicBool::new(false), false);
    gate::with_gate(t, |gate, open| {
        enqueue(gate);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                std::thread::sleep(A_WHILE);
                is_open.store(true, SeqCst);
                open();
            });
            urDeviceWaitExp(device).ok();
            has_waited = is_open.load(SeqCst);
        });
    });
    has_waited
}

unsafe fn hold(queue: QueueHandle, gate: EventHandle) {
    urEnqueueEventsWait(queue, 1, &gate, null_mut()).ok();
}

cases!(
    #[needs(Results)]
    fn the_results_of_every_queue_are_there(t: &Rig) {
        t.require(OfDevice::DEVICE_WAIT_SUPPORT_EXP);
        let work = ORDERS.map(|flags| {
            let (queue, cell) = (t.new_queue(flags), t.usm_of(UsmType::HOST, &[0u32]));
            (t.store_slowly(*queue, &cell, 5), cell, queue)
        });
        urDeviceWaitExp(t.device).ok();
        for (event, cell, _) in &work {
            assert_eq!(cell.start.cast::<u32>().read_volatile(), 5);
            assert!(is_complete(**event));
        }
    }

    #[needs(Results)]
    fn it_covers_another_context_and_a_queue_that_is_released(t: &Rig) {
        let other = &Rig::new(&[t.device]);
        assert!(waits(other, t.device, |gate| hold(other.queue, gate)));
        for flags in ORDERS {
            assert!(
                waits(other, t.device, |gate| hold(*other.new_queue(flags), gate)),
                "{flags:?}"
            );
        }
    }

    #[needs(Results, Rur)]
    fn it_covers_a_context_that_is_released(t: &Rig) {
        let (own, has_ended) = (Rig::new(&[t.device]), &AtomicBool::new(false));
        host_task(&own, own.queue, &[], move || {
            std::thread::sleep(A_WHILE);
            has_ended.store(true, SeqCst);
        });
        drop(own);
        urDeviceWaitExp(t.device).ok();
        assert!(has_ended.load(SeqCst));
    }

    #[needs(Results, Rur)]
    fn threads_release_busy_queues_of_tasks_and_timestamps_and_wait_for_the_device(t: &Rig) {
        let (cell, runs) = (t.buffer(&[0u32]), &AtomicU32::new(0));
        // What the device lacks must end the case on this thread.
        wait(&[*host_task(t, *t.new_queue(ORDERS[1]), &[], || ())]);
        let (cell, pattern) = (*cell, &[1u8]);
        let work = |byte: usize| {
            let mut last = t.marker(t.queue);
            for flags in ORDERS.repeat(8) {
                let queue = t.new_queue(flags);
                let task = host_task(t, *queue, &[*last], move || _ = runs.fetch_add(1, SeqCst));
                last = create(|out| {
                    urEnqueueMemBufferFill(
                        *queue,
                        cell,
                        source(pattern),
                        1,
                        byte,
                        1,
                        1,
                        &*task,
                        out,
                    )
                });
                create(|out| urEnqueueTimestampRecordingExp(*queue, Bool::FALSE, 0, null(), out));
            }
            drop(last);
            urDeviceWaitExp(t.device).ok();
        };
        std::thread::scope(|scope| (0..3).for_each(|byte| _ = scope.spawn(move || work(byte))));
        assert_eq!((runs.load(SeqCst), t.read::<u8>(cell)), (48, vec![1, 1, 1, 0]));
    }

    #[needs(Results, Rur)]
    fn it_covers_what_native_code_has_put_on_an_imported_queue(t: &Rig) {
        let t = &Rig::new(&[t.device]);
        let (owner, mut twin) = (t.new_queue(QueueFlags::empty()), None);
        assert!(waits(t, t.device, |gate| {
            let (queue, mut gate) = (twin.insert(owner.import(t, false)).export(t), gate.export(t));
            if t.backend() == Backend::LEVEL_ZERO {
                let (list, gate) = (ze_sys::ze_command_list_handle_t(queue as _), &raw mut gate);
                return ze::ze!(zeCommandListAppendWaitOnEvents(list, 1, gate.cast()));
            }
            let marker: unsafe extern "C" fn(usize, u32, *const usize, usize) -> i32 =
                native::opencl("clEnqueueMarkerWithWaitList");
            assert_eq!(marker(queue, 1, &gate, 0), 0, "clEnqueueMarkerWithWaitList");
        }));
    }

    #[needs(Results, Rur)]
    fn it_covers_the_devices_parts_and_not_their_siblings(t: &Rig) {
        let parts = partition::split(t);
        let part = &Rig::new(&[*parts[0]]);
        for is_released in [false, true] {
            let enqueue = |gate| match is_released {
                true => hold(*part.new_queue(QueueFlags::empty()), gate),
                false => hold(part.queue, gate),
            };
            assert!(waits(part, t.device, enqueue));
            assert!(waits(part, *parts[0], |gate| {
                enqueue(gate);
                // The gate opens only after this has returned.
                urDeviceWaitExp(*parts[1]).ok();
            }));
        }
    }
);
