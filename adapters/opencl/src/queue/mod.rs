//! A UR queue is one OpenCL queue: a [`Stream`].

mod chain;
mod commands;
mod host_task;
mod native_command;
mod on_host;
mod recorded;
mod rows_kernel;
mod stream;
mod timestamp;
mod usm;

pub use rows_kernel::RowsKernel;
pub use stream::{Stream, Submission, Submitted};

use self::chain::Chain;
use self::timestamp::Clock;
use crate::driver::{ClEvent, ClQueue, QueueProperties};
use crate::kernel::Armed;
use crate::quirks::downloads;
use crate::{Context, Device, Event, Mem, OpenCl, Program};
use opencl_sys::*;
use rur_adapter_common::sync::Addresses;
use rur_adapter_common::usm::addresses_of;
use smallvec::SmallVec;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use ur_api::adapter::{self, Capture, Native, Order, Work};
use ur_api::sys::{MapFlags, QueueFlags, QueueHandle, QueueInfo};
use ur_api::{Answer, Error, Object, Ref, Result, ensure, error};

/// These have OpenCL's bits.
const DRIVER_FLAGS: QueueFlags =
    QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE.union(QueueFlags::PROFILING_ENABLE);

pub struct Queue {
    pub stream: Arc<Stream>,
    clock: Clock,
    capture: Capture<OpenCl>,
    pub context: Ref<Context>,
    pub device: Ref<Device>,
    pub flags: QueueFlags,
}

type Events<'a> = SmallVec<[&'a ClEvent; 16]>;

pub fn properties_for(flags: QueueFlags) -> QueueProperties {
    let priorities = [
        (QueueFlags::PRIORITY_HIGH, CL_QUEUE_PRIORITY_HIGH_KHR),
        (QueueFlags::PRIORITY_LOW, CL_QUEUE_PRIORITY_LOW_KHR),
    ];
    let priority = priorities.into_iter().find(|it| flags.contains(it.0)).map(|it| it.1);
    QueueProperties { bits: (flags & DRIVER_FLAGS).bits().into(), priority }
}

impl Queue {
    fn new(
        stream: Arc<Stream>,
        context: &Object<Context>,
        device: &Object<Device>,
        flags: QueueFlags,
    ) -> Ref<Self> {
        let (clock, capture) = Default::default();
        let (context, device) = (context.share(), device.share());
        Ref::new(Self { stream, clock, capture, context, device, flags })
    }

    pub fn handle(&self) -> &ClQueue {
        &self.stream.handle
    }

    /// The driver does work for each event that it is given, so those are left out that the work
    /// follows anyway.
    fn list_events<'a>(&self, order: &Order<'a, OpenCl>, events: &mut Events<'a>) -> Result<()> {
        for event in order.after.iter().filter(|event| !event.is_known_complete()) {
            match event.queue().is_some_and(|its| Arc::ptr_eq(&its.stream, &self.stream)) {
                true if self.stream.in_order() => continue,
                true => {}
                // Another queue's command may be held back for ever unless that queue is flushed.
                false => event.start()?,
            }
            events.push(event.handle());
        }
        Ok(())
    }

    /// Submits work that names `addresses`, whose commands `record` enqueues.
    fn submit(
        &self,
        order: &Order<OpenCl>,
        addresses: &[usize],
        record: impl FnOnce(&mut Chain) -> Result<()>,
    ) -> Result<Submitted> {
        let (after, wants_event) = (&mut Events::new(), order.wants_event || order.blocking);
        self.list_events(order, after)?;
        self.stream
            .submit(Submission { after, addresses, wants_event, ..Submission::default() }, record)
    }

    /// A launch that names the same as the one before needs no event, which saves a GPU's driver a
    /// third of its time. So a pointer stands for its allocation, as it does for a free.
    fn named_by(&self, armed: &Armed, order: &Order<OpenCl>) -> Addresses {
        let may_save = self.stream.in_order() && !order.wants_event;
        let start_of = |address| self.context.pool.block_start(address);
        armed.pointers().map(|address| if may_save { start_of(address) } else { address }).collect()
    }

    /// Submits work that moves memory.
    ///
    /// # Safety
    /// As for [`Self::record`].
    #[allow(unsafe_code)]
    unsafe fn submit_transfer(
        &self,
        work: Work<OpenCl>,
        order: &Order<OpenCl>,
    ) -> Result<Submitted> {
        self.context.pool.check_extents(&work)?;
        let (mut must_wait, mut download) = (false, None);
        if let Some(pending) = &self.context.driver.downloads {
            must_wait = downloads::uploaded_by(&work).is_some_and(|it| pending.may_write(&it));
            download = downloads::downloaded_by(&work, &self.context)?;
        }
        self.submit_download(download, order, &addresses_of(&work), |chain| {
            if must_wait {
                chain.wait_on_host(self.context.handle())?;
            }
            // SAFETY: the caller's promise.
            unsafe { self.record(work, chain) }
        })
    }

    /// Submits a copy to or from a variable, which ends with its program.
    ///
    /// # Safety
    /// As for [`Self::record`].
    #[allow(unsafe_code)]
    unsafe fn submit_copy_in(
        &self,
        program: &Program,
        (src, dst, size): (*const c_void, *mut c_void, usize),
        order: &Order<OpenCl>,
    ) -> Result<Submitted> {
        let kept = program.handle().keep_alive()?;
        // SAFETY: the caller's promise.
        let submitted = unsafe { self.submit_transfer(Work::UsmCopy { src, dst, size }, order) };
        self.context.driver.tracker.defer(kept);
        submitted
    }

    /// Like [`Self::submit`], for work that may write `target` in ordinary memory.
    fn submit_download(
        &self,
        target: Option<Range<usize>>,
        order: &Order<OpenCl>,
        addresses: &[usize],
        record: impl FnOnce(&mut Chain) -> Result<()>,
    ) -> Result<Submitted> {
        let noted = self.context.driver.downloads.as_ref().zip(target).filter(|_| !order.blocking);
        let order = Order { wants_event: order.wants_event || noted.is_some(), ..*order };
        let submitted = self.submit(&order, addresses, record)?;
        if let Some(((pending, target), end)) = noted.zip(submitted.last.as_ref()) {
            pending.note(target, end.clone());
        }
        Ok(submitted)
    }

    fn submit_marker(&self, order: &Order<OpenCl>, is_barrier: bool) -> Result<Submitted> {
        let after = &mut Events::new();
        self.list_events(order, after)?;
        self.stream.submit_nothing(Submission {
            after,
            follows_all: order.after.is_empty(),
            is_barrier,
            addresses: &[],
            wants_event: order.wants_event || order.blocking,
        })
    }

    /// Waits if `order` blocks, and makes the event if it wants one.
    fn conclude(
        this: &Object<Self>,
        order: &Order<OpenCl>,
        submitted: Submitted,
    ) -> Result<Option<Ref<Event>>> {
        let is_needed = order.wants_event || order.blocking;
        let Some(event) = is_needed.then(|| Event::new(this, submitted, order.command)).flatten()
        else {
            return Ok(None);
        };
        if order.blocking {
            event.wait_alone()?;
        }
        Ok(order.wants_event.then(|| Ref::new(event)))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.stream.release();
    }
}

impl adapter::Queue<OpenCl> for Queue {
    fn create(
        context: &Object<Context>,
        device: &Object<Device>,
        flags: QueueFlags,
        compute_index: Option<u32>,
    ) -> Result<Ref<Self>> {
        let on_device = flags.intersects(QueueFlags::ON_DEVICE | QueueFlags::ON_DEVICE_DEFAULT);
        ensure!(!on_device, INVALID_QUEUE_PROPERTIES, "queues on the device are not offered");
        ensure!(
            compute_index.unwrap_or(0) == 0,
            INVALID_VALUE,
            "the device has only the compute index 0"
        );
        Ok(Self::new(
            Stream::create(context, device, properties_for(flags))?,
            context,
            device,
            flags,
        ))
    }

    fn info(&self, query: QueueInfo) -> Result<Answer> {
        Ok(match query {
            QueueInfo::CONTEXT => (&self.context).into(),
            QueueInfo::DEVICE => (&self.device).into(),
            QueueInfo::FLAGS => self.flags.into(),
            QueueInfo::EMPTY => self.stream.is_empty()?.into(),
            QueueInfo::DEVICE_DEFAULT => QueueHandle::NULL.into(),
            QueueInfo::SIZE => {
                return Err(error!(INVALID_QUEUE, "only a queue on the device has a size"));
            }
            _ => return Err(Error::unanswered()),
        })
    }

    #[allow(unsafe_code)]
    unsafe fn enqueue(
        this: &Object<Self>,
        work: Work<OpenCl>,
        order: &Order<OpenCl>,
    ) -> Result<Option<Ref<Event>>> {
        let submitted = match work {
            // The extension defines no advice. It has no wait list, and so follows all earlier work.
            Work::Marker | Work::UsmAdvise { .. } => this.submit_marker(order, false),
            Work::Barrier => this.submit_marker(order, true),
            Work::Timestamp => return Self::timestamp(this, order),
            Work::HostTask(task) => this.submit_host_task(task, order),
            // The kernel's lock comes before the stream's.
            Work::Launch { kernel, range, args } => kernel.arm(args, |armed| {
                let addresses = this.named_by(&armed, order);
                this.submit(order, &addresses, |chain| {
                    // SAFETY: the caller's promise.
                    chain.only(|command| unsafe { armed.launch(&this.device, range, command) })
                })
            }),
            Work::GlobalRead { src, dst, size } if this.device.locates_globals()? => {
                let from = Program::locate_part(&src, &this.device, size)?;
                // SAFETY: the caller's promise, and the variable has that many bytes.
                unsafe { this.submit_copy_in(src.program, (from, dst, size), order) }
            }
            Work::GlobalWrite { src, dst, size } if this.device.locates_globals()? => {
                let to = Program::locate_part(&dst, &this.device, size)?;
                // SAFETY: the caller's promise, and the variable has that many bytes.
                unsafe { this.submit_copy_in(dst.program, (src, to, size), order) }
            }
            // SAFETY: the caller's promise.
            _ => unsafe { this.submit_transfer(work, order) },
        };
        Self::conclude(this, order, submitted?)
    }

    fn map(
        this: &Object<Self>,
        buffer: &Object<Mem>,
        flags: MapFlags,
        bytes: Range<usize>,
        order: &Order<OpenCl>,
    ) -> Result<(*mut c_void, Option<Ref<Event>>)> {
        // UR's flags have OpenCL's bits, but OpenCL takes invalidation only alone.
        let flags = match flags.contains(MapFlags::WRITE_INVALIDATE_REGION) {
            true if flags.contains(MapFlags::READ) => MapFlags::READ | MapFlags::WRITE,
            true => MapFlags::WRITE_INVALIDATE_REGION,
            false => flags,
        };
        let (buffer, start) = buffer.in_driver();
        let (bytes, mut mapped) = (start + bytes.start..start + bytes.end, std::ptr::null_mut());
        let submitted = this.submit_download(Some(downloads::ANYWHERE), order, &[], |chain| {
            chain.only(|command| {
                let enqueued;
                (enqueued, mapped) = command.map(buffer, flags.bits().into(), bytes);
                enqueued
            })
        })?;
        Ok((mapped, Self::conclude(this, order, submitted)?))
    }

    fn home(&self) -> (&Object<Context>, &Object<Device>, QueueFlags) {
        (&self.context, &self.device, self.flags)
    }

    fn capture(&self) -> &Capture<OpenCl> {
        &self.capture
    }

    fn finish(&self) -> Result<()> {
        self.stream.finish()
    }

    fn flush(&self) -> Result<()> {
        self.handle().flush()
    }

    fn native(&self) -> Result<(usize, Option<i32>)> {
        self.stream.share().map(|()| (self.handle().raw() as usize, None))
    }

    #[allow(unsafe_code)]
    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        _: Option<&Object<Device>>,
        _: Option<QueueFlags>,
        _: Option<i32>,
    ) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let lent = unsafe { ClQueue::borrow(native.handle as cl_command_queue) };
        let device = Device::of_queue(&lent)?;
        let flags = QueueFlags::from_bits_truncate(lent.info(CL_QUEUE_PROPERTIES)?) & DRIVER_FLAGS;
        context.driver.expose();
        context.driver.native_queues.watch(&lent)?;
        // SAFETY: the caller's promise.
        let handle = unsafe { ClQueue::import(native) }?;
        let stream = Stream::over(handle, context, &device, properties_for(flags));
        stream.share().map(|()| Self::new(stream, context, &device, flags))
    }
}
