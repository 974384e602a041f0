//! A command list whose commands run one after another, with its events.
//!
//! Where the driver has no in-order lists, each command waits for the event of the one before.

mod backlog;

pub use backlog::{Feed, feed_all};

use self::backlog::{Backlog, HeldCommand};
use crate::driver::{Append, EventKind, ZeCommandList, ZeDevice, ZeEvent, is_closing, is_lost};
use crate::quirks::Quirk;
use crate::signal::{Signal, SignalPool, Source};
use crate::{Context, Device};
use rur_adapter_common::sync::registry::QueueRegistry;
use rur_adapter_common::sync::{DriverQueue, Fence, Timeline, Tracker};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};
use ur_api::{Ref, Result};
use ze_sys::*;

pub static LISTS: QueueRegistry<CommandList> = QueueRegistry::new();

/// Lists of one kind can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ListKind {
    pub device: ZeDevice,
    pub ordinal: u32,
    pub index: u32,
    pub priority: ze_command_queue_priority_t,
    pub timestamps: bool,
}

impl ListKind {
    pub fn compute(device: &Device) -> Self {
        Self {
            device: device.raw,
            ordinal: device.properties.compute_engines.ordinal,
            index: device.compute_indices().start,
            priority: ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
            timestamps: false,
        }
    }
}

pub struct CommandList {
    /// The handle, and whether the list is ours to destroy. Neither needs the lock.
    pub raw: ze_command_list_handle_t,
    pub is_owned: bool,
    pub kind: ListKind,
    is_in_order: bool,
    pub is_recording: bool,
    pub timeline: Arc<Timeline>,
    /// The cards whose counters it cannot wait for: see [`Quirk::CountersNeedPeers`].
    strangers: Vec<ZeDevice>,
    has_backlog: AtomicBool,
    /// Set while the backlog has a failure that is unreported.
    has_failed: AtomicBool,
    /// See [`Self::detour_list`].
    detours: parking_lot::Mutex<Vec<Arc<Self>>>,
    this: Weak<Self>,
    /// The driver may block under this lock.
    state: parking_lot::Mutex<State>,
}

struct State {
    /// It comes first, so that it goes before the events that it names.
    list: ZeCommandList,
    /// The event of the latest command, if it has one.
    last: Option<Arc<Signal>>,
    /// The latest command when the host last waited for the list itself.
    synchronized: u64,
    /// Events that must not be reset until the command of that index has ended.
    in_use: VecDeque<(u64, Arc<Signal>)>,
    /// How many may be in use before it pays to ask the driver how far the list has come.
    next_look: usize,
    pool: SignalPool,
    backlog: Backlog,
    /// Native code has the list too, and may be appending whenever the application is not.
    is_shared: bool,
}

impl CommandList {
    pub fn create(context: &Context, kind: ListKind) -> Result<Arc<Self>> {
        let is_in_order = !context.platform().has_quirk(Quirk::NoInOrderLists);
        let engine = (kind.ordinal, kind.index);
        let list = ZeCommandList::immediate(
            context.raw(),
            kind.device,
            engine,
            kind.priority,
            is_in_order,
        )?;
        Ok(Self::new(context, list, kind, is_in_order))
    }

    pub fn new(
        context: &Context,
        list: ZeCommandList,
        kind: ListKind,
        is_in_order: bool,
    ) -> Arc<Self> {
        let list = Self::tracked(context, list, kind, is_in_order, &context.driver.tracker);
        LISTS.add(&list);
        list
    }

    /// Takes commands into a regular list. They do not run, so the context knows nothing of them,
    /// and the caller orders them.
    pub fn recording(context: &Context, list: ZeCommandList, kind: ListKind) -> Arc<Self> {
        Self::tracked(context, list, kind, true, &Arc::default())
    }

    fn tracked(
        context: &Context,
        list: ZeCommandList,
        kind: ListKind,
        is_in_order: bool,
        tracker: &Arc<Tracker>,
    ) -> Arc<Self> {
        let has = |quirk| context.platform().has_quirk(quirk);
        let counter_based =
            is_in_order && !has(Quirk::NoCounterBasedEvents) && !has(Quirk::UnflushedCounterEvents);
        let events = context.event_pool(EventKind { counter_based, timestamps: kind.timestamps });
        let (raw, is_owned, is_recording) = (list.raw(), list.is_owned(), list.is_regular());
        let device = (context.spans_cards && has(Quirk::CountersNeedPeers))
            .then(|| context.device(kind.device).ok())
            .flatten();
        let has_counters =
            |device: &&Ref<Device>| counter_based || !device.properties.needs_flushes;
        let counter_card = device.as_ref().filter(has_counters).map(|device| device.card());
        let is_stranger = |home: &&Ref<Device>| {
            device.as_ref().is_some_and(|it| !it.reaches(home).unwrap_or(false))
        };
        let strangers = context.homes.iter().filter(is_stranger).map(|home| home.card()).collect();
        Arc::new_cyclic(|this: &Weak<Self>| {
            let timeline = Timeline::new(tracker, this.clone(), true);
            let source =
                Source::List { timeline: timeline.clone(), list: this.clone(), counter_card };
            let state = State {
                list,
                synchronized: 0,
                last: None,
                in_use: VecDeque::new(),
                next_look: 0,
                pool: SignalPool::new(events, source),
                backlog: Backlog::default(),
                is_shared: false,
            };
            Self {
                raw,
                is_owned,
                kind,
                is_in_order,
                is_recording,
                timeline,
                strangers,
                has_backlog: false.into(),
                has_failed: false.into(),
                detours: Default::default(),
                this: this.clone(),
                state: state.into(),
            }
        })
    }

    /// The list on which `device` runs commands in the midst of this one's. They follow each other
    /// anyway, and the context would make a new list for each while the others have a backlog.
    pub fn detour_list(&self, context: &Context, device: &Device) -> Result<Arc<Self>> {
        let (kind, mut detours) = (ListKind::compute(device), self.detours.lock());
        match detours.iter().find(|list| list.kind == kind) {
            Some(list) => Ok(list.clone()),
            None => Ok(detours.push_mut(context.command_list(kind)?).clone()),
        }
    }

    /// Gives the list to native code.
    pub fn share(&self) -> Result<usize> {
        self.end()?;
        self.hurry(&[])?;
        self.state.lock().is_shared = true;
        Ok(self.raw.0 as usize)
    }

    /// Ends a list that is [recording](Self::recording).
    pub fn close(&self, signal: Option<&ZeEvent>) -> Result<()> {
        self.state.lock().list.close(signal)
    }

    pub fn is_shared(&self) -> bool {
        self.state.lock().is_shared
    }

    pub fn has_signalled(&self, signal: &Signal) -> bool {
        signal.is_of(&self.timeline)
    }

    /// Appends one command, which names `addresses`. It returns the command's event if that is wanted.
    pub fn append(
        &self,
        after: &[Arc<Signal>],
        addresses: &[usize],
        wants_signal: bool,
        command: impl FnOnce(Append) -> Result<()>,
    ) -> Result<Option<Arc<Signal>>> {
        let state = &mut *self.state.lock();
        if state.is_shared {
            // Native code may append next. With no backlog, this needs only other lists' locks.
            self.hurry(after)?;
        }
        if !state.is_shared || self.is_in_order {
            self.submit(state, after, addresses, wants_signal, command)?;
            return Ok(if wants_signal { state.last.clone() } else { None });
        }
        // Native commands have no events that we know, so only barriers order them with ours.
        self.submit(state, &[], &[], true, |it| it.barrier_after_all())?;
        self.submit(state, after, addresses, true, command)?;
        let own = state.last.clone();
        self.submit(state, &[], &[], true, |it| it.barrier())?;
        // A profile needs the command's own event. The barrier's also tells that the list is dry.
        Ok(if self.kind.timestamps { own } else { state.last.clone() }.filter(|_| wants_signal))
    }

    fn submit(
        &self,
        state: &mut State,
        after: &[Arc<Signal>],
        addresses: &[usize],
        wants_signal: bool,
        command: impl FnOnce(Append) -> Result<()>,
    ) -> Result<()> {
        let needs_fence = self.timeline.prepare(addresses, || Ok(self.last_signal(state)?))?;
        let index = self.timeline.submitted() + 1;
        self.append_as(index, state, after, wants_signal || needs_fence, command)?;
        self.timeline.record(addresses, state.last.clone().map(|signal| signal as _));
        Ok(())
    }

    /// An event for the latest submission. If that has none, a barrier gives it one.
    fn last_signal(&self, state: &mut State) -> Result<Arc<Signal>> {
        if state.last.is_none() {
            self.append_as(self.timeline.submitted(), state, &[], true, |it| it.barrier())?;
        }
        Ok(state.last.clone().expect("a command that wants an event gets one"))
    }

    #[allow(unsafe_code)]
    fn append_as(
        &self,
        index: u64,
        state: &mut State,
        after: &[Arc<Signal>],
        wants_signal: bool,
        command: impl FnOnce(Append) -> Result<()>,
    ) -> Result<()> {
        let is_held = !state.is_shared && self.would_hold(after);
        let waits = self.gather(after, state.last.as_ref());
        // Only an event of its own tells when the command lets go of those that it waits for.
        let must_signal =
            !self.is_in_order || state.is_shared || waits.iter().any(|it| !it.is_counter_based);
        let signal =
            (wants_signal || must_signal).then(|| self.new_signal(state, index)).transpose()?;
        if is_held {
            let mut calls = Vec::new();
            command(Append::holding(&mut calls))?;
            self.prepare_to_hold(&mut state.backlog)?;
            let (waits, signal) = (waits.to_vec(), signal.clone());
            self.hold(&mut state.backlog, HeldCommand { index, calls, waits, signal });
        } else {
            let readable = waits.iter().filter(|signal| self.can_queue_wait(signal));
            let mut raws: SmallVec<[_; 16]> = readable.map(|signal| signal.event.raw()).collect();
            // SAFETY: `in_use` keeps the events until the command has ended, and the context the list.
            command(unsafe { state.list.append(signal.as_ref().map(|it| &it.event), &mut raws) })?;
        }
        let ordinary = waits.into_iter().chain(signal.clone()).filter(|it| !it.is_counter_based);
        state.in_use.extend(ordinary.map(|signal| (index, signal)));
        state.last = signal;
        Ok(())
    }

    /// The events that a command waits for. `previous` is that of the list's latest command.
    fn gather(
        &self,
        after: &[Arc<Signal>],
        previous: Option<&Arc<Signal>>,
    ) -> SmallVec<[Arc<Signal>; 16]> {
        let others = after.iter().filter(|signal| !self.has_signalled(signal));
        let all = others.chain(previous.filter(|_| !self.is_in_order));
        all.filter(|signal| !signal.is_known_set()).cloned().collect()
    }

    fn new_signal(&self, state: &mut State, index: u64) -> Result<Arc<Signal>> {
        // Other lists' events must not stay here until our own run out, or both pools keep growing.
        let is_due = state.pool.is_due() || state.in_use.len() >= state.next_look;
        if is_due {
            self.look_ahead(&state.in_use);
        }
        while state.in_use.pop_front_if(|(index, _)| self.timeline.has_passed(*index)).is_some() {}
        if is_due {
            state.next_look = (2 * state.in_use.len()).max(32);
        }
        state.pool.take(index)
    }

    /// Nobody may ever wait, so this finds how far the list has come. Of its own events in `in_use`,
    /// the ended ones come first.
    fn look_ahead(&self, in_use: &VecDeque<(u64, Arc<Signal>)>) {
        let (mut low, mut high) = (0, in_use.len());
        while low < high {
            let middle = low.midpoint(high);
            match (middle..high).find(|index| self.has_signalled(&in_use[*index].1)) {
                Some(own) if in_use[own].1.is_over() => low = own + 1,
                _ => high = middle,
            }
        }
    }

    /// The end of our work so far, or `None` if that is known to have passed.
    pub fn end(&self) -> Result<Option<Arc<Signal>>> {
        if self.timeline.has_completed(self.timeline.submitted()) {
            return Ok(None);
        }
        self.last_signal(&mut self.state.lock()).map(Some)
    }

    /// Like [`Self::end`], but after native code's work too.
    pub fn end_of_all(&self) -> Result<Option<Arc<Signal>>> {
        if !self.is_shared() {
            return self.end();
        }
        let mut state = self.state.lock();
        self.submit(&mut state, &[], &[], true, |it| it.barrier_after_all())?;
        Ok(state.last.clone())
    }

    /// Lets the driver see a wait for the list, after the caller has waited for the list's end.
    /// That is the remedy for [`Quirk::OutputOnlyAfterWaits`].
    pub fn synchronize(&self) -> Result<()> {
        self.report_failure()?;
        let mut state = self.state.lock();
        let latest = self.timeline.submitted();
        if state.synchronized == latest || !state.backlog.is_empty() {
            return Ok(());
        }
        // What another thread has queued since may wait for that thread, which may need the lock.
        let timeout = if self.is_known_idle() { u64::MAX } else { 0 };
        if state.list.synchronize(timeout)? != Some(false) {
            state.synchronized = latest;
        }
        Ok(())
    }

    /// Whether the list has run dry. `None` if the driver cannot tell.
    pub fn is_dry(&self) -> Result<Option<bool>> {
        let mut state = self.state.lock();
        if state.backlog.is_empty() { state.list.synchronize(0) } else { Ok(Some(false)) }
    }

    pub fn is_known_idle(&self) -> bool {
        self.timeline.is_idle()
    }

    pub fn is_over(&self) -> bool {
        self.timeline.poll();
        self.timeline.is_idle()
    }
}

impl DriverQueue for CommandList {
    fn is_held_up(&self) -> bool {
        self.state.is_locked() || is_closing()
    }

    fn marker(&self) -> Result<Arc<dyn Fence>> {
        let signal = self.last_signal(&mut self.state.lock());
        if signal.as_ref().is_err_and(is_lost) {
            self.timeline.abandon();
        }
        Ok(signal?)
    }
}

impl Drop for CommandList {
    /// Its work has ended or is lost. The timeline and the events keep each other alive.
    fn drop(&mut self) {
        self.timeline.abandon();
    }
}
