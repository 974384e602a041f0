//! The life of graphs that queues capture. An executable one is submitted as a command buffer is.

use super::command_buffer::submit;
use crate::call::{Call, Outcome, outcome};
use crate::{captures, forward, recorded, registry};
use std::sync::atomic::Ordering::Relaxed;
use ur_api::lock;
use ur_api::sys::*;

pub unsafe fn urGraphCreateExp(
    call: &mut Call,
    context: ContextHandle,
    out: *mut ExpGraphHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urGraphCreateExp(call, context, out) }?;
    call.made.inspect(|graph| recorded::add(graph, true));
    Ok(())
}

/// The graph is the application's from here on, so a capture that never ends is a leak.
pub unsafe fn urQueueBeginGraphCaptureExp(call: &mut Call, queue: QueueHandle) -> Outcome {
    captures::HAS_BEGUN.store(true, Relaxed);
    // SAFETY: the handle has been checked, and the queue keeps its graph alive.
    unsafe {
        forward::urQueueBeginGraphCaptureExp(call, queue)?;
        call.gave(call.ask_graph().unwrap_or_default(), false);
    }
    if let Some(graph) = call.made {
        recorded::add(graph, true);
        recorded::find(graph.address()).inspect(|state| lock(state).is_of_capture = true);
    }
    Ok(())
}

pub unsafe fn urQueueBeginCaptureIntoGraphExp(
    call: &mut Call,
    queue: QueueHandle,
    graph: ExpGraphHandle,
) -> Outcome {
    captures::HAS_BEGUN.store(true, Relaxed);
    // SAFETY: the handles have been checked.
    unsafe { forward::urQueueBeginCaptureIntoGraphExp(call, queue, graph) }?;
    // It comes after all that the graph has.
    recorded::find(graph.0.addr()).inspect(|state| lock(state).captured.clear());
    Ok(())
}

/// It gives no new graph, and if it fails may destroy one.
pub unsafe fn urQueueEndGraphCaptureExp(
    call: &mut Call,
    queue: QueueHandle,
    out: *mut ExpGraphHandle,
) -> Outcome {
    let graph = call.capture();
    // SAFETY: the caller's promise.
    let ended = outcome(unsafe { (call.below().urQueueEndGraphCaptureExp)(queue, out) });
    if let Some(graph) = graph.filter(|_| call.capture().is_none())
        && let Some(state) = recorded::find(graph.address())
        && std::mem::take(&mut lock(&state).is_of_capture)
        && ended.is_err()
    {
        call.take_reference("the queue's graph", graph)?;
        recorded::remove(graph);
    }
    ended
}

/// It gives no reference.
pub unsafe fn urQueueGetGraphExp(
    call: &mut Call,
    queue: QueueHandle,
    out: *mut ExpGraphHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    outcome(unsafe { (call.below().urQueueGetGraphExp)(queue, out) })
}

pub unsafe fn urGraphInstantiateGraphExp(
    call: &mut Call,
    graph: ExpGraphHandle,
    out: *mut ExpExecutableGraphHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urGraphInstantiateGraphExp(call, graph, out) }?;
    let Some((original, copy)) = registry::find(graph.0.addr()).zip(call.made) else {
        return Ok(());
    };
    recorded::add(copy, true);
    copy.past.add(&original.past.get());
    if let Some((from, to)) = recorded::find(original.address()).zip(recorded::find(copy.address()))
    {
        lock(&to).commands = lock(&from).commands.clone();
    }
    Ok(())
}

/// Neither goes to the quarantine: one's end calls back, and the other's waits.
fn forget(call: &Call, name: &'static str) -> Outcome {
    let Some(record) = call.first else { return Ok(()) };
    call.take_reference(name, record).map(|_| drop(recorded::remove(record)))
}

pub unsafe fn urGraphDestroyExp(call: &mut Call, graph: ExpGraphHandle) -> Outcome {
    forget(call, "hGraph")?;
    // SAFETY: the handle has been checked.
    unsafe { forward::urGraphDestroyExp(call, graph) }
}

pub unsafe fn urGraphExecutableGraphDestroyExp(
    call: &mut Call,
    graph: ExpExecutableGraphHandle,
) -> Outcome {
    call.first.inspect(|record| call.past.add(&record.past));
    forget(call, "hExecutableGraph")?;
    // SAFETY: the handle has been checked.
    let destroyed = unsafe { forward::urGraphExecutableGraphDestroyExp(call, graph) };
    call.past.settle();
    crate::kernels::collect();
    destroyed
}

pub unsafe fn urEnqueueGraphExp(
    call: &mut Call,
    queue: QueueHandle,
    graph: ExpExecutableGraphHandle,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    submit(call, graph.0.addr(), |call| unsafe {
        forward::urEnqueueGraphExp(call, queue, graph, count, after, event)
    })
}
