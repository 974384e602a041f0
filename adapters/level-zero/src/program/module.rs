//! A device's executable: one module, or several that the driver links dynamically.

use super::{binary, cached};
use crate::driver::{Outcome, Unit, ZeModule, joined};
use crate::quirks::Quirk;
use crate::{Context, Device};
use std::ffi::CStr;
use std::sync::Arc;
use ur_api::sys::Code;
use ur_api::{Error, Result};
use ze_sys::*;

/// Without it, a kernel of a chip before Xe-HPC reaches only the first 4 GB of an allocation.
const FOR_LARGE_ALLOCATIONS: &CStr = c"-ze-opt-greater-than-4GB-buffer-required";

pub type Modules = Vec<Arc<ZeModule>>;

/// Whether an executable may have symbols that a later dynamic link resolves.
#[derive(Clone, Copy, PartialEq)]
pub enum Imports {
    Refused,
    Allowed,
}

/// What rur adds to the options of each module.
pub fn own_options(device: &Device) -> &'static CStr {
    if device.properties.allocation.needs_option() { FOR_LARGE_ALLOCATIONS } else { c"" }
}

/// Makes the executable of `units` for one device, and adds the driver's words to `log`.
pub fn build(
    context: &Context,
    device: &Device,
    units: &[Unit],
    options: &CStr,
    imports: Imports,
    log: &mut String,
) -> Result<Modules> {
    let is_static = !device.platform.has_quirk(Quirk::NoStaticLinking)
        && units.iter().all(|unit| unit.format == ZE_MODULE_FORMAT_IL_SPIRV);
    let groups = units.chunks(if is_static { units.len() } else { 1 });
    let options = &joined(options, own_options(device));
    let create = |units: &[Unit]| match binary::take_loaded(context, &units[0], options) {
        Some(module) => Ok(Arc::new(module)),
        None => cached::build_or_load(context, device, units, options, log).map(Arc::new),
    };
    let modules = groups.map(create).collect::<Result<Vec<_>>>()?;
    let mut has_imports = false;
    for module in &modules {
        let about = module.properties().if_offered()?;
        has_imports |= about.is_none_or(|about| about.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS != 0);
    }
    // For a single module this finds the imports that nothing resolves.
    if has_imports && (imports == Imports::Refused || modules.len() > 1) {
        ZeModule::link(&modules, log).or_else(|error| match (imports, error.code()) {
            (Imports::Allowed, Code::PROGRAM_LINK_FAILURE) => Ok(()),
            _ => Err(error),
        })?;
    }
    Ok(modules)
}

pub fn binary(modules: &Modules) -> Result<Vec<u8>> {
    match modules.as_slice() {
        [module] => module.binary(),
        _ => Err(Error::unsupported(
            "a program that the driver has linked dynamically has no single binary",
        )),
    }
}
