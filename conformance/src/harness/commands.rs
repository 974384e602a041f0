//! Records, updates and submits command buffers.

use super::api::*;
use super::*;
use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};
use ur_api::sys::*;

pub type LaunchUpdate = ExpCommandBufferUpdateKernelLaunchDesc;

#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub in_order: bool,
    pub updatable: bool,
    pub profiles: bool,
}

pub const IN_ORDER: Shape = Shape { in_order: true, updatable: false, profiles: false };
pub const UPDATABLE: Shape = Shape { updatable: true, ..IN_ORDER };

pub struct Commands {
    pub buffer: Owned<ExpCommandBufferHandle>,
    shape: Shape,
    device: DeviceHandle,
}

/// What a command waits for, and whether it has an event.
#[derive(Clone, Copy, Default)]
pub struct Place<'a> {
    pub after: &'a [u32],
    pub waits: &'a [EventHandle],
    pub signals: bool,
}

pub fn after(points: &[u32]) -> Place<'_> {
    Place { after: points, ..Place::default() }
}

#[derive(Default)]
pub struct Appended {
    pub point: u32,
    /// Null unless the buffer is updatable.
    pub handle: ExpCommandBufferCommandHandle,
    pub event: Option<Owned<EventHandle>>,
}

/// The parameters that every append ends with.
pub type Tail = (
    u32,
    *const u32,
    u32,
    *const EventHandle,
    *mut u32,
    *mut EventHandle,
    *mut ExpCommandBufferCommandHandle,
);

/// Calls an `urCommandBufferAppend*` function, given without the buffer and its last parameters.
macro_rules! append {
    ($commands:expr, $place:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $commands.append($place, |(a, b, c, d, e, f, g)| {
            $function(*$commands.buffer, $($argument,)* a, b, c, d, e, f, g)
        })
    };
}
pub(crate) use append;

impl Rig {
    #[track_caller]
    pub unsafe fn commands(&self, shape: Shape) -> Commands {
        self.require(OfDevice::COMMAND_BUFFER_SUPPORT_EXP);
        if shape.updatable {
            use DeviceCommandBufferUpdateCapabilityFlags as Updates;
            let offered = info(self.device, OfDevice::COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP);
            require(offered.contains(Updates::all() - Updates::EVENTS), "full update of commands");
        }
        let desc = ExpCommandBufferDesc {
            isUpdatable: shape.updatable.into(),
            isInOrder: shape.in_order.into(),
            enableProfiling: shape.profiles.into(),
            ..Default::default()
        };
        let buffer = create(|out| urCommandBufferCreateExp(self.context, self.device, &desc, out));
        Commands { buffer, shape, device: self.device }
    }

    /// One of each order, and one that profiles, as far as the device has them.
    pub unsafe fn each_kind_of_queue(&self) -> Vec<Owned<QueueHandle>> {
        let offered = info(self.device, OfDevice::QUEUE_ON_HOST_PROPERTIES);
        let (unordered, profiling) =
            (QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE, QueueFlags::PROFILING_ENABLE);
        let kinds = [QueueFlags::empty(), unordered, profiling, unordered | profiling];
        kinds.into_iter().filter(|it| offered.contains(*it)).map(|it| self.new_queue(it)).collect()
    }
}

impl Commands {
    #[track_caller]
    pub unsafe fn append(&self, place: Place, call: impl FnOnce(Tail) -> Status) -> Appended {
        // rur has them on every device, so there their absence must fail.
        if !is_rur() && (place.signals || !place.waits.is_empty()) {
            require_of(self.device, OfDevice::COMMAND_BUFFER_EVENT_SUPPORT_EXP);
        }
        let (mut made, mut event) = (Appended::default(), EventHandle::NULL);
        let ((points, after), (events, waits)) =
            (counted_list(place.after), counted_list(place.waits));
        let out = if place.signals { &raw mut event } else { null_mut() };
        let handle = if self.shape.updatable { &raw mut made.handle } else { null_mut() };
        call((points, after, events, waits, &raw mut made.point, out, handle)).ok();
        Appended { event: place.signals.then(|| Owned::new(event)), ..made }
    }

    #[track_caller]
    pub unsafe fn launch(
        &self,
        kernel: KernelHandle,
        global: &[usize],
        args: Vec<Arg>,
        place: Place,
    ) -> Appended {
        self.launch_or(kernel, &[], (global, &[]), args, place)
    }

    /// A launch with `others` for its alternatives, and with a local size unless that is empty.
    #[track_caller]
    pub unsafe fn launch_or(
        &self,
        kernel: KernelHandle,
        others: &[KernelHandle],
        (global, local): (&[usize], &[usize]),
        args: Vec<Arg>,
        place: Place,
    ) -> Appended {
        args.iter().zip(0..).for_each(|(arg, index)| arg.set(kernel, index).ok());
        let ((dimensions, global), (count, others)) = (counted_list(global), counted_list(others));
        let (offset, local) = ([0; 3], counted_list(local).1);
        append!(
            self,
            place,
            urCommandBufferAppendKernelLaunchExp(
                kernel,
                dimensions,
                offset.as_ptr(),
                global,
                local,
                count,
                others.cast_mut()
            )
        )
    }

    #[track_caller]
    pub unsafe fn copy(
        &self,
        to: MemHandle,
        from: MemHandle,
        size: usize,
        place: Place,
    ) -> Appended {
        append!(self, place, urCommandBufferAppendMemBufferCopyExp(from, to, 0, 0, size))
    }

    #[track_caller]
    pub unsafe fn finalize(&self) {
        urCommandBufferFinalizeExp(*self.buffer).ok();
    }

    #[track_caller]
    pub unsafe fn submit(&self, queue: QueueHandle, after: &[EventHandle]) -> Owned<EventHandle> {
        let (count, after) = counted_list(after);
        create(|out| urEnqueueCommandBufferExp(queue, *self.buffer, count, after, out))
    }

    /// Submits with no event.
    pub unsafe fn status(&self, queue: QueueHandle) -> Status {
        enqueue!(urEnqueueCommandBufferExp(queue, *self.buffer))
    }

    /// Submits, and waits for the queue.
    #[track_caller]
    pub unsafe fn run(&self, queue: QueueHandle) {
        self.status(queue).ok();
        urQueueFinish(queue).ok();
    }

    /// Adds `args`, by index, to what `desc` changes.
    pub unsafe fn update(&self, desc: LaunchUpdate, args: &[(u32, Arg)]) -> Status {
        let (mut mems, mut pointers, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let value = |index, size, bytes: *const c_void| ExpCommandBufferUpdateValueArgDesc {
            argIndex: index,
            argSize: size,
            pNewValueArg: bytes,
            ..Default::default()
        };
        for &(index, ref arg) in args {
            match arg {
                Arg::Value(bytes) => values.push(value(index, bytes.len(), source(bytes))),
                Arg::Local(size) => values.push(value(index, *size, null())),
                Arg::Pointer(pointer) => pointers.push(ExpCommandBufferUpdatePointerArgDesc {
                    argIndex: index,
                    pNewPointerArg: from_ref(pointer).cast(),
                    ..Default::default()
                }),
                Arg::Mem(mem) => mems.push(ExpCommandBufferUpdateMemobjArgDesc {
                    argIndex: index,
                    hNewMemObjArg: *mem,
                    ..Default::default()
                }),
                Arg::Sampler(_) => panic!("UR cannot update a sampler"),
            }
        }
        let mut desc = desc;
        if !mems.is_empty() {
            (desc.numNewMemObjArgs, desc.pNewMemObjArgList) = counted_list(&mems);
        }
        (desc.numNewPointerArgs, desc.pNewPointerArgList) = counted_list(&pointers);
        (desc.numNewValueArgs, desc.pNewValueArgList) = counted_list(&values);
        urCommandBufferUpdateKernelLaunchExp(*self.buffer, 1, &desc)
    }
}

impl Appended {
    pub fn event(&self) -> EventHandle {
        **self.event.as_ref().expect("the command has an event")
    }

    /// An update of a launch of one dimension that changes nothing.
    pub fn update(&self) -> LaunchUpdate {
        LaunchUpdate { hCommand: self.handle, newWorkDim: 1, ..Default::default() }
    }
}
