//! Native binaries. Only loading one tells whether the driver takes it, so that module is kept for
//! the build.

use crate::driver::{Unit, ZeModule};
use crate::{Context, Device};
use rur_adapter_common::lock;
use std::ffi::CStr;
use ur_api::Result;
use ur_api::sys::Code;
use ze_sys::*;

/// Parts of the options that Intel's driver reads when it loads a binary. It drops all others.
const READ_AT_LOAD: [&str; 4] = ["4gb", "grf", "register-file", "-zet-"];

pub fn load(context: &Context, device: &Device, binary: &[u8], options: &CStr) -> Result<Unit> {
    let units = [Unit::new(ZE_MODULE_FORMAT_NATIVE, binary)];
    let module = ZeModule::new(context.raw(), device.raw, &units, options, &mut String::new());
    let module = module.map_err(|error| match error.code() {
        Code::PROGRAM_BUILD_FAILURE | Code::INVALID_ARGUMENT => {
            error.explain(Code::INVALID_NATIVE_BINARY, "the binary is not for this device")
        }
        _ => error,
    })?;
    let [unit] = units;
    *lock(&unit.loaded) = Some((module, options.into()));
    Ok(unit)
}

fn read_at_load(options: &[&CStr]) -> Vec<String> {
    let text =
        Vec::from_iter(options.iter().map(|it| it.to_string_lossy().to_lowercase())).join(" ");
    let is_read = |word: &&str| READ_AT_LOAD.iter().any(|part| word.contains(part));
    text.split_whitespace().filter(is_read).map(String::from).collect()
}

/// The module that `unit` has, if a load with `options` would make the same.
pub fn take_loaded(context: &Context, unit: &Unit, options: &CStr) -> Option<ZeModule> {
    let (module, used) = lock(&unit.loaded).take()?;
    let is_same = read_at_load(&[&used]) == read_at_load(&[&unit.options, options]);
    (is_same && module.is_of(context.raw())).then_some(module)
}
