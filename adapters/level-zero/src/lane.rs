//! A lane is an immediate command list whose commands run one after another, with its events.
//!
//! Where the driver has no in-order lists, each command waits for the event of the one before.

use crate::driver::{ENGINES, Outcome, ZeList, is_lost};
use crate::signal::{Pool, PoolKind, Signal};
use crate::{Context, Device};
use rur_adapter_common::progress::Gauge;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::Arc;
use ur_api::Result;
use ze_sys::*;

/// The parameters that most `zeCommandListAppend*` functions have.
#[derive(Clone, Copy)]
pub struct Slot {
    pub list: ze_command_list_handle_t,
    pub signal: ze_event_handle_t,
    pub count: u32,
    pub after: *mut ze_event_handle_t,
}

impl Slot {
    /// A command that does nothing but wait and signal.
    pub fn barrier(self) -> Result<()> {
        // SAFETY: a slot's handles are live.
        unsafe { append!(self, zeCommandListAppendBarrier()) }
    }

    /// Only a barrier with no wait list is sure to wait for all earlier commands of its list.
    fn barrier_after_all(self) -> Result<()> {
        Self { count: 0, after: std::ptr::null_mut(), ..self }.barrier()
    }
}

/// Lanes of one kind can stand in for each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct LaneKind {
    pub device: ze_device_handle_t,
    pub ordinal: u32,
    pub index: u32,
    pub priority: ze_command_queue_priority_t,
    pub timestamps: bool,
}

impl LaneKind {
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

pub struct Lane {
    list: ZeList,
    pub kind: LaneKind,
    is_in_order: bool,
    /// Its latest command changes under the lock, in which the driver may block.
    reached: Arc<Gauge>,
    state: parking_lot::Mutex<State>,
}

struct State {
    /// The event of the latest command, if it has one.
    last: Option<Arc<Signal>>,
    /// The latest command when the host last waited for the list itself.
    synchronized: u64,
    /// Events that must not be reset until the command of that number has ended.
    held: VecDeque<(u64, Arc<Signal>)>,
    /// How many may be held before it pays to ask the driver how far the lane has come.
    next_look: usize,
    pool: Pool,
    /// Native code has the list too, and may be appending whenever the application is not.
    is_shared: bool,
}

/// The events that a command waits for.
#[derive(Default)]
struct Waits {
    raws: SmallVec<[ze_event_handle_t; 16]>,
    to_hold: SmallVec<[Arc<Signal>; 16]>,
}

impl Lane {
    pub fn create(context: &Context, kind: LaneKind) -> Result<Arc<Self>> {
        let is_in_order = context.platform().has_in_order_lists();
        let desc = ze_command_queue_desc_t {
            ordinal: kind.ordinal,
            index: kind.index,
            flags: if is_in_order { ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 },
            mode: ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
            priority: kind.priority,
            ..Default::default()
        };
        // SAFETY: the handles are live; the result is ours.
        let list = ENGINES.alone(|| unsafe {
            create!(zeCommandListCreateImmediate(context.raw(), kind.device, &desc))
                .map(|raw| ZeList::adopt(raw))
        })?;
        Ok(Self::new(context, list, kind, is_in_order))
    }

    pub fn new(context: &Context, list: ZeList, kind: LaneKind, is_in_order: bool) -> Arc<Self> {
        Self::with_gauge(context, list, kind, is_in_order, context.pool.gauges.lease())
    }

    /// Takes commands into a regular list. They do not run, so the context knows nothing of them,
    /// and the caller orders them.
    pub fn recording(context: &Context, list: ZeList, kind: LaneKind) -> Arc<Self> {
        Self::with_gauge(context, list, kind, true, Arc::default())
    }

    fn with_gauge(
        context: &Context,
        list: ZeList,
        kind: LaneKind,
        is_in_order: bool,
        reached: Arc<Gauge>,
    ) -> Arc<Self> {
        let counter_based =
            is_in_order && context.platform().has(ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME);
        let devices = context.homes.iter().map(|device| device.raw).collect();
        let events = PoolKind {
            context: context.raw(),
            devices,
            counter_based,
            timestamps: kind.timestamps,
        };
        let pool = Pool::new(events, reached.clone());
        let synchronized = reached.latest();
        let state = State {
            synchronized,
            last: None,
            held: VecDeque::new(),
            next_look: 0,
            pool,
            is_shared: false,
        };
        Arc::new(Self { list, kind, is_in_order, reached, state: parking_lot::Mutex::new(state) })
    }

    /// Gives the list to native code.
    pub fn share(&self) -> Result<ze_command_list_handle_t> {
        self.end()?;
        self.state.lock().is_shared = true;
        Ok(self.list.raw())
    }

    pub fn list(&self) -> ze_command_list_handle_t {
        self.list.raw()
    }

    pub fn owns_list(&self) -> bool {
        self.list.is_owned()
    }

    pub fn is_shared(&self) -> bool {
        self.state.lock().is_shared
    }

    #[inline]
    pub fn has_signalled(&self, signal: &Signal) -> bool {
        signal.is_of(&self.reached)
    }

    /// Appends one command. It returns the command's event if that is wanted.
    pub fn append(
        &self,
        after: &[Arc<Signal>],
        wants_signal: bool,
        command: impl FnOnce(Slot) -> Result<()>,
    ) -> Result<Option<Arc<Signal>>> {
        let mut state = self.state.lock();
        if state.is_shared && !self.is_in_order {
            let signal = self.append_between_barriers(&mut state, after, command)?;
            return Ok(signal.filter(|_| wants_signal));
        }
        self.append_locked(&mut state, after, wants_signal, command)?;
        Ok(if wants_signal { state.last.clone() } else { None })
    }

    /// Native commands have no events that we know, so only barriers order them with ours.
    fn append_between_barriers(
        &self,
        state: &mut State,
        after: &[Arc<Signal>],
        command: impl FnOnce(Slot) -> Result<()>,
    ) -> Result<Option<Arc<Signal>>> {
        self.append_locked(state, &[], true, Slot::barrier_after_all)?;
        self.append_locked(state, after, true, command)?;
        let own = state.last.clone();
        self.append_locked(state, &[], true, Slot::barrier)?;
        // A profile needs the command's own event. The barrier's also tells that the list is dry.
        Ok(if self.kind.timestamps { own } else { state.last.clone() })
    }

    fn append_locked(
        &self,
        state: &mut State,
        after: &[Arc<Signal>],
        wants_signal: bool,
        command: impl FnOnce(Slot) -> Result<()>,
    ) -> Result<()> {
        let number = self.reached.latest() + 1;
        let (list, signal) = (self.list.raw(), ze_event_handle_t::NULL);
        let mut slot = Slot { list, signal, count: 0, after: std::ptr::null_mut() };
        let (mut must_signal, mut waits) = (!self.is_in_order || state.is_shared, None::<Waits>);
        if !after.is_empty() || !self.is_in_order {
            let waits = waits.get_or_insert_default();
            self.gather(after, state.last.as_ref(), waits);
            if !waits.raws.is_empty() {
                (slot.count, slot.after) = (waits.raws.len() as u32, waits.raws.as_mut_ptr());
            }
            // Only an event of its own tells when the command lets go of those that it waits for.
            must_signal |= !waits.to_hold.is_empty();
        }
        let mut signal = None;
        if wants_signal || must_signal {
            slot.signal = signal.insert(self.new_signal(state, number)?).raw();
        }
        command(slot)?;
        if let Some(waits) = &mut waits {
            state.held.extend(waits.to_hold.drain(..).map(|signal| (number, signal)));
        }
        if let Some(signal) = signal.as_ref().filter(|it| !it.is_counter_based) {
            state.held.push_back((number, signal.clone()));
        }
        state.last = signal;
        self.reached.submit(number);
        Ok(())
    }

    /// `previous` is the event of the lane's latest command.
    fn gather(&self, after: &[Arc<Signal>], previous: Option<&Arc<Signal>>, waits: &mut Waits) {
        let others = after.iter().filter(|signal| !self.has_signalled(signal));
        let all = others.chain(previous.filter(|_| !self.is_in_order));
        for signal in all.filter(|signal| !signal.is_known_set()) {
            waits.raws.push(signal.raw());
            if !signal.is_counter_based {
                waits.to_hold.push(signal.clone());
            }
        }
    }

    fn new_signal(&self, state: &mut State, number: u64) -> Result<Arc<Signal>> {
        // Other lanes' events must not stay here until our own run out, or both pools keep growing.
        let is_due = state.pool.is_due() || state.held.len() >= state.next_look;
        if is_due {
            self.look_ahead(&state.held);
        }
        while state.held.pop_front_if(|(number, _)| self.reached.covers(*number)).is_some() {}
        if is_due {
            state.next_look = (2 * state.held.len()).max(32);
        }
        state.pool.take(number)
    }

    /// Nobody may ever wait, so this finds how far the lane has come. Of its own events in `held`,
    /// the ended ones come first.
    fn look_ahead(&self, held: &VecDeque<(u64, Arc<Signal>)>) {
        let (mut low, mut high) = (0, held.len());
        while low < high {
            let middle = low.midpoint(high);
            match (middle..high).find(|index| self.has_signalled(&held[*index].1)) {
                Some(own) if held[own].1.is_over() => low = own + 1,
                _ => high = middle,
            }
        }
    }

    /// The end of our work so far, or `None` if that is known to have passed.
    #[inline]
    pub fn end(&self) -> Result<Option<Arc<Signal>>> {
        if self.is_known_idle() {
            return Ok(None);
        }
        let mut state = self.state.lock();
        if state.last.is_none() {
            self.append_locked(&mut state, &[], true, Slot::barrier)?;
        }
        Ok(state.last.clone())
    }

    /// Like [`Self::end`], but after native code's work too.
    pub fn end_of_all(&self) -> Result<Option<Arc<Signal>>> {
        if !self.is_shared() {
            return self.end();
        }
        let mut state = self.state.lock();
        self.append_locked(&mut state, &[], true, Slot::barrier_after_all)?;
        Ok(state.last.clone())
    }

    /// Lets the driver see a wait for the list, after the caller has waited for the lane's end.
    /// Only then does Intel's print the kernels' output, reuse fill patterns and flush some caches.
    pub fn synchronize(&self) -> Result<()> {
        let mut state = self.state.lock();
        let latest = self.reached.latest();
        if state.synchronized == latest {
            return Ok(());
        }
        // What another thread has queued since may wait for that thread, which may need the lock.
        let patience = if self.is_known_idle() { u64::MAX } else { 0 };
        if self.wait_for_list(&state, patience)? != Some(false) {
            state.synchronized = latest;
        }
        Ok(())
    }

    /// Whether the list has run dry. `None` if the driver cannot tell.
    pub fn is_dry(&self) -> Result<Option<bool>> {
        self.wait_for_list(&self.state.lock(), 0)
    }

    fn wait_for_list(&self, _locked: &State, nanoseconds: u64) -> Result<Option<bool>> {
        // SAFETY: the list is live, and the lock is held.
        let status = unsafe { call!(zeCommandListHostSynchronize(self.list.raw(), nanoseconds)) };
        Ok(status.if_ready().if_offered()?.map(|ready| ready.is_some()))
    }

    #[inline]
    pub fn is_known_idle(&self) -> bool {
        self.reached.is_idle()
    }

    pub fn is_over(&self) -> bool {
        match self.end() {
            Ok(end) => end.is_none_or(|end| end.is_over()),
            Err(error) => is_lost(&error),
        }
    }
}
