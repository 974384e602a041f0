use crate::driver::{ClEvent, Version, api, from_driver};
use crate::{Context, OpenCl, Queue};
use opencl_sys::*;
use rur_adapter_common::callbacks::Deferred;
use rur_adapter_common::progress::Ticket;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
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
    raw: ClEvent,
    /// For work made of several commands, the first: the work starts with it.
    first: Option<ClEvent>,
    origin: Origin,
    /// It has been seen to complete.
    complete: AtomicBool,
}

enum Origin {
    Queue { queue: Ref<Queue>, ticket: Ticket, command: Command },
    Native(Ref<Context>),
}

impl ClEvent {
    /// One of `CL_COMPLETE` to `CL_QUEUED`, or a negative error.
    #[inline]
    pub fn status(&self) -> Result<cl_int> {
        let mut status: cl_int = 0;
        let (name, place) = (CL_EVENT_COMMAND_EXECUTION_STATUS, (&raw mut status).cast());
        // SAFETY: the event is live, and `place` has the size stated.
        unsafe {
            call!(api(), clGetEventInfo(self.raw(), name, size_of::<cl_int>(), place, null_mut()))
        }?;
        Ok(status)
    }

    #[inline]
    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(api(), clWaitForEvents(1, &self.raw())) }
    }

    /// The status of a command that has called back, which a driver may do just before it shows it.
    pub fn final_status(&self) -> Result<cl_int> {
        loop {
            match self.status()? {
                status if status <= CL_COMPLETE => return Ok(status),
                _ => std::thread::yield_now(),
            }
        }
    }

    /// Another owner of the event.
    pub fn share(&self) -> Result<Self> {
        // SAFETY: the event is live.
        unsafe { Self::import(Native { handle: self.raw() as usize, owned: false }) }
    }

    /// Waits outside the driver. The command's queue must have been flushed.
    #[cold]
    pub fn wait_aside(&self) -> Result<()> {
        let (running, ended) = std::sync::mpsc::channel::<()>();
        self.notify(CL_COMPLETE, running, drop).map_err(|(error, _)| error)?;
        _ = ended.recv();
        // A command that has failed gets the driver's own error.
        if self.final_status()? == CL_COMPLETE { Ok(()) } else { self.wait() }
    }

    /// Has the driver call `act` with `value` at `status`. On failure the value comes back.
    pub fn notify<T: Send>(&self, status: cl_int, value: T, act: fn(T)) -> Result<(), (Error, T)> {
        self.tell(status, (value, act), |(value, act), _| act(value))
            .map_err(|(error, (value, _))| (error, value))
    }

    /// Like [`Self::notify`], with the status that the driver gives: negative after a failure.
    pub fn tell<T: Send>(
        &self,
        status: cl_int,
        value: T,
        act: fn(T, cl_int),
    ) -> Result<(), (Error, T)> {
        unsafe extern "C" fn run<T>(_: cl_event, status: cl_int, data: *mut c_void) {
            // SAFETY: `data` is the box made below, and the driver calls once.
            let (value, act) = *unsafe { Box::from_raw(data.cast::<(T, fn(T, cl_int))>()) };
            act(value, status);
        }
        let data = Box::into_raw(Box::new((value, act)));
        // SAFETY: the box goes to `run`, or back to us if the driver will not call.
        unsafe {
            call!(api(), clSetEventCallback(self.raw(), status, Some(run::<T>), data.cast()))
                .map_err(|error| (error, Box::from_raw(data).0))
        }
    }
}

impl Event {
    #[inline]
    pub fn new(
        raw: ClEvent,
        first: Option<ClEvent>,
        queue: Ref<Queue>,
        ticket: Ticket,
        command: Command,
    ) -> Ref<Self> {
        let origin = Origin::Queue { queue, ticket, command };
        Ref::new(Self { raw, first, origin, complete: false.into() })
    }

    pub fn handle(&self) -> &ClEvent {
        &self.raw
    }

    #[inline]
    pub fn raw(&self) -> cl_event {
        self.raw.raw()
    }

    #[inline]
    pub fn queue(&self) -> Option<&Object<Queue>> {
        match &self.origin {
            Origin::Queue { queue, .. } => Some(queue),
            Origin::Native(_) => None,
        }
    }

    /// Makes its profile start where that of `earlier` does.
    pub fn start_with(&mut self, earlier: &Self) -> Result<()> {
        self.first = Some(earlier.first.as_ref().unwrap_or(&earlier.raw).share()?);
        Ok(())
    }

    fn context(&self) -> &Ref<Context> {
        match &self.origin {
            Origin::Queue { queue, .. } => &queue.context,
            Origin::Native(context) => context,
        }
    }

    #[inline]
    pub fn is_known_complete(&self) -> bool {
        self.complete.load(Acquire)
    }

    fn note_complete(&self) {
        if !self.complete.swap(true, AcqRel)
            && let Origin::Queue { queue, ticket, .. } = &self.origin
        {
            queue.note_end(*ticket);
        }
    }

    /// OpenCL may hold a command back until its queue is flushed.
    #[inline]
    pub fn start(&self) -> Result<()> {
        self.queue().map_or(Ok(()), |queue| queue.start_work())
    }

    fn ask_status(&self) -> Result<EventStatus> {
        // A program that polls must see progress. Once started, the work is not merely queued.
        self.start()?;
        Ok(match self.raw.status()? {
            CL_COMPLETE => {
                self.note_complete();
                EventStatus::COMPLETE
            }
            CL_RUNNING => EventStatus::RUNNING,
            CL_SUBMITTED | CL_QUEUED => EventStatus::SUBMITTED,
            _ => EventStatus::ERROR,
        })
    }

    #[inline]
    fn wait_alone(&self) -> Result<()> {
        if self.is_known_complete() {
            return Ok(());
        }
        self.wait_for(&self.raw).map(|()| self.note_complete())
    }

    /// Waits for one of this work's commands.
    #[inline]
    fn wait_for(&self, command: &ClEvent) -> Result<()> {
        match self.queue().filter(|queue| queue.submitters.must_wait_aside()) {
            Some(queue) => queue.start_work().and_then(|()| command.wait_aside()),
            None => command.wait(),
        }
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
            Origin::Native(_) => {
                let theirs = self.raw.info::<u64>(CL_EVENT_COMMAND_TYPE)?;
                Ok(from_driver(&COMMANDS, theirs as u32).unwrap_or(Command::ENQUEUE_NATIVE_EXP))
            }
        }
    }
}

impl adapter::Event<OpenCl> for Event {
    fn info(&self, query: EventInfo) -> Result<Answer> {
        Ok(match query {
            EventInfo::COMMAND_QUEUE => self.queue().into(),
            EventInfo::CONTEXT => self.context().into(),
            EventInfo::COMMAND_TYPE => self.command()?.into(),
            _ => return Err(Error::unanswered()),
        })
    }

    #[inline]
    fn status(&self) -> Result<EventStatus> {
        if self.is_known_complete() { Ok(EventStatus::COMPLETE) } else { self.ask_status() }
    }

    fn profile(&self, moment: ProfilingInfo) -> Result<u64> {
        let first = self.first.as_ref().unwrap_or(&self.raw);
        let has_children =
            || self.context().devices.iter().all(|device| device.version >= Version(2, 0));
        let is_timestamp =
            matches!(self.origin, Origin::Queue { command: Command::TIMESTAMP_RECORDING_EXP, .. });
        let (event, name) = match moment {
            ProfilingInfo::COMMAND_QUEUED | ProfilingInfo::COMMAND_SUBMIT if is_timestamp => {
                self.wait_for(first).map(|()| (first, CL_PROFILING_COMMAND_QUEUED))?
            }
            _ if is_timestamp => (&self.raw, CL_PROFILING_COMMAND_END),
            ProfilingInfo::COMMAND_QUEUED => (first, CL_PROFILING_COMMAND_QUEUED),
            ProfilingInfo::COMMAND_SUBMIT => (first, CL_PROFILING_COMMAND_SUBMIT),
            ProfilingInfo::COMMAND_START => (first, CL_PROFILING_COMMAND_START),
            ProfilingInfo::COMMAND_COMPLETE if has_children() => {
                (&self.raw, CL_PROFILING_COMMAND_COMPLETE)
            }
            _ => (&self.raw, CL_PROFILING_COMMAND_END),
        };
        let mut time = 0u64;
        // SAFETY: the event is live, and `time` has the size stated.
        unsafe {
            call!(
                api(),
                clGetEventProfilingInfo(
                    event.raw(),
                    name,
                    size_of::<u64>(),
                    (&raw mut time).cast(),
                    null_mut()
                )
            )
        }
        .map_err(|error| match error.code() {
            Code::PROFILING_INFO_NOT_AVAILABLE => {
                error.about("the queue does not profile, or the work has not ended")
            }
            _ => error,
        })?;
        Ok(time)
    }

    #[inline]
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
        self.raw.notify(status, Deferred::new(callback)?, Deferred::run).map_err(|(error, _)| error)
    }

    fn native(&self) -> Result<usize> {
        self.start().map(|()| self.raw() as usize)
    }

    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let raw = unsafe { ClEvent::import(native) }?;
        Ok(Ref::new(Self {
            raw,
            first: None,
            origin: Origin::Native(context.share()),
            complete: false.into(),
        }))
    }
}
