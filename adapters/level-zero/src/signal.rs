//! The driver's events, and the pools that use them again.

use crate::command_list::{CommandList, Feed};
use crate::driver::{ZeContext, ZeDevice, ZeEvent, ZeEventPool, is_closing, is_lost};
use rur_adapter_common::sync::{Fence, Status, Timeline};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, OnceLock, Weak};
use ur_api::adapter::Native;
use ur_api::sys::Code;
use ur_api::{Error, Result};

/// What sets an event.
#[derive(Clone)]
pub enum Source {
    List {
        timeline: Arc<Timeline>,
        list: Weak<CommandList>,
        /// The card in whose memory the driver may keep a counter for the event.
        counter_card: Option<ZeDevice>,
    },
    /// The end of a host task.
    Gate,
    Native,
    /// A native event that the host awaits as it does a gate. This keeps it alive.
    Awaited {
        _native: Arc<Signal>,
    },
}

/// The end of one command.
pub struct Signal {
    pub event: ZeEvent,
    source: Source,
    index: u64,
    /// Its command is held back, so the driver's event tells nothing yet.
    is_held: AtomicBool,
    /// Why the driver did not take that command when its turn came.
    failure: OnceLock<Error>,
    /// A command that waits for such an event has taken all it needs, so the event may be reused.
    pub is_counter_based: bool,
    needs_reset: bool,
    /// For an event of no list, which its owner may reset.
    was_set: AtomicBool,
    /// The driver has seen the host wait for it.
    is_synchronized: AtomicBool,
}

impl Signal {
    fn new(event: ZeEvent, source: Source, is_counter_based: bool) -> Arc<Self> {
        Arc::new(Self {
            event,
            source,
            index: 0,
            is_held: false.into(),
            failure: OnceLock::new(),
            is_counter_based,
            needs_reset: false,
            was_set: false.into(),
            is_synchronized: false.into(),
        })
    }

    pub fn of_native(event: ZeEvent) -> Arc<Self> {
        Self::new(event, Source::Native, false)
    }

    /// What a new command should wait for in its place. A native event may be set by the host, or by
    /// later work, which a queued wait for it would keep from running.
    #[inline]
    #[allow(unsafe_code)]
    pub fn for_wait(self: &Arc<Self>, context: &ZeContext) -> Arc<Self> {
        if !matches!(self.source, Source::Native) {
            return self.clone();
        }
        let borrowed = Native { handle: self.event.raw().0 as usize, owned: false };
        // SAFETY: the source keeps the event as `self` does.
        let event = unsafe { ZeEvent::import(context, borrowed) };
        Self::new(event, Source::Awaited { _native: self.clone() }, false)
    }

    fn timeline(&self) -> Option<&Arc<Timeline>> {
        if let Source::List { timeline, .. } = &self.source { Some(timeline) } else { None }
    }

    pub fn is_of(&self, list: &Arc<Timeline>) -> bool {
        self.timeline().is_some_and(|own| Arc::ptr_eq(own, list))
    }

    pub fn is_gate(&self) -> bool {
        matches!(self.source, Source::Gate | Source::Awaited { .. })
    }

    pub fn counter_card(&self) -> Option<ZeDevice> {
        if let Source::List { counter_card, .. } = self.source { counter_card } else { None }
    }

    pub fn is_held(&self) -> bool {
        self.is_held.load(Acquire)
    }

    pub fn hold(&self) {
        self.is_held.store(true, Release);
    }

    /// Notes that its command has gone to the driver, or has failed.
    pub fn release(&self, failure: Option<Error>) {
        failure.into_iter().for_each(|failure| _ = self.failure.set(failure));
        self.is_held.store(false, Release);
    }

    /// Brings its command to the driver, if that is held back.
    pub fn feed(&self, how: Feed) -> Result<()> {
        match &self.source {
            Source::List { list, .. } if self.is_held() => {
                list.upgrade().map_or(Ok(()), |list| list.feed(self.index, how).map(drop))
            }
            _ => Ok(()),
        }
    }

    /// What a command that depends on this one fails with. It must not run: this one has written
    /// nothing, and after a device's loss its event is never set.
    pub fn passed_on_failure(&self) -> Option<Error> {
        self.failure.get().map(|failure| match is_lost(failure) {
            // It would be taken for the loss of the other command's device.
            true => failure.clone().explain(
                Code::IN_EVENT_LIST_EXEC_STATUS,
                "the command waits for work of a lost device",
            ),
            false => failure.clone(),
        })
    }

    pub fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub fn has_missed_driver(&self) -> bool {
        self.check_reached_driver().is_err()
    }

    /// A lost device has not even taken a barrier in the command's place.
    fn check_reached_driver(&self) -> Result<()> {
        self.failure.get().filter(|it| is_lost(it)).cloned().map_or(Ok(()), Err)
    }

    /// Its list, or itself if it has none, and its command's index there.
    pub fn position(&self) -> (usize, u64) {
        let list = self.timeline().map(|timeline| Arc::as_ptr(timeline).addr());
        (list.unwrap_or(std::ptr::from_ref(self).addr()), self.index)
    }

    pub fn is_known_set(&self) -> bool {
        match self.timeline() {
            Some(timeline) => timeline.has_completed(self.index),
            None => self.was_set.load(Acquire),
        }
    }

    pub fn is_set(&self) -> Result<bool> {
        if self.is_known_set() {
            return Ok(true);
        }
        if self.is_held() {
            return Ok(false);
        }
        self.check_reached_driver()?;
        let is_set = self.event.is_set()?;
        if is_set {
            self.note_set();
        }
        Ok(is_set)
    }

    /// Whether the command will touch nothing more: it has ended, or its device is lost.
    pub fn is_over(&self) -> bool {
        self.is_set().unwrap_or_else(|error| is_lost(&error))
    }

    pub fn wait(&self) -> Result<()> {
        if !self.is_known_set() {
            self.feed(Feed::Wait)?;
            self.check_reached_driver()?;
            while !self.event.wait(u64::MAX)? {}
            self.is_synchronized.store(true, Release);
            self.note_set();
        }
        Ok(())
    }

    /// Like [`Self::wait`], but the driver sees one wait even for an event that is known to be set.
    /// That is for [`crate::quirks::Quirk::OutputOnlyAfterWaits`].
    /// The event's list must be alive.
    pub fn synchronize(&self) -> Result<()> {
        self.wait()?;
        if !self.is_synchronized.load(Acquire) {
            // Its owner may have reset a native one, so no time is given.
            let status = self.event.wait(0);
            // The command has ended, whatever has become of its device since.
            status.or_else(|error| if is_lost(&error) { Ok(false) } else { Err(error) })?;
            self.is_synchronized.store(true, Release);
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn note_set(&self) {
        match self.timeline() {
            Some(timeline) => timeline.reach(self.index),
            None => self.was_set.store(true, Release),
        }
    }
}

impl Fence for Signal {
    fn poll(&self) -> Status {
        match (!is_closing()).then(|| self.is_set()) {
            Some(Ok(true)) => Status::Complete,
            Some(Err(error)) if is_lost(&error) => Status::Lost,
            Some(_) => Status::Pending,
            None => Status::Lost,
        }
    }

    fn wait(&self) -> Result<()> {
        // A failure, such as a lack of memory, may pass.
        Self::wait(self).or_else(|_| Self::wait(self))
    }
}

/// A list's events. One that nothing else refers to is free, so letting go of one takes no lock.
pub struct SignalPool {
    source: Source,
    free: Vec<Arc<Signal>>,
    lent: Vec<Arc<Signal>>,
    /// How many may be lent before it pays to look for free ones among them.
    next_sweep: usize,
    events: ZeEventPool,
}

impl SignalPool {
    pub fn new(events: ZeEventPool, source: Source) -> Self {
        Self { source, free: Vec::new(), lent: Vec::new(), next_sweep: 0, events }
    }

    /// Whether the next [`Self::take`] looks for events that have come free.
    pub fn is_due(&self) -> bool {
        self.free.is_empty() && self.lent.len() >= self.next_sweep
    }

    /// An event that is not set, for the list's command `index`.
    pub fn take(&mut self, index: u64) -> Result<Arc<Signal>> {
        if self.is_due() {
            self.free.extend(self.lent.extract_if(.., |signal| Arc::get_mut(signal).is_some()));
            // In steps, and never back, so that the pool soon stops growing.
            self.next_sweep = (2 * self.lent.len()).next_power_of_two().max(self.next_sweep).max(8);
        }
        let mut signal = match self.free.pop() {
            Some(signal) => signal,
            None => self.create()?,
        };
        let unique = Arc::get_mut(&mut signal).expect("nothing refers to a free event");
        if unique.needs_reset {
            // Lists hold such an event until no queued command names it.
            unique.event.reset()?;
        }
        (unique.index, unique.needs_reset) = (index, !unique.is_counter_based);
        (unique.is_synchronized, unique.was_set, unique.failure) = Default::default();
        self.lent.push(signal.clone());
        Ok(signal)
    }

    #[cold]
    fn create(&mut self) -> Result<Arc<Signal>> {
        let event = self.events.create_event()?;
        // So that no sweep allocates.
        self.free.reserve(self.lent.len() + 1);
        Ok(Signal::new(event, self.source.clone(), self.events.kind.counter_based))
    }
}
