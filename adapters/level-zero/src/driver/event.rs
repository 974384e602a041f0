//! Events, and the pools that they are made in.

use super::owned::Owned;
use super::{Outcome, ZeContext, ZeDevice};
use std::sync::Arc;
use ur_api::Result;
use ur_api::adapter::Native;
use ze_sys::*;

/// The events in one of the driver's pools.
const POOL_SIZE: u32 = 64;

#[derive(Clone, Copy, Default)]
pub struct EventKind {
    /// Only an in-order list signals such an event, and it needs no reset.
    pub counter_based: bool,
    pub timestamps: bool,
}

/// Makes events that the host can see, in as many of the driver's pools as that takes.
pub struct ZeEventPool {
    /// The latest pool, and its next index.
    open: Option<(Arc<Owned<ze_event_pool_handle_t>>, u32)>,
    context: ZeContext,
    /// Those that signal or wait for the events.
    devices: Vec<ZeDevice>,
    pub kind: EventKind,
}

impl ZeEventPool {
    pub fn new(context: &ZeContext, devices: Vec<ZeDevice>, kind: EventKind) -> Self {
        Self { open: None, context: context.clone(), devices, kind }
    }

    pub fn create_event(&mut self) -> Result<ZeEvent> {
        let (pool, index) = match self.open.take().filter(|(_, index)| *index < POOL_SIZE) {
            Some(open) => self.open.insert(open),
            None => self.open.insert((Arc::new(self.create_pool()?), 0)),
        };
        let signal = ZE_EVENT_SCOPE_FLAG_HOST;
        let desc = ze_event_desc_t { index: *index, signal, ..Default::default() };
        // SAFETY: the pool is live and the index unused; the result is ours.
        let raw = unsafe { Owned::adopt(get!(zeEventCreate(pool.raw(), &desc))?) };
        *index += 1;
        Ok(ZeEvent { raw, _pool: Some(pool.clone()), _context: self.context.clone() })
    }

    fn create_pool(&self) -> Result<Owned<ze_event_pool_handle_t>> {
        let EventKind { counter_based, timestamps } = self.kind;
        let counter = ze_event_pool_counter_based_exp_desc_t {
            flags: ZE_EVENT_POOL_COUNTER_BASED_EXP_FLAG_IMMEDIATE,
            ..Default::default()
        };
        let timestamps = if timestamps { ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP } else { 0 };
        let desc = ze_event_pool_desc_t {
            pNext: if counter_based { (&raw const counter).cast() } else { std::ptr::null() },
            flags: ZE_EVENT_POOL_FLAG_HOST_VISIBLE | timestamps,
            count: POOL_SIZE,
            ..Default::default()
        };
        // A copy, since some loaders rewrite the handles of an array.
        let mut devices: Vec<_> = self.devices.iter().map(|device| device.0).collect();
        let (context, count) = (self.context.raw(), devices.len() as u32);
        // SAFETY: the handles are live and the chain is whole; the result is ours.
        unsafe {
            Ok(Owned::adopt(get!(zeEventPoolCreate(context, &desc, count, devices.as_mut_ptr()))?))
        }
    }
}

pub struct ZeEvent {
    raw: Owned<ze_event_handle_t>,
    _pool: Option<Arc<Owned<ze_event_pool_handle_t>>>,
    _context: ZeContext,
}

impl ZeEvent {
    /// # Safety
    /// `native` must be a live event of `context`, and stay so if it is not owned.
    pub unsafe fn import(context: &ZeContext, native: Native) -> Self {
        // SAFETY: the caller's promise.
        Self { raw: unsafe { Owned::import(native) }, _pool: None, _context: context.clone() }
    }

    pub fn raw(&self) -> ze_event_handle_t {
        self.raw.raw()
    }

    pub fn is_set(&self) -> Result<bool> {
        // SAFETY: the event is live.
        Ok(unsafe { call!(zeEventQueryStatus(self.raw())) }.if_ready()?.is_some())
    }

    /// Whether it is set within `nanoseconds`. The largest time is no limit, short of a lost device.
    pub fn wait(&self, nanoseconds: u64) -> Result<bool> {
        // SAFETY: the event is live.
        Ok(unsafe { call!(zeEventHostSynchronize(self.raw(), nanoseconds)) }.if_ready()?.is_some())
    }

    /// Sets it from the host. The driver refuses that for a counter-based event.
    pub fn signal(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(zeEventHostSignal(self.raw())) }
    }

    pub fn reset(&mut self) -> Result<()> {
        // SAFETY: the event is live. Whoever queues a command keeps its events from a reset.
        unsafe { call!(zeEventHostReset(self.raw())) }
    }

    /// When its command started and ended, in the device's ticks. `None` until it is set.
    pub fn timestamps(&self) -> Result<Option<ze_kernel_timestamp_data_t>> {
        // SAFETY: the event is live.
        let times = unsafe { get!(zeEventQueryKernelTimestamp(self.raw())) }.if_ready()?;
        Ok(times.map(|it: ze_kernel_timestamp_result_t| it.global))
    }
}
