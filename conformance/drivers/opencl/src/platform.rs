//! Builds the shown platforms and their devices from the configuration.

use std::ptr::null_mut;
use std::sync::OnceLock;

use opencl_sys::*;

use crate::config::{self, Driver, PlatformConfig, Settings};
use crate::entry::Raw;
use crate::functions::{Function, Origin, Table};
use crate::object::{Kind, Object, Ref};
use crate::profile::{Profile, USM};
use crate::query::{Bytes, fetch};
use crate::{idle, real};

/// What all objects of one shown platform share.
pub struct Backend {
    index: usize,
    /// Absent on an idle platform.
    pub real: Option<Table>,
    pub profile: Profile,
    offered: Vec<bool>,
}

impl Backend {
    pub fn offers(&self, function: Function) -> bool {
        self.offered[function as usize]
    }

    pub fn object(&self) -> &'static Object {
        &all()[self.index]
    }
}

/// The shown platforms: none if the configuration is refused.
pub fn all() -> &'static [Ref] {
    static PLATFORMS: OnceLock<Vec<Ref>> = OnceLock::new();
    PLATFORMS.get_or_init(|| {
        let config = config::current().as_ref().map_err(String::clone);
        config.and_then(|c| c.platforms.iter().enumerate().map(build).collect()).unwrap_or_else(
            |reason| {
                crate::complain(&format!("{} is refused: {reason}", config::VARIABLE));
                Vec::new()
            },
        )
    })
}

fn build((index, config): (usize, &PlatformConfig)) -> Result<Ref, String> {
    let (table, real_platform, real_devices) = match &config.settings.driver {
        None => return Err(format!("platform {index} needs `driver=PATH` or `driver=none`")),
        Some(Driver::Idle) => (None, null_mut(), vec![null_mut()]),
        Some(Driver::Library(path)) => {
            let opened = real::open(path)?;
            (Some(opened.table), opened.platform, opened.devices)
        }
    };
    let profile_of = |kind, real, settings: &Settings| {
        let mut settings = settings.clone();
        // USM needs `clSetKernelExecInfo`, which came with OpenCL 2.0.
        if config.settings.version == Some(12) && !settings.added.iter().any(|name| name == USM) {
            settings.hidden.push(USM.into());
        }
        Profile::new(kind, settings, |name| ask(table.as_ref(), kind, real, name))
    };

    let profile = profile_of(Kind::Platform, real_platform, &config.settings)?;
    let unnamed = Settings { name: None, ..config.settings.clone() };
    let shown: Vec<_> = match config.devices.as_slice() {
        [] => real_devices.iter().map(|&real| (real, &unnamed)).collect(),
        devices => devices.iter().map(|settings| (real_devices[0], settings)).collect(),
    };
    let devices = shown
        .into_iter()
        .map(|(real, settings)| Ok((real, profile_of(Kind::Device, real, settings)?)))
        .collect::<Result<Vec<_>, String>>()?;

    let listed = |name: &str| devices.iter().any(|(_, device)| device.lists(name));
    let real = table.map(|table| table.with_core_twins(listed));
    let offers = |&function: &Function| match function.origin() {
        _ if function == Function::clSetKernelExecInfo && listed(USM) => true,
        Origin::Core(since) => since <= profile.version,
        Origin::Extension(name) => {
            let exists = |real: &Table| real.has_extension_function(function);
            !profile.hides(name)
                && !profile.hides(&format!("{function:?}"))
                && real.as_ref().map_or_else(|| listed(name), exists)
        }
    };
    let offered = Function::ALL.iter().map(offers).collect();

    let backend = &*Box::leak(Box::new(Backend { index, real, profile, offered }));
    let mut platform = Object::new(Kind::Platform, real_platform, backend);
    for (real, profile) in devices {
        let mut device = Object::new(Kind::Device, real, backend);
        device.profile = Box::leak(Box::new(profile));
        platform.devices.push(Ref::new(device));
    }
    Ok(Ref::new(platform))
}

/// A platform's or a device's answer before any disguise.
fn ask(table: Option<&Table>, kind: Kind, real: Raw, name: cl_uint) -> Option<Bytes> {
    let Some(table) = table else { return idle::constant(kind, name) };
    let get = if kind == Kind::Platform { table.clGetPlatformInfo } else { table.clGetDeviceInfo }?;
    // SAFETY: the handle is the driver's, and `fetch` gives a buffer of the stated size.
    fetch(|size, value, size_ret| Ok(unsafe { get(real, name, size, value, size_ret) })).ok()
}
