//! What the shared USM code needs to know of contexts, queues and events.

use crate::driver::{ZeMemory, is_closing, is_lost};
use crate::driver_context::DriverContext;
use crate::queue::{Chain, Span};
use crate::{Context, Device, Event, LevelZero, Queue};
use rur_adapter_common::lock;
use rur_adapter_common::sync::Fence;
use rur_adapter_common::usm::{DriverMemory, Host, Pool, Source, not_a_start};
use std::ffi::c_void;
use std::sync::Arc;
use ur_api::adapter::{Native, UsmRequest};
use ur_api::sys::{QueueFlags, UsmAllocInfo, UsmType};
use ur_api::{Answer, Object, Result};

impl Source for Context {
    type Request<'a> = UsmRequest<'a, LevelZero>;

    #[inline]
    fn pool(&self) -> &Pool {
        &self.pool
    }

    fn obtain(&self, request: &UsmRequest<LevelZero>, size: usize) -> Result<usize> {
        let memory = self.allocate(&UsmRequest { size, ..*request })?;
        if let Some(owner) = request.device.filter(|_| request.kind == UsmType::DEVICE) {
            self.offer_to_peers(owner, &memory, size)?;
        }
        Ok(memory.into_address())
    }

    #[allow(unsafe_code)]
    unsafe fn zero(&self, request: &Self::Request<'_>, address: usize, size: usize) -> Result<()> {
        let device = request.device.unwrap_or(&self.devices[0]);
        // SAFETY: the memory has that size, and is the host's or that device's.
        Chain::run_now(self, device, |chain| unsafe {
            chain.fill(Span::rows(address, size), &[0], size, 1)
        })
    }

    fn foreign_size(&self, address: usize) -> Result<usize> {
        lock(&self.mapped).check_is_not_ours(address)?;
        let extent = match self.driver.ask_extent(address) {
            // A driver that has lost its device may answer nothing more, and still free.
            Err(error) if is_lost(&error) => Some(address..address + 1),
            other => other?.filter(|extent| extent.start == address),
        };
        extent.map(|extent| extent.len()).ok_or_else(|| not_a_start(address))
    }
}

impl DriverMemory for DriverContext {
    #[allow(unsafe_code)]
    unsafe fn give_back(self: Arc<Self>, address: usize) -> Result<()> {
        // SAFETY: the caller gives it up.
        let memory =
            unsafe { ZeMemory::import(&self.raw, Native { handle: address, owned: true }) };
        match is_closing() {
            true => {}
            false if self.tracker.may_release() => memory.free()?,
            false => self.tracker.defer(memory),
        }
        Ok(())
    }

    fn allocation_at(&self, address: usize) -> Result<Option<(UsmType, usize)>> {
        let extent = self.ask_extent(address)?.filter(|extent| extent.start == address);
        extent.map(|extent| Ok((self.ask_owner(address)?.0, extent.len()))).transpose()
    }
}

impl Host<LevelZero> for Context {
    fn ask_driver(&self, memory: *const c_void, query: UsmAllocInfo) -> Result<Answer> {
        self.describe_foreign(memory, query)
    }

    fn first_device(&self) -> &Object<Device> {
        &self.devices[0]
    }

    fn check_member(&self, device: &Device) -> Result<()> {
        self.home_of(device).map(drop)
    }

    fn home(queue: &Queue) -> (&Object<Self>, &Object<Device>, bool) {
        let reorders = queue.flags.contains(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        (&queue.context, &queue.device, !reorders)
    }

    fn identity_of(event: &Event) -> usize {
        Arc::as_ptr(&event.signal).addr()
    }

    fn fence(event: &Event) -> Result<Arc<dyn Fence>> {
        Ok(event.signal.clone())
    }
}
