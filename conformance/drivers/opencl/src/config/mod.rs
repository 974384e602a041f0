//! Reads `RUR_TEST_OPENCL`: settings, and the platforms and devices that they apply to.

mod value;

use std::sync::OnceLock;

use opencl_sys::{CL_DEVICE_NOT_FOUND, cl_device_type, cl_int, cl_uint};

use crate::faults::{Fault, Moment};
use crate::profile::Version;
use crate::query::Bytes;

pub const VARIABLE: &str = "RUR_TEST_OPENCL";

type Parsed<T> = Result<T, String>;
pub type Answer = Result<Bytes, cl_int>;

pub struct Config {
    pub platforms: Vec<PlatformConfig>,
    pub faults: Vec<Fault>,
}

pub struct PlatformConfig {
    pub settings: Settings,
    /// Empty to show the real driver's own devices.
    pub devices: Vec<Settings>,
}

/// A platform starts from a copy of the leading settings, and a device from its platform's.
#[derive(Clone, Default)]
pub struct Settings {
    pub name: Option<String>,
    pub driver: Option<Driver>,
    pub listing_error: Option<cl_int>,
    pub vendor: Option<String>,
    pub version: Option<Version>,
    pub device_type: Option<cl_device_type>,
    pub hidden: Vec<String>,
    pub added: Vec<String>,
    /// In this list and the next, a later entry wins.
    pub answers: Vec<(cl_uint, Answer)>,
    pub sizes: Vec<(cl_uint, Resize)>,
}

#[derive(Clone)]
pub enum Driver {
    Idle,
    Library(String),
}

#[derive(Clone, Copy)]
pub enum Resize {
    To(usize),
    By(isize),
}

pub fn current() -> &'static Parsed<Config> {
    static CONFIG: OnceLock<Parsed<Config>> = OnceLock::new();
    CONFIG.get_or_init(|| parse(&std::env::var(VARIABLE).map_err(|error| error.to_string())?))
}

fn parse(text: &str) -> Parsed<Config> {
    let mut leading = Settings::default();
    let mut platforms = Vec::<PlatformConfig>::new();
    let mut faults = Vec::new();
    for_each_setting(text, |key, value| {
        if key == "platform" || (key == "device" && platforms.is_empty()) {
            platforms.push(PlatformConfig { settings: leading.clone(), devices: Vec::new() });
        }
        match (key, platforms.last_mut()) {
            ("fail" | "crash" | "hang", _) => faults.push(value::fault(key, value)?),
            ("platform", Some(platform)) => platform.settings.name = Some(value.into()),
            ("device", Some(PlatformConfig { settings, devices })) => {
                devices.push(Settings { name: Some(value.into()), ..settings.clone() });
            }
            (_, None) => leading.set(key, value)?,
            (_, Some(platform)) => match platform.devices.last_mut() {
                None => platform.settings.set(key, value)?,
                Some(_) if key == "driver" || key == "devices" => {
                    return Err("this belongs to a platform: put it before `device=`".into());
                }
                Some(device) => device.set(key, value)?,
            },
        }
        Ok(())
    })?;
    if platforms.is_empty() {
        platforms.push(PlatformConfig { settings: leading, devices: Vec::new() });
    }
    Ok(Config { platforms, faults })
}

/// Reads the faults that a running test arms.
pub fn parse_faults(text: &str) -> Parsed<Vec<Fault>> {
    let mut faults = Vec::new();
    for_each_setting(text, |key, value| {
        let fault = value::fault(key, value)?;
        faults.push(fault);
        if fault.moment == Moment::Load { Err("the driver is loaded".into()) } else { Ok(()) }
    })?;
    Ok(faults)
}

fn for_each_setting(text: &str, mut take: impl FnMut(&str, &str) -> Parsed<()>) -> Parsed<()> {
    text.split([';', '\n']).map(str::trim).filter(|s| !s.is_empty()).try_for_each(|setting| {
        match setting.split_once('=') {
            Some((key, value)) => take(&key.trim().to_ascii_lowercase(), value.trim()),
            None => Err("expected KEY=VALUE".into()),
        }
        .map_err(|reason| format!("{setting:?}: {reason}"))
    })
}

impl Settings {
    fn set(&mut self, key: &str, text: &str) -> Parsed<()> {
        let is_none = text.eq_ignore_ascii_case("none");
        match key.split_once('.').unwrap_or((key, "")) {
            ("driver", "") if is_none => self.driver = Some(Driver::Idle),
            ("driver", "") if text.is_empty() => return Err("expected a path or `none`".into()),
            ("driver", "") => self.driver = Some(Driver::Library(text.into())),
            ("devices", "") if is_none => self.listing_error = Some(CL_DEVICE_NOT_FOUND),
            ("devices", "") => self.listing_error = Some(value::error(text)?),
            ("vendor", "") => self.vendor = Some(text.into()),
            ("version", "") => self.version = Some(value::version(text)?),
            ("type", "") => self.device_type = Some(value::device_type(text)?),
            ("hide", "") => self.hidden.extend(value::list(text, value::hidden_name)?),
            ("add", "") => self.added.extend(value::list(text, value::extension_name)?),
            ("answer", query) => self.answers.push((value::number(query)?, value::answer(text)?)),
            ("size", "strings") => {
                let resize = value::resize(text)?;
                self.sizes.extend(crate::query::STRINGS.iter().map(|&query| (query, resize)));
            }
            ("size", query) => self.sizes.push((value::number(query)?, value::resize(text)?)),
            _ => {
                return Err(
                    "unknown key; the keys are platform, device, driver, devices, vendor, \
                    version, type, hide, add, answer.QUERY, size.QUERY, fail, crash and hang"
                        .into(),
                );
            }
        }
        Ok(())
    }
}
