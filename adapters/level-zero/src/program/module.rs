//! A device's executable: one module, or several that the driver links dynamically.

use super::cached;
use crate::driver::{Outcome, Unit, ZeModule, joined};
use crate::quirks::Quirk;
use crate::{Context, Device};
use std::ffi::CStr;
use std::sync::Arc;
use ur_api::{Error, Result};
use ze_sys::*;

/// Without it, a kernel of a chip before Xe-HPC reaches only the first 4 GB of an allocation.
const FOR_LARGE_ALLOCATIONS: &CStr = c"-ze-opt-greater-than-4GB-buffer-required";

pub type Modules = Vec<Arc<ZeModule>>;

/// Makes the executable of `units` for one device, and adds the driver's words to `log`.
pub fn build(
    context: &Context,
    device: &Device,
    units: &[Unit],
    options: &CStr,
    log: &mut String,
) -> Result<Modules> {
    let is_static = !device.platform.has_quirk(Quirk::NoStaticLinking)
        && units.iter().all(|unit| unit.format == ZE_MODULE_FORMAT_IL_SPIRV);
    let groups = units.chunks(if is_static { units.len() } else { 1 });
    let flag = if device.properties.has_relaxed_limit() { FOR_LARGE_ALLOCATIONS } else { c"" };
    let options = &joined(options, flag);
    let create = |units| cached::build_or_load(context, device, units, options, log);
    let mut modules = groups.map(create).collect::<Result<Vec<_>>>()?;
    let mut has_imports = false;
    for module in &modules {
        let about = module.properties().if_offered()?;
        has_imports |= about.is_none_or(|about| about.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS != 0);
    }
    // For a single module this finds the imports that nothing resolves.
    if has_imports {
        ZeModule::link(&mut modules, log)?;
    }
    Ok(modules.into_iter().map(Arc::new).collect())
}

pub fn binary(modules: &Modules) -> Result<Vec<u8>> {
    match modules.as_slice() {
        [module] => module.binary(),
        _ => Err(Error::unsupported(
            "a program that the driver has linked dynamically has no single binary",
        )),
    }
}
