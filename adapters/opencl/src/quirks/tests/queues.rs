use super::*;
use rur_adapter_common::recording::{Recorded, Recording};
use std::time::Duration;
use ur_api::adapter::{Event as _, Links};

/// The hang takes too long to provoke. It needs a waiting thread that works, so that is watched.
#[test]
fn lost_waiters() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    static WORKER: AtomicU64 = AtomicU64::new(0);
    fn this_thread() -> u64 {
        // SAFETY: it has no conditions.
        unsafe { libc::pthread_self() }
    }
    extern "C" fn note_thread(_: *mut c_void) {
        WORKER.store(this_thread(), Relaxed);
    }
    let flags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let queue = Queue::create(&context(), device(), flags, None).unwrap();
    queue.submitters.note_this_thread();
    assert!(!queue.submitters.must_wait_aside());
    let elsewhere = std::thread::scope(|it| it.spawn(|| queue.submitters.must_wait_aside()).join());
    assert_eq!(elsewhere.unwrap(), has(Quirk::LostWaiters));
    std::thread::scope(|scope| _ = scope.spawn(|| queue.submitters.note_this_thread()));
    assert_eq!(queue.submitters.must_wait_aside(), has(Quirk::LostWaiters));

    let bare = Bare::new();
    let queue = bare.queue(device(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).unwrap();
    for round in (0..200).filter(|_| has(Quirk::LostWaiters)) {
        // SAFETY: the function has no arguments.
        let event = command(&queue, |slot| unsafe {
            let (run, none) = (Some(note_thread as unsafe extern "C" fn(_)), null_mut());
            enqueue!(api(), slot, clEnqueueNativeKernel(run, none, 0, 0, null(), null_mut()))
        });
        if round % 2 == 0 { event.wait_on_shared_queue(device()) } else { event.poll() }.unwrap();
        assert!(![0, this_thread()].contains(&WORKER.swap(0, Relaxed)));
    }
}

#[test]
fn lost_workers() {
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| release_queues_of(device())))
    });
}

#[test]
fn lost_workers_of_a_sub_device() {
    use rur_adapter_common::patience::persistently;
    let Ok(mut parts) = crate::Device::partition(device(), &Partition::Equally(1)) else { return };
    let part = parts[0].downgrade();
    release_queues_of(&parts.swap_remove(0));
    assert!(persistently(true, || !part.is_alive()), "a queue is kept for ever");
}

/// The bare driver would keep the lost worker for the other tests, so only rur is tried.
fn release_queues_of(device: &ur_api::Object<crate::Device>) {
    use crate::driver::ClEvent;
    let context = Context::create(&[device]).unwrap();
    // SAFETY: there is no host memory.
    let buffer = unsafe { Mem::buffer(&context, MemFlags::READ_WRITE, 64, null_mut()) }.unwrap();
    let flags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let order =
        Order { after: &[], blocking: false, wants_event: true, command: Command::MEM_BUFFER_FILL };
    // More than the driver has workers. Nothing here lends it this thread.
    for round in 0..20 + 2 * std::thread::available_parallelism().unwrap().get() {
        let queue = Queue::create(&context, device, flags, None).unwrap();
        // One that native code has known ends in another way.
        if round % 4 >= 2 {
            queue.native().unwrap();
        }
        let work =
            Work::BufferFill { dst: At { buffer: &buffer, offset: 0 }, pattern: &[1], size: 64 };
        // SAFETY: the work has no addresses.
        let event = unsafe { Queue::enqueue(&queue, work, &order) }.unwrap().unwrap();
        let (ends, has_ended) = std::sync::mpsc::channel();
        let has_ended =
            || has_ended.recv_timeout(Duration::from_secs(20)).expect("a worker is left");
        // The worker still has the command while it calls back.
        let linger = |ends: std::sync::mpsc::Sender<()>| {
            _ = ends.send(());
            std::thread::sleep(Duration::from_millis(3));
        };
        let native = Native { handle: event.native().unwrap(), owned: false };
        // SAFETY: the event is live.
        let noted = unsafe { ClEvent::import(native) }.unwrap().notify(CL_COMPLETE, ends, linger);
        assert!(noted.is_ok());
        let is_busy = round % 2 == 0;
        if !is_busy {
            has_ended();
            event.status().unwrap();
        }
        drop((event, queue));
        if is_busy {
            has_ended();
        }
    }
}

/// A context's own queues are out of order too, and may be busy when it ends.
#[test]
fn lost_workers_of_a_context() {
    use crate::driver::ClEvent;
    use std::sync::mpsc::{Sender, channel};
    extern "C" fn nothing(_: *mut c_void) {}
    let order =
        Order { after: &[], blocking: false, wants_event: false, command: Command::EVENTS_WAIT };
    let rounds = 2 + 2 * std::thread::available_parallelism().unwrap().get();
    for _ in (0..rounds).filter(|_| has(Quirk::LostWorkers)) {
        let (context, (ends, has_ended)) = (context(), channel());
        let queue = Queue::create(&context, device(), QueueFlags::empty(), None).unwrap();
        let own = context.service_queue(&device().share()).unwrap();
        // SAFETY: the handles are live, the new events ours, and the function has no arguments.
        unsafe {
            let gate = ClEvent::adopt(create!(api(), clCreateUserEvent(context.raw())).unwrap());
            let (run, mut event) = (Some(nothing as unsafe extern "C" fn(_)), null_mut());
            let slot = Slot { queue: own, count: 1, after: &gate.raw(), event: &raw mut event };
            let none = null_mut();
            enqueue!(api(), slot, clEnqueueNativeKernel(run, none, 0, 0, null(), null_mut()))
                .unwrap();
            call!(api(), clFlush(own)).unwrap();
            let work = crate::Event::import(Native { handle: event as _, owned: true }, &context);
            let work = work.unwrap();
            Queue::enqueue(&queue, Work::Marker, &Order { after: &[&work], ..order }).unwrap();
            // The worker still has the command while it calls back.
            let linger = |ends: Sender<()>| {
                _ = ends.send(());
                std::thread::sleep(Duration::from_millis(3));
            };
            let event = ClEvent::import(Native { handle: event as _, owned: false }).unwrap();
            assert!(event.notify(CL_COMPLETE, ends, linger).is_ok());
            drop((event, work, queue, context));
            call!(api(), clSetUserEventStatus(gate.raw(), CL_COMPLETE)).unwrap();
        }
        has_ended.recv_timeout(Duration::from_secs(20)).expect("a worker is left");
    }
}

/// The benchmark shows the speed, and this the route.
#[test]
fn slow_fill() {
    const SIZE: usize = 1 << 20;
    let (buffer, mut bytes) = (buffer(SIZE), vec![0u8; SIZE]);
    let queue = Queue::create(buffer.context(), device(), QueueFlags::empty(), None).unwrap();
    let command = Command::MEM_BUFFER_FILL;
    let order = Order::<OpenCl> { after: &[], blocking: true, wants_event: true, command };
    // SAFETY: both commands block, and keep within the buffer and the bytes.
    let run = |work| unsafe { Queue::enqueue(&queue, work, &order) }.unwrap().unwrap();
    let start = || At { buffer: &buffer, offset: 0 };
    let fill = run(Work::BufferFill { dst: start(), pattern: &[1, 2, 3, 4], size: SIZE });
    run(Work::BufferRead { src: start(), dst: bytes.as_mut_ptr().cast(), size: SIZE });
    assert!(bytes == [1, 2, 3, 4].repeat(SIZE / 4));
    let route = fill.handle().info::<u64>(CL_EVENT_COMMAND_TYPE).unwrap();
    assert_eq!(route != CL_COMMAND_FILL_BUFFER.into(), has(Quirk::SlowFill));
}

/// `slow_fill` shows that rur passes such a driver no buffer.
#[test]
fn sub_buffers_in_native_kernels() {
    #[repr(C)]
    struct Arguments(*const c_void, *mut u8);
    unsafe extern "C" fn read_first(arguments: *mut c_void) {
        // SAFETY: the driver passes its copy of the arguments, with the buffer's address in it.
        unsafe {
            let Arguments(from, to) = arguments.cast::<Arguments>().read_unaligned();
            to.write(from.cast::<u8>().read());
        }
    }
    let is_right = survives("bare", &[], || {
        if device().native_kernels().unwrap().is_none() {
            return;
        }
        let (bare, mut seen) = (Bare::new(), 0);
        let whole = bare.buffer(&[[1; 4096], [2; 4096]].concat());
        let part = sub_buffer(&whole, 4096, 4096).unwrap();
        let queue = bare.queue(device(), 0).unwrap();
        for (buffer, first) in [(&part, 2), (&whole, 1)] {
            let mut arguments = Arguments(buffer.raw(), &raw mut seen);
            let (start, size) = ((&raw mut arguments).cast::<c_void>(), size_of::<Arguments>());
            let (buffer, mut place) = (buffer.raw(), start.cast_const());
            // SAFETY: the driver copies the arguments, and the wait comes before `seen` is read.
            let event = command(&queue, |slot| unsafe {
                let run = Some(read_first as unsafe extern "C" fn(_));
                enqueue!(
                    api(),
                    slot,
                    clEnqueueNativeKernel(run, start, size, 1, &buffer, &mut place)
                )
            });
            event.wait().unwrap();
            assert_eq!(seen, first);
        }
    });
    assert_eq!(!is_right, has(Quirk::SubBuffersInNativeKernels));
}

/// The conformance cases `host_task::` show rur's answer.
#[test]
fn untold_failures() {
    let bare = Bare::new();
    bare.held_marker(|gate, marker| {
        let (told, heard) = std::sync::mpsc::channel();
        assert!(marker.tell(CL_COMPLETE, told, |told, status| _ = told.send(status)).is_ok());
        // SAFETY: the event is live.
        unsafe { call!(api(), clSetUserEventStatus(gate.raw(), -1)) }.unwrap();
        // Only a driver that never calls back uses up its time.
        let seconds = if has(Quirk::UntoldFailures) { 1 } else { 600 };
        let status = heard.recv_timeout(std::time::Duration::from_secs(seconds));
        assert_eq!(!status.is_ok_and(|status| status < 0), has(Quirk::UntoldFailures));
    });
}

/// Whether a recording runs as the driver's command buffer on a queue with `flags`.
fn runs_as_list(flags: QueueFlags) -> bool {
    const CL_COMMAND_COMMAND_BUFFER: u64 = 0x12A8;
    let mem = buffer(8);
    let context = mem.context();
    let queue = Queue::create(context, device(), flags, None).unwrap();
    let mut recording = Recording::<OpenCl>::new(context);
    for after in [vec![], vec![0]] {
        let [src, dst] = [0, 4].map(|offset| At { buffer: &*mem, offset });
        let work = Recorded::new((context, device()), Work::BufferCopy { src, dst, size: 4 });
        recording.push(work.unwrap(), Links::new(Command::MEM_BUFFER_COPY, after));
    }
    let command = Command::ENQUEUE_COMMAND_BUFFER_EXP;
    let order = Order { after: &[], blocking: false, wants_event: true, command };
    // SAFETY: the work has no addresses.
    let event = unsafe { recording.submit(&queue, &order) }.unwrap().unwrap();
    queue.finish().unwrap();
    let route = event.handle().info::<u64>(CL_EVENT_COMMAND_TYPE).unwrap();
    route == CL_COMMAND_COMMAND_BUFFER
}

fn has_fast_lists() -> bool {
    device().extensions.has("cl_khr_command_buffer") && !has(Quirk::SlowCommandBuffers)
}

#[test]
fn slow_command_buffers() {
    assert_eq!(runs_as_list(QueueFlags::empty()), has_fast_lists());
}

#[test]
fn slow_unordered_command_buffers() {
    let expected = has_fast_lists() && !has(Quirk::SlowUnorderedCommandBuffers);
    assert_eq!(runs_as_list(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE), expected);
}

/// The conformance cases `timestamp::` show rur's answer.
#[test]
fn untimed_markers() {
    let queue = Bare::new().queue(device(), CL_QUEUE_PROFILING_ENABLE).unwrap();
    // SAFETY: the slot's handles are live.
    let barrier =
        command(&queue, |slot| unsafe { enqueue!(api(), slot, clEnqueueBarrierWithWaitList()) });
    barrier.wait().unwrap();
    let end = barrier.profiling_info(CL_PROFILING_COMMAND_END);
    assert_eq!(end.unwrap() == 0, has(Quirk::UntimedMarkers));
}
