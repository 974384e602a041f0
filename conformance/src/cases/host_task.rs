//! The application's functions, in their place among a queue's commands.

use super::native::opencl;
use super::*;
use crate::harness::ze::Soft;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

pub const ORDERS: [QueueFlags; 2] =
    [QueueFlags::empty(), QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE];
const PATIENCE: Duration = Duration::from_secs(20);
/// Time enough for a command that does not wait to end.
pub const A_WHILE: Duration = Duration::from_millis(15);

/// What `task` borrows must last until it has run.
pub unsafe fn host_task<F: FnOnce()>(
    t: &Rig,
    queue: QueueHandle,
    after: &[EventHandle],
    task: F,
) -> Owned<EventHandle> {
    unsafe extern "C" fn run<F: FnOnce()>(task: *mut c_void) {
        Box::from_raw(task.cast::<F>())();
    }
    t.require(OfDevice::ENQUEUE_HOST_TASK_SUPPORT_EXP);
    only_if(!expects_no_result(), "the driver's commands wait for events");
    let (function, data) = (ExpHostTaskFunction(Some(run::<F>)), Box::into_raw(Box::new(task)));
    let (count, first) = (after.len() as u32, after.first().map_or(null(), std::ptr::from_ref));
    create(|out| urEnqueueHostTaskExp(queue, function, data.cast(), null(), count, first, out))
}

/// A task that has begun, and ends when the sender is dropped.
pub unsafe fn blocked(t: &Rig, queue: QueueHandle) -> (Owned<EventHandle>, Sender<()>) {
    let ((begins, has_begun), (holder, held)) = (channel(), channel::<()>());
    let event = host_task(t, queue, &[], move || {
        begins.send(()).unwrap();
        _ = held.recv();
    });
    urQueueFlush(queue).ok();
    has_begun.recv_timeout(PATIENCE).expect("the task began");
    (event, holder)
}

cases!(
    #[needs(Results)]
    fn it_sees_earlier_results_and_later_work_sees_its_own(t: &Rig) {
        let kernel = t.kernel(c"scale");
        for flags in ORDERS {
            let (queue, cell) = (t.new_queue(flags), t.usm_of(UsmType::HOST, &[0u32]));
            let busy = t.store_slowly(*queue, &cell, 4);
            let listed = usize::from(!flags.is_empty());
            let task = host_task(t, *queue, &[*busy][..listed], || {
                let seen = cell.start.cast::<u32>().read_volatile();
                std::thread::sleep(A_WHILE);
                cell.start.cast::<u32>().write_volatile(seen + 1);
            });
            let after = &[*task][..listed];
            t.launch(*kernel, &[1], args![&cell, 10, 2]).on(*queue).after(after).run();
            assert_eq!(cell.read::<u32>(), [52], "with {flags:?}");
        }
    }

    #[needs(Results)]
    fn many_run_once_each_and_in_order_before_the_queue_is_finished(t: &Rig) {
        let (next, misplaced) = (&AtomicU32::new(0), &AtomicU32::new(0));
        for place in 0..100 {
            host_task(t, t.queue, &[], move || {
                misplaced.fetch_add(u32::from(next.fetch_add(1, SeqCst) != place), SeqCst);
            });
        }
        t.finish();
        assert_eq!([next, misplaced].map(|it| it.load(SeqCst)), [100, 0]);
    }

    #[needs(Results)]
    fn its_event_and_its_queue_end_only_with_it(t: &Rig) {
        for flags in ORDERS.into_iter().chain(ORDERS.map(|it| it | QueueFlags::PROFILING_ENABLE)) {
            let queue = t.new_queue(flags);
            let (event, holder) = blocked(t, *queue);
            let later = t.marker(*queue);
            std::thread::sleep(A_WHILE);
            assert!(!is_complete(*event) && !is_complete(*later));
            assert_ne!(optional_info(*queue, OfQueue::EMPTY), Some(Bool::TRUE));
            drop(holder);
            wait(&[*later]);
            assert!(is_complete(*event));
        }
    }

    #[needs(Results, Rur)]
    fn those_that_block_hold_up_no_other_queues_task_and_no_callback(t: &Rig) {
        unsafe extern "C" fn tell(_: EventHandle, _: ExecutionInfo, sender: *mut c_void) {
            Box::from_raw(sender.cast::<Sender<()>>()).send(()).unwrap();
        }
        // More than a context keeps command lists for, and each queue is released at once.
        let (events, holders): (Vec<_>, Vec<_>) =
            (0..12).map(|_| blocked(t, *t.new_queue(QueueFlags::empty()))).unzip();
        let (sender, receiver) = channel::<()>();
        let (callback, data) = (EventCallback(Some(tell)), Box::into_raw(Box::new(sender)));
        let marker = t.marker(t.queue);
        urEventSetCallback(*marker, ExecutionInfo::COMPLETE, callback, data.cast()).ok();
        assert_eq!(receiver.recv_timeout(PATIENCE), Ok(()));
        drop(holders);
        events.iter().for_each(|event| wait(&[**event]));
    }

    #[needs(Results, Rur)]
    fn out_of_order_it_waits_for_no_earlier_task(t: &Rig) {
        // These drivers' markers wait for all earlier work, as OpenCL allows.
        let platform = info(t.platform, OfPlatform::NAME);
        let keeps_order =
            ["Portable Computing Language", "NVIDIA"].iter().any(|it| platform.contains(it));
        only_if(!keeps_order, "a marker with a wait list waits for no other work");
        let queue = t.new_queue(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let (first, holder) = blocked(t, *queue);
        let second = host_task(t, *queue, &[], move || drop(holder));
        wait(&[*first, *second]);
    }

    #[needs(Results, Rur)]
    fn it_runs_after_its_queue_and_context_are_released_and_may_make_calls(t: &Rig) {
        let (own, cell, (sender, receiver)) = (Rig::new(&[t.device]), t.buffer(&[7u32]), channel());
        let (_, holder) = blocked(&own, own.queue);
        host_task(&own, own.queue, &[], || sender.clone().send(t.read::<u32>(*cell)).unwrap());
        drop((own, holder));
        assert_eq!(receiver.recv_timeout(PATIENCE), Ok(vec![7]));
        urDeviceWaitExp(t.device).ok();
    }

    #[needs(Results, Rur, NoLayers)]
    fn memory_that_is_freed_before_it_ends_is_not_handed_out(t: &Rig) {
        only_if(std::env::var_os("RUR_USM_POOL").is_none(), "the pool has its default size");
        let t = Rig::new(&[t.device]);
        let take = || output(|out| t.try_alloc(UsmType::DEVICE, null(), 4096, out));
        let (memory, (task, holder)) = (take(), blocked(&t, t.queue));
        urUSMFree(t.context, memory).ok();
        assert_ne!(take(), memory);
        drop(holder);
        wait(&[*task]);
        assert_eq!(take(), memory);
    }

    #[needs(Results, Rur)]
    fn after_a_failed_event_it_does_not_run_and_later_work_ends(t: &Rig) {
        only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
        let new: unsafe extern "C" fn(usize, *mut i32) -> usize = opencl("clCreateUserEvent");
        let set: unsafe extern "C" fn(usize, i32) -> i32 = opencl("clSetUserEventStatus");
        // Without any runtime, a failed event stops an out-of-order queue of Intel's for ever.
        // The test driver may give it another vendor's name.
        let is_intels = info(t.platform, OfPlatform::VENDOR_NAME).contains("Intel")
            || std::env::var_os("RUR_TEST_OPENCL").is_some();
        for flags in ORDERS.into_iter().filter(|flags| flags.is_empty() || !is_intels) {
            let (t, runs) = (Rig::new(&[t.device]), &AtomicU32::new(0));
            let queue = t.new_queue(flags);
            let raw = new(output(|out| urContextGetNativeHandle(t.context, out)), null_mut());
            let owned =
                EventNativeProperties { isNativeHandleOwned: Bool::TRUE, ..Default::default() };
            let cause = create(|out| urEventCreateWithNativeHandle(raw, t.context, &owned, out));
            let task = host_task(&t, *queue, &[*cause], || _ = runs.fetch_add(1, SeqCst));
            assert_eq!(set(raw, -5), 0, "clSetUserEventStatus");
            let status = || info(*task, OfEvent::COMMAND_EXECUTION_STATUS);
            // Intel's CPU driver shows no command as failed.
            let ends = [EventStatus::ERROR, EventStatus::COMPLETE];
            eventually("the task's event ended", || ends.contains(&status()));
            wait(&[*host_task(&t, *queue, &[], || _ = runs.fetch_add(10, SeqCst))]);
            assert_eq!(runs.load(SeqCst), 10, "with {flags:?}");
        }
    }

    #[needs(Rur)]
    fn on_a_lost_device_it_does_not_run_and_no_wait_hangs() {
        let (soft, runs) = (Soft::start(""), &AtomicU32::new(0));
        let t = soft.rig();
        soft.set("hold=on");
        let task = host_task(&t, t.queue, &[], || _ = runs.fetch_add(1, SeqCst));
        soft.set("lose=now");
        urEventWait(1, &*task).is(Code::DEVICE_LOST);
        drop((task, t));
        // The task is the last to have the context.
        drop(soft);
        assert_eq!(runs.load(SeqCst), 0);
    }
);
