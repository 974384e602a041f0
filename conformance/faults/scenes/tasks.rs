//! The application's own functions among a queue's commands, and captured graphs.

use super::Stage;
use crate::prelude::*;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

static RUNS: AtomicU32 = AtomicU32::new(0);

extern "C" fn count(_: *mut c_void) {
    RUNS.fetch_add(1, SeqCst);
}

extern "C" fn nothing(_: QueueHandle, _: *mut c_void) {}

pub unsafe fn tasks(stage: &Stage) {
    let (set, runs) = (stage.open(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE), RUNS.load(SeqCst));
    let (task, native) = (ExpHostTaskFunction(Some(count)), Some(nothing as _));
    let first = made!(urEnqueueHostTaskExp(set.near, task, null_mut(), null(), 0, null()));
    let native = ExpEnqueueNativeCommandFunction(native);
    let second = made!(urEnqueueNativeCommandExp(
        set.far,
        native,
        null_mut(),
        0,
        null(),
        null(),
        1,
        &*first
    ));
    let stamp = made!(urEnqueueTimestampRecordingExp(set.near, Bool::FALSE, 1, &*second));
    must!(urDeviceWaitExp(stage.devices[0]));
    stage.ask_all::<ProfilingInfo>(*stamp, &[]);
    // A driver that does no work waits for nothing.
    eventually("the task runs once", || RUNS.load(SeqCst) == runs + 1);
}

/// Its commands may run twice, as after a run that has failed half way.
pub unsafe fn captures(stage: &Stage) {
    let set = stage.open(QueueFlags::empty());
    let buffer = made!(urMemBufferCreate(set.context, MemFlags::READ_WRITE, 16, null()));
    let before = made!(urEnqueueEventsWait(set.near, 0, null()));
    let (graph, pattern) = (Graph(got!(urGraphCreateExp(set.context))), source(&[1u8, 2]));
    stage.read("a graph's copy", |host| {
        must!(urQueueBeginCaptureIntoGraphExp(set.near, graph.0));
        made!(urEnqueueMemBufferFill(set.near, *buffer, pattern, 2, 0, 16, 1, &*before));
        queued!(urEnqueueMemBufferRead(set.near, *buffer, Bool::FALSE, 0, 16, host));
        got!(urQueueEndGraphCaptureExp(set.near));
        let executable = Executable(got!(urGraphInstantiateGraphExp(graph.0)));
        queued!(urEnqueueGraphExp(set.near, executable.0));
        must!(urQueueFinish(set.near));
    });
}
