use crate::command_list::Feed;
use crate::driver::{ZeEvent, is_lost};
use crate::signal::Signal;
use crate::{Context, LevelZero, Queue, watcher};
use rur_adapter_common::callbacks::Deferred;
use rur_adapter_common::exports::{Export, Exports};
use std::sync::{Arc, OnceLock};
use ur_api::adapter::{self, Callback, Native};
use ur_api::sys::{Code, Command, EventInfo, EventStatus, ExecutionInfo, ProfilingInfo};
use ur_api::{Answer, Error, Object, Ref, Result};
use ze_sys::*;

/// A Level Zero event knows of no queue.
static EXPORTED: Exports<Ref<Queue>> = Exports::empty();

pub struct Event {
    /// It goes before the signal, whose event is then used again.
    export: OnceLock<Box<Export<Ref<Queue>>>>,
    pub signal: Arc<Signal>,
    profile: Option<Profile>,
    origin: Origin,
}

#[derive(Clone)]
pub struct Profile {
    /// The device's ticks when the work was queued. Not every driver can read them.
    pub queued: Option<u64>,
    /// The work starts with this command, and ends with the event's own.
    pub first: Arc<Signal>,
}

enum Origin {
    Queue {
        queue: Ref<Queue>,
        command: Command,
    },
    /// It has a queue if it is the work of one of the context's.
    Native {
        context: Ref<Context>,
        queue: Option<Ref<Queue>>,
    },
}

impl Event {
    #[inline]
    pub fn new(
        signal: Arc<Signal>,
        profile: Option<Profile>,
        queue: Ref<Queue>,
        command: Command,
    ) -> Ref<Self> {
        let origin = Origin::Queue { queue, command };
        Ref::new(Self { export: OnceLock::new(), signal, profile, origin })
    }

    /// Makes its profile start where that of `earlier` does.
    pub fn start_with(&mut self, earlier: &Self) {
        self.profile.clone_from(&earlier.profile);
    }

    #[inline]
    fn queue(&self) -> Option<&Object<Queue>> {
        match &self.origin {
            Origin::Queue { queue, .. } => Some(queue),
            Origin::Native { .. } => None,
        }
    }

    #[inline]
    pub fn context(&self) -> &Ref<Context> {
        match &self.origin {
            Origin::Queue { queue, .. } => &queue.context,
            Origin::Native { context, .. } => context,
        }
    }
}

fn timestamps(signal: &Signal) -> Result<ze_kernel_timestamp_data_t> {
    // Until the driver has the command, a counter-based event tells of its previous use.
    let times = if signal.is_held() { None } else { signal.event.timestamps()? };
    times.ok_or(Error::new(Code::PROFILING_INFO_NOT_AVAILABLE, "the work has not ended"))
}

impl adapter::Event<LevelZero> for Event {
    fn info(&self, query: EventInfo) -> Result<Answer> {
        Ok(match (query, &self.origin) {
            (EventInfo::COMMAND_QUEUE, Origin::Native { queue, .. }) => {
                let lack = "Level Zero does not tell which queue signals an event of native code";
                queue.as_ref().ok_or(Error::new(Code::UNSUPPORTED_ENUMERATION, lack))?.into()
            }
            (EventInfo::COMMAND_QUEUE, _) => self.queue().into(),
            (EventInfo::CONTEXT, _) => self.context().into(),
            (EventInfo::COMMAND_TYPE, Origin::Queue { command, .. }) => (*command).into(),
            (EventInfo::COMMAND_TYPE, Origin::Native { .. }) => Command::ENQUEUE_NATIVE_EXP.into(),
            _ => return Err(Error::unanswered()),
        })
    }

    /// Level Zero does not tell when a command starts.
    #[inline]
    fn status(&self) -> Result<EventStatus> {
        match self.signal.is_set() {
            Ok(true) if self.signal.has_failed() => Ok(EventStatus::ERROR),
            Ok(true) => Ok(EventStatus::COMPLETE),
            Ok(false) => Ok(EventStatus::SUBMITTED),
            Err(error) if is_lost(&error) => Ok(EventStatus::ERROR),
            Err(error) => Err(error),
        }
    }

    fn profile(&self, moment: ProfilingInfo) -> Result<u64> {
        let Some((profile, queue)) = self.profile.as_ref().zip(self.queue()) else {
            return Err(Error::new(
                Code::PROFILING_INFO_NOT_AVAILABLE,
                "the event is of no queue that profiles",
            ));
        };
        let clock = &queue.device.properties.clock;
        let is_timestamp =
            matches!(self.origin, Origin::Queue { command: Command::TIMESTAMP_RECORDING_EXP, .. });
        let start = || {
            let times = timestamps(&profile.first)?;
            let ticks = if is_timestamp { times.kernelEnd } else { times.kernelStart };
            Result::Ok(profile.queued.map_or(ticks, |queued| clock.after(queued, ticks)))
        };
        Ok(clock.nanoseconds(match moment {
            ProfilingInfo::COMMAND_QUEUED | ProfilingInfo::COMMAND_SUBMIT => {
                profile.queued.map_or_else(start, Ok)?
            }
            ProfilingInfo::COMMAND_START => start()?,
            _ if is_timestamp => start()?,
            _ => clock.after(start()?, timestamps(&self.signal)?.kernelEnd),
        }))
    }

    #[inline]
    fn wait(events: &[&Object<Self>]) -> Result<()> {
        // All end before a failure is reported. The last often vouches for those before it.
        let wait = |event: &&Object<Self>| {
            event.signal.synchronize().map(|()| event.context().driver.tracker.collect())
        };
        events.iter().rev().map(wait).fold(Ok(()), Result::and)
    }

    fn on_status(&self, status: ExecutionInfo, callback: Callback) -> Result<()> {
        let callback = Deferred::new(callback)?;
        if status == ExecutionInfo::SUBMITTED || self.signal.is_known_set() {
            callback.run();
            return Ok(());
        }
        watcher::watch((self.signal.clone(), self.context().clone()), Box::new(|| callback.run()))
    }

    fn native(&self) -> Result<usize> {
        self.signal.feed(Feed::Hurry)?;
        let handle = self.signal.event.raw().0 as usize;
        if let Some(queue) = self.queue() {
            self.export.get_or_init(|| Box::new(EXPORTED.note(handle, queue.share())));
        }
        Ok(handle)
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let signal = Signal::of_native(unsafe { ZeEvent::import(context.raw(), native) });
        let queue = EXPORTED.find(native.handle).filter(|it| it.context.is(context));
        let origin = Origin::Native { context: context.share(), queue };
        Ok(Ref::new(Self { export: OnceLock::new(), signal, profile: None, origin }))
    }
}
