//! No command passes a barrier on a queue that is out of order.

use super::command::*;
use super::host_task::ORDERS;
use super::*;

/// What stands between a command and earlier work that is held back.
#[derive(Clone, Copy, Debug)]
enum Barriers {
    /// A barrier whose wait list has that work.
    Listing,
    /// A barrier with no wait list. The command has one, whose event has ended.
    Plain,
    /// A barrier with no wait list, and then one that lists an event which has ended.
    PlainThenListing,
}

unsafe fn check(t: &Rig, commands: unsafe fn(&Rig, QueueHandle, Visit)) {
    only_if(!expects_no_result(), "the driver's commands wait for events");
    let [other, queue] = ORDERS.map(|flags| t.new_queue(flags));
    let (cell, ended) = (t.buffer(&[0u8]), t.marker(*other));
    wait(&[*ended]);
    let barrier = |list: &[EventHandle]| {
        let (count, list) = counted_list(list);
        urEnqueueEventsWaitWithBarrier(*queue, count, list, null_mut()).ok();
    };
    for barriers in [Barriers::Listing, Barriers::Plain, Barriers::PlainThenListing] {
        commands(t, *queue, &|command, enqueue| {
            let has_waited = gate::waits(t, *other, |held| {
                let one = source(&[1u8]);
                urEnqueueMemBufferFill(*queue, *cell, one, 1, 0, 1, 1, &held, null_mut()).ok();
                match barriers {
                    Barriers::Listing => barrier(&[held]),
                    Barriers::Plain => barrier(&[]),
                    Barriers::PlainThenListing => {
                        [&[][..], &[*ended]].into_iter().for_each(barrier)
                    }
                }
                create(|out| match barriers {
                    Barriers::Plain => enqueue(1, &*ended, out),
                    _ => enqueue(0, null(), out),
                })
            });
            assert!(has_waited, "{command:?} passed the barriers {barriers:?}");
            urQueueFinish(*queue).ok();
        });
    }
}

/// Commands for which a runtime may have no work to give to the driver.
unsafe fn idle_commands(t: &Rig, queue: QueueHandle, visit: Visit) {
    let (kernel, usm) = (t.kernel(c"scale"), t.usm_of(t.preferring(UsmType::SHARED), &[0u32]));
    let launch = t.launch(*kernel, &[0], args![&usm, 1, 1]).on(queue);
    visit(Command::KERNEL_LAUNCH, &|waits, list, out| launch.raw(waits, list, out));
    let advice = UsmAdviceFlags::DEFAULT;
    visit(Command::USM_ADVISE, &|_, _, out| urEnqueueUSMAdvise(queue, usm.start, 4, advice, out));
}

unsafe fn ordered_commands(t: &Rig, queue: QueueHandle, visit: Visit) {
    t.require(OfDevice::ASYNC_USM_ALLOCATIONS_SUPPORT_EXP);
    let (pool, memory) = (UsmPoolHandle::NULL, std::cell::Cell::new(null_mut()));
    visit(Command::ENQUEUE_USM_DEVICE_ALLOC_EXP, &|waits, list, out| {
        urEnqueueUSMDeviceAllocExp(queue, pool, 64, null(), waits, list, memory.as_ptr(), out)
    });
    visit(Command::ENQUEUE_USM_FREE_EXP, &|waits, list, out| {
        urEnqueueUSMFreeExp(queue, pool, memory.get(), waits, list, out)
    });
}

unsafe fn graph_commands(t: &Rig, queue: QueueHandle, visit: Visit) {
    let (kernel, number) = (t.kernel(c"scale"), t.buffer(&[0u32]));
    for launches in [0, 1] {
        let commands = t.commands(IN_ORDER);
        for _ in 0..launches {
            commands.launch(*kernel, &[1], args![*number, 1, 1], Place::default());
        }
        commands.finalize();
        visit(Command::ENQUEUE_COMMAND_BUFFER_EXP, &|waits, list, out| {
            urEnqueueCommandBufferExp(queue, *commands.buffer, waits, list, out)
        });
    }
}

cases!(
    #[needs(Results)]
    fn no_launch_marker_barrier_or_buffer_command_passes_it(t: &Rig) {
        check(t, plain_commands);
    }

    #[needs(Results)]
    fn no_usm_command_passes_it(t: &Rig) {
        check(t, usm_commands);
    }

    #[needs(Results)]
    fn no_long_copy_passes_it(t: &Rig) {
        check(t, long_commands);
    }

    #[needs(Results)]
    fn no_image_command_passes_it(t: &Rig) {
        check(t, image_commands);
    }

    #[needs(Results)]
    fn no_host_task_native_command_or_timestamp_passes_it(t: &Rig) {
        check(t, task_commands);
    }

    #[needs(Results, Rur)]
    fn no_empty_launch_or_advice_passes_it(t: &Rig) {
        check(t, idle_commands);
    }

    #[needs(Results)]
    fn no_allocation_or_free_in_queue_order_passes_it(t: &Rig) {
        check(t, ordered_commands);
    }

    #[needs(Results)]
    fn no_command_buffer_passes_it(t: &Rig) {
        check(t, graph_commands);
    }

    #[needs(Results)]
    fn a_host_task_behind_it_sees_the_results_from_before_it(t: &Rig) {
        let (queue, cell) = (t.new_queue(ORDERS[1]), t.usm_of(UsmType::HOST, &[0u32]));
        let (_busy, mut seen) = (t.store_slowly(*queue, &cell, 5), 0);
        enqueue!(urEnqueueEventsWaitWithBarrier(*queue)).ok();
        host_task::host_task(t, *queue, &[], || seen = cell.start.cast::<u32>().read_volatile());
        urQueueFinish(*queue).ok();
        assert_eq!(seen, 5);
    }

    // The call has no wait list, so SYCL can express the dependencies of advice in no other way.
    #[needs(Results, Rur)]
    fn advice_needs_none_to_follow_its_queues_earlier_work(t: &Rig) {
        only_if(!expects_no_result(), "the driver's commands wait for events");
        let usm = t.usm_of(t.preferring(UsmType::SHARED), &[0u32]);
        for flags in ORDERS {
            let queue = t.new_queue(flags);
            for advice in [UsmAdviceFlags::DEFAULT, UsmAdviceFlags::SET_READ_MOSTLY] {
                let has_waited = gate::waits(t, t.queue, |held| {
                    let one = source(&[1u8]);
                    urEnqueueUSMFill(*queue, usm.start, 1, one, 1, 1, &held, null_mut()).ok();
                    create(|out| urEnqueueUSMAdvise(*queue, usm.start, 4, advice, out))
                });
                assert!(has_waited, "{advice:?} on a queue with {flags:?}");
            }
        }
    }
);
