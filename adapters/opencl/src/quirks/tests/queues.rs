use super::*;
use crate::quirks::{Completion, downloads::Downloads};
use rur_adapter_common::recording::{Recorded, Recording};
use rur_adapter_common::sync::timeout::poll_for;
use std::sync::Arc;
use std::time::Duration;
use ur_api::adapter::Links;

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
            let event = command(&queue, |next| unsafe {
                let run = Some(read_first as unsafe extern "C" fn(_));
                enqueue!(
                    api(),
                    next,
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
        assert!(marker.notify(CL_COMPLETE, told, |told, status| _ = told.send(status)).is_ok());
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
    let barrier = command(&queue, |it| it.barrier());
    barrier.wait().unwrap();
    let queued = barrier.profiling_info(CL_PROFILING_COMMAND_QUEUED);
    assert_eq!(queued.unwrap() == 0, has(Quirk::UntimedMarkers));
}

/// Whether a marker that waits for nothing ends while the command that `hold` adds is pending.
fn marker_passes(hold: impl FnOnce(&crate::driver::ClQueue, &ClEvent)) -> Option<bool> {
    let bare = Bare::new();
    passes(&bare, hold, |queue| {
        let done = UserEvent::new(bare.handle()).unwrap().event().try_clone().unwrap();
        command_after(queue, &[&done], |it| it.marker())
    })
}

/// A driver may offer out-of-order queues and still run them in order, as NVIDIA's does.
fn reorders_commands() -> bool {
    let bare = Bare::new();
    let fill = |queue: &_, after: &[&ClEvent]| {
        command_after(queue, after, |it| it.fill_buffer((&bare.buffer(&[0; 4]), 0), &[1], 4))
    };
    passes(&bare, |queue, gate| _ = fill(queue, &[gate]), |queue| fill(queue, &[])) == Some(true)
}

fn passes(
    bare: &Bare,
    hold: impl FnOnce(&crate::driver::ClQueue, &ClEvent),
    follow: impl FnOnce(&crate::driver::ClQueue) -> ClEvent,
) -> Option<bool> {
    let queue = bare.queue(device(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).ok()?;
    let gate = UserEvent::new(bare.handle()).unwrap();
    hold(&queue, gate.event());
    let later = follow(&queue);
    queue.flush().unwrap();
    let passes = poll_for(|| Duration::from_millis(500), || later.status().unwrap() == CL_COMPLETE);
    drop(gate);
    queue.finish().unwrap();
    // Its release could cost the driver a worker.
    std::mem::forget(queue);
    Some(passes)
}

/// The conformance suite shows rur's answer to these two.
#[test]
fn markers_wait_for_all() {
    let passes = marker_passes(|queue, gate| _ = command_after(queue, &[gate], |it| it.marker()));
    assert_eq!(passes == Some(false) && reorders_commands(), has(Quirk::MarkersWaitForAll));
}

#[test]
fn leaky_barriers() {
    let passes = marker_passes(|queue, gate| _ = command_after(queue, &[gate], |it| it.barrier()));
    // PoCL's markers wait for everything, and only its other commands pass.
    let leaks = has(Quirk::LeakyBarriers) && !has(Quirk::MarkersWaitForAll);
    assert!(passes.is_none_or(|passes| passes == leaks));
}

/// On such a driver, the conformance suite shows the remedy.
#[test]
fn early_uploads() {
    // The fault shows behind a running kernel, and not behind a user event.
    const SLOW: &str = "kernel void slow(global uint *cell) {
        uint state = *cell + 1;
        for (uint round = 0; round < 20000000; round++) state ^= (state << 13) + (state >> 17);
        *cell = 7 + (state == 0 && *cell);
    }";
    let (bare, mut relay, mut found) = (Bare::new(), 0u32, 0u32);
    let (first, second) = (bare.buffer(&[0; 4]), bare.buffer(&[0; 4]));
    let (queue, relay) = (bare.queue(device(), 0).unwrap(), (&raw mut relay).cast::<u32>());
    let kernel = crate::driver::ClKernel::new(&bare.build(SLOW), c"slow").unwrap();
    let (kernel, cell) = (kernel.raw(), first.raw());
    // SAFETY: the handles are live, each side has 4 bytes, and the wait comes before they go.
    let is_stale = |_turn| unsafe {
        relay.write(0);
        call!(api(), clSetKernelArg(kernel, 0, 8, (&raw const cell).cast())).unwrap();
        command(&queue, |it| {
            enqueue!(api(), it, clEnqueueNDRangeKernel(kernel, 1, null(), &1, null()))
        });
        queue.flush().unwrap();
        command(&queue, |it| it.read_buffer((&first, 0), relay.cast(), 4));
        command(&queue, |it| it.write_buffer(relay.cast(), (&second, 0), 4));
        command(&queue, |it| it.read_buffer((&second, 0), (&raw mut found).cast(), 4));
        queue.finish().unwrap();
        found != 7
    };
    // The first turn, which brings the buffers to the device, may hide it too.
    assert_eq!((0..2).any(is_stale), has(Quirk::EarlyUploads));
}

#[test]
fn only_an_upload_from_a_pending_downloads_bytes_waits() {
    Bare::new().held_marker(|gate, marker| {
        let (pending, event) = (Downloads::default(), marker.try_clone().unwrap());
        pending.note(
            100..200,
            Arc::new(Completion { event, company: crate::quirks::Company::Anybody }),
        );
        let waits = [0..100, 200..300, 199..201].map(|source| pending.may_write(&source));
        // SAFETY: it is a live user event.
        unsafe { call!(api(), clSetUserEventStatus(gate.raw(), CL_COMPLETE)) }.unwrap();
        marker.wait().unwrap();
        assert_eq!((waits, pending.may_write(&(100..200))), ([false, false, true], false));
    });
}
