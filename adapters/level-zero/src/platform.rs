//! A platform is one Level Zero driver.

use crate::driver::{self, ZeDriver};
use crate::quirks::Quirk;
use crate::{Device, LevelZero};
use rur_adapter_common::discovery::Search;
use std::ffi::CStr;
use std::sync::OnceLock;
use ur_api::adapter::{self, Discovery};
use ur_api::sys::{Code, PlatformInfo};
use ur_api::{Answer, Error, Ref, Result, ensure};
use ze_sys::*;

pub struct Platform {
    pub raw: ZeDriver,
    pub version: ze_api_version_t,
    /// The driver's own version, which rises with each release.
    pub release: u32,
    extensions: Vec<String>,
    devices: OnceLock<Vec<Ref<Device>>>,
}

pub fn discover() -> Result<&'static Discovery<LevelZero>> {
    static SEARCH: Search<LevelZero> = Search::new();
    SEARCH.get_or_run(|| {
        let loader = driver::open()?.display();
        let drivers = ZeDriver::all().map_err(|error| {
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
    fn open(raw: ZeDriver) -> Result<Ref<Self>> {
        let (version, extensions) = (raw.api_version()?, raw.extensions()?);
        let release = raw.properties()?.driverVersion;
        let platform =
            Ref::new(Self { raw, version, release, extensions, devices: OnceLock::new() });
        if platform.has_quirk(Quirk::RacyListCreation) {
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

    pub fn api_version(&self) -> String {
        format!("{}.{}", self.version.major(), self.version.minor())
    }

    pub fn driver_version(&self) -> Result<String> {
        // The build numbers of Intel's newer drivers have outgrown the standard query.
        if self.has("ZE_intel_get_driver_version_string")
            && let Some(version) = self.raw.intel_version()
        {
            return Ok(version);
        }
        let number = self.release;
        Ok(format!("{}.{}.{}", number >> 24, number >> 16 & 0xff, number & 0xffff))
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
        self.raw.native()
    }
}
