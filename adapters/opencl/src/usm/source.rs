//! What the shared USM code needs of contexts, queues and events.

use super::kind_of;
use crate::driver_context::DriverContext;
use crate::queue::Submission;
use crate::{Context, Device, Event, OpenCl, Queue};
use opencl_sys::*;
use rur_adapter_common::sync::Fence;
use rur_adapter_common::usm::{DriverMemory, Host, Pool, Source, not_a_start};
use rur_adapter_common::{huge_pages, lock};
use std::ffi::c_void;
use std::sync::Arc;
use ur_api::adapter::{Context as _, UsmRequest};
use ur_api::sys::{DeviceType, UsmAllocInfo, UsmType};
use ur_api::{Answer, Error, Object, Result, addresses};

/// Over SVM, blocks up to this size are cut from slabs, which the pool pads to a GPU's page of 2 MiB.
const LARGEST_IN_SLAB: usize = 256 << 10;
const SLAB: usize = (2 << 20) - 4096;

impl DriverContext {
    #[inline]
    fn may_free_natively(&self) -> bool {
        self.devices[0].platform.handle.may_free_natively()
    }

    /// The driver's own address of an allocation that is about to be freed.
    pub fn unlist(&self, address: usize) -> usize {
        addresses::changed();
        self.svm.as_ref().map_or(address, |svm| svm.remove(address))
    }
}

impl DriverMemory for DriverContext {
    #[allow(unsafe_code)]
    unsafe fn give_back(self: Arc<Self>, address: usize) -> Result<()> {
        let start = self.unlist(address);
        // SAFETY: the caller's promise, and only launches so far can have it in a list.
        unsafe {
            match self.svm.as_ref().is_some_and(|svm| svm.has_listed()) {
                true => self.free_later([start]),
                false => self.free(start)?,
            }
        }
        Ok(())
    }

    fn allocation_at(&self, address: usize) -> Result<Option<(UsmType, usize)>> {
        if self.svm.is_some() {
            return Err(Error::unsupported("OpenCL has no query about SVM"));
        }
        let ask = |name| self.handle.usm_info::<usize>(self.functions(), address, name);
        if ask(CL_MEM_ALLOC_BASE_PTR_INTEL)? != address {
            return Ok(None);
        }
        let kind = self.handle.usm_info(self.functions(), address, CL_MEM_ALLOC_TYPE_INTEL)?;
        Ok(Some((kind_of(kind), ask(CL_MEM_ALLOC_SIZE_INTEL)?)))
    }

    /// The size is asked in any case: memory must stay safe even after a lookup that rur has missed.
    fn still_has(&self, address: usize, kind: UsmType, size: usize) -> Result<bool> {
        if self.svm.is_some() || self.may_free_natively() {
            return Ok(self.allocation_at(address)? == Some((kind, size)));
        }
        Ok(size == self.handle.usm_info(self.functions(), address, CL_MEM_ALLOC_SIZE_INTEL)?)
    }
}

impl Source for Context {
    type Request<'a> = UsmRequest<'a, OpenCl>;

    #[inline]
    fn pool(&self) -> &Pool {
        &self.pool
    }

    fn obtain(&self, request: &UsmRequest<OpenCl>, size: usize) -> Result<usize> {
        let address = self.allocate(request, size)?;
        addresses::changed();
        if self.devices.iter().all(|device| device.kind == DeviceType::CPU) {
            huge_pages::request(address..address + size);
        }
        Ok(address)
    }

    #[allow(unsafe_code)]
    unsafe fn zero(&self, request: &UsmRequest<OpenCl>, address: usize, size: usize) -> Result<()> {
        let Some(device) = request.device else {
            // SAFETY: it is new host memory of that size.
            unsafe { (address as *mut u8).write_bytes(0, size) };
            return Ok(());
        };
        let (stream, addresses) = (self.service_stream(device)?, &[address]);
        stream.submit(Submission { addresses, ..Submission::default() }, |chain| {
            // SAFETY: the memory is new and of that size.
            chain.only(|command| unsafe { self.enqueue_fill(address as _, &[0], size, command) })
        })?;
        stream.timeline.wait()
    }

    /// PoCL passes an address inside an allocation to `free`, which ends the process.
    fn foreign_size(&self, address: usize) -> Result<usize> {
        self.check_has_usm()?;
        lock(&self.pages).space.check_is_not_reserved(address)?;
        let found = self.has_intels_usm.then(|| self.driver.allocation_at(address)).transpose()?;
        found.flatten().map(|(_, size)| size).ok_or_else(|| not_a_start(address))
    }

    /// A GPU's driver may take a millisecond over any `clSVMAlloc`, and nothing shows where one ends.
    fn slab_for(&self, size: usize) -> usize {
        let pays = self.svm().is_some() && self.devices[0].kind != DeviceType::CPU;
        // Coarse-grained SVM moves whole, so two devices that wrote to one slab would lose data.
        if pays && !self.spans_roots && size <= LARGEST_IN_SLAB { SLAB } else { 0 }
    }
}

impl Host<OpenCl> for Context {
    fn ask_driver(&self, memory: *const c_void, query: UsmAllocInfo) -> Result<Answer> {
        self.describe_foreign(memory.addr(), query)
    }

    #[inline]
    fn may_free_natively(&self) -> bool {
        self.driver.may_free_natively()
    }

    fn first_device(&self) -> &Object<Device> {
        &self.devices[0]
    }

    fn check_member(&self, device: &Device) -> Result<()> {
        self.check_has(device)
    }

    fn home(queue: &Queue) -> (&Object<Self>, &Object<Device>, bool) {
        (&queue.context, &queue.device, queue.stream.in_order())
    }

    fn identity_of(event: &Event) -> usize {
        event.handle().raw().addr()
    }

    fn fence(event: &Event) -> Result<Arc<dyn Fence>> {
        event.start().map(|()| event.fence.clone() as _)
    }
}
