//! A UR queue is one OpenCL queue.
//!
//! Every command is enqueued without blocking, under the queue's lock, and waited for outside it.

mod chain;
mod commands;
mod create;
mod device_wait;
mod emptiness;
mod host_task;
mod launch;
mod native_command;
mod on_host;
mod recorded;
mod rows_kernel;
mod submitters;
mod timed_markers;
mod timestamp;
mod usm;
mod watch;

pub use chain::Slot;
pub use create::create;
pub use device_wait::wait_for_native_context;
pub use rows_kernel::RowsKernel;
pub use submitters::ALL_SUBMITTERS;
pub use watch::Watches;

use self::chain::Chain;
use self::create::DRIVER_FLAGS;
use self::submitters::Submitters;
use self::timestamp::Clock;
use crate::driver::{ClEvent, ClMem, ClQueue, api};
use crate::quirks::Quirk;
use crate::{Context, Device, Event, Mem, OpenCl};
use opencl_sys::*;
use rur_adapter_common::progress::{Progress, Ticket};
use rur_adapter_common::roll::Presence;
use smallvec::SmallVec;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Mutex, OnceLock};
use ur_api::adapter::{self, Capture, Native, Order, Work};
use ur_api::sys::{MapFlags, QueueFlags, QueueHandle, QueueInfo};
use ur_api::{Answer, Error, Object, Ref, Result, ensure, error};

pub struct Queue {
    /// The marker that tells whether the queue is empty, and the last command before it.
    probe: Mutex<Option<(ClEvent, Ticket)>>,
    clock: Clock,
    /// It profiles, on a driver with [`Quirk::UntimedMarkers`].
    times_markers: bool,
    marker_cell: OnceLock<ClMem>,
    presence: Presence,
    raw: ClQueue,
    capture: Capture<OpenCl>,
    pub context: Ref<Context>,
    pub device: Ref<Device>,
    pub flags: QueueFlags,
    in_order: bool,
    pub submitters: Submitters,
    progress: parking_lot::Mutex<Progress>,
    /// There are commands that no flush has covered.
    unflushed: AtomicBool,
    /// Native code has the queue too, so `progress` does not know all of its work.
    is_shared: AtomicBool,
}

impl Queue {
    fn new(
        raw: ClQueue,
        context: &Object<Context>,
        device: Ref<Device>,
        flags: QueueFlags,
        taken: QueueFlags,
    ) -> Ref<Self> {
        let gauge = context.watches.add(raw.raw(), &context.pool.gauges);
        let in_order = !taken.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let queue = Ref::new(Self {
            submitters: Submitters::new(&device, in_order),
            probe: Mutex::default(),
            clock: Clock::default(),
            times_markers: flags.contains(QueueFlags::PROFILING_ENABLE)
                && device.has(Quirk::UntimedMarkers),
            marker_cell: OnceLock::new(),
            presence: Presence::default(),
            raw,
            capture: Capture::default(),
            context: context.share(),
            device,
            flags,
            in_order,
            progress: parking_lot::Mutex::new(Progress::new(gauge)),
            unflushed: false.into(),
            is_shared: false.into(),
        });
        device_wait::enrol(&queue);
        queue
    }

    pub fn handle(&self) -> &ClQueue {
        &self.raw
    }

    #[inline]
    pub fn raw(&self) -> cl_command_queue {
        self.raw.raw()
    }

    /// Flushes, unless nothing has been enqueued since the last time.
    #[inline]
    pub fn start_work(&self) -> Result<()> {
        if self.unflushed.load(Acquire) && self.unflushed.swap(false, AcqRel) {
            return flush(self.raw()).inspect_err(|_| self.unflushed.store(true, Release));
        }
        Ok(())
    }

    /// Notes that a command has ended. Call it once for each.
    pub fn note_end(&self, ticket: Ticket) {
        match self.in_order {
            true => self.progress.lock().reached(ticket),
            false => self.progress.lock().ended(ticket),
        }
    }

    fn gather(&self, events: &[&Object<Event>], list: &mut WaitList) -> Result<()> {
        for event in events {
            // Another queue's command may be held back for ever unless that queue is flushed.
            if !event.is_known_complete()
                && event.queue().is_some_and(|queue| queue.raw() != self.raw())
            {
                event.start()?;
            }
            list.push(event.raw());
        }
        Ok(())
    }

    /// Lets `record` enqueue the commands of one piece of work, and notes them.
    #[inline]
    fn submit(
        &self,
        order: &Order<OpenCl>,
        record: impl FnOnce(&mut Chain) -> Result<()>,
    ) -> Result<Submitted> {
        let mut after = WaitList::new();
        self.gather(order.after, &mut after)?;
        let mut chain = Chain::new(self.raw(), &after, order.wants_event || order.blocking);
        if self.times_markers {
            chain.marker_cell = self.marker_cell()?;
        }
        let mut progress = self.progress.lock();
        self.submitters.note_this_thread();
        let recorded = record(&mut chain);
        if !chain.is_empty() {
            progress.submit();
            self.unflushed.store(true, Release);
        }
        let ticket = progress.latest();
        drop(progress);
        recorded.map(|()| (chain.into_events(), ticket))
    }

    /// Waits if `order` blocks, and makes the event if it wants one.
    #[inline]
    fn conclude(
        this: &Object<Self>,
        order: &Order<OpenCl>,
        submitted: Submitted,
    ) -> Result<Option<Ref<Event>>> {
        let ((first, Some(last)), ticket) = submitted else { return Ok(None) };
        let event = Event::new(last, first, this.share(), ticket, order.command);
        if order.blocking {
            <Event as adapter::Event<OpenCl>>::wait(&[&event])?;
        }
        Ok(order.wants_event.then_some(event))
    }

    /// # Safety
    /// As for [`adapter::Queue::enqueue`].
    unsafe fn enqueue_other(
        this: &Object<Self>,
        work: Work<OpenCl>,
        order: &Order<OpenCl>,
    ) -> Result<Option<Ref<Event>>> {
        let submitted = match work {
            Work::HostTask(task) => this.submit_host_task(task, order),
            Work::Timestamp => this.submit_timestamp(order),
            // SAFETY: the caller's promise.
            _ => this.submit(order, |chain| unsafe { this.record(work, chain) }),
        }?;
        Self::conclude(this, order, submitted)
    }

    fn share_with_native_code(&self) {
        self.is_shared.store(true, Relaxed);
        self.context.pool.switch_off(&**self.context);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.context.watches.remove(self.raw(), self.progress.lock().gauge());
        self.leave_roll();
    }
}

/// Enqueues a marker after all earlier work, and starts it.
pub fn marker_on(queue: cl_command_queue) -> Result<ClEvent> {
    ALL_SUBMITTERS.add_this();
    let mut chain = Chain::new(queue, &[], true);
    chain.marker()?;
    flush(queue)?;
    chain.into_events().1.ok_or_else(|| error!(OUT_OF_RESOURCES, "the driver gave no event"))
}

type WaitList = SmallVec<[cl_event; 32]>;

/// The events of the first and the last command, and the work's place in the queue.
type Submitted = ((Option<ClEvent>, Option<ClEvent>), Ticket);

fn flush(queue: cl_command_queue) -> Result<()> {
    // SAFETY: every caller in this module borrows the queue's owner.
    unsafe { call!(api(), clFlush(queue)) }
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
        let (raw, taken) = create(context, device, flags)?;
        Ok(Self::new(raw, context, device.share(), flags, taken))
    }

    fn info(&self, query: QueueInfo) -> Result<Answer> {
        Ok(match query {
            QueueInfo::CONTEXT => (&self.context).into(),
            QueueInfo::DEVICE => (&self.device).into(),
            QueueInfo::FLAGS => self.flags.into(),
            QueueInfo::EMPTY => self.is_empty()?.into(),
            QueueInfo::DEVICE_DEFAULT => QueueHandle::NULL.into(),
            QueueInfo::SIZE => {
                return Err(error!(INVALID_QUEUE, "only a queue on the device has a size"));
            }
            _ => return Err(Error::unanswered()),
        })
    }

    unsafe fn enqueue(
        this: &Object<Self>,
        work: Work<OpenCl>,
        order: &Order<OpenCl>,
    ) -> Result<Option<Ref<Event>>> {
        // SAFETY: passed on from the caller.
        unsafe {
            match work {
                Work::Launch { kernel, range, args } => {
                    launch::launch(this, kernel, range, args, order)
                }
                _ => Self::enqueue_other(this, work, order),
            }
        }
    }

    fn map(
        this: &Object<Self>,
        buffer: &Object<Mem>,
        flags: MapFlags,
        bytes: Range<usize>,
        order: &Order<OpenCl>,
    ) -> Result<(*mut c_void, Option<Ref<Event>>)> {
        let mut mapped = std::ptr::null_mut();
        let submitted = this.submit(order, |chain| {
            chain.only(|slot| {
                commands::map(buffer, flags, bytes, slot).map(|address| mapped = address)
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
        let latest = self.progress.lock().latest();
        match self.submitters.must_wait_aside() {
            true => marker_on(self.raw())?.wait_aside()?,
            // SAFETY: the queue is live.
            false => unsafe { call!(api(), clFinish(self.raw())) }?,
        }
        self.progress.lock().reached(latest);
        Ok(())
    }

    fn flush(&self) -> Result<()> {
        flush(self.raw())
    }

    fn native(&self) -> Result<(usize, Option<i32>)> {
        self.share_with_native_code();
        Ok((self.raw() as usize, None))
    }

    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        _: Option<&Object<Device>>,
        _: Option<QueueFlags>,
        _: Option<i32>,
    ) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let lent = unsafe { ClQueue::borrow(native.handle as cl_command_queue) };
        let device = context.device(lent.info(CL_QUEUE_DEVICE)?)?;
        let flags = QueueFlags::from_bits_truncate(lent.info(CL_QUEUE_PROPERTIES)?) & DRIVER_FLAGS;
        // SAFETY: the caller's promise.
        let queue = Self::new(unsafe { ClQueue::import(native) }?, context, device, flags, flags);
        queue.share_with_native_code();
        Ok(queue)
    }
}
