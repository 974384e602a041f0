//! Makes every queue profile, and answers as if it did not.

use super::cache::{self, Cache};
use super::{GetInfo, ask, ask_name, below, facts};
use crate::name::Name;
use crate::process;
use crate::record::TracedDevice;
use crate::writer::Writer;
use dashmap::DashMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use ur_api::edge::report;
use ur_api::lock;
use ur_api::object::Tag;
use ur_api::sys::*;

#[derive(Clone, Copy)]
pub struct Queue {
    /// Counts from 1, in the order of creation.
    pub number: u32,
    pub traced_device: &'static TracedDevice,
    pub is_in_order: bool,
    /// The flags that differ from the application's.
    changed: QueueFlags,
}

/// Those that profile, by address. Events outlive a release, so an entry stays until its address is
/// reused.
static QUEUES: LazyLock<DashMap<usize, Queue>> = LazyLock::new(DashMap::new);
static CREATED: AtomicU32 = AtomicU32::new(0);
static DEVICES: Mutex<Vec<&TracedDevice>> = Mutex::new(Vec::new());

thread_local! {
    static CACHE: Cache<Option<Queue>> = const { Cache::new() };
}

#[inline]
pub fn find(queue: QueueHandle) -> Option<Queue> {
    CACHE.with(|cache| cache.get(queue.0, || QUEUES.get(&queue.0.addr()).map(|it| *it)))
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
    let number = CREATED.fetch_add(1, Relaxed).wrapping_add(1);
    QUEUES.remove(&queue.0.addr());
    if let Some(flags) = flags.filter(|flags| flags.contains(QueueFlags::PROFILING_ENABLE)) {
        // SAFETY: the queue keeps its device alive.
        let traced_device = traced(device, name, || unsafe { facts::of(device) });
        let is_in_order = !flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        QUEUES.insert(queue.0.addr(), Queue { number, traced_device, is_in_order, changed });
    }
    cache::outdate(queue.0);
}

/// Numbers the devices in the order of their first queues.
fn traced(
    device: DeviceHandle,
    name: &'static Name,
    facts: impl FnOnce() -> String,
) -> &'static TracedDevice {
    let mut all = lock(&DEVICES);
    let is_same = |it: &&TracedDevice| it.device == device && std::ptr::eq(it.name, name);
    all.iter().copied().find(is_same).unwrap_or_else(|| {
        let new =
            Box::leak(Box::new(TracedDevice { device, number: all.len(), name, facts: facts() }));
        all.push(new);
        new
    })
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
    // SAFETY: the caller keeps the ABI's rules, and a call that succeeds has put a count in `value`.
    unsafe {
        let code = (below().urEventGetInfo)(event, query, room, value, size);
        if (code, query) == (Code::SUCCESS, EventInfo::REFERENCE_COUNT) && !value.is_null() {
            // The writer's reference may go at any moment, but never comes back.
            let is_held = || process::ask(move |writer| writer.holds(event)) == Some(true);
            let count = || ask::<_, _, u32>(below().urEventGetInfo, event, query);
            let without_ours = count().filter(|_| is_held()).map(|all| all - 1).or_else(count);
            without_ours.inspect(|count| value.cast::<u32>().write_unaligned(*count));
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
    let is_valid = moment.is_known() && (value.is_null() || room > 0);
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

/// Before the last release of a context or a queue, the writer lets go of finished events. They
/// would put off the context's deleters, or keep a native queue that the application destroys next.
///
/// # Safety
/// `handle` must be null or live, and `count` must ask for its references.
unsafe fn release<H: Copy, Q>(
    handle: H,
    (get, count): (GetInfo<H, Q>, Q),
    release: unsafe extern "C" fn(H) -> Code,
) -> Code {
    // SAFETY: the caller's promise, and the answer has this type.
    unsafe {
        if ask(get, handle, count) == Some(1u32) {
            process::ask(Writer::collect);
        }
        release(handle)
    }
}

unsafe extern "C" fn urContextRelease(context: ContextHandle) -> Code {
    let count = (below().urContextGetInfo, ContextInfo::REFERENCE_COUNT);
    // SAFETY: the caller keeps the ABI's rules.
    unsafe { release(context, count, below().urContextRelease) }
}

unsafe extern "C" fn urQueueRelease(queue: QueueHandle) -> Code {
    let count = (below().urQueueGetInfo, QueueInfo::REFERENCE_COUNT);
    // SAFETY: the caller keeps the ABI's rules.
    unsafe { release(queue, count, below().urQueueRelease) }
}
