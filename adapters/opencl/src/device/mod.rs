mod info;
mod partition;

pub use info::TRANSLATED;

use crate::driver::{ClDevice, ClQueue, FromInfo, Version, Words, device_info, or_refused};
use crate::quirks::{Maker, Quirk, Quirks};
use crate::{OpenCl, Platform, platform};
use opencl_sys::*;
use rur_adapter_common::cache::Cache;
use rur_adapter_common::facts::Facts;
use rur_adapter_common::large::Limits;
use rur_adapter_common::lock;
use rur_adapter_common::usm;
use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::OnceLock;
use ur_api::adapter::{self, Native, Partition, Platform as _};
use ur_api::spirv;
use ur_api::sys::{DeviceInfo, DeviceType};
use ur_api::{Answer, Error, Object, Ref, Result, error};

pub struct Device {
    handle: ClDevice,
    pub parent: Option<Ref<Device>>,
    pub platform: Ref<Platform>,
    pub kind: DeviceType,
    /// The lower of the device's version and its platform's.
    pub version: Version,
    pub extensions: Words,
    pub has_intels_usm: bool,
    /// Its kinds of SVM, which serve as USM without Intel's extension.
    pub svm: cl_device_svm_capabilities,
    pub allocation: Limits,
    pub quirks: Quirks,
    /// Of a root device. It is opened for the first program.
    pub cache: OnceLock<Option<Cache>>,
    native_kernels: OnceLock<Option<NativeKernels>>,
    facts: Facts,
}

/// How a CPU runs functions of the host's.
#[derive(Clone, Copy)]
pub struct NativeKernels {
    pub cores: usize,
    /// The device has the host's address space, and so keeps all USM in that.
    pub shares_addresses: bool,
}

/// A device with several type bits is the first of these that it has.
const TYPES: [(cl_device_type, DeviceType); 3] = [
    (CL_DEVICE_TYPE_GPU, DeviceType::GPU),
    (CL_DEVICE_TYPE_CPU, DeviceType::CPU),
    (CL_DEVICE_TYPE_ACCELERATOR, DeviceType::FPGA),
];

impl Device {
    pub fn new(
        handle: ClDevice,
        parent: Option<Ref<Self>>,
        platform: &Ref<Platform>,
    ) -> Result<Ref<Self>> {
        let bits: u64 = handle.info(CL_DEVICE_TYPE)?;
        let kind =
            TYPES.iter().find(|(bit, _)| bits & bit != 0).map_or(DeviceType::CUSTOM, |it| it.1);
        let version = Version::parse(&handle.info::<String>(CL_DEVICE_VERSION)?);
        let version = version.unwrap_or(Version(1, 2)).min(platform.handle.version());
        let extensions = Words(handle.spirv_info(CL_DEVICE_EXTENSIONS)?);
        let svm = match version >= Version(2, 0) {
            true => or_refused(handle.info(CL_DEVICE_SVM_CAPABILITIES))?,
            false => 0,
        };
        let limit = handle.info(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?;
        let allocation = match extensions.has(crate::large::MARK) {
            true => Limits::relaxed(limit, handle.info(CL_DEVICE_GLOBAL_MEM_SIZE)?),
            false => Limits::fixed(limit),
        };
        let device = Ref::new(Self {
            kind,
            version,
            svm,
            has_intels_usm: extensions.has("cl_intel_unified_shared_memory")
                && platform.functions.clDeviceMemAllocINTEL.is_some(),
            allocation,
            extensions,
            handle,
            parent,
            platform: platform.clone(),
            cache: OnceLock::new(),
            quirks: Quirks::default(),
            native_kernels: OnceLock::new(),
            facts: Facts::default(),
        });
        if device.parent.is_some() {
            if device.has(Quirk::UnheldSubDevices) {
                std::mem::forget(device.handle.try_clone()?);
            }
            let mut known = lock(&platform.sub_devices);
            known.retain(|(_, device)| device.is_alive());
            known.push((device.raw() as usize, device.downgrade()));
        }
        Ok(device)
    }

    /// The object for a driver's device, which is made if native code created the device.
    ///
    /// # Safety
    /// `id` must be a live device.
    #[allow(unsafe_code)]
    pub unsafe fn find(id: cl_device_id) -> Result<Ref<Self>> {
        for platform in &platform::discover()?.platforms {
            let root = platform.devices().iter().find(|device| device.raw() == id).cloned();
            let sub_device = || {
                let known = lock(&platform.sub_devices);
                known.iter().filter(|(raw, _)| *raw == id as usize).find_map(|(_, it)| it.upgrade())
            };
            if let Some(device) = root.or_else(sub_device) {
                return Ok(device);
            }
        }
        // SAFETY: the caller's promise.
        let parent: cl_device_id = unsafe { device_info(id, CL_DEVICE_PARENT_DEVICE) }?;
        if parent.is_null() {
            return Err(error!(INVALID_DEVICE, "the device {id:p} belongs to no working platform"));
        }
        // SAFETY: a sub-device keeps its parent alive, and the caller keeps the sub-device.
        unsafe {
            let (parent, native) =
                (Self::find(parent)?, Native { handle: id as usize, owned: false });
            let handle = ClDevice::import(native, parent.platform.handle)?;
            Self::new(handle, Some(parent.clone()), &parent.platform)
        }
    }

    #[allow(unsafe_code)]
    pub fn of_queue(queue: &ClQueue) -> Result<Ref<Self>> {
        // SAFETY: the driver names it as the device of a live queue.
        unsafe { Self::find(queue.info(CL_QUEUE_DEVICE)?) }
    }

    /// This device, and each that it is a part of.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |it| it.parent.as_deref().map(|it| &**it))
    }

    pub fn handle(&self) -> &ClDevice {
        &self.handle
    }

    pub fn raw(&self) -> cl_device_id {
        self.handle.raw()
    }

    pub fn ask<T: FromInfo>(&self, name: cl_device_info) -> Result<T> {
        self.handle.spirv_info(name)
    }

    pub fn has_usm(&self) -> bool {
        self.has_intels_usm || self.svm != 0
    }

    /// The device that this one was partitioned from, or itself.
    pub fn root_id(&self) -> cl_device_id {
        self.parent.as_ref().map_or(self.raw(), |parent| parent.root_id())
    }

    /// `None` unless it is a CPU that has them.
    pub fn native_kernels(&self) -> Result<Option<NativeKernels>> {
        if let Some(known) = self.native_kernels.get() {
            return Ok(*known);
        }
        let has = |query, bit| self.ask(query).map(|bits: u64| bits & bit != 0);
        let mut found = None;
        if self.kind == DeviceType::CPU
            && has(CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_NATIVE_KERNEL)?
        {
            let shares_addresses = self.svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
            let cores = self.ask::<usize>(CL_DEVICE_MAX_COMPUTE_UNITS)?;
            found = Some(NativeKernels { cores, shares_addresses });
        }
        Ok(*self.native_kernels.get_or_init(|| found))
    }

    /// Whether it has USM, and its kernels and copies also take any other address of the process.
    pub fn reaches_all_memory(&self) -> Result<bool> {
        Ok(self.has_usm() && self.native_kernels()?.is_some_and(|it| it.shares_addresses))
    }

    /// The device's clock and the host's.
    pub fn read_timers(&self) -> Result<(u64, u64)> {
        self.handle.timers()
    }

    /// For messages.
    pub fn name(&self) -> String {
        self.ask(CL_DEVICE_NAME)
            .map_or_else(|_| "the device".into(), |name: String| name.trim().into())
    }

    fn il_versions(&self) -> Result<String> {
        let has_query = self.version >= Version(2, 1) || self.extensions.has("cl_khr_il_program");
        Ok(if has_query { self.ask::<String>(CL_DEVICE_IL_VERSION)? } else { String::new() })
    }

    /// The newest SPIR-V that it takes.
    pub fn spirv(&self) -> Result<Option<spirv::Version>> {
        Ok(spirv::Version::newest_in(&self.il_versions()?))
    }

    /// Whether the driver answers queries about sub-groups, which OpenCL 3.0 made optional.
    pub fn has_sub_groups(&self) -> Result<bool> {
        Ok(self.version >= Version(2, 1) && self.ask::<u64>(CL_DEVICE_MAX_NUM_SUB_GROUPS)? > 0)
    }
}

impl adapter::Device<OpenCl> for Device {
    fn info(this: &Object<Self>, query: DeviceInfo) -> Result<Cow<'_, Answer>> {
        let ask = || this.answer(query, || usm::idle_bytes(this));
        match query {
            // It depends on who asks: see `graph_memory`.
            DeviceInfo::VIRTUAL_MEMORY_SUPPORT => ask().map(Cow::Owned),
            _ => this.facts.get_or_ask(query, ask),
        }
    }

    #[inline]
    fn known(&self, query: DeviceInfo) -> Option<&Answer> {
        self.facts.known(query)
    }

    #[inline]
    fn device_type(&self) -> DeviceType {
        self.kind
    }

    fn parent(&self) -> Option<&Object<Self>> {
        self.parent.as_deref()
    }

    fn partition(this: &Object<Self>, how: &Partition) -> Result<Vec<Ref<Self>>> {
        let new = |handle| Self::new(handle, Some(this.share()), &this.platform);
        this.split(how)?.into_iter().map(new).collect()
    }

    fn native_binary_target(&self) -> Option<&'static CStr> {
        // Ahead-of-time binaries are for Intel's drivers alone.
        match self.kind {
            _ if self.platform.maker != Maker::Intel => None,
            DeviceType::CPU => Some(c"spir64_x86_64"),
            DeviceType::GPU => Some(c"spir64_gen"),
            DeviceType::FPGA => Some(c"spir64_fpga"),
            _ => None,
        }
    }

    fn timestamps(&self) -> Result<(u64, u64)> {
        match self.has(Quirk::NoTimer) {
            true => Err(Error::unsupported("the device has no timer that the host can read")),
            false => self.read_timers(),
        }
    }

    fn native(&self) -> usize {
        self.raw() as usize
    }

    #[allow(unsafe_code)]
    unsafe fn import(native: Native) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise. The object has a reference of its own, so one that the
        // application gives up is released at once.
        unsafe {
            let device = Self::find(native.handle as cl_device_id)?;
            if native.owned {
                drop(ClDevice::import(native, device.platform.handle)?);
            }
            Ok(device)
        }
    }
}
