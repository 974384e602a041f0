use crate::driver::{ClContext, ClDevice, Extensions};
use crate::driver_context::DriverContext;
use crate::queue::{RowsKernel, Stream, properties_for};
use crate::svm::Svm;
use crate::virtual_memory::Pages;
use crate::{Device, OpenCl, quirks};
use opencl_sys::*;
use rur_adapter_common::address_space::AddressSpace;
use rur_adapter_common::devices::distinct;
use rur_adapter_common::usm::{DeviceMemory, Limits, Pool};
use rur_adapter_common::{facts, lock};
use std::sync::{Arc, Mutex};
use ur_api::adapter::{self, Callback, Native};
use ur_api::sys::{Code, ContextInfo, DeviceType, QueueFlags};
use ur_api::{Answer, Error, Object, Ref, Result, ensure};

pub struct Context {
    /// By device, for copies of memory that only that device can reach.
    service_streams: Mutex<Vec<(Ref<Device>, Arc<Stream>)>>,
    pub rows_kernel: RowsKernel,
    pub driver: Arc<DriverContext>,
    pub pool: Arc<Pool>,
    pub pages: Mutex<Pages>,
    pub graph_memory: Mutex<AddressSpace<()>>,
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
    fn new(driver: Arc<DriverContext>, limits: Limits) -> Ref<Self> {
        let devices = driver.devices.clone();
        devices.iter().for_each(|device| quirks::prepare_compiler(device));
        let has_usm = devices.iter().any(|device| device.has_usm());
        let context = Ref::new(Self {
            service_streams: Mutex::default(),
            rows_kernel: RowsKernel::default(),
            pool: Pool::new(
                Arc::<DriverContext>::downgrade(&driver),
                driver.tracker.clone(),
                limits,
            ),
            spans_roots: devices.iter().any(|device| device.root_id() != devices[0].root_id()),
            has_usm,
            has_intels_usm: has_usm && driver.svm.is_none(),
            driver,
            devices,
            pages: Mutex::default(),
            graph_memory: Mutex::default(),
            guests: Mutex::default(),
            deleters: Mutex::default(),
        });
        context.svm().inspect(|svm| svm.enrol(&context.pool));
        context
    }

    pub fn handle(&self) -> &ClContext {
        &self.driver.handle
    }

    pub fn raw(&self) -> cl_context {
        self.handle().raw()
    }

    /// Present if its USM is SVM.
    pub fn svm(&self) -> Option<&Svm> {
        self.driver.svm.as_ref()
    }

    pub fn functions(&self) -> &'static Extensions {
        self.devices[0].platform.functions
    }

    /// The object for a device that the driver names in an answer about this context.
    #[allow(unsafe_code)]
    pub fn device(&self, id: cl_device_id) -> Result<Ref<Device>> {
        match self.devices.iter().find(|device| device.raw() == id) {
            Some(device) => Ok(device.clone()),
            // SAFETY: the driver has just named it.
            None => unsafe { Device::find(id) }.inspect(|device| self.keep(device)),
        }
    }

    /// Keeps a device alive as long as the context.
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
        device.lineage().find(|it| self.devices.iter().any(|member| member.raw() == it.raw()))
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

    /// Runs `attempt` with the device's handle. A driver may know only the devices that the context
    /// was made of, as Intel's CPU driver does; a part of one of those is then served by the whole.
    pub fn on_device<T>(
        &self,
        device: &Device,
        attempt: impl Fn(&ClDevice) -> Result<T>,
    ) -> Result<T> {
        attempt(device.handle()).or_else(|error| match self.member(device) {
            Some(whole)
                if whole.raw() != device.raw() && error.driver_code() == CL_INVALID_DEVICE =>
            {
                attempt(whole.handle())
            }
            Some(_) => Err(error),
            None => Err(error.explain(
                Code::INVALID_DEVICE,
                format_args!("{} is not in the context", device.name()),
            )),
        })
    }

    /// A queue that lives as long as the context.
    pub fn service_stream(&self, device: &Object<Device>) -> Result<Arc<Stream>> {
        let mut streams = lock(&self.service_streams);
        if let Some((_, stream)) = streams.iter().find(|(owner, _)| owner.is(device)) {
            return Ok(stream.clone());
        }
        let properties = properties_for(QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        Ok(streams.push_mut((device.share(), Stream::create(self, device, properties)?)).1.clone())
    }
}

impl Drop for Context {
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        let deleters = std::mem::take(&mut *lock(&self.deleters));
        deleters.into_iter().for_each(|deleter| deleter());
        let starts = self.pool.close().into_iter().map(|address| self.driver.unlist(address));
        // SAFETY: they are the pool's, and the application has no queue left to use them on.
        unsafe { self.driver.free_later(starts) };
        let streams = std::mem::take(&mut *lock(&self.service_streams));
        let guests = std::mem::take(&mut *lock(&self.guests));
        let pages = std::mem::take(&mut *lock(&self.pages));
        self.driver.tracker.defer((streams, guests, pages, self.driver.clone()));
        self.driver.tracker.let_markers_pass();
    }
}

fn limits_for(devices: &[Ref<Device>]) -> Result<Limits> {
    let bytes = |device: &Ref<Device>| {
        device.ask(CL_DEVICE_GLOBAL_MEM_SIZE).unwrap_or(0u64).max(device.allocation.of_driver)
    };
    let is_hosts = |device: &Ref<Device>| {
        device.kind == DeviceType::CPU || device.ask(CL_DEVICE_HOST_UNIFIED_MEMORY).unwrap_or(false)
    };
    let bytes = devices.iter().map(bytes).min().unwrap_or(0);
    Limits::of(DeviceMemory { bytes, is_hosts: devices.iter().any(is_hosts) })
}

impl adapter::Context<OpenCl> for Context {
    fn create(wanted: &[&Object<Device>]) -> Result<Ref<Self>> {
        let devices = distinct(wanted, |it| &it.platform, Device::name)?;
        let limits = limits_for(&devices)?;
        Ok(Self::new(DriverContext::create(devices)?, limits))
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
        self.driver.expose();
        self.raw() as usize
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native, _: &[&Object<Device>]) -> Result<Ref<Self>> {
        // SAFETY: the context is live, and keeps its devices alive.
        unsafe {
            let ids: Vec<_> = ClContext::borrow(native.handle as _).info(CL_CONTEXT_DEVICES)?;
            let devices = ids.into_iter().map(|id| Device::find(id)).collect::<Result<Vec<_>>>()?;
            ensure!(!devices.is_empty(), INVALID_CONTEXT, "the native context has no device");
            let limits = limits_for(&devices)?;
            let driver = DriverContext::import(ClContext::import(native)?, devices);
            driver.expose();
            Ok(Self::new(driver, limits))
        }
    }

    fn check_has_usm(&self) -> Result<()> {
        let lack = "the driver has neither cl_intel_unified_shared_memory nor SVM";
        self.has_usm.then_some(()).ok_or_else(|| Error::unsupported(lack))
    }

    fn with_room<T>(&self, attempt: impl Fn() -> Result<T>) -> Result<T> {
        self.pool.with_room(attempt)
    }
}
