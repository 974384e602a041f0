//! The driver's events, and the pools that use them again.

use crate::driver::{Outcome, ZeEvent, ZeEventPool, is_lost};
use rur_adapter_common::progress::Gauge;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use ur_api::Result;
use ze_sys::*;

/// The events in one of the driver's pools.
const POOL_SIZE: u32 = 64;

/// The end of one command.
pub struct Signal {
    raw: ZeEvent,
    _pool: Option<Arc<ZeEventPool>>,
    reached: Arc<Gauge>,
    number: u64,
    /// A command that waits for such an event has taken all it needs, so the event may be reused.
    pub is_counter_based: bool,
    needs_reset: bool,
    /// The driver has seen the host wait for it.
    is_synchronized: AtomicBool,
}

impl Signal {
    pub fn of_native(raw: ZeEvent) -> Arc<Self> {
        Arc::new(Self {
            raw,
            _pool: None,
            reached: Arc::default(),
            number: 1,
            is_counter_based: false,
            needs_reset: false,
            is_synchronized: false.into(),
        })
    }

    #[inline]
    pub fn raw(&self) -> ze_event_handle_t {
        self.raw.raw()
    }

    #[inline]
    pub fn is_of(&self, lane: &Arc<Gauge>) -> bool {
        Arc::ptr_eq(&self.reached, lane)
    }

    /// Its lane, and its command's number there.
    pub fn place(&self) -> (usize, u64) {
        (Arc::as_ptr(&self.reached).addr(), self.number)
    }

    #[inline]
    pub fn is_known_set(&self) -> bool {
        self.reached.covers(self.number)
    }

    #[inline]
    pub fn is_set(&self) -> Result<bool> {
        if self.is_known_set() {
            return Ok(true);
        }
        // SAFETY: the event is live.
        let status = unsafe { call!(zeEventQueryStatus(self.raw())) }.if_ready()?;
        Ok(status.map(|()| self.note_set()).is_some())
    }

    /// Whether the command will touch nothing more: it has ended, or its device is lost.
    pub fn is_over(&self) -> bool {
        self.is_set().unwrap_or_else(|error| is_lost(&error))
    }

    #[inline]
    pub fn wait(&self) -> Result<()> {
        while !self.is_known_set() {
            // SAFETY: the event is live. The largest time is no limit, short of a lost device.
            let status = unsafe { call!(zeEventHostSynchronize(self.raw(), u64::MAX)) };
            if status.if_ready()?.is_some() {
                self.is_synchronized.store(true, Release);
                self.note_set();
            }
        }
        Ok(())
    }

    /// Like [`Self::wait`], but the driver sees one wait even for an event that is known to be set.
    /// Intel's prints a kernel's output only then. The event's lane must be alive.
    #[inline]
    pub fn synchronize(&self) -> Result<()> {
        self.wait()?;
        if !self.is_synchronized.load(Acquire) {
            // SAFETY: the event is live. Its owner may have reset a native one, so no time is given.
            let status = unsafe { call!(zeEventHostSynchronize(self.raw(), 0)) }.if_ready();
            // The command has ended, whatever has become of its device since.
            status.or_else(|error| if is_lost(&error) { Ok(None) } else { Err(error) })?;
            self.is_synchronized.store(true, Release);
        }
        Ok(())
    }

    fn note_set(&self) {
        self.reached.reach(self.number);
    }
}

#[derive(Clone)]
pub struct PoolKind {
    pub context: ze_context_handle_t,
    /// Those that signal or wait for the events.
    pub devices: Vec<ze_device_handle_t>,
    pub counter_based: bool,
    pub timestamps: bool,
}

/// A lane's events. One that nothing else refers to is free, so letting go of one takes no lock.
pub struct Pool {
    kind: PoolKind,
    reached: Arc<Gauge>,
    free: Vec<Arc<Signal>>,
    lent: Vec<Arc<Signal>>,
    /// How many may be lent before it pays to look for free ones among them.
    next_sweep: usize,
    /// The driver's pool that still has room, and its next index.
    open: Option<(Arc<ZeEventPool>, u32)>,
}

impl Pool {
    pub fn new(kind: PoolKind, reached: Arc<Gauge>) -> Self {
        Self { kind, reached, free: Vec::new(), lent: Vec::new(), next_sweep: 0, open: None }
    }

    /// Whether the next [`Self::take`] looks for events that have come free.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.free.is_empty() && self.lent.len() >= self.next_sweep
    }

    /// An event that is not set, for the lane's command `number`.
    #[inline]
    pub fn take(&mut self, number: u64) -> Result<Arc<Signal>> {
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
            // SAFETY: lanes hold such an event until no queued command names it.
            unsafe { call!(zeEventHostReset(unique.raw())) }?;
        }
        (unique.number, unique.needs_reset) = (number, !unique.is_counter_based);
        unique.is_synchronized = false.into();
        self.lent.push(signal.clone());
        Ok(signal)
    }

    #[cold]
    fn create(&mut self) -> Result<Arc<Signal>> {
        let (pool, index) = match self.open.take().filter(|(_, index)| *index < POOL_SIZE) {
            Some(open) => self.open.insert(open),
            None => self.open.insert((self.kind.create()?, 0)),
        };
        let desc = ze_event_desc_t {
            index: *index,
            signal: ZE_EVENT_SCOPE_FLAG_HOST,
            ..Default::default()
        };
        // SAFETY: the pool is live and the index unused; the result is ours.
        let raw = unsafe { ZeEvent::adopt(create!(zeEventCreate(pool.raw(), &desc))?) };
        *index += 1;
        // So that no sweep allocates.
        self.free.reserve(self.lent.len() + 1);
        Ok(Arc::new(Signal {
            raw,
            _pool: Some(pool.clone()),
            reached: self.reached.clone(),
            number: 0,
            is_counter_based: self.kind.counter_based,
            needs_reset: false,
            is_synchronized: false.into(),
        }))
    }
}

impl PoolKind {
    fn create(&self) -> Result<Arc<ZeEventPool>> {
        let counter = ze_event_pool_counter_based_exp_desc_t {
            flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE,
            ..Default::default()
        };
        let timestamps = if self.timestamps { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
        let desc = ze_event_pool_desc_t {
            pNext: if self.counter_based { (&raw const counter).cast() } else { std::ptr::null() },
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE | timestamps,
            count: POOL_SIZE,
            ..Default::default()
        };
        // Some loaders rewrite the handles of an array.
        let mut devices = self.devices.clone();
        let (count, devices) = (devices.len() as u32, devices.as_mut_ptr());
        // SAFETY: the handles are live and the chain is whole; the result is ours.
        Ok(Arc::new(unsafe {
            ZeEventPool::adopt(create!(zeEventPoolCreate(self.context, &desc, count, devices))?)
        }))
    }
}
