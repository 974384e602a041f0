mod info;
mod partition;

use crate::driver::{ClDevice, Raw, Version, Words, api, or_refused};
use crate::quirks::{Maker, Quirk, Quirks};
use crate::{OpenCl, Platform, platform};
use opencl_sys::*;
use rur_adapter_common::facts::Facts;
use rur_adapter_common::lock;
use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::OnceLock;
use ur_api::adapter::{self, Native, Partition, Platform as _};
use ur_api::spirv;
use ur_api::sys::{DeviceInfo, DeviceType};
use ur_api::{Answer, Error, Object, Ref, Result, error};

pub struct Device {
    raw: ClDevice,
    pub parent: Option<Ref<Device>>,
    pub platform: Ref<Platform>,
    pub kind: DeviceType,
    /// The lower of the device's version and its platform's.
    pub version: Version,
    pub extensions: Words,
    pub has_intels_usm: bool,
    /// Its kinds of SVM, which serve as USM without Intel's extension.
    pub svm: cl_device_svm_capabilities,
    pub max_allocation: u64,
    pub quirks: Quirks,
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
    pub fn root(id: cl_device_id, platform: &Ref<Platform>) -> Result<Ref<Self>> {
        // SAFETY: releasing a root device does nothing.
        Self::new(unsafe { ClDevice::adopt(id) }, None, platform)
    }

    fn new(
        raw: ClDevice,
        parent: Option<Ref<Self>>,
        platform: &Ref<Platform>,
    ) -> Result<Ref<Self>> {
        let ask = |query| ask!(api(), clGetDeviceInfo(raw.raw(), query));
        let bits = ask(CL_DEVICE_TYPE)?.number();
        let kind =
            TYPES.iter().find(|(bit, _)| bits & bit != 0).map_or(DeviceType::CUSTOM, |it| it.1);
        let version = Version::parse(&ask(CL_DEVICE_VERSION)?.text()).unwrap_or(Version(1, 2));
        let extensions = Words(ask(CL_DEVICE_EXTENSIONS)?.text());
        let version = version.min(platform.version);
        let svm = match version >= Version(2, 0) {
            true => or_refused(ask(CL_DEVICE_SVM_CAPABILITIES).map(|raw| raw.number()))?,
            false => 0,
        };
        let device = Ref::new(Self {
            kind,
            version,
            svm,
            has_intels_usm: extensions.has("cl_intel_unified_shared_memory")
                && platform.functions.clDeviceMemAllocINTEL.is_some(),
            max_allocation: ask(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?.number(),
            extensions,
            raw,
            parent,
            platform: platform.clone(),
            quirks: Quirks::default(),
            native_kernels: OnceLock::new(),
            facts: Facts::default(),
        });
        if device.parent.is_some() {
            if device.has(Quirk::UnheldSubDevices) {
                // SAFETY: the device is live.
                unsafe { call!(api(), clRetainDevice(device.raw())) }?;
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
        let parent = ask!(api(), clGetDeviceInfo(id, CL_DEVICE_PARENT_DEVICE))?.pointer();
        if parent.is_null() {
            return Err(error!(INVALID_DEVICE, "the device {id:p} belongs to no working platform"));
        }
        // SAFETY: a sub-device keeps its parent alive, and the caller keeps the sub-device.
        let (parent, raw) = unsafe {
            (Self::find(parent)?, ClDevice::import(Native { handle: id as usize, owned: false })?)
        };
        Self::new(raw, Some(parent.clone()), &parent.platform)
    }

    #[inline]
    pub fn raw(&self) -> cl_device_id {
        self.raw.raw()
    }

    pub fn ask(&self, query: cl_device_info) -> Result<Raw> {
        ask!(api(), clGetDeviceInfo(self.raw(), query))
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
        let has = |query, bit| self.ask(query).map(|raw| raw.number() & bit != 0);
        let mut found = None;
        if self.kind == DeviceType::CPU
            && has(CL_DEVICE_EXECUTION_CAPABILITIES, CL_EXEC_NATIVE_KERNEL)?
        {
            let shares_addresses = self.svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0;
            let cores = self.ask(CL_DEVICE_MAX_COMPUTE_UNITS)?.size();
            found = Some(NativeKernels { cores, shares_addresses });
        }
        Ok(*self.native_kernels.get_or_init(|| found))
    }

    /// The device's clock and the host's. It needs OpenCL 2.1.
    pub fn read_timers(&self) -> Result<(u64, u64)> {
        let (mut on_device, mut on_host) = (0, 0);
        // SAFETY: the device is live, and both outputs are given.
        unsafe { call!(api(), clGetDeviceAndHostTimer(self.raw(), &mut on_device, &mut on_host)) }?;
        Ok((on_device, on_host))
    }

    /// For messages.
    pub fn name(&self) -> String {
        self.ask(CL_DEVICE_NAME)
            .map_or_else(|_| "the device".into(), |name| name.text().trim().into())
    }

    fn il_versions(&self) -> Result<String> {
        let has_query = self.version >= Version(2, 1) || self.extensions.has("cl_khr_il_program");
        Ok(if has_query { self.ask(CL_DEVICE_IL_VERSION)?.text() } else { String::new() })
    }

    /// The newest SPIR-V that it takes.
    pub fn spirv(&self) -> Result<Option<spirv::Version>> {
        Ok(spirv::Version::newest_in(&self.il_versions()?))
    }

    /// Whether the driver answers queries about sub-groups, which OpenCL 3.0 made optional.
    pub fn has_sub_groups(&self) -> Result<bool> {
        Ok(self.version >= Version(2, 1) && self.ask(CL_DEVICE_MAX_NUM_SUB_GROUPS)?.number() > 0)
    }
}

impl adapter::Device<OpenCl> for Device {
    fn info(this: &Object<Self>, query: DeviceInfo) -> Result<Cow<'_, Answer>> {
        this.facts.get_or_ask(query, || this.answer(query))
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
        let new = |raw| Self::new(raw, Some(this.share()), &this.platform);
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

    unsafe fn import(native: Native) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise. The object has a reference of its own, so one that the
        // application gives up is released at once.
        unsafe {
            let device = Self::find(native.handle as cl_device_id)?;
            if native.owned {
                drop(ClDevice::import(native)?);
            }
            Ok(device)
        }
    }
}
