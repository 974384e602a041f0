//! Holds work back with an event of the driver's own, so that a missed wait shows on any machine.

use super::*;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::channel;
use std::time::Duration;

/// Time enough for a command that does not wait to end.
const CLOSED: Duration = Duration::from_millis(15);
/// A call may block until its wait list has ended.
const CLOSED_IF_BLOCKING: Duration = Duration::from_millis(200);

/// Calls `work` with an event that has not ended, and what opens it.
pub unsafe fn with_gate(t: &Rig, work: impl FnOnce(EventHandle, &(dyn Fn() + Sync))) {
    if t.backend() == Backend::LEVEL_ZERO {
        let gate = ze::Gate::new(t);
        return work(gate.event()[0], &|| gate.open());
    }
    only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL or Level Zero");
    let new: unsafe extern "C" fn(usize, *mut i32) -> usize = native::opencl("clCreateUserEvent");
    let set: unsafe extern "C" fn(usize, i32) -> i32 = native::opencl("clSetUserEventStatus");
    let raw = new(output(|out| urContextGetNativeHandle(t.context, out)), null_mut());
    let owned = EventNativeProperties { isNativeHandleOwned: Bool::TRUE, ..Default::default() };
    let event = create(|out| urEventCreateWithNativeHandle(raw, t.context, &owned, out));
    work(*event, &|| assert_eq!(set(raw, 0), 0, "clSetUserEventStatus"));
}

/// Whether the command that `enqueue` gives ends only after the event that it is to wait for, which
/// is that of a fill on `other`.
pub unsafe fn waits(
    t: &Rig,
    other: QueueHandle,
    enqueue: impl FnOnce(EventHandle) -> Owned<EventHandle>,
) -> bool {
    let (cell, is_open, mut has_waited) = (t.buffer(&[0u8]), &AtomicBool::new(false), false);
    with_gate(t, |gate, open| {
        let pattern = source(&[1u8]);
        let held =
            create(|out| urEnqueueMemBufferFill(other, *cell, pattern, 1, 0, 1, 1, &gate, out));
        let (enqueued, is_enqueued) = channel();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                _ = is_enqueued.recv_timeout(CLOSED_IF_BLOCKING);
                std::thread::sleep(CLOSED);
                is_open.store(true, SeqCst);
                open();
                // Only now, since the flush of Intel's OpenCL adapter waits for the work.
                urQueueFlush(other).ok();
            });
            let event = enqueue(*held);
            _ = enqueued.send(());
            wait(&[*event]);
            has_waited = is_open.load(SeqCst);
        });
        wait(&[*held]);
    });
    has_waited
}
