//! Makes every queue profile, and answers as if it did not.

use super::cache::{self, Cache};
use super::{ask, ask_name, below};
use crate::record::Track;
use crate::{lock, recorder};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;
use ur_api::edge::report;
use ur_api::object::Tag;
use ur_api::sys::*;

#[derive(Clone, Copy)]
pub struct Queue {
    /// Counts from 1, in the order of creation.
    pub number: u32,
    pub track: &'static Track,
    /// The flags that differ from the application's.
    changed: QueueFlags,
}

struct Known {
    /// Those that profile. Events outlive a release, so an entry stays until its address is reused.
    queues: BTreeMap<usize, Queue>,
    created: u32,
    tracks: Vec<&'static Track>,
}

static KNOWN: Mutex<Known> =
    Mutex::new(Known { queues: BTreeMap::new(), created: 0, tracks: Vec::new() });

thread_local! {
    static CACHE: Cache<Option<Queue>> = const { Cache::new() };
}

#[inline]
pub fn find(queue: QueueHandle) -> Option<Queue> {
    CACHE.with(|cache| cache.get(queue.0, || lock(&KNOWN).queues.get(&queue.0.addr()).copied()))
}

pub fn over(table: Table) -> Table {
    Table {
        urQueueCreate,
        urQueueCreateWithNativeHandle,
        urQueueGetInfo,
        urEventGetInfo,
        urEventGetProfilingInfo,
        urContextRelease,
        urQueueRelease,
        ..table
    }
}

/// # Safety
/// `queue` must be live.
unsafe fn remember(queue: QueueHandle, changed: QueueFlags) {
    // SAFETY: the caller's promise, and the answers have these types.
    let (flags, device, name) = unsafe {
        let flags: Option<QueueFlags> = ask(below().urQueueGetInfo, queue, QueueInfo::FLAGS);
        let device = ask(below().urQueueGetInfo, queue, QueueInfo::DEVICE).unwrap_or_default();
        (flags, device, ask_name(below().urDeviceGetInfo, device, DeviceInfo::NAME))
    };
    let known = &mut *lock(&KNOWN);
    known.created = known.created.wrapping_add(1);
    known.queues.remove(&queue.0.addr());
    if flags.is_some_and(|flags| flags.contains(QueueFlags::PROFILING_ENABLE)) {
        let is_same = |track: &&Track| track.device == device && std::ptr::eq(track.name, name);
        let track = known.tracks.iter().copied().find(is_same).unwrap_or_else(|| {
            let track = Box::leak(Box::new(Track { device, number: known.tracks.len(), name }));
            known.tracks.push(track);
            track
        });
        known.queues.insert(queue.0.addr(), Queue { number: known.created, track, changed });
    }
    cache::outdate(queue.0);
}

unsafe extern "C" fn urQueueCreate(
    context: ContextHandle,
    device: DeviceHandle,
    properties: *const QueueProperties,
    out: *mut QueueHandle,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules, and a call that succeeds sets `out`.
    unsafe {
        let asked = properties.as_ref().copied().unwrap_or_default();
        let flags =
            asked.flags.difference(QueueFlags::DISCARD_EVENTS) | QueueFlags::PROFILING_ENABLE;
        let create = |properties| (below().urQueueCreate)(context, device, properties, out);
        let (code, changed) = match create(&QueueProperties { flags, ..asked }) {
            Code::SUCCESS => (Code::SUCCESS, flags ^ asked.flags),
            // The device may refuse only the profiling.
            _ if flags != asked.flags => (create(properties), QueueFlags::empty()),
            failure => return failure,
        };
        if code == Code::SUCCESS {
            remember(*out, changed);
        }
        code
    }
}

unsafe extern "C" fn urQueueCreateWithNativeHandle(
    native: NativeHandle,
    context: ContextHandle,
    device: DeviceHandle,
    properties: *const QueueNativeProperties,
    out: *mut QueueHandle,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules, and a call that succeeds sets `out`.
    unsafe {
        let code =
            (below().urQueueCreateWithNativeHandle)(native, context, device, properties, out);
        if code == Code::SUCCESS {
            remember(*out, QueueFlags::empty());
        }
        code
    }
}

unsafe extern "C" fn urQueueGetInfo(
    queue: QueueHandle,
    query: QueueInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules, and a call that succeeds has put flags in `value`.
    unsafe {
        let code = (below().urQueueGetInfo)(queue, query, room, value, size);
        if (code, query) == (Code::SUCCESS, QueueInfo::FLAGS)
            && !value.is_null()
            && let Some(queue) = find(queue)
        {
            let flags = value.cast::<QueueFlags>();
            flags.write_unaligned(flags.read_unaligned() ^ queue.changed);
        }
        code
    }
}

unsafe extern "C" fn urEventGetInfo(
    event: EventHandle,
    query: EventInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules, so the event lives while we wait for the writer.
    // A call that succeeds has put a count in `value`.
    unsafe {
        let code = (below().urEventGetInfo)(event, query, room, value, size);
        if (code, query) == (Code::SUCCESS, EventInfo::REFERENCE_COUNT) && !value.is_null() {
            // On the writer, whose reference cannot go between the two questions.
            let count = recorder::ask(move |writer| {
                let all: u32 = ask(below().urEventGetInfo, event, query)?;
                all.checked_sub(writer.holds(event).into())
            });
            count.flatten().inspect(|count| value.cast::<u32>().write_unaligned(*count));
        }
        code
    }
}

/// # Safety
/// `event` must be null or live.
unsafe fn profiles_in_secret(event: EventHandle) -> bool {
    let get = below().urEventGetInfo;
    // SAFETY: the caller's promise, and the answers have these types.
    unsafe {
        let queue = ask(get, event, EventInfo::COMMAND_QUEUE).and_then(find);
        queue.is_some_and(|queue| queue.changed.contains(QueueFlags::PROFILING_ENABLE))
            && ask(get, event, EventInfo::COMMAND_TYPE) != Some(Command::TIMESTAMP_RECORDING_EXP)
    }
}

unsafe extern "C" fn urEventGetProfilingInfo(
    event: EventHandle,
    moment: ProfilingInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Code {
    // Bad arguments get their own error from below, which then writes nothing.
    let is_valid = moment.is_known() && if value.is_null() { !size.is_null() } else { room > 0 };
    // SAFETY: the caller keeps the ABI's rules; an event that has a queue is live.
    unsafe {
        if !(is_valid && profiles_in_secret(event)) {
            return (below().urEventGetProfilingInfo)(event, moment, room, value, size);
        }
        let error = ur_api::error!(PROFILING_INFO_NOT_AVAILABLE, "the queue does not profile");
        let backend = Tag::of(event.0).backend().unwrap_or_default();
        report::fail(backend, "urEventGetProfilingInfo", error)
    }
}

/// The writer lets go of finished events first, since they would put off the context's deleters.
unsafe extern "C" fn urContextRelease(context: ContextHandle) -> Code {
    // SAFETY: the caller keeps the ABI's rules, and the answer has this type.
    unsafe {
        if ask(below().urContextGetInfo, context, ContextInfo::REFERENCE_COUNT) == Some(1u32) {
            recorder::flush();
        }
        (below().urContextRelease)(context)
    }
}

/// As for a context: the queue may be the last thing that keeps that, or a native queue that the
/// application destroys next.
unsafe extern "C" fn urQueueRelease(queue: QueueHandle) -> Code {
    // SAFETY: the caller keeps the ABI's rules, and the answer has this type.
    unsafe {
        if ask(below().urQueueGetInfo, queue, QueueInfo::REFERENCE_COUNT) == Some(1u32) {
            recorder::flush();
        }
        (below().urQueueRelease)(queue)
    }
}
