//! Recordings, and `cl_khr_command_buffer`.
//!
//! The extension is provisional. Its commands got their present signatures in 0.9.5, and it has
//! none for USM or for the host's memory.

use super::commands::{at, may_be_refused, rect};
use super::{Queue, Stream};
use crate::driver::{ClCommand, ClCommandBuffer, QueueProperties};
use crate::quirks::Quirk;
use crate::{Context, Device, Event, Kernel, OpenCl};
use opencl_sys::*;
use rur_adapter_common::recording::{DriverList, Listed, Recorder, Snapshot, Target};
use std::sync::Arc;
use ur_api::adapter::{Order, Work};
use ur_api::sys::QueueFlags;
use ur_api::{Error, Object, Ref, Result, ensure};

const EXTENSION: &str = "cl_khr_command_buffer";
const PRESENT_SIGNATURES: u32 = 9 << 12 | 5;
const CAPABILITIES: cl_device_info = 0x12A9;
const CAN_BE_PENDING_TWICE: u64 = 1 << 2;

pub struct List {
    handle: ClCommandBuffer,
    /// The USM that its commands name.
    addresses: Vec<usize>,
    runs_on: RunsOn,
    may_repeat: bool,
    _context: Ref<Context>,
    device: Ref<Device>,
}

/// A driver may run a list only on queues with the properties of the one that it was made for.
enum RunsOn {
    Alike(QueueFlags),
    Own(Arc<Stream>),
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
        Target { context: &queue.context, in_order: queue.stream.in_order(), profiles }
    }

    fn snapshot(kernel: &Kernel) -> Snapshot<'_, Self> {
        kernel.snapshot()
    }

    fn copy(kernel: &Kernel) -> Result<Ref<Kernel>> {
        kernel.copy()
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
        stream: &Stream,
        runs_on: RunsOn,
    ) -> Result<Self> {
        let may_repeat = can_repeat(device)?;
        let handle = ClCommandBuffer::new(context.functions(), &stream.handle, may_repeat)?;
        let (context, device) = (context.share(), device.share());
        Ok(Self { handle, addresses: Vec::new(), runs_on, may_repeat, _context: context, device })
    }

    /// Returns the command's sync point.
    ///
    /// # Safety
    /// The work must be sound to run whenever the list does.
    #[allow(unsafe_code)]
    unsafe fn add(&mut self, work: Work<OpenCl>, after: &[u32]) -> Result<u32> {
        match work {
            Work::Launch { kernel, range, args } => {
                // SAFETY: the caller's promise.
                let added =
                    unsafe { kernel.add_to(&mut self.handle, &self.device, (range, args), after) };
                added.map(|(point, addresses)| {
                    self.addresses.extend(addresses);
                    point
                })
            }
            Work::BufferCopy { src, dst, size } => {
                self.handle.copy_buffer(at(src), at(dst), size, after)
            }
            Work::RectCopy { src, dst, region } => {
                self.handle.copy_rect(rect(src), rect(dst), region, after)
            }
            _ => unreachable!("a list is built only of what it holds"),
        }
    }
}

impl DriverList<OpenCl> for List {
    #[allow(unsafe_code)]
    unsafe fn build(queue: &Object<Queue>, steps: Vec<Listed<OpenCl>>) -> Result<Option<Self>> {
        let Queue { context, device, .. } = &**queue;
        // Large fills are faster by rur's own route.
        let is_held = |(work, _): &Listed<OpenCl>| match work {
            Work::RectCopy { src, dst, .. } => !may_be_refused(src, dst),
            _ => matches!(work, Work::Launch { .. } | Work::BufferCopy { .. }),
        };
        // Over SVM, each launch must name the memory that there is by then. And a list that cannot
        // be pending twice may still count as pending when its event is complete.
        let is_possible = steps.iter().all(is_held)
            && device.extensions.has(EXTENSION)
            && !device.has(Quirk::SlowCommandBuffers)
            && (queue.stream.in_order() || !device.has(Quirk::SlowUnorderedCommandBuffers))
            && context.svm().is_none()
            && has_present_signatures(device)?
            && can_repeat(device)?;
        if !is_possible {
            return Ok(None);
        }
        let mut list = Self::new(context, device, &queue.stream, RunsOn::Alike(queue.flags))?;
        let mut points = Vec::new();
        for (work, after) in steps {
            let after = Vec::from_iter(after.iter().map(|earlier| points[*earlier as usize]));
            // SAFETY: the caller's promise.
            points.push(unsafe { list.add(work, &after) }?);
        }
        list.addresses.sort_unstable();
        list.addresses.dedup();
        list.close().map(|()| Some(list))
    }

    fn fits(&self, queue: &Queue) -> bool {
        self.device.is(&queue.device)
            && matches!(self.runs_on, RunsOn::Alike(it) if it == queue.flags)
    }

    fn open(context: &Object<Context>, device: &Object<Device>) -> Result<Self> {
        if !device.extensions.has(EXTENSION) {
            return Err(Error::unsupported("native commands need cl_khr_command_buffer"));
        }
        let stream = Stream::create(context, device, QueueProperties::default())?;
        Self::new(context, device, &stream, RunsOn::Own(stream.clone()))
    }

    fn native(&self) -> usize {
        self.handle.raw() as usize
    }

    fn close(&mut self) -> Result<()> {
        self.handle.close()
    }

    fn may_repeat(&self) -> bool {
        self.may_repeat
    }

    #[allow(unsafe_code)]
    unsafe fn enqueue(
        &self,
        queue: &Object<Queue>,
        order: &Order<OpenCl>,
    ) -> Result<Option<Ref<Event>>> {
        // SAFETY: the caller's promise.
        let run = |command: ClCommand| unsafe { self.handle.enqueue(command) };
        let submitted = queue.submit(order, &self.addresses, |chain| match &self.runs_on {
            RunsOn::Alike(_) => chain.only(run),
            RunsOn::Own(own) => {
                chain.detour(|it| it.step_on(&own.handle, run).and(own.handle.flush()))
            }
        })?;
        Queue::conclude(queue, order, submitted)
    }
}
