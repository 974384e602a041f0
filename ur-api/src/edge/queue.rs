use super::args::{self, Releasing};
use super::graph::{abandon_capture, not_captured};
use super::outputs::{Events, Out, Reply};
use super::reusable::BarrierEvents;
use crate::adapter::{Adapter, Queue, Work};
use crate::sys::{
    Command, ExpEnqueueExtProperties, QueueFlags, QueueHandle, QueueIndexProperties, QueueInfo,
    QueueNativeDesc, QueueNativeProperties, QueueProperties,
};
use crate::{Object, Result, ensure};

pub unsafe fn queue_create<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    properties: Option<&QueueProperties>,
    out: Out<QueueHandle>,
) -> Result<()> {
    let properties = properties.copied().unwrap_or_default();
    let flags = args::known(properties.flags, "pProperties->flags")?;
    for pair in [
        QueueFlags::PRIORITY_LOW | QueueFlags::PRIORITY_HIGH,
        QueueFlags::SUBMISSION_BATCHED | QueueFlags::SUBMISSION_IMMEDIATE,
    ] {
        ensure!(!flags.contains(pair), INVALID_QUEUE_PROPERTIES, "{pair:?} contradict each other");
    }
    // SAFETY: the ABI asks for a valid chain.
    let index = unsafe { args::chained::<QueueIndexProperties>(properties.pNext) };
    out.give(A::Queue::create(context, device, flags, index.map(|it| it.computeIndex))?)
}

pub fn queue_retain<A: Adapter>(queue: &Object<A::Queue>) -> Result<()> {
    queue.retain();
    Ok(())
}

pub fn queue_release<A: Adapter>(queue: Releasing<A::Queue>) -> Result<()> {
    let Some(queue) = queue.release()? else { return Ok(()) };
    abandon_capture::<A>(&queue);
    // Events keep the queue, so its work must not wait for the queue's end to start.
    if let Err(error) = queue.flush() {
        // The reference is gone, and a caller who saw a failure would release it again.
        super::report::fail(A::BACKEND, "urQueueRelease", error);
    }
    Ok(())
}

pub fn queue_get_info<A: Adapter>(
    queue: &Object<A::Queue>,
    query: QueueInfo,
    reply: Reply,
) -> Result<()> {
    let answer = match query {
        QueueInfo::REFERENCE_COUNT => queue.reference_count().into(),
        _ => queue.info(query)?,
    };
    reply.send(query, &answer)
}

pub unsafe fn queue_get_native_handle<A: Adapter>(
    queue: &Object<A::Queue>,
    desc: Option<&QueueNativeDesc>,
    out: Out<usize>,
) -> Result<()> {
    // It would run at once, and be missing from the graph.
    if queue.capture().is_on() {
        return Err(not_captured("native code's work"));
    }
    let (native, data) = queue.native()?;
    let place = desc.map(|desc| desc.pNativeData).filter(|place| !place.is_null());
    if let Some((place, data)) = place.zip(data) {
        // SAFETY: the ABI has room for the backend's number there.
        unsafe { place.cast::<i32>().write(data) };
    }
    out.lend(native)
}

pub unsafe fn queue_create_with_native_handle<A: Adapter>(
    native: usize,
    context: &Object<A::Context>,
    device: Option<&Object<A::Device>>,
    properties: Option<&QueueNativeProperties>,
    out: Out<QueueHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    let next = properties.map_or(std::ptr::null_mut(), |it| it.pNext);
    // SAFETY: the ABI asks for a valid chain, and a live queue of the context and the device.
    unsafe {
        let flags = args::chained::<QueueProperties>(next).map(|it| it.flags);
        let desc = args::chained::<QueueNativeDesc>(next);
        let data = desc.and_then(|desc| desc.pNativeData.cast::<i32>().as_ref().copied());
        out.give(A::Queue::import(native, context, device, flags, data)?)
    }
}

pub fn queue_finish<A: Adapter>(queue: &Object<A::Queue>) -> Result<()> {
    if queue.capture().is_on() {
        return Err(not_captured("a wait for the queue"));
    }
    queue.finish()
}

pub fn queue_flush<A: Adapter>(queue: &Object<A::Queue>) -> Result<()> {
    queue.flush()
}

pub fn enqueue_events_wait<A: Adapter>(queue: &Object<A::Queue>, events: Events<A>) -> Result<()> {
    // SAFETY: the work has no addresses.
    unsafe { events.enqueue(queue, Command::EVENTS_WAIT, false, Work::Marker) }
}

pub fn enqueue_events_wait_with_barrier<A: Adapter>(
    queue: &Object<A::Queue>,
    events: Events<A>,
) -> Result<()> {
    // SAFETY: the work has no addresses.
    unsafe { events.enqueue(queue, Command::EVENTS_WAIT_WITH_BARRIER, false, Work::Barrier) }
}

/// Its one flag is a hint about power, which no device reports.
pub fn enqueue_events_wait_with_barrier_ext<A: Adapter>(
    queue: &Object<A::Queue>,
    properties: Option<&ExpEnqueueExtProperties>,
    BarrierEvents { events, signalled }: BarrierEvents<A>,
) -> Result<()> {
    if let Some(properties) = properties {
        args::known(properties.flags, "pProperties->flags")?;
    }
    match signalled {
        Some(event) => event.signal(queue, events),
        None => enqueue_events_wait_with_barrier(queue, events),
    }
}
