//! Builds that [the cache](rur_adapter_common::cache) may answer.

use crate::driver::{Unit, ZeModule};
use crate::quirks::Quirk;
use crate::{Context, Device};
use rur_adapter_common::cache::{Cache, Compiler, Entry, Key};
use std::ffi::CStr;
use ur_api::Result;
use ur_api::sys::Backend;
use ze_sys::*;

impl Device {
    fn open_cache(&self) -> Option<Cache> {
        let describe = || {
            let core = &self.properties.core;
            let revision = self.properties.ip_version;
            // Tiles of one card differ from it in the last two.
            let model = (core.vendorId, core.deviceId, revision, core.flags, core.numSlices);
            Ok(vec![self.name(), format!("{model:?}"), self.platform.driver_version()?])
        };
        let is_needed = self.platform.has_quirk(Quirk::NoProgramCache);
        is_needed.then(|| Cache::open(Backend::LEVEL_ZERO, Compiler::IntelGpu, describe))?
    }
}

fn key_of(cache: &Cache, units: &[Unit], options: &CStr) -> Option<Key> {
    let mut inputs = Key::of("build");
    for unit in units {
        let code = Key::of(&unit.bytes).with(format!("{:?}", unit.constants));
        let is_spirv = unit.format == ZE_MODULE_FORMAT_IL_SPIRV;
        inputs = inputs.with(cache.key(code, &unit.options).filter(|_| is_spirv)?);
    }
    cache.key(inputs, options)
}

/// As [`ZeModule::new`]. An entry holds the module from before any dynamic linking.
pub fn build_or_load(
    context: &Context,
    device: &Device,
    units: &[Unit],
    options: &CStr,
    log: &mut String,
) -> Result<ZeModule> {
    let create =
        |units: &[Unit], log: &mut _| ZeModule::new(context.raw(), device.raw, units, options, log);
    let cache = device.cache.get_or_init(|| device.open_cache()).as_ref();
    let Some((cache, key)) = cache.and_then(|it| Some((it, key_of(it, units, options)?))) else {
        return create(units, log);
    };
    let restore = |entry: Entry| {
        // The driver reads some options when it loads a module, such as that for large buffers.
        let options = units[0].options.clone();
        let native = Unit { options, ..Unit::new(ZE_MODULE_FORMAT_NATIVE, &entry.binary) };
        let module = create(&[native], &mut String::new())?;
        log.push_str(&String::from_utf8_lossy(&entry.log));
        Ok(module)
    };
    if let Some(module) = cache.load(key, restore) {
        return Ok(module);
    }
    let start = log.len();
    let module = create(units, log)?;
    cache.save(key, module.binary().map(|binary| Entry { binary, log: log[start..].into() }));
    Ok(module)
}
