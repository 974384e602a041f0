use crate::driver::{ClEvent, Version, from_driver};
use crate::queue::Submitted;
use crate::quirks::{Company, Completion};
use crate::{Context, OpenCl, Queue};
use opencl_sys::*;
use rur_adapter_common::callbacks::Deferred;
use rur_adapter_common::sync::{Fence, Status};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock};
use ur_api::adapter::{self, Callback, Native};
use ur_api::sys::{Code, Command, EventInfo, EventStatus, ExecutionInfo, ProfilingInfo};
use ur_api::{Answer, Error, Object, Ref, Result};

/// The commands of native events.
const COMMANDS: [(Command, cl_command_type); 21] = [
    (Command::KERNEL_LAUNCH, CL_COMMAND_NDRANGE_KERNEL),
    (Command::KERNEL_LAUNCH, CL_COMMAND_TASK),
    (Command::EVENTS_WAIT, CL_COMMAND_MARKER),
    (Command::EVENTS_WAIT_WITH_BARRIER, CL_COMMAND_BARRIER),
    (Command::MEM_BUFFER_READ, CL_COMMAND_READ_BUFFER),
    (Command::MEM_BUFFER_WRITE, CL_COMMAND_WRITE_BUFFER),
    (Command::MEM_BUFFER_COPY, CL_COMMAND_COPY_BUFFER),
    (Command::MEM_BUFFER_READ_RECT, CL_COMMAND_READ_BUFFER_RECT),
    (Command::MEM_BUFFER_WRITE_RECT, CL_COMMAND_WRITE_BUFFER_RECT),
    (Command::MEM_BUFFER_COPY_RECT, CL_COMMAND_COPY_BUFFER_RECT),
    (Command::MEM_BUFFER_FILL, CL_COMMAND_FILL_BUFFER),
    (Command::MEM_IMAGE_READ, CL_COMMAND_READ_IMAGE),
    (Command::MEM_IMAGE_WRITE, CL_COMMAND_WRITE_IMAGE),
    (Command::MEM_IMAGE_COPY, CL_COMMAND_COPY_IMAGE),
    (Command::MEM_BUFFER_MAP, CL_COMMAND_MAP_BUFFER),
    (Command::MEM_UNMAP, CL_COMMAND_UNMAP_MEM_OBJECT),
    (Command::USM_FILL, CL_COMMAND_MEMFILL_INTEL),
    (Command::USM_MEMCPY, CL_COMMAND_MEMCPY_INTEL),
    (Command::USM_PREFETCH, CL_COMMAND_MIGRATEMEM_INTEL),
    (Command::USM_ADVISE, CL_COMMAND_MEMADVISE_INTEL),
    (Command::ENQUEUE_NATIVE_EXP, CL_COMMAND_USER),
];

pub struct Event {
    pub fence: Arc<Completion>,
    /// For a timestamp on a queue that does not profile, the command that has its time.
    pub stamp: Option<ClEvent>,
    /// For work made of several commands, the first: the work starts with it.
    first: Option<ClEvent>,
    origin: Origin,
    /// It has been seen to complete.
    complete: AtomicBool,
}

enum Origin {
    Queue {
        queue: Ref<Queue>,
        index: u64,
        command: Command,
    },
    /// Its queue is imported when somebody asks for it.
    Native {
        context: Ref<Context>,
        queue: OnceLock<Ref<Queue>>,
    },
}

impl Event {
    /// `None` if the work has no event.
    pub fn new(queue: &Object<Queue>, work: Submitted, command: Command) -> Option<Self> {
        let origin = Origin::Queue { queue: queue.share(), index: work.index, command };
        Some(Self {
            fence: work.last?,
            stamp: None,
            first: work.first,
            origin,
            complete: false.into(),
        })
    }

    pub fn handle(&self) -> &ClEvent {
        &self.fence.event
    }

    pub fn queue(&self) -> Option<&Object<Queue>> {
        match &self.origin {
            Origin::Queue { queue, .. } => Some(queue),
            Origin::Native { .. } => None,
        }
    }

    /// `None` for a user event.
    #[allow(unsafe_code)]
    fn own_or_native_queue(&self) -> Result<Option<&Object<Queue>>> {
        let Origin::Native { context, queue } = &self.origin else { return Ok(self.queue()) };
        let handle = self.handle().info(CL_EVENT_COMMAND_QUEUE)?;
        if handle != 0 && queue.get().is_none() {
            // An event does not keep its queue, so the driver may name one that is gone.
            let lack =
                "the event's queue is gone, or native code has made it before rur could see it";
            let kept = context.driver.native_queues.find(handle)?;
            let _kept = kept.ok_or(Error::new(Code::UNSUPPORTED_ENUMERATION, lack))?;
            let native = Native { handle, owned: false };
            // SAFETY: `_kept` is a reference to it.
            _ = queue.set(unsafe { adapter::Queue::import(native, context, None, None, None) }?);
        }
        Ok(queue.get().map(|queue| &**queue))
    }

    /// Makes its profile start where that of `earlier` does.
    pub fn start_with(&mut self, earlier: &Self) -> Result<()> {
        self.first = Some(earlier.first.as_ref().unwrap_or(earlier.handle()).try_clone()?);
        Ok(())
    }

    fn context(&self) -> &Ref<Context> {
        match &self.origin {
            Origin::Queue { queue, .. } => &queue.context,
            Origin::Native { context, .. } => context,
        }
    }

    pub fn is_known_complete(&self) -> bool {
        self.complete.load(Acquire)
    }

    fn note_complete(&self) {
        self.complete.store(true, Release);
        if let Origin::Queue { queue, index, .. } = &self.origin {
            queue.stream.timeline.note(*index, Status::Complete);
        }
    }

    /// OpenCL may hold a command back until its queue is flushed.
    pub fn start(&self) -> Result<()> {
        self.queue().map_or(Ok(()), |queue| queue.stream.start_work())
    }

    fn ask_status(&self) -> Result<EventStatus> {
        // A program that polls must see progress. Once started, the work is not merely queued.
        self.start()?;
        Ok(match self.handle().status()? {
            CL_COMPLETE => {
                self.note_complete();
                EventStatus::COMPLETE
            }
            CL_RUNNING => EventStatus::RUNNING,
            CL_SUBMITTED | CL_QUEUED => EventStatus::SUBMITTED,
            _ => EventStatus::ERROR,
        })
    }

    pub fn wait_alone(&self) -> Result<()> {
        if self.is_known_complete() {
            return Ok(());
        }
        // Only the driver's own wait flushes.
        if self.fence.company != Company::Anybody {
            self.start()?;
        }
        self.fence.wait().map(|()| self.note_complete())
    }

    /// One at a time, since OpenCL takes one context's events only. All end before a failure is
    /// reported.
    fn wait_for_several(events: &[&Object<Self>]) -> Result<()> {
        let pending = events.iter().filter(|event| !event.is_known_complete());
        pending.skip(1).try_for_each(|event| event.start())?;
        events.iter().map(|event| event.wait_alone()).fold(Ok(()), Result::and)
    }

    fn command(&self) -> Result<Command> {
        match self.origin {
            Origin::Queue { command, .. } => Ok(command),
            Origin::Native { .. } => {
                let theirs = self.handle().info::<u64>(CL_EVENT_COMMAND_TYPE)?;
                Ok(from_driver(&COMMANDS, theirs as u32).unwrap_or(Command::ENQUEUE_NATIVE_EXP))
            }
        }
    }
}

impl adapter::Event<OpenCl> for Event {
    fn info(&self, query: EventInfo) -> Result<Answer> {
        Ok(match query {
            EventInfo::COMMAND_QUEUE => self.own_or_native_queue()?.into(),
            EventInfo::CONTEXT => self.context().into(),
            EventInfo::COMMAND_TYPE => self.command()?.into(),
            _ => return Err(Error::unanswered()),
        })
    }

    fn status(&self) -> Result<EventStatus> {
        if self.is_known_complete() { Ok(EventStatus::COMPLETE) } else { self.ask_status() }
    }

    fn profile(&self, moment: ProfilingInfo) -> Result<u64> {
        let first = self.first.as_ref().unwrap_or(self.handle());
        let last = self.stamp.as_ref().unwrap_or(self.handle());
        let has_children =
            || self.context().devices.iter().all(|device| device.version >= Version(2, 0));
        let is_timestamp =
            matches!(self.origin, Origin::Queue { command: Command::TIMESTAMP_RECORDING_EXP, .. });
        let (event, name) = match moment {
            ProfilingInfo::COMMAND_QUEUED | ProfilingInfo::COMMAND_SUBMIT if is_timestamp => {
                let waited = self.fence.company.wait_inside(|| first.wait());
                waited.unwrap_or_else(|| Completion::wait_by_polling(first))?;
                (first, CL_PROFILING_COMMAND_QUEUED)
            }
            _ if is_timestamp => (last, CL_PROFILING_COMMAND_END),
            ProfilingInfo::COMMAND_QUEUED => (first, CL_PROFILING_COMMAND_QUEUED),
            ProfilingInfo::COMMAND_SUBMIT => (first, CL_PROFILING_COMMAND_SUBMIT),
            ProfilingInfo::COMMAND_START => (first, CL_PROFILING_COMMAND_START),
            ProfilingInfo::COMMAND_COMPLETE if has_children() => {
                (last, CL_PROFILING_COMMAND_COMPLETE)
            }
            _ => (last, CL_PROFILING_COMMAND_END),
        };
        event.profiling_info(name).map_err(|error| match error.code() {
            Code::PROFILING_INFO_NOT_AVAILABLE => {
                error.about("the queue does not profile, or the work has not ended")
            }
            _ => error,
        })
    }

    fn wait(events: &[&Object<Self>]) -> Result<()> {
        match events {
            [event] => event.wait_alone(),
            _ => Self::wait_for_several(events),
        }
    }

    fn on_status(&self, status: ExecutionInfo, callback: Callback) -> Result<()> {
        let status = match status {
            ExecutionInfo::SUBMITTED => CL_SUBMITTED,
            ExecutionInfo::RUNNING => CL_RUNNING,
            _ => CL_COMPLETE,
        };
        self.start()?;
        self.handle()
            .notify(status, Deferred::new(callback)?, |it, _| it.run())
            .map_err(|(error, _)| error)
    }

    fn native(&self) -> Result<usize> {
        let driver = &self.context().driver;
        driver.expose();
        // The event leads to its queue.
        self.queue().map_or(Ok(()), |queue| driver.native_queues.watch(queue.handle()))?;
        self.start().map(|()| self.handle().raw() as usize)
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let event = unsafe { ClEvent::import(native) }?;
        Ok(Ref::new(Self {
            fence: Arc::new(Completion { event, company: Company::Anybody }),
            stamp: None,
            first: None,
            origin: Origin::Native { context: context.share(), queue: OnceLock::new() },
            complete: false.into(),
        }))
    }
}
