//! Allocations, over `cl_intel_unified_shared_memory` or else [SVM](crate::svm).

use crate::driver::{ClEvent, api};
use crate::queue::{ALL_SUBMITTERS, Slot, wait_for_native_context};
use crate::quirks::Quirk;
use crate::{Context, Device, OpenCl};
use opencl_sys::*;
use rur_adapter_common::huge_pages;
use rur_adapter_common::pool::{Allocation, Pool, Source, not_a_start};
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use ur_api::adapter::{Context as _, UsmRequest};
use ur_api::reflect::Plain;
use ur_api::sys::{Code, DeviceType, UsmAllocInfo, UsmDeviceMemFlags, UsmHostMemFlags, UsmType};
use ur_api::{Answer, Error, Ref, Result, addresses, ensure};

/// Over SVM, blocks up to this size are cut from slabs, which the pool pads to a GPU's page of 2 MiB.
const LARGEST_IN_SLAB: usize = 256 << 10;
const SLAB: usize = (2 << 20) - 4096;

impl Context {
    fn allocate(&self, request: &UsmRequest<OpenCl>, size: usize) -> Result<*mut c_void> {
        let UsmRequest { kind, device, align, .. } = *request;
        let (usm, context) = (self.functions(), self.raw());
        self.check_has_usm()?;
        let smallest =
            || self.devices.iter().map(|device| device.max_allocation).min().unwrap_or(0);
        let limit = device.map_or_else(smallest, |device| device.max_allocation);
        ensure!(
            size as u64 <= limit,
            INVALID_USM_SIZE,
            "{size} bytes are over the device's limit of {limit} for one allocation"
        );
        device.inspect(|device| self.keep(device));
        if let Some(svm) = &self.svm {
            return svm.allocate(self, request, size).map(|address| address as *mut c_void);
        }
        let list = [CL_MEM_ALLOC_FLAGS_INTEL, allocation_flags(request), 0];
        // SAFETY: the context and the device are live, and the properties terminated.
        let allocate = |device, properties| unsafe {
            match kind {
                UsmType::HOST => {
                    create!(usm, clHostMemAllocINTEL(context, properties, size, align))
                }
                UsmType::DEVICE => {
                    create!(usm, clDeviceMemAllocINTEL(context, device, properties, size, align))
                }
                _ => create!(usm, clSharedMemAllocINTEL(context, device, properties, size, align)),
            }
        };
        // The flags are only hints, and Intel's CPU driver refuses those about placement.
        let on = |id| {
            let hinted = (list[1] != 0).then(|| allocate(id, list.as_ptr()).ok()).flatten();
            hinted.map_or_else(|| allocate(id, null()), Ok)
        };
        let made = device.map_or_else(|| on(null_mut()), |device| self.on_device(device, on));
        made.map_err(|error| match error.driver_code() {
            CL_INVALID_BUFFER_SIZE => {
                error.explain(Code::INVALID_USM_SIZE, format_args!("{size} bytes are too many"))
            }
            CL_INVALID_VALUE if align > 0 && error.code() != Code::INVALID_DEVICE => error.explain(
                Code::INVALID_VALUE,
                format_args!("the driver cannot align to {align} bytes"),
            ),
            _ => error,
        })
    }

    /// Zero for memory that the driver does not know.
    fn ask_usm<T: Plain + Default>(&self, memory: *const c_void, name: cl_uint) -> Result<T> {
        let mut value = T::default();
        if self.has_intels_usm {
            let (size, place) = (size_of::<T>(), (&raw mut value).cast());
            // SAFETY: `place` has `size` bytes, and the driver only looks `memory` up.
            unsafe {
                call!(
                    self.functions(),
                    clGetMemAllocInfoINTEL(self.raw(), memory, name, size, place, null_mut())
                )
            }?;
        }
        Ok(value)
    }

    #[inline]
    pub fn usm_type(&self, memory: *const c_void) -> Result<UsmType> {
        self.pool
            .find(self, memory as usize)
            .map_or_else(|| self.ask_type(memory), |it| Ok(it.kind))
    }

    fn ask_type(&self, memory: *const c_void) -> Result<UsmType> {
        if let Some(svm) = &self.svm {
            return Ok(svm.find_foreign(self, memory.addr()).kind);
        }
        Ok(match self.ask_usm(memory, CL_MEM_ALLOC_TYPE_INTEL)? {
            CL_MEM_TYPE_HOST_INTEL => UsmType::HOST,
            CL_MEM_TYPE_DEVICE_INTEL => UsmType::DEVICE,
            CL_MEM_TYPE_SHARED_INTEL => UsmType::SHARED,
            _ => UsmType::UNKNOWN,
        })
    }

    fn ask_device(&self, memory: *const c_void) -> Result<Option<Ref<Device>>> {
        let id: cl_device_id = self.ask_usm(memory, CL_MEM_ALLOC_DEVICE_INTEL)?;
        (!id.is_null()).then(|| self.device(id)).transpose()
    }

    /// The device that alone can reach `memory`, unless that is a part of the same GPU as `user`.
    /// All of a context's devices reach its SVM.
    #[inline]
    pub fn foreign_owner(
        &self,
        memory: *const c_void,
        user: &Device,
    ) -> Result<Option<Ref<Device>>> {
        if !self.spans_roots || self.svm.is_some() {
            return Ok(None);
        }
        let owner = match self.pool.find(self, memory as usize) {
            // SAFETY: `allocate` has had the context keep the device.
            Some(ours @ Allocation { kind: UsmType::DEVICE, .. }) => unsafe {
                ours.owner::<Device>().map(|device| device.share())
            },
            None if self.ask_type(memory)? == UsmType::DEVICE => self.ask_device(memory)?,
            _ => None,
        };
        Ok(owner.filter(|owner| owner.root_id() != user.root_id()))
    }

    /// Refuses bytes that start in an allocation and run past its end. Drivers do so only for the
    /// commands of Intel's extension.
    pub fn check_fits(&self, first: *const c_void, bytes: usize) -> Result<()> {
        let foreign = || self.svm.as_ref().map(|svm| svm.find_foreign(self, first.addr()));
        let known = self.pool.find(self, first.addr());
        let end = match known.or_else(|| foreign().filter(|it| it.kind != UsmType::UNKNOWN)) {
            Some(ours) => ours.base + ours.size,
            None if self.ask_type(first)? == UsmType::UNKNOWN => return Ok(()),
            None => {
                let ask = |name| self.ask_usm::<usize>(first, name);
                ask(CL_MEM_ALLOC_BASE_PTR_INTEL)? + ask(CL_MEM_ALLOC_SIZE_INTEL)?
            }
        };
        let room = end.saturating_sub(first.addr());
        ensure!(
            bytes <= room,
            INVALID_SIZE,
            "the work takes {bytes} bytes at {first:p}, and {room} are allocated there"
        );
        Ok(())
    }

    /// For memory that the pool does not know.
    pub(crate) fn describe_foreign(
        &self,
        memory: *const c_void,
        query: UsmAllocInfo,
    ) -> Result<Answer> {
        if let Some(svm) = &self.svm {
            return svm.find_foreign(self, memory.addr()).answer(query);
        }
        Ok(match query {
            UsmAllocInfo::TYPE => self.ask_type(memory)?.into(),
            UsmAllocInfo::BASE_PTR => {
                self.ask_usm::<usize>(memory, CL_MEM_ALLOC_BASE_PTR_INTEL)?.into()
            }
            UsmAllocInfo::SIZE => self.ask_usm::<usize>(memory, CL_MEM_ALLOC_SIZE_INTEL)?.into(),
            UsmAllocInfo::DEVICE => self.ask_device(memory)?.as_deref().into(),
            _ => Allocation::NONE.answer(query)?,
        })
    }

    /// Does the wait of a blocking free that might crash, and says whether it has. Only the driver
    /// knows native code's own queues, so that keeps its turn while one thread does everything.
    fn wait_in_drivers_place(&self) -> Result<bool> {
        if !self.devices.iter().any(|device| device.has(Quirk::RacyBlockingFree)) {
            return Ok(false);
        }
        if !self.pool.is_exposed() {
            let mut markers = Vec::new();
            self.watches.mark_all(false, &mut markers)?;
            return markers.iter().try_for_each(ClEvent::wait_for_end).map(|()| true);
        }
        if !ALL_SUBMITTERS.has_another() {
            return Ok(false);
        }
        wait_for_native_context(self).map(|()| true)
    }

    fn is_start(&self, address: usize) -> Result<bool> {
        Ok(self.ask_usm::<usize>(address as _, CL_MEM_ALLOC_BASE_PTR_INTEL)? == address)
    }
}

impl Source for Context {
    type Request<'a> = UsmRequest<'a, OpenCl>;

    #[inline]
    fn pool(&self) -> &Pool {
        &self.pool
    }

    fn identity(&self) -> usize {
        self.raw() as usize
    }

    fn obtain(&self, request: &UsmRequest<OpenCl>, size: usize) -> Result<usize> {
        let address = self.allocate(request, size)? as usize;
        addresses::changed();
        if self.devices.iter().all(|device| device.kind == DeviceType::CPU) {
            huge_pages::request(address..address + size);
        }
        Ok(address)
    }

    unsafe fn zero(&self, request: &UsmRequest<OpenCl>, address: usize, size: usize) -> Result<()> {
        let Some(device) = request.device else {
            // SAFETY: it is new host memory of that size.
            unsafe { (address as *mut u8).write_bytes(0, size) };
            return Ok(());
        };
        let (queue, mut event) = (self.service_queue(&device.share())?, null_mut());
        let slot = Slot { queue, count: 0, after: null(), event: &raw mut event };
        ALL_SUBMITTERS.add_this();
        // SAFETY: the memory is new and of that size, the pattern one byte, and the event ours.
        unsafe {
            self.enqueue_fill(address as _, &[0], size, slot)?;
            ClEvent::adopt(event)
                .wait_on_shared_queue(device)
                .or_else(|_| call!(api(), clFinish(queue)))
        }
    }

    unsafe fn give_back(&self, address: usize, is_in_use: bool) -> Result<()> {
        if let Some(svm) = &self.svm {
            // SAFETY: the caller's promise.
            return unsafe { svm.give_back(self, address, is_in_use) };
        }
        let (usm, memory) = (self.functions(), address as *mut c_void);
        // Intel's CPU driver waits only for the commands that it has seen name the memory.
        if is_in_use && self.pool.is_on() {
            self.watches.wait(&self.pool.gauges);
        } else if is_in_use && self.has_run_lists.load(Relaxed) {
            self.wait_for_work();
        }
        let is_in_use = is_in_use && !self.wait_in_drivers_place()?;
        addresses::changed();
        // SAFETY: the caller's promise; the blocking free waits for work that is queued.
        unsafe {
            match is_in_use {
                true => call!(usm, clMemBlockingFreeINTEL(self.raw(), memory)),
                false => call!(usm, clMemFreeINTEL(self.raw(), memory)),
            }
        }
    }

    /// PoCL passes an address inside an allocation to `free`, which ends the process.
    fn check_foreign(&self, address: usize) -> Result<()> {
        self.check_has_usm()?;
        if let Some(svm) = &self.svm {
            return svm.check_foreign(self, address);
        }
        self.is_start(address)?.then_some(()).ok_or_else(|| not_a_start(address))
    }

    fn allocation_at(&self, address: usize) -> Result<Option<(UsmType, usize)>> {
        if self.svm.is_some() {
            return Err(Error::unsupported("OpenCL has no query about SVM"));
        }
        if !self.is_start(address)? {
            return Ok(None);
        }
        let memory = address as *const c_void;
        Ok(Some((self.ask_type(memory)?, self.ask_usm(memory, CL_MEM_ALLOC_SIZE_INTEL)?)))
    }

    fn look_at_queues(&self) {
        self.watches.look();
    }

    /// Intel's CPU driver frees memory under a kernel that reaches it indirectly.
    fn can_take_back(&self) -> bool {
        self.svm.is_some() || self.watches.wait(&self.pool.gauges)
    }

    fn wait_for_work(&self) -> bool {
        self.watches.drain(self.pool.is_exposed())
    }

    fn settle(&self) -> bool {
        self.svm.as_ref().is_some_and(|svm| svm.settle(self))
    }

    /// A GPU's driver may take a millisecond over any `clSVMAlloc`, and nothing shows where one ends.
    fn slab_for(&self, size: usize) -> usize {
        let pays = self.svm.is_some() && self.devices[0].kind != DeviceType::CPU;
        // Coarse-grained SVM moves whole, so two devices that wrote to one slab would lose data.
        if pays && !self.spans_roots && size <= LARGEST_IN_SLAB { SLAB } else { 0 }
    }
}

/// The hints that OpenCL has a flag for. Placement applies to shared memory alone.
fn allocation_flags(request: &UsmRequest<OpenCl>) -> cl_mem_alloc_flags_intel {
    let placement = match request.kind {
        UsmType::SHARED if request.device_flags.contains(UsmDeviceMemFlags::INITIAL_PLACEMENT) => {
            CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL
        }
        UsmType::SHARED if request.host_flags.contains(UsmHostMemFlags::INITIAL_PLACEMENT) => {
            CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL
        }
        _ => 0,
    };
    let is_combined = request.device_flags.contains(UsmDeviceMemFlags::WRITE_COMBINED);
    placement | if is_combined { CL_MEM_ALLOC_WRITE_COMBINED_INTEL } else { 0 }
}
