//! Recordings, and `cl_khr_command_buffer`.
//!
//! The extension is provisional. Its commands got their present signatures in 0.9.5, and it has
//! none for USM or for the host's memory.

use super::{Queue, Slot, create, flush};
use crate::driver::{ClQueue, Extensions};
use crate::quirks::Quirk;
use crate::{Context, Device, Event, Kernel, OpenCl};
use opencl_sys::*;
use rur_adapter_common::leaked;
use rur_adapter_common::recording::{DriverList, Listed, Recorder, Snapshot, Target};
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use ur_api::adapter::{Order, Work};
use ur_api::sys::{Backend, QueueFlags};
use ur_api::{Error, Object, Ref, Result, ensure};

const EXTENSION: &str = "cl_khr_command_buffer";
const PRESENT_SIGNATURES: u32 = 9 << 12 | 5;
const CAPABILITIES: cl_device_info = 0x12A9;
const CAN_BE_PENDING_TWICE: u64 = 1 << 2;
/// `CL_COMMAND_BUFFER_FLAGS_KHR` with `CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR`.
const MAY_BE_PENDING_TWICE: [cl_ulong; 3] = [0x1293, 1, 0];

pub struct List {
    /// A `cl_command_buffer_khr`.
    raw: usize,
    runs_on: RunsOn,
    may_repeat: bool,
    context: Ref<Context>,
    device: Ref<Device>,
}

/// A driver may run a list only on queues with the properties of the one that it was made for.
enum RunsOn {
    Alike(QueueFlags),
    Own(ClQueue),
}

impl Recorder for OpenCl {
    type List = List;

    fn check_device(context: &Context, device: &Device) -> Result<()> {
        let is_known = context.program_device(device).raw();
        let is_member = context.devices.iter().any(|member| member.raw() == is_known);
        ensure!(is_member, INVALID_DEVICE, "{} is not in the context", device.name());
        Ok(())
    }

    #[inline]
    fn target(queue: &Queue) -> Target<'_, Self> {
        let profiles = queue.flags.contains(QueueFlags::PROFILING_ENABLE);
        Target { context: &queue.context, in_order: queue.in_order, profiles }
    }

    fn snapshot(kernel: &Kernel) -> Snapshot<'_, Self> {
        kernel.snapshot()
    }

    fn copy(kernel: &Kernel) -> Result<Option<Ref<Kernel>>> {
        kernel.copy().map(Some)
    }

    fn start_with(last: &mut Event, first: &Event) -> Result<()> {
        last.start_with(first)
    }
}

fn has_present_signatures(device: &Device) -> Result<bool> {
    const NAME: usize = 64;
    let all: Vec<u8> = device.ask(CL_DEVICE_EXTENSIONS_WITH_VERSION)?;
    let mut entries = all.chunks_exact(4 + NAME).filter_map(|entry| entry.split_first_chunk());
    Ok(entries.any(|(version, name)| {
        name.split(|byte| *byte == 0).next() == Some(EXTENSION.as_bytes())
            && u32::from_ne_bytes(*version) >= PRESENT_SIGNATURES
    }))
}

fn can_repeat(device: &Device) -> Result<bool> {
    Ok(device.ask::<u64>(CAPABILITIES)? & CAN_BE_PENDING_TWICE != 0)
}

impl List {
    fn new(
        context: &Object<Context>,
        device: &Object<Device>,
        queue: cl_command_queue,
        runs_on: RunsOn,
    ) -> Result<Self> {
        let may_repeat = can_repeat(device)?;
        let properties = if may_repeat { MAY_BE_PENDING_TWICE.as_ptr() } else { null() };
        // SAFETY: the queue is live and the properties terminated; the result is ours.
        let raw = unsafe {
            create!(context.functions(), clCreateCommandBufferKHR(1, &queue, properties))
        }?;
        let (context, device) = (context.share(), device.share());
        Ok(Self { raw: raw as usize, runs_on, may_repeat, context, device })
    }

    fn raw(&self) -> cl_command_buffer_khr {
        self.raw as cl_command_buffer_khr
    }

    fn functions(&self) -> &Extensions {
        self.context.functions()
    }

    /// Returns the command's sync point.
    fn add(&self, work: Work<OpenCl>, after: &[cl_uint]) -> Result<cl_uint> {
        let (count, mut point) = (after.len() as cl_uint, 0);
        let after = if after.is_empty() { null() } else { after.as_ptr() };
        macro_rules! add {
            ($name:ident($($arg:expr),*)) => {
                call!(
                    self.functions(),
                    $name(self.raw(), null_mut(), null(), $($arg,)* count, after, &mut point, null_mut())
                )
            };
        }
        // SAFETY: the list is open, `work` borrows its objects, and each array has three entries.
        unsafe {
            match work {
                Work::Launch { kernel, range, args } => {
                    let order = (count, after, &raw mut point);
                    kernel.add_to(self.raw(), &self.device, (*range, args), order)
                }
                Work::BufferCopy { src, dst, size } => {
                    let (from, to) = (src.buffer.raw(), dst.buffer.raw());
                    add!(clCommandCopyBufferKHR(from, to, src.offset, dst.offset, size))
                }
                Work::RectCopy { src, dst, region } => add!(clCommandCopyBufferRectKHR(
                    src.memory.raw(),
                    dst.memory.raw(),
                    src.origin.as_ptr(),
                    dst.origin.as_ptr(),
                    region.as_ptr(),
                    src.row_pitch,
                    src.slice_pitch,
                    dst.row_pitch,
                    dst.slice_pitch
                )),
                _ => unreachable!("a list is built only of what it holds"),
            }
        }?;
        Ok(point)
    }

    /// # Safety
    /// As for [`DriverList::enqueue`].
    unsafe fn run(&self, slot: Slot) -> Result<()> {
        let Slot { mut queue, count, after, event } = slot;
        self.context.has_run_lists.store(true, Relaxed);
        // SAFETY: the caller's promise, and the slot's handles are live.
        unsafe {
            call!(
                self.functions(),
                clEnqueueCommandBufferKHR(1, &mut queue, self.raw(), count, after, event)
            )
        }
    }
}

impl DriverList<OpenCl> for List {
    unsafe fn build(queue: &Object<Queue>, steps: Vec<Listed<OpenCl>>) -> Result<Option<Self>> {
        let Queue { context, device, .. } = &**queue;
        // Large fills are faster by rur's own route.
        let is_held = |(work, _): &Listed<OpenCl>| {
            matches!(work, Work::Launch { .. } | Work::BufferCopy { .. } | Work::RectCopy { .. })
        };
        // Over SVM, each launch must name the memory that there is by then. And a list that cannot
        // be pending twice may still count as pending when its event is complete.
        let is_possible = steps.iter().all(is_held)
            && device.extensions.has(EXTENSION)
            && !device.has(Quirk::SlowCommandBuffers)
            && (queue.in_order || !device.has(Quirk::SlowUnorderedCommandBuffers))
            && context.svm.is_none()
            && context.pool.is_on()
            && has_present_signatures(device)?
            && can_repeat(device)?;
        if !is_possible {
            return Ok(None);
        }
        let mut list = Self::new(context, device, queue.raw(), RunsOn::Alike(queue.flags))?;
        let mut points = Vec::new();
        for (work, after) in steps {
            let after = Vec::from_iter(after.iter().map(|earlier| points[*earlier as usize]));
            points.push(list.add(work, &after)?);
        }
        list.close().map(|()| Some(list))
    }

    fn fits(&self, queue: &Queue) -> bool {
        // Without the pool, a free would have to wait for all the context's work.
        self.context.pool.is_on()
            && self.device.is(&queue.device)
            && matches!(self.runs_on, RunsOn::Alike(it) if it == queue.flags)
    }

    fn open(context: &Object<Context>, device: &Object<Device>) -> Result<Self> {
        if !device.extensions.has(EXTENSION) {
            return Err(Error::unsupported("native commands need cl_khr_command_buffer"));
        }
        let (queue, _) = create(context, device, QueueFlags::empty())?;
        Self::new(context, device, queue.raw(), RunsOn::Own(queue))
    }

    fn native(&self) -> usize {
        self.raw
    }

    fn close(&mut self) -> Result<()> {
        // SAFETY: the list is live.
        unsafe { call!(self.functions(), clFinalizeCommandBufferKHR(self.raw())) }
    }

    fn may_repeat(&self) -> bool {
        self.may_repeat
    }

    unsafe fn enqueue(
        &self,
        queue: &Object<Queue>,
        order: &Order<OpenCl>,
    ) -> Result<Option<Ref<Event>>> {
        // SAFETY: the caller's promise, and a slot's handles are live.
        let submitted = queue.submit(order, |chain| unsafe {
            let RunsOn::Own(own) = &self.runs_on else { return chain.only(|slot| self.run(slot)) };
            // Markers give the list its place in `queue`. Each queue must start before the other
            // waits for it.
            let marker = Slot::marker;
            chain.step(marker).and_then(|()| flush(queue.raw()))?;
            chain.step_on(own.raw(), |slot| self.run(slot))?;
            // After a failure too: whoever has waited for `queue` may free the memory.
            flush(own.raw()).and(chain.step(marker).or_else(|_| chain.step(marker)))
        })?;
        Queue::conclude(queue, order, submitted)
    }
}

impl Drop for List {
    fn drop(&mut self) {
        // SAFETY: this gives back the reference that we own. The driver keeps a list that runs.
        let released = unsafe { call!(self.functions(), clReleaseCommandBufferKHR(self.raw())) };
        released.unwrap_or_else(|error| leaked(Backend::OPENCL, error));
    }
}
