//! Command lists, and command queues.

use super::owned::{Handle, Owned};
use super::{Append, ENGINES, Outcome, ZeContext, ZeDevice, ZeEvent};
use ur_api::Result;
use ur_api::adapter::Native;
use ze_sys::*;

pub struct ZeCommandList {
    raw: Owned<ze_command_list_handle_t>,
    _context: ZeContext,
    /// Its commands are only recorded. Those of an immediate list run at once.
    is_regular: bool,
}

impl ZeCommandList {
    /// For the engine `index` of the command queue group `ordinal`.
    pub fn immediate(
        context: &ZeContext,
        device: ZeDevice,
        (ordinal, index): (u32, u32),
        priority: ze_command_queue_priority_t,
        in_order: bool,
    ) -> Result<Self> {
        let flags = if in_order { ZE_COMMAND_QUEUE_FLAG_IN_ORDER } else { 0 };
        let desc = ze_command_queue_desc_t { flags, priority, ..queue_desc(ordinal, index) };
        // SAFETY: the handles are live; the result is ours.
        let raw = ENGINES.alone(|| unsafe {
            get!(zeCommandListCreateImmediate(context.raw(), device.0, &desc))
                .map(|it| Owned::adopt(it))
        })?;
        Ok(Self { raw, _context: context.clone(), is_regular: false })
    }

    pub fn regular(
        context: &ZeContext,
        device: ZeDevice,
        ordinal: u32,
        in_order: bool,
    ) -> Result<Self> {
        let desc = ze_command_list_desc_t {
            commandQueueGroupOrdinal: ordinal,
            flags: if in_order { ZE_COMMAND_LIST_FLAG_IN_ORDER } else { 0 },
            ..Default::default()
        };
        // SAFETY: the handles are live; the result is ours.
        let raw =
            unsafe { Owned::adopt(get!(zeCommandListCreate(context.raw(), device.0, &desc))?) };
        Ok(Self { raw, _context: context.clone(), is_regular: true })
    }

    /// # Safety
    /// `native` must be a live immediate list of `context`, and stay so if it is not owned. Nothing
    /// else may use it during a call of ours.
    pub unsafe fn import(context: &ZeContext, native: Native) -> Self {
        // SAFETY: the caller's promise.
        Self { raw: unsafe { Owned::import(native) }, _context: context.clone(), is_regular: false }
    }

    /// # Safety
    /// `native` must be a live list.
    pub unsafe fn device_of(native: Native) -> Result<ZeDevice> {
        let list = ze_command_list_handle_t::from_address(native.handle);
        // SAFETY: the caller's promise.
        unsafe { get!(zeCommandListGetDeviceHandle(list)) }.map(ZeDevice)
    }

    pub fn raw(&self) -> ze_command_list_handle_t {
        self.raw.raw()
    }

    pub fn is_owned(&self) -> bool {
        self.raw.is_owned
    }

    pub fn is_regular(&self) -> bool {
        self.is_regular
    }

    /// Prepares one command, which waits for `after` and then sets `signal`.
    ///
    /// # Safety
    /// The list and the events must live until the command has ended, and no event may be reset
    /// before. A counter-based event need only outlast the append. For a regular list, whoever
    /// runs it makes that promise.
    pub unsafe fn append<'a>(
        &'a mut self,
        signal: Option<&'a ZeEvent>,
        after: &'a mut [ze_event_handle_t],
    ) -> Append<'a> {
        Append {
            list: self.raw(),
            signal: signal.map_or(ze_event_handle_t::NULL, ZeEvent::raw),
            after,
            held: None,
        }
    }

    /// Ends a regular list with a barrier that sets `signal`.
    pub fn close(&mut self, signal: Option<&ZeEvent>) -> Result<()> {
        assert!(self.is_regular, "an immediate list has no end");
        // SAFETY: the list is live, and nothing of it runs yet.
        unsafe {
            self.append(signal, &mut []).barrier()?;
            call!(zeCommandListClose(self.raw()))
        }
    }

    /// Whether it has run dry within `nanoseconds`. `None` if the driver cannot tell.
    pub fn synchronize(&mut self, nanoseconds: u64) -> Result<Option<bool>> {
        // SAFETY: the list is live, and no other thread uses it.
        let status = unsafe { call!(zeCommandListHostSynchronize(self.raw(), nanoseconds)) };
        Ok(status.if_ready().if_offered()?.map(|ready| ready.is_some()))
    }
}

fn queue_desc(ordinal: u32, index: u32) -> ze_command_queue_desc_t {
    let mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
    ze_command_queue_desc_t { ordinal, index, mode, ..Default::default() }
}

pub struct ZeQueue {
    raw: Owned<ze_command_queue_handle_t>,
    _context: ZeContext,
}

impl ZeQueue {
    pub fn new(
        context: &ZeContext,
        device: ZeDevice,
        (ordinal, index): (u32, u32),
    ) -> Result<Self> {
        let desc = queue_desc(ordinal, index);
        // SAFETY: the handles are live; the result is ours.
        let raw =
            unsafe { Owned::adopt(get!(zeCommandQueueCreate(context.raw(), device.0, &desc))?) };
        Ok(Self { raw, _context: context.clone() })
    }

    /// # Safety
    /// `native` must be a live command queue of `context`, and stay so if it is not owned.
    pub unsafe fn import(context: &ZeContext, native: Native) -> Self {
        // SAFETY: the caller's promise.
        Self { raw: unsafe { Owned::import(native) }, _context: context.clone() }
    }

    pub fn raw(&self) -> ze_command_queue_handle_t {
        self.raw.raw()
    }

    /// Whether it has run dry within `nanoseconds`.
    pub fn synchronize(&self, nanoseconds: u64) -> Result<bool> {
        // SAFETY: the queue is live.
        let status = unsafe { call!(zeCommandQueueSynchronize(self.raw(), nanoseconds)) };
        Ok(status.if_ready()?.is_some())
    }
}
