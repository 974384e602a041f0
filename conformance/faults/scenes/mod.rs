//! The workload of the sweep. A scene is a context's whole life, and short, since the sweep plays
//! it once for each of its driver calls.

mod code;
mod memory;
mod recorded;
mod tasks;

use crate::attempt::attempt;
use crate::prelude::*;
use std::cell::{OnceCell, RefCell};
use ur_api::reflect::Type;

pub struct Scene {
    pub name: &'static str,
    pub play: unsafe fn(&Stage),
    pub needs: Need,
}

#[derive(PartialEq)]
pub enum Need {
    Nothing,
    /// ze-soft takes these from Intel's OpenCL driver.
    ImagesOrKernels,
    /// A compiler runs each time, unless the driver is idle or reuses builds.
    Builds,
}

pub const SCENES: &[Scene] = &[
    Scene { name: "queues", play: queues, needs: Need::Nothing },
    Scene { name: "tasks", play: tasks::tasks, needs: Need::Nothing },
    Scene { name: "captures", play: tasks::captures, needs: Need::Nothing },
    Scene { name: "sub-devices", play: sub_devices, needs: Need::Nothing },
    Scene { name: "buffers", play: memory::buffers, needs: Need::Nothing },
    Scene { name: "USM", play: memory::usm, needs: Need::Nothing },
    Scene { name: "pools", play: memory::pools, needs: Need::Nothing },
    Scene { name: "queue order", play: memory::ordered, needs: Need::Nothing },
    Scene { name: "virtual memory", play: memory::virtual_memory, needs: Need::Nothing },
    Scene { name: "images", play: memory::images, needs: Need::ImagesOrKernels },
    Scene { name: "launches", play: code::launches, needs: Need::ImagesOrKernels },
    Scene {
        name: "command buffers",
        play: recorded::command_buffers,
        needs: Need::ImagesOrKernels,
    },
    Scene { name: "programs", play: code::programs, needs: Need::Builds },
    Scene { name: "links", play: code::links, needs: Need::Builds },
];

/// The size of each piece of memory.
const SIZE: usize = 1536;

/// Answers that differ from one run to the next, besides handles and pointers.
const CHANGING: [&str; 7] =
    ["REFERENCE_COUNT", "MEM_FREE", "PROFILING_INFO", "EMPTY", "BINAR", "LOG", "BASE_PTR"];

/// What a scene has seen, by name. A failure must not change it.
pub type Transcript = Vec<(String, Vec<u8>)>;

/// What outlasts a scene.
pub struct Stage {
    pub devices: Vec<DeviceHandle>,
    input: Vec<u8>,
    /// A call that fails in its wait has queued its command, which may still write here.
    output: RefCell<Vec<u8>>,
    /// `basic.cl`, built in the first run that needs it.
    binary: OnceCell<Vec<u8>>,
    pub transcript: RefCell<Transcript>,
}

impl Stage {
    pub fn new(devices: Vec<DeviceHandle>) -> Self {
        let (binary, transcript) = Default::default();
        Self { devices, input: noise(SIZE, 1), output: vec![0; SIZE].into(), binary, transcript }
    }

    /// Records what `read` leaves in the host memory that it is given.
    fn read(&self, what: &str, read: impl FnOnce(*mut c_void)) {
        let mut output = self.output.borrow_mut();
        output.fill(0);
        read(target(&mut output));
        self.transcript.borrow_mut().push((what.into(), output.clone()));
    }

    /// Records the answer to each query but `except`.
    #[track_caller]
    pub unsafe fn ask_all<K: Question + PartialEq>(&self, subject: K::Subject, except: &[K]) {
        for key in K::ALL.iter().filter(|key| !except.contains(key)) {
            let (name, mut size) = (format!("{key:?}"), 0);
            let code = attempt(true, || key.ask(subject, 0, null_mut(), &mut size)).code;
            let mut bytes = vec![0; size];
            if code == Code::SUCCESS && size > 0 {
                must!(key.ask(subject, size, bytes.as_mut_ptr(), null_mut()));
            }
            let is_address = matches!(
                key.facts().and_then(|facts| facts.answer),
                Some(Type::Opaque | Type::Pointer(_) | Type::List(Type::Opaque))
            );
            if is_address || CHANGING.iter().any(|word| name.contains(word)) {
                bytes.clear();
            }
            self.transcript.borrow_mut().push((format!("{name}: {code:?}"), bytes));
        }
    }

    /// A context of all devices, with a queue on the first and one on the last.
    unsafe fn open(&self, flags: QueueFlags) -> Set {
        let devices = &self.devices;
        let context = made!(urContextCreate(devices.len() as u32, devices.as_ptr(), null()));
        let properties = QueueProperties { flags, ..Default::default() };
        let queues = [devices[0], devices[devices.len() - 1]]
            .map(|device| made!(urQueueCreate(*context, device, &properties)));
        Set { context: *context, near: *queues[0], far: *queues[1], _owned: (context, queues) }
    }
}

/// Its end waits for the queues.
struct Set {
    context: ContextHandle,
    near: QueueHandle,
    far: QueueHandle,
    _owned: (Owned<ContextHandle>, [Owned<QueueHandle>; 2]),
}

impl Drop for Set {
    fn drop(&mut self) {
        // SAFETY: this value owns the queues.
        [self.near, self.far].into_iter().for_each(|queue| unsafe { insist!(urQueueFinish(queue)) })
    }
}

/// The device's answer, which the adapters have kept since the run without faults.
unsafe fn has(stage: &Stage, capability: ur_api::query::Query<DeviceInfo, Bool>) -> bool {
    info(stage.devices[0], capability).get()
}

unsafe fn queues(stage: &Stage) {
    unsafe extern "C" fn tell(_: EventHandle, _: ExecutionInfo, _: *mut c_void) {
        CALLS.fetch_add(1, SeqCst);
    }
    use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let set = stage.open(QueueFlags::PROFILING_ENABLE | QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
    let (context, device, calls) = (set.context, stage.devices[0], CALLS.load(SeqCst));
    let first = made!(urEnqueueEventsWait(set.near, 0, null()));
    let second = made!(urEnqueueEventsWaitWithBarrier(set.far, 1, &*first));
    must!(urQueueFlush(set.far));
    let callback = EventCallback(Some(tell));
    must!(urEventSetCallback(*second, ExecutionInfo::COMPLETE, callback, null_mut()));
    eventually("the callback runs once", || CALLS.load(SeqCst) == calls + 1);
    must!(urEventWait(2, [*first, *second].as_ptr()));
    let clocks = attempt(true, || urDeviceGetGlobalTimestamps(device, &mut 0, &mut 0)).code;
    stage.transcript.borrow_mut().push((format!("the clocks: {clocks:?}"), Vec::new()));
    stage.ask_all::<EventInfo>(*second, &[]);
    stage.ask_all::<ProfilingInfo>(*second, &[]);
    stage.ask_all::<QueueInfo>(set.near, &[]);
    stage.ask_all::<ContextInfo>(context, &[]);

    let native = got!(urEventGetNativeHandle(*first));
    let twin = made!(urEventCreateWithNativeHandle(native, context, null()));
    // Level Zero says here whether the handle is a queue or an immediate command list.
    let mut kind = 0i32;
    let mut desc = QueueNativeDesc { pNativeData: (&raw mut kind).cast(), ..Default::default() };
    let native = got!(urQueueGetNativeHandle(set.near, &raw mut desc));
    let properties = QueueNativeProperties { pNext: (&raw mut desc).cast(), ..Default::default() };
    let queue = made!(urQueueCreateWithNativeHandle(native, context, device, &properties));
    must!(urEnqueueEventsWait(*queue, 1, &*twin, null_mut()));
    insist!(urQueueFinish(*queue));
    let adapter = info(info(device, OfDevice::PLATFORM), OfPlatform::ADAPTER);
    let native = got!(urContextGetNativeHandle(context));
    made!(urContextCreateWithNativeHandle(native, adapter, 1, &device, null()));
}

unsafe fn sub_devices(stage: &Stage) {
    let device = stage.devices[0];
    let offered = info(device, OfDevice::SUPPORTED_PARTITIONS);
    let next = DeviceAffinityDomainFlags::NEXT_PARTITIONABLE.bits();
    let half = info(device, OfDevice::MAX_COMPUTE_UNITS) / 2;
    let ways = [(DevicePartition::EQUALLY, half), (DevicePartition::BY_AFFINITY_DOMAIN, next)];
    let Some((r#type, count)) = ways.into_iter().find(|way| offered.contains(&way.0) && way.1 > 0)
    else {
        return;
    };
    let how = DevicePartitionProperty { r#type, value: DevicePartitionValue { count } };
    let how = DevicePartitionProperties { pProperties: &how, PropCount: 1, ..Default::default() };
    let count = got!(urDevicePartition(device, &how, 0, null_mut()));
    let mut parts = vec![DeviceHandle::NULL; count as usize];
    must!(urDevicePartition(device, &how, count, parts.as_mut_ptr(), null_mut()));
    let owned: Vec<_> = parts.iter().map(|part| Owned::new(*part)).collect();
    let adapter = info(info(device, OfDevice::PLATFORM), OfPlatform::ADAPTER);
    let native = got!(urDeviceGetNativeHandle(*owned[0]));
    made!(urDeviceCreateWithNativeHandle(native, adapter, null()));
    let set = Stage::new(parts).open(QueueFlags::empty());
    queued!(urEnqueueEventsWait(set.far));
}
