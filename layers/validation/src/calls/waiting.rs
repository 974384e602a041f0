//! The ways in which commands wait for each other, and the host learns that they are complete.

use crate::call::{Call, Outcome, outcome};
use crate::order::{self, Past};
use crate::record::Record;
use crate::{forward, kernels, registry};
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Release};
use ur_api::edge::reusable_event_at;
use ur_api::sys::*;

/// Everything that the call's first handle stands for: its event, or all of its queue.
fn whole_past(call: &Call) -> Past {
    call.first.map_or(Past::NONE, |it| it.whole_past().get())
}

pub unsafe fn urEventWait(call: &mut Call, count: u32, events: *const EventHandle) -> Outcome {
    // SAFETY: the caller's promise.
    let waited = unsafe { forward::urEventWait(call, count, events) };
    call.past.settle();
    kernels::collect();
    waited
}

pub unsafe fn urQueueFinish(call: &mut Call, queue: QueueHandle) -> Outcome {
    let past = whole_past(call);
    // SAFETY: the caller's promise.
    let finished = unsafe { forward::urQueueFinish(call, queue) };
    past.settle();
    kernels::collect();
    finished
}

/// A queue's record does not have its device, so the transfers of every device count as complete.
pub unsafe fn urDeviceWaitExp(call: &mut Call, device: DeviceHandle) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urDeviceWaitExp(call, device) }?;
    order::settle_all();
    kernels::collect();
    Ok(())
}

/// The task may tell any thread that what it has waited for is complete. A graph runs it many
/// times, so the layer does not stand between, and takes that as known from here on.
pub unsafe fn urEnqueueHostTaskExp(
    call: &mut Call,
    queue: QueueHandle,
    task: ExpHostTaskFunction,
    data: *mut c_void,
    properties: *const ExpHostTaskProperties,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urEnqueueHostTaskExp(call, queue, task, data, properties, count, after, event) }?;
    call.past.settle();
    kernels::note_host_task();
    Ok(())
}

/// Queries with an answer that says the work is complete.
macro_rules! polls {
    ($($name:ident($handle:ty, $query:ident::$key:ident) => $ty:ident::$complete:ident;)*) => {$(
        #[inline]
        pub unsafe fn $name(
            call: &mut Call,
            handle: $handle,
            query: $query,
            room: usize,
            value: *mut c_void,
            size: *mut usize,
        ) -> Outcome {
            let past = whole_past(call);
            // SAFETY: the caller's promise; a query that succeeds has written its answer.
            unsafe {
                forward::$name(call, handle, query, room, value, size)?;
                if query == $query::$key
                    && !value.is_null()
                    && value.cast::<$ty>().read_unaligned() == $ty::$complete
                {
                    past.settle();
                    kernels::collect();
                }
            }
            Ok(())
        }
    )*};
}

polls! {
    urEventGetInfo(EventHandle, EventInfo::COMMAND_EXECUTION_STATUS) => EventStatus::COMPLETE;
    urQueueGetInfo(QueueHandle, QueueInfo::EMPTY) => Bool::TRUE;
}

/// Native code may wait for the event unseen.
pub unsafe fn urEventGetNativeHandle(call: &mut Call, event: EventHandle, out: *mut NativeHandle) -> Outcome {
    call.past.settle();
    // SAFETY: the caller's promise.
    unsafe { forward::urEventGetNativeHandle(call, event, out) }
}

pub unsafe fn urQueueGetNativeHandle(
    call: &mut Call,
    queue: QueueHandle,
    desc: *mut QueueNativeDesc,
    out: *mut NativeHandle,
) -> Outcome {
    call.first.inspect(|queue| queue.share());
    whole_past(call).settle();
    // SAFETY: the caller's promise.
    unsafe { forward::urQueueGetNativeHandle(call, queue, desc, out) }
}

struct Callback {
    event: &'static Record,
    notify: unsafe extern "C" fn(EventHandle, ExecutionInfo, *mut c_void),
    data: *mut c_void,
}

/// The handle that a callback is given is good while it runs, even if it has been released.
unsafe extern "C" fn relay(handle: EventHandle, status: ExecutionInfo, callback: *mut c_void) {
    // SAFETY: it is the box from `urEventSetCallback`, and the runtime calls once.
    let Callback { event, notify, data } = *unsafe { Box::from_raw(callback.cast()) };
    if status == ExecutionInfo::COMPLETE {
        event.past.get().settle();
    }
    event.callbacks.fetch_add(1, Acquire);
    // SAFETY: this is the call that the application has asked for.
    unsafe { notify(handle, status, data) };
    event.callbacks.fetch_sub(1, Release);
}

pub unsafe fn urEventSetCallback(
    call: &mut Call,
    handle: EventHandle,
    status: ExecutionInfo,
    notify: EventCallback,
    data: *mut c_void,
) -> Outcome {
    // SAFETY: the caller's promise; a callback that was refused is never called.
    unsafe {
        let Some((event, notify)) = call.first.zip(notify.0) else {
            return forward::urEventSetCallback(call, handle, status, notify, data);
        };
        let callback = Box::into_raw(Box::new(Callback { event, notify, data }));
        forward::urEventSetCallback(call, handle, status, EventCallback(Some(relay)), callback.cast())
            .inspect_err(|_| drop(Box::from_raw(callback)))
    }
}

/// With an empty list, a marker or a barrier waits for all of its queue.
macro_rules! markers {
    ($($name:ident($($param:ident: $ty:ty),*) is_barrier: $is_barrier:literal;)*) => {$(
        pub unsafe fn $name(
            call: &mut Call,
            queue: QueueHandle,
            $($param: $ty,)*
            count: u32,
            after: *const EventHandle,
            event: *mut EventHandle,
        ) -> Outcome {
            if count == 0 {
                call.past = whole_past(call);
            }
            // SAFETY: the caller's promise.
            unsafe { forward::$name(call, queue, $($param,)* count, after, event) }?;
            if $is_barrier {
                call.first.inspect(|queue| queue.floor.add(&call.past));
            }
            Ok(())
        }
    )*};
}

markers! {
    urEnqueueEventsWait() is_barrier: false;
    urEnqueueEventsWaitWithBarrier() is_barrier: true;
    urEnqueueTimestampRecordingExp(blocking: Bool) is_barrier: false;
}

/// It may signal a reusable event, which is then no new handle.
pub unsafe fn urEnqueueEventsWaitWithBarrierExt(
    call: &mut Call,
    queue: QueueHandle,
    more: *const ExpEnqueueExtProperties,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    let past = if count == 0 { whole_past(call) } else { call.past };
    // SAFETY: the caller's promise.
    unsafe {
        let reusable = reusable_event_at(event);
        reusable.map_or(Ok(()), |event| call.uses("*phEvent", event))?;
        // The barrier does not wait for the event's earlier signal.
        call.past = past;
        match reusable {
            None => forward::urEnqueueEventsWaitWithBarrierExt(call, queue, more, count, after, event)?,
            Some(reusable) => {
                outcome((call.below().urEnqueueEventsWaitWithBarrierExt)(queue, more, count, after, event))?;
                call.made = registry::find(reusable.0.addr());
                order::submitted(call);
            }
        }
    }
    call.first.inspect(|queue| queue.floor.add(&call.past));
    Ok(())
}
