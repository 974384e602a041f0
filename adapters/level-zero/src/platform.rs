//! A platform is one Level Zero driver.

use crate::driver::{self, Outcome, text};
use crate::{Device, LevelZero};
use rur_adapter_common::discovery::Search;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use ur_api::adapter::{self, Discovery};
use ur_api::sys::{Code, PlatformInfo};
use ur_api::{Answer, Error, Ref, Result, ensure};
use ze_sys::*;

pub struct Platform {
    pub raw: ze_driver_handle_t,
    pub version: ze_api_version_t,
    extensions: Vec<String>,
    devices: OnceLock<Vec<Ref<Device>>>,
}

pub fn discover() -> Result<&'static Discovery<LevelZero>> {
    static SEARCH: Search<LevelZero> = Search::new();
    SEARCH.get_or_run(|| {
        let loader = driver::open()?.display();
        // SAFETY: the function takes only flags.
        let started = unsafe { call!(zeInit(ZE_INIT_FLAG_GPU_ONLY)) };
        let drivers = started.and_then(|()| list!(zeDriverGet())).map_err(|error| {
            error.explain(Code::DEVICE_NOT_FOUND, format_args!("{loader} found no working driver"))
        })?;
        ensure!(!drivers.is_empty(), DEVICE_NOT_FOUND, "{loader} found no driver");
        let open = |(index, raw)| {
            Platform::open(raw)
                .map_err(|cause| cause.about(format_args!("driver {index} is left out")))
        };
        Ok(drivers.into_iter().enumerate().map(open).collect())
    })
}

impl Platform {
    fn open(raw: ze_driver_handle_t) -> Result<Ref<Self>> {
        let version = ask!(zeDriverGetApiVersion(raw))?;
        let extensions = list!(zeDriverGetExtensionProperties(raw))?;
        let extensions = extensions.iter().map(|it| text(&it.name)).collect();
        let platform = Ref::new(Self { raw, version, extensions, devices: OnceLock::new() });
        if !platform.has_in_order_lists() {
            driver::ENGINES.guard();
        }
        let devices = Device::roots(&platform)?;
        ensure!(!devices.is_empty(), DEVICE_NOT_FOUND, "it has no device");
        platform.devices.get_or_init(|| devices);
        Ok(platform)
    }

    pub fn has(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name == extension)
    }

    /// Intel's drivers of 2025 have them and report 1.6. Counter-based events need them.
    pub fn has_in_order_lists(&self) -> bool {
        self.version >= ZE_API_VERSION_1_7 || self.has(ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME)
    }

    pub fn api_version(&self) -> String {
        format!("{}.{}", self.version.major(), self.version.minor())
    }

    pub fn driver_version(&self) -> Result<String> {
        if let Some(version) = self.intel_version() {
            return Ok(version);
        }
        let number: ze_driver_properties_t = ask!(zeDriverGetProperties(self.raw))?;
        let number = number.driverVersion;
        Ok(format!("{}.{}.{}", number >> 24, number >> 16 & 0xff, number & 0xffff))
    }

    /// The build numbers of Intel's newer drivers have outgrown the standard query.
    fn intel_version(&self) -> Option<String> {
        type Ask = unsafe extern "C" fn(*mut c_void, *mut c_char, *mut usize) -> ze_result_t;
        self.has("ZE_intel_get_driver_version_string").then_some(())?;
        // SAFETY: the extension's function has that type, takes the driver's own handle, and
        // writes as many characters as it has announced.
        unsafe {
            let name = c"zeIntelGetDriverVersionString".as_ptr();
            let address = create!(zeDriverGetExtensionFunctionAddress(self.raw, name)).ok()?;
            let ask = std::mem::transmute::<*mut c_void, Option<Ask>>(address)?;
            let own = create!(zelLoaderTranslateHandle(ZEL_HANDLE_DRIVER, self.raw.0));
            let (own, mut size) = (own.if_offered().ok()?.unwrap_or(self.raw.0), 0);
            (ask(own, std::ptr::null_mut(), &mut size) == ZE_RESULT_SUCCESS).then_some(())?;
            let mut characters = vec![0; size + 1];
            (ask(own, characters.as_mut_ptr(), &mut size) == ZE_RESULT_SUCCESS)
                .then(|| text(&characters))
        }
    }
}

impl adapter::Platform<LevelZero> for Platform {
    fn info(&self, query: PlatformInfo) -> Result<Answer> {
        let first = &self.devices()[0];
        Ok(Answer::text(match query {
            // A driver has no name of its own.
            PlatformInfo::NAME => format!("Level-Zero driver for {}", first.name()),
            PlatformInfo::VENDOR_NAME => first.vendor(),
            PlatformInfo::VERSION => self.api_version(),
            PlatformInfo::EXTENSIONS => self.extensions.join(" "),
            PlatformInfo::PROFILE => "FULL_PROFILE".into(),
            _ => return Err(Error::unanswered()),
        }))
    }

    #[inline]
    fn devices(&self) -> &[Ref<Device>] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }

    fn optimization_option(&self, level: u8) -> &'static CStr {
        if level == 0 { c"-ze-opt-disable" } else { c"-ze-opt-level=2" }
    }

    fn exact_division_option(&self) -> &'static CStr {
        c"-ze-fp32-correctly-rounded-divide-sqrt"
    }

    fn native(&self) -> usize {
        self.raw.0 as usize
    }
}
