use crate::driver::{self, ClPlatform, Extensions, PlatformId, or_refused};
use crate::quirks::Maker;
use crate::{Device, OpenCl};
use opencl_sys::*;
use rur_adapter_common::discovery::Search;
use std::ffi::{CStr, CString};
use std::sync::{Mutex, OnceLock};
use ur_api::adapter::{self, Discovery};
use ur_api::object::WeakRef;
use ur_api::sys::PlatformInfo;
use ur_api::{Answer, Error, Ref, Result, ensure};

pub struct Platform {
    pub handle: &'static ClPlatform,
    pub maker: Maker,
    pub functions: &'static Extensions,
    devices: OnceLock<Vec<Ref<Device>>>,
    /// By native handle, so that a sub-device has one object.
    pub sub_devices: Mutex<Vec<(usize, WeakRef<Device>)>>,
}

pub fn discover() -> Result<&'static Discovery<OpenCl>> {
    static SEARCH: Search<OpenCl> = Search::new();
    SEARCH.get_or_run(search)
}

fn search() -> Result<Vec<Result<Ref<Platform>>>> {
    let loader = driver::open()?.display();
    let ids = PlatformId::all()?;
    ensure!(
        !ids.is_empty(),
        DEVICE_NOT_FOUND,
        "{loader} found no driver in OCL_ICD_FILENAMES or among the .icd files of \
         OCL_ICD_VENDORS or /etc/OpenCL/vendors"
    );
    let open = |id: PlatformId| {
        Platform::open(id).map_err(|cause| {
            let name: String = id.info(CL_PLATFORM_NAME).unwrap_or_default();
            cause.about(format_args!("the platform {name:?} is left out"))
        })
    };
    Ok(ids.into_iter().map(open).collect())
}

impl Platform {
    fn open(id: PlatformId) -> Result<Ref<Self>> {
        let handle = id.open()?;
        let maker = id.info::<String>(CL_PLATFORM_VENDOR).map_or(Maker::Other, |it| Maker::of(&it));
        let (functions, (devices, sub_devices)) = (handle.functions(), Default::default());
        let platform = Ref::new(Self { handle, maker, functions, devices, sub_devices });
        // `CL_DEVICE_TYPE_ALL` leaves out custom devices before OpenCL 3.0.
        let listed = handle.devices(CL_DEVICE_TYPE_ALL)?;
        let mut custom = or_refused(handle.devices(CL_DEVICE_TYPE_CUSTOM))?;
        custom.retain(|device| listed.iter().all(|other| other.raw() != device.raw()));
        let devices = listed.into_iter().chain(custom).map(|it| Device::new(it, None, &platform));
        let devices = devices.collect::<Result<_>>()?;
        platform.devices.get_or_init(|| devices);
        Ok(platform)
    }

    pub fn raw(&self) -> cl_platform_id {
        self.handle.id().raw()
    }
}

impl adapter::Platform<OpenCl> for Platform {
    fn info(&self, query: PlatformInfo) -> Result<Answer> {
        // libsycl hides a platform that has the driver's own name, "NVIDIA CUDA".
        let is_translated = self.functions.clGetDeviceInfoRUR.is_some();
        if query == PlatformInfo::NAME && self.maker == Maker::Nvidia && is_translated {
            return Ok(Answer::text("NVIDIA OpenCL"));
        }
        let text: CString = self.handle.id().info(match query {
            PlatformInfo::NAME => CL_PLATFORM_NAME,
            PlatformInfo::VENDOR_NAME => CL_PLATFORM_VENDOR,
            PlatformInfo::VERSION => CL_PLATFORM_VERSION,
            PlatformInfo::EXTENSIONS => CL_PLATFORM_EXTENSIONS,
            PlatformInfo::PROFILE => CL_PLATFORM_PROFILE,
            _ => return Err(Error::unanswered()),
        })?;
        Ok(Answer::text(text.as_bytes()))
    }

    #[inline]
    fn devices(&self) -> &[Ref<Device>] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }

    fn optimization_option(&self, level: u8) -> &'static CStr {
        if level == 0 { c"-cl-opt-disable" } else { c"" }
    }

    fn exact_division_option(&self) -> &'static CStr {
        c"-cl-fp32-correctly-rounded-divide-sqrt"
    }

    fn native(&self) -> usize {
        self.raw() as usize
    }
}
