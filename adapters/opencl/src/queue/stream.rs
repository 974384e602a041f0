//! One OpenCL queue and its timeline. It outlives its UR queue until its work has ended.
//!
//! Every command is enqueued without blocking, under the stream's lock, and waited for outside it.
//!
//! Drivers' barriers let commands pass, so out of order rur keeps the order itself: the latest
//! barrier is in the wait list of every later command, and what follows all earlier work has that
//! work in its own.

use super::chain::Chain;
use crate::driver::{ClCommand, ClEvent, ClMem, ClQueue, Enqueued, QueueProperties, WaitList};
use crate::driver_context::DriverContext;
use crate::quirks::{self, Company, Completion, Quirk};
use crate::{Context, Device};
use opencl_sys::*;
use parking_lot::Mutex;
use rur_adapter_common::sync::registry::QueueRegistry;
use rur_adapter_common::sync::{DriverQueue, Fence, Status, Timeline, timeout};
use smallvec::SmallVec;
use std::any::Any;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock, Weak};
use ur_api::adapter::DeviceWait;
use ur_api::{Object, Ref, Result};

static STREAMS: QueueRegistry<Stream> = QueueRegistry::new();

/// Where one piece of work stands in its queue.
#[derive(Clone, Copy, Default)]
pub struct Submission<'a> {
    pub after: &'a [&'a ClEvent],
    /// It follows all earlier work of the queue.
    pub follows_all: bool,
    /// All later work follows it.
    pub is_barrier: bool,
    /// The USM that it names.
    pub addresses: &'a [usize],
    pub wants_event: bool,
}

pub struct Submitted {
    pub index: u64,
    /// For work made of several commands, the first: the work starts with it.
    pub first: Option<ClEvent>,
    pub last: Option<Arc<Completion>>,
}

/// A command with its index. If it fails, it may do so before its wait list has ended.
type Join = Option<(u64, Arc<Completion>)>;

#[derive(Default)]
struct Order {
    barrier: Join,
    /// The latest work that follows all before it.
    joined: Join,
}

type Earlier = SmallVec<[Arc<Completion>; 2]>;

fn completion_of(fence: Arc<dyn Fence>) -> Option<Arc<Completion>> {
    (fence as Arc<dyn Any + Send + Sync>).downcast().ok()
}

pub struct Stream {
    pub timeline: Arc<Timeline>,
    order: Mutex<Order>,
    /// A byte to fill, in place of a marker.
    cell: OnceLock<ClMem>,
    pub handle: ClQueue,
    properties: QueueProperties,
    /// There are commands that no flush has covered.
    unflushed: AtomicBool,
    /// Native code has the queue too, so the timeline does not know all of its work.
    is_shared: AtomicBool,
    context: Arc<DriverContext>,
    device: Ref<Device>,
}

impl Stream {
    /// A device that cannot reorder runs the work in order.
    pub fn create(
        context: &Context,
        device: &Object<Device>,
        mut properties: QueueProperties,
    ) -> Result<Arc<Self>> {
        properties.bits &=
            device.ask::<u64>(CL_DEVICE_QUEUE_ON_HOST_PROPERTIES)? | CL_QUEUE_PROFILING_ENABLE;
        properties.priority.take_if(|_| !device.extensions.has("cl_khr_priority_hints"));
        let new = |id: &_| ClQueue::new(context.handle(), id, device.version, properties);
        let spare = context.driver.spare_queues.take(device, properties);
        let handle = spare.map_or_else(|| context.on_device(device, new), Ok)?;
        Ok(Self::over(handle, context, device, properties))
    }

    pub fn over(
        handle: ClQueue,
        context: &Context,
        device: &Object<Device>,
        properties: QueueProperties,
    ) -> Arc<Self> {
        let in_order = properties.bits & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let stream = Arc::new_cyclic(|this: &Weak<Self>| Self {
            timeline: Timeline::new(&context.driver.tracker, this.clone(), in_order),
            order: Mutex::default(),
            cell: OnceLock::new(),
            handle,
            properties,
            unflushed: false.into(),
            is_shared: false.into(),
            context: context.driver.clone(),
            device: device.share(),
        });
        STREAMS.add(&stream);
        stream
    }

    pub fn in_order(&self) -> bool {
        self.timeline.in_order
    }

    fn is_shared(&self) -> bool {
        self.is_shared.load(Relaxed)
    }

    fn company(&self) -> Company {
        match self.device.has(Quirk::LostWaiters) {
            false => Company::Anybody,
            true if self.in_order() => Company::InOrderWaiters,
            true => Company::Nobody,
        }
    }

    /// Lets `record` enqueue the commands of one piece of work, and puts that on the timeline.
    pub fn submit(
        &self,
        work: Submission,
        record: impl FnOnce(&mut Chain) -> Result<()>,
    ) -> Result<Submitted> {
        if self.device.has(Quirk::LostWaiters) {
            quirks::note_submitter();
        }
        let _submitting = self.context.begin_submission();
        let mut order = self.order.lock();
        let needs_event = self.timeline.prepare(work.addresses, || self.marker())?
            // Native code's work could come before a later marker.
            || self.is_shared() && !work.addresses.is_empty();
        let earlier =
            if self.in_order() { Earlier::new() } else { self.earlier(&mut order, &work)? };
        let mut after = WaitList::default();
        work.after.iter().for_each(|event| after.push(event));
        earlier.iter().for_each(|own| after.push(&own.event));
        let mut chain = Chain::new(self, &after, work.wants_event || needs_event);
        let recorded = record(&mut chain);
        let Some((first, last)) = chain.into_events() else {
            return recorded.map(|()| Submitted { index: 0, first: None, last: None });
        };
        drop(after);
        let last = last.map(|event| Arc::new(Completion { event, company: self.company() }));
        self.unflushed.store(true, Release);
        let index = self.timeline.record(work.addresses, last.clone().map(|it| it as _));
        recorded?;
        let join = || last.clone().filter(|_| !self.in_order()).map(|last| (index, last));
        if work.follows_all {
            order.joined = join();
        }
        if work.is_barrier {
            order.barrier = join();
        }
        Ok(Submitted { index, first, last })
    }

    /// The commands that `work` follows by the order of an out-of-order queue.
    fn earlier(&self, order: &mut Order, work: &Submission) -> Result<Earlier> {
        let pending = |indices| {
            let fences = self.timeline.fences(indices).into_iter();
            fences.filter(|it| it.poll() == Status::Pending).filter_map(completion_of)
        };
        let mut earlier = Earlier::new();
        if let Some((index, barrier)) = &order.barrier {
            match barrier.poll() {
                Status::Pending => earlier.push(barrier.clone()),
                Status::Complete => {}
                _ => earlier.extend(pending(0..*index)),
            }
        }
        order.barrier.take_if(|_| earlier.is_empty());
        if work.follows_all {
            let joined = order.joined.as_ref().filter(|(_, it)| it.poll() != Status::Failed);
            earlier.extend(pending(joined.map_or(0, |(index, _)| *index)..u64::MAX));
            earlier.extend(
                self.is_shared().then(|| self.marker()).transpose()?.and_then(completion_of),
            );
        }
        Ok(earlier)
    }

    /// Work that does nothing but stand in the order.
    pub fn submit_nothing(&self, work: Submission) -> Result<Submitted> {
        self.submit(work, |chain| {
            // Native code's commands know only the driver's barrier.
            if work.is_barrier && self.is_shared() && !self.in_order() && chain.waits() {
                chain.step(|command| command.barrier())?;
            }
            // Only with no work left is there nothing to wait for.
            let is_first = work.follows_all && !chain.waits();
            chain.only(|it| {
                if is_first && !self.lacks_times(it) { it.marker() } else { self.nothing(it) }
            })
        })
    }

    fn lacks_times(&self, marker: ClCommand) -> bool {
        let profiles = self.properties.bits & CL_QUEUE_PROFILING_ENABLE != 0;
        profiles && marker.wants_event && self.device.has(Quirk::UntimedMarkers)
    }

    /// A command that ends after its wait list. Where a marker would wait for more, or have no times,
    /// it fills one byte.
    pub fn nothing(&self, command: ClCommand) -> Enqueued {
        let would_wait = command.after.is_empty() || self.device.has(Quirk::MarkersWaitForAll);
        if (self.in_order() || !would_wait) && !self.lacks_times(command) {
            return command.marker();
        }
        let cell = match self.cell.get() {
            Some(cell) => cell,
            None => ClMem::plain(&self.context.handle, 1).map(|it| self.cell.get_or_init(|| it))?,
        };
        command.fill_buffer((cell, 0), &[0], 1)
    }

    /// Puts what native code has added so far on the timeline.
    fn note_native_work(&self) -> Result<()> {
        let all = Submission { follows_all: true, ..Submission::default() };
        if self.is_shared() { self.submit_nothing(all).map(drop) } else { Ok(()) }
    }

    /// Call it before native code gets the queue.
    pub fn share(&self) -> Result<()> {
        self.context.expose();
        self.context.native_queues.watch(&self.handle)?;
        if self.is_shared.swap(true, Relaxed) || self.timeline.is_idle() {
            return Ok(());
        }
        // It repeats the latest barrier as the driver's, and ends a run of commands with no event.
        let barrier = self.submit_nothing(Submission { is_barrier: true, ..Submission::default() });
        barrier.map(drop).inspect_err(|_| self.is_shared.store(false, Relaxed))
    }

    /// Flushes, unless nothing has been enqueued since the last time.
    pub fn start_work(&self) -> Result<()> {
        if self.unflushed.load(Acquire) && self.unflushed.swap(false, AcqRel) {
            return self.handle.flush().inspect_err(|_| self.unflushed.store(true, Release));
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        let last = self.timeline.submitted();
        match self.company().wait_inside(|| self.handle.finish()) {
            Some(finished) => finished.map(|()| self.timeline.reach(last)),
            None => self.note_native_work().and_then(|()| self.timeline.wait()),
        }
    }

    /// OpenCL has no such query, so work whose end is not known takes a marker.
    pub fn is_empty(&self) -> Result<bool> {
        let mut has_new_marker = self.timeline.poll();
        if self.is_shared() && (has_new_marker || self.timeline.is_idle()) {
            self.note_native_work()?;
            has_new_marker = true;
        }
        let is_idle = || {
            self.timeline.poll();
            self.timeline.is_idle()
        };
        Ok(self.timeline.is_idle()
            || has_new_marker && timeout::poll_for(|| timeout::MARKER, is_idle))
    }

    /// Lets the stream go once its work has ended.
    pub fn release(self: &Arc<Self>) {
        _ = self.note_native_work().or_else(|_| self.note_native_work());
        self.timeline.poll();
        if !self.timeline.is_idle() {
            self.context.tracker.defer(self.clone());
        }
    }
}

impl DriverQueue for Stream {
    fn flush(&self) {
        // A lack of memory may pass.
        _ = self.start_work().or_else(|_| self.start_work());
    }

    fn marker(&self) -> Result<Arc<dyn Fence>> {
        Ok(Arc::new(Completion { event: self.handle.marker()?, company: self.company() }))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.in_order() && !self.is_shared() {
            self.context.spare_queues.keep(&self.handle, &self.device, self.properties);
        }
    }
}

/// OpenCL has no wait for a device, so each of its queues is finished.
impl DeviceWait for Device {
    fn wait(&self) -> Result<()> {
        STREAMS.wait(|stream| match stream.device.lineage().any(|it| std::ptr::eq(it, self)) {
            true => stream.finish(),
            false => Ok(()),
        })
    }
}
