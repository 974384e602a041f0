use crate::driver::{ClContext, ClDevice, ClQueue, Extensions, api};
use crate::queue::{RowsKernel, Watches};
use crate::quirks::{Quirk, finish_before_release, keep_until_finished};
use crate::svm::Svm;
use crate::{Device, OpenCl, queue, quirks};
use opencl_sys::*;
use rur_adapter_common::devices::distinct;
use rur_adapter_common::pool::Pool;
use rur_adapter_common::{facts, lock};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use ur_api::adapter::{self, Callback, Native};
use ur_api::sys::{Backend, Code, ContextInfo, QueueFlags};
use ur_api::{Answer, Error, Object, Ref, Result, ensure};

pub struct Context {
    /// By device, for copies of memory that only that device can reach.
    service_queues: Mutex<Vec<(Ref<Device>, ClQueue)>>,
    pub watches: Watches,
    /// Whether a command buffer of the driver's has run, whose memory a blocking free overlooks.
    pub has_run_lists: AtomicBool,
    pub rows_kernel: RowsKernel,
    /// Present if its USM is SVM.
    pub svm: Option<Svm>,
    raw: ClContext,
    pub pool: Pool,
    /// Never empty.
    pub devices: Vec<Ref<Device>>,
    /// Other devices that memory or an answer refers to. The driver does not keep them alive.
    guests: Mutex<Vec<Ref<Device>>>,
    /// Whether its devices come from more than one root device.
    pub spans_roots: bool,
    pub has_usm: bool,
    pub has_intels_usm: bool,
    deleters: Mutex<Vec<Callback>>,
}

impl Context {
    fn new(raw: ClContext, devices: Vec<Ref<Device>>, pool: Pool) -> Ref<Self> {
        for device in &devices {
            quirks::prepare_compiler(device);
            quirks::watch_exit(device);
        }
        let has_usm = devices.iter().any(|device| device.has_usm());
        let needs_svm = devices.iter().any(|device| device.has_usm() && !device.has_intels_usm);
        let context = Ref::new(Self {
            service_queues: Mutex::default(),
            watches: Watches::default(),
            has_run_lists: AtomicBool::default(),
            rows_kernel: RowsKernel::default(),
            svm: needs_svm.then(|| Svm::new(raw.raw())),
            raw,
            pool,
            spans_roots: devices.iter().any(|device| device.root_id() != devices[0].root_id()),
            has_usm,
            has_intels_usm: has_usm && !needs_svm,
            devices,
            guests: Mutex::default(),
            deleters: Mutex::default(),
        });
        Pool::enrol(&context);
        context.svm.iter().for_each(|svm| svm.enrol(&context));
        context
    }

    pub fn handle(&self) -> &ClContext {
        &self.raw
    }

    #[inline]
    pub fn raw(&self) -> cl_context {
        self.raw.raw()
    }

    #[inline]
    pub fn functions(&self) -> &Extensions {
        self.devices[0].platform.functions
    }

    /// The object for a device that the driver names in an answer about this context.
    pub fn device(&self, id: cl_device_id) -> Result<Ref<Device>> {
        match self.devices.iter().find(|device| device.raw() == id) {
            Some(device) => Ok(device.clone()),
            // SAFETY: the driver has just named it.
            None => unsafe { Device::find(id) }.inspect(|device| self.keep(device)),
        }
    }

    /// Keeps a device alive as long as the context.
    #[inline]
    pub fn keep(&self, device: &Object<Device>) {
        if device.parent.is_some() && !self.devices.iter().any(|member| member.is(device)) {
            let mut guests = lock(&self.guests);
            if !guests.iter().any(|guest| guest.is(device)) {
                guests.push(device.share());
            }
        }
    }

    /// The device of this context that `device` is, or is a part of.
    fn member<'a>(&self, device: &'a Device) -> Option<&'a Device> {
        let mut lineage =
            std::iter::successors(Some(device), |it| it.parent.as_deref().map(|it| &**it));
        lineage.find(|it| self.devices.iter().any(|member| member.raw() == it.raw()))
    }

    /// For calls in which the driver does not see the device.
    pub fn check_has(&self, device: &Device) -> Result<()> {
        let is_member = self.member(device).is_some();
        ensure!(is_member, INVALID_DEVICE, "{} is not in the context", device.name());
        Ok(())
    }

    /// The device for which this context's programs are built, when `device` runs them.
    pub fn program_device<'a>(&self, device: &'a Device) -> &'a ClDevice {
        self.member(device).unwrap_or(device).handle()
    }

    /// Runs `attempt` with the device's id. A driver may know only the devices that the context
    /// was made of, as Intel's CPU driver does; a part of one of those is then served by the whole.
    #[inline]
    pub fn on_device<T>(
        &self,
        device: &Device,
        attempt: impl Fn(cl_device_id) -> Result<T>,
    ) -> Result<T> {
        attempt(device.raw()).or_else(|error| match self.member(device) {
            Some(whole)
                if whole.raw() != device.raw() && error.driver_code() == CL_INVALID_DEVICE =>
            {
                attempt(whole.raw())
            }
            Some(_) => Err(error),
            None => Err(error.explain(
                Code::INVALID_DEVICE,
                format_args!("{} is not in the context", device.name()),
            )),
        })
    }

    /// A queue that lives as long as the context.
    pub fn service_queue(&self, device: &Ref<Device>) -> Result<cl_command_queue> {
        let mut queues = lock(&self.service_queues);
        if let Some((_, queue)) = queues.iter().find(|(owner, _)| owner.is(device)) {
            return Ok(queue.raw());
        }
        let (queue, _) = queue::create(self, device, QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE)?;
        Ok(queues.push_mut((device.clone(), queue)).1.raw())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let deleters = std::mem::take(&mut *lock(&self.deleters));
        deleters.into_iter().for_each(|deleter| deleter());
        self.pool.close(self);
        self.svm.iter().for_each(|svm| svm.close(self));
        for (device, queue) in &*lock(&self.service_queues) {
            if !device.has(Quirk::LostWorkers) {
                continue;
            }
            if self.pool.gauges.are_idle() {
                finish_before_release(queue, device);
                continue;
            }
            // It may have a part of a copy that waits for the application.
            let keep = || keep_until_finished(queue, device, &queue::marker_on(queue.raw())?);
            if keep().or_else(|_| keep()).is_err() {
                // A leak is better than a lost worker.
                // SAFETY: the queue is live.
                _ = unsafe { call!(api(), clRetainCommandQueue(queue.raw())) };
            }
        }
    }
}

fn pool_for(devices: &[Ref<Device>]) -> Result<Pool> {
    let memory = |device: &Ref<Device>| {
        device.ask(CL_DEVICE_GLOBAL_MEM_SIZE).unwrap_or(0u64).max(device.max_allocation)
    };
    Pool::new(devices.iter().map(memory).min().unwrap_or(0))
}

impl adapter::Context<OpenCl> for Context {
    fn create(wanted: &[&Object<Device>]) -> Result<Ref<Self>> {
        let devices = distinct(wanted, |it| &it.platform, Device::name)?;
        let pool = pool_for(&devices)?;
        let ids: Vec<_> = devices.iter().map(|device| device.raw()).collect();
        let properties =
            [CL_CONTEXT_PLATFORM, devices[0].platform.raw() as cl_context_properties, 0];
        // SAFETY: the devices are live and the properties terminated; the result is ours.
        let raw = unsafe {
            let (properties, count) = (properties.as_ptr(), ids.len() as u32);
            ClContext::adopt(create!(
                api(),
                clCreateContext(properties, count, ids.as_ptr(), None, null_mut())
            )?)
        };
        if !pool.is_on() {
            ur_api::layer::note_that_frees_wait(Backend::OPENCL);
        }
        Ok(Self::new(raw, devices, pool))
    }

    fn info(&self, query: ContextInfo) -> Result<Answer> {
        Ok(match query {
            ContextInfo::NUM_DEVICES => (self.devices.len() as u32).into(),
            ContextInfo::DEVICES => Answer::objects(&self.devices),
            ContextInfo::USM_MEMCPY2D_SUPPORT => self.has_usm.into(),
            ContextInfo::USM_FILL2D_SUPPORT => facts::OFFERS_FILL_2D.into(),
            _ => return Err(Error::unanswered()),
        })
    }

    fn on_destroy(&self, deleter: Callback) {
        lock(&self.deleters).push(deleter);
    }

    fn native(&self) -> usize {
        self.pool.expose();
        self.raw() as usize
    }

    unsafe fn import(native: Native, _: &[&Object<Device>]) -> Result<Ref<Self>> {
        // SAFETY: the context is live, and keeps its devices alive.
        unsafe {
            let ids: Vec<_> = ClContext::borrow(native.handle as _).info(CL_CONTEXT_DEVICES)?;
            let devices = ids.into_iter().map(|id| Device::find(id)).collect::<Result<Vec<_>>>()?;
            ensure!(!devices.is_empty(), INVALID_CONTEXT, "the native context has no device");
            let pool = pool_for(&devices)?;
            let context = Self::new(ClContext::import(native)?, devices, pool);
            Pool::switch_off_all_over(&**context);
            Ok(context)
        }
    }

    #[inline]
    fn check_has_usm(&self) -> Result<()> {
        let lack = "the driver has neither cl_intel_unified_shared_memory nor SVM";
        self.has_usm.then_some(()).ok_or_else(|| Error::unsupported(lack))
    }

    fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        self.pool.with_room(attempt)
    }
}
