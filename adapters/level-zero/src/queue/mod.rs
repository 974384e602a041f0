//! A UR queue is a few [command lists](command_lists). Every command is appended under the queue's
//! lock, and is waited for outside it. `docs/architecture.md` lists the few waits that hold a lock.

mod chain;
mod command_lists;
mod commands;
mod device_wait;
mod host_task;
mod linear_copy;
mod native;
mod recorded;
mod timestamp;
mod usm;

pub use chain::Chain;
pub use host_task::Gates;
pub use usm::Span;

use self::chain::{Ends, Needs, Signals};
use self::command_lists::{CommandLists, Route};
use crate::command_list::{CommandList, ListKind};
use crate::driver::{ZeQueue, is_closing};
use crate::event::Profile;
use crate::{Context, Device, Event, LevelZero, Mem};
use rur_adapter_common::sync::Addresses;
use rur_adapter_common::usm::addresses_of;
use smallvec::SmallVec;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use ur_api::adapter::{self, Capture, Native, Order, Work};
use ur_api::object::WeakRef;
use ur_api::sys::{Command, MapFlags, QueueFlags, QueueHandle, QueueInfo};
use ur_api::{Answer, Error, Object, Ref, Result, ensure, error};
use ze_sys::*;

pub struct Queue {
    lists: parking_lot::Mutex<CommandLists>,
    /// An imported command queue. It takes no single commands, so our work runs beside it, each
    /// piece after the host has waited for it.
    imported: Option<ZeQueue>,
    /// Takes the timestamps of a queue that does not profile.
    clock: OnceLock<Arc<CommandList>>,
    /// Its entry in the registry of queues.
    entry: OnceLock<Arc<WeakRef<Self>>>,
    capture: Capture<LevelZero>,
    pub context: Ref<Context>,
    pub device: Ref<Device>,
    pub flags: QueueFlags,
}

fn list_kind(device: &Device, flags: QueueFlags) -> ListKind {
    let priority = match flags {
        _ if flags.contains(QueueFlags::PRIORITY_HIGH) => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
        _ if flags.contains(QueueFlags::PRIORITY_LOW) => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
        _ => ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
    };
    ListKind {
        priority,
        timestamps: flags.contains(QueueFlags::PROFILING_ENABLE),
        ..ListKind::compute(device)
    }
}

impl Queue {
    fn new(
        first: Arc<CommandList>,
        imported: Option<ZeQueue>,
        context: &Object<Context>,
        device: Ref<Device>,
        flags: QueueFlags,
    ) -> Ref<Self> {
        let lists =
            CommandLists::new(first, !flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE));
        let queue = Ref::new(Self {
            lists: parking_lot::Mutex::new(lists),
            imported,
            clock: OnceLock::new(),
            entry: OnceLock::new(),
            capture: Capture::default(),
            context: context.share(),
            device,
            flags,
        });
        device_wait::enrol(&queue);
        queue
    }

    /// Lets `record` append the commands of one piece of work that names no USM.
    fn submit(
        &self,
        route: Route,
        order: &Order<LevelZero>,
        record: impl FnOnce(&mut Chain) -> Result<()>,
    ) -> Result<Submitted> {
        self.submit_naming(&[], route, order, record)
    }

    fn submit_naming(
        &self,
        addresses: &[usize],
        route: Route,
        order: &Order<LevelZero>,
        record: impl FnOnce(&mut Chain) -> Result<()>,
    ) -> Result<Submitted> {
        let mut after = Signals::new();
        for event in order.after.iter().filter(|event| !event.signal.is_known_set()) {
            ensure!(
                event.context().raw() == self.context.raw(),
                INVALID_EVENT_WAIT_LIST,
                "an event is of another context"
            );
            // Two contexts over one native context end apart, so neither may hold the other's event.
            match event.context().is(&self.context) {
                true => after.push(event.signal.for_wait(self.context.raw())),
                false => event.signal.wait()?,
            }
        }
        self.wait_for_imported(u64::MAX)?;
        let profiles = order.wants_event && self.flags.contains(QueueFlags::PROFILING_ENABLE);
        let queued = profiles.then(|| self.device.properties.clock.read().ok()).flatten();
        let mut lists = self.lists.lock();
        // Or later work would succeed with what a refused command has not written.
        lists.all().map(|list| list.report_failure()).fold(Ok(()), Result::and)?;
        let is_gate = order.command == Command::EVENTS_WAIT_WITH_BARRIER && lists.needs_gate();
        let needs = match order.wants_event || order.blocking || is_gate {
            _ if profiles => Needs::StartAndEnd,
            true => Needs::End,
            false => Needs::Nothing,
        };
        let list = lists.choose(&self.context, &self.device, route, &mut after)?;
        let mut chain = Chain::new(&self.context, &self.device, list, after, needs);
        (chain.addresses, chain.wait_list) = (addresses, order.after);
        record(&mut chain)?;
        let ends = chain.close()?;
        lists.note_taken();
        if is_gate {
            lists.set_gate(ends.last.clone());
        }
        Ok((ends, queued.map(|(ticks, _)| ticks)))
    }

    /// Waits if `order` blocks, and makes the event if it wants one.
    fn conclude(
        this: &Object<Self>,
        order: &Order<LevelZero>,
        (ends, queued): Submitted,
    ) -> Result<Option<Ref<Event>>> {
        let Some(last) = ends.last else { return Ok(None) };
        if order.blocking {
            last.synchronize()?;
            this.context.driver.tracker.collect();
        }
        let profile = ends.first.map(|first| Profile { queued, first });
        Ok(order.wants_event.then(|| Event::new(last, profile, this.share(), order.command)))
    }

    /// # Safety
    /// As for [`adapter::Queue::enqueue`].
    #[allow(unsafe_code)]
    unsafe fn enqueue_other(
        this: &Object<Self>,
        work: Work<LevelZero>,
        order: &Order<LevelZero>,
    ) -> Result<Option<Ref<Event>>> {
        match work {
            Work::HostTask(task) => return host_task::enqueue(this, task, order),
            Work::Timestamp => return timestamp::enqueue(this, order),
            Work::UsmAdvise { memory, .. } => this.context.pool.keep_from_reuse(memory as usize),
            _ => {}
        }
        this.context.pool.check_extents(&work)?;
        let held = commands::uses_buffers(&work).then(|| this.context.hold_buffers());
        let route = this.route(&work, order)?;
        let addresses = addresses_of(&work);
        // SAFETY: the caller's promise.
        let submitted =
            this.submit_naming(&addresses, route, order, |chain| unsafe { chain.record(work) })?;
        drop(held);
        Self::conclude(this, order, submitted)
    }

    /// Whether an imported command queue has run dry within `nanoseconds`.
    fn wait_for_imported(&self, nanoseconds: u64) -> Result<bool> {
        self.imported.as_ref().map_or(Ok(true), |queue| queue.synchronize(nanoseconds))
    }

    fn is_empty(&self) -> Result<bool> {
        for list in self.lists.lock().all() {
            let is_dry = match list.is_shared() || !list.is_known_idle() {
                true => list.is_dry()?,
                false => Some(true),
            };
            if !is_dry.map_or_else(|| list.end()?.map_or(Ok(true), |end| end.is_set()), Ok)? {
                return Ok(false);
            }
        }
        self.wait_for_imported(0)
    }
}

/// The work's events, and for a profile the device's ticks when it was queued.
type Submitted = (Ends, Option<u64>);

impl adapter::Queue<LevelZero> for Queue {
    fn create(
        context: &Object<Context>,
        device: &Object<Device>,
        flags: QueueFlags,
        compute_index: Option<u32>,
    ) -> Result<Ref<Self>> {
        let on_device = flags.intersects(QueueFlags::ON_DEVICE | QueueFlags::ON_DEVICE_DEFAULT);
        ensure!(!on_device, INVALID_QUEUE_PROPERTIES, "queues on the device are not offered");
        context.home_of(device)?;
        let (mut indices, wanted) = (device.compute_indices(), compute_index.unwrap_or(0));
        let count = indices.len();
        let index = indices.nth(wanted as usize).ok_or_else(|| {
            error!(INVALID_VALUE, "the compute index is {wanted}, and the device has {count}")
        })?;
        let first = context.command_list(ListKind { index, ..list_kind(device, flags) })?;
        Ok(Self::new(first, None, context, device.share(), flags))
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

    #[allow(unsafe_code)]
    unsafe fn enqueue(
        this: &Object<Self>,
        work: Work<LevelZero>,
        order: &Order<LevelZero>,
    ) -> Result<Option<Ref<Event>>> {
        // SAFETY: passed on from the caller.
        unsafe {
            match work {
                Work::Launch { kernel, range, args } => kernel.arm(this, range, args, |armed| {
                    let addresses = Addresses::from_iter(armed.pointers());
                    let submitted =
                        this.submit_naming(&addresses, Route::Compute, order, |chain| {
                            armed.launch(chain)
                        });
                    Self::conclude(this, order, submitted?)
                }),
                _ => Self::enqueue_other(this, work, order),
            }
        }
    }

    fn map(
        this: &Object<Self>,
        buffer: &Object<Mem>,
        flags: MapFlags,
        bytes: Range<usize>,
        order: &Order<LevelZero>,
    ) -> Result<(*mut c_void, Option<Ref<Event>>)> {
        let (held, mut mapped) = (this.context.hold_buffers(), 0);
        let submitted = this.submit(Route::for_transfer(bytes.len()), order, |chain| {
            buffer.map(chain, flags, bytes).map(|address| mapped = address)
        })?;
        drop(held);
        Ok((mapped as *mut c_void, Self::conclude(this, order, submitted)?))
    }

    fn home(&self) -> (&Object<Context>, &Object<Device>, QueueFlags) {
        (&self.context, &self.device, self.flags)
    }

    fn capture(&self) -> &Capture<LevelZero> {
        &self.capture
    }

    fn finish(&self) -> Result<()> {
        let locked = self.lists.lock();
        let lists: SmallVec<[_; 8]> = locked.all().cloned().collect();
        let ends = lists.iter().filter_map(|list| list.end_of_all().transpose());
        let ends = ends.collect::<Result<Signals>>()?;
        drop(locked);
        ends.iter().try_for_each(|end| end.wait())?;
        lists.iter().map(|list| list.synchronize()).fold(Ok(()), Result::and)?;
        self.context.driver.tracker.collect();
        self.wait_for_imported(u64::MAX).map(drop)
    }

    /// An immediate list holds nothing back.
    fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn native(&self) -> Result<(usize, Option<i32>)> {
        self.export()
    }

    #[allow(unsafe_code)]
    unsafe fn import(
        native: Native,
        context: &Object<Context>,
        device: Option<&Object<Device>>,
        flags: Option<QueueFlags>,
        native_data: Option<i32>,
    ) -> Result<Ref<Self>> {
        // SAFETY: passed on from the caller.
        unsafe { Self::around(native, context, device, flags, native_data) }
    }
}

impl Drop for Queue {
    /// Native work may be queued too, and must end before its list or command queue does.
    fn drop(&mut self) {
        if is_closing() {
            return;
        }
        let _ = self.wait_for_imported(u64::MAX);
        for list in self.lists.lock().all().filter(|list| list.is_shared() && list.is_owned) {
            let _ = list.end_of_all();
        }
    }
}
