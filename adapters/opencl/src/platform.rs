use crate::driver::{self, Extensions, Raw, Version, api};
use crate::quirks::Maker;
use crate::{Device, OpenCl};
use opencl_sys::*;
use rur_adapter_common::discovery::Search;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};
use ur_api::adapter::{self, Discovery};
use ur_api::object::WeakRef;
use ur_api::sys::PlatformInfo;
use ur_api::{Answer, Error, Ref, Result, ensure, error};

pub struct Platform {
    /// A `cl_platform_id`.
    id: usize,
    pub version: Version,
    pub maker: Maker,
    pub functions: Extensions,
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
    // SAFETY: `handles` passes room for as many as it states.
    let ids =
        handles(|room, ids, count| unsafe { call!(api(), clGetPlatformIDs(room, ids, count)) })?;
    ensure!(
        !ids.is_empty(),
        DEVICE_NOT_FOUND,
        "{loader} found no driver in OCL_ICD_FILENAMES or among the .icd files of \
         OCL_ICD_VENDORS or /etc/OpenCL/vendors"
    );
    let open = |id| {
        Platform::open(id).map_err(|cause| {
            let name = ask!(api(), clGetPlatformInfo(id, CL_PLATFORM_NAME));
            let name = name.map(|it| it.text()).unwrap_or_default();
            cause.about(format_args!("the platform {name:?} is left out"))
        })
    };
    Ok(ids.into_iter().map(open).collect())
}

/// Runs a function that lists handles, first for their number. "None found" is an empty list.
pub fn handles(
    list: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> Result<()>,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    match list(0, null_mut(), &mut count) {
        Err(error)
            if matches!(error.driver_code(), CL_DEVICE_NOT_FOUND | CL_PLATFORM_NOT_FOUND_KHR) =>
        {
            return Ok(Vec::new());
        }
        other => other?,
    }
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        list(count, handles.as_mut_ptr(), null_mut())?;
    }
    handles.retain(|handle| !handle.is_null());
    Ok(handles)
}

impl Platform {
    fn open(id: cl_platform_id) -> Result<Ref<Self>> {
        let text = ask!(api(), clGetPlatformInfo(id, CL_PLATFORM_VERSION))?.text();
        let version = Version::parse(&text).filter(|version| *version >= Version(1, 2));
        let version = version.ok_or_else(|| {
            error!(UNSUPPORTED_VERSION, "its version is {text:?}, and rur needs OpenCL 1.2")
        })?;
        let functions = match api().clGetExtensionFunctionAddressForPlatform {
            // SAFETY: it returns the platform's function of that name, or null.
            Some(find) => unsafe { Extensions::resolve(|name| find(id, name.as_ptr())) },
            None => Extensions::default(),
        };
        let vendor = ask!(api(), clGetPlatformInfo(id, CL_PLATFORM_VENDOR));
        let maker = vendor.map_or(Maker::Other, |vendor| Maker::of(&vendor.text()));
        let (devices, sub_devices) = Default::default();
        let platform =
            Ref::new(Self { id: id as usize, version, maker, functions, devices, sub_devices });
        // `CL_DEVICE_TYPE_ALL` leaves out custom devices before OpenCL 3.0.
        let mut ids = platform.device_ids(CL_DEVICE_TYPE_ALL)?;
        let custom = driver::or_refused(platform.device_ids(CL_DEVICE_TYPE_CUSTOM))?;
        ids.extend(custom.into_iter().filter(|id| !ids.contains(id)).collect::<Vec<_>>());
        let devices =
            ids.into_iter().map(|id| Device::root(id, &platform)).collect::<Result<_>>()?;
        platform.devices.get_or_init(|| devices);
        Ok(platform)
    }

    pub fn raw(&self) -> cl_platform_id {
        self.id as cl_platform_id
    }

    fn device_ids(&self, kind: cl_device_type) -> Result<Vec<cl_device_id>> {
        // SAFETY: platforms live for ever, and `handles` passes room for as many as it states.
        handles(|room, ids, count| unsafe {
            call!(api(), clGetDeviceIDs(self.raw(), kind, room, ids, count))
        })
    }

    fn ask(&self, query: cl_platform_info) -> Result<Raw> {
        ask!(api(), clGetPlatformInfo(self.raw(), query))
    }
}

impl adapter::Platform<OpenCl> for Platform {
    fn info(&self, query: PlatformInfo) -> Result<Answer> {
        let raw = self.ask(match query {
            PlatformInfo::NAME => CL_PLATFORM_NAME,
            PlatformInfo::VENDOR_NAME => CL_PLATFORM_VENDOR,
            PlatformInfo::VERSION => CL_PLATFORM_VERSION,
            PlatformInfo::EXTENSIONS => CL_PLATFORM_EXTENSIONS,
            PlatformInfo::PROFILE => CL_PLATFORM_PROFILE,
            _ => return Err(Error::unanswered()),
        })?;
        Ok(raw.text_answer())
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
        self.id
    }
}
