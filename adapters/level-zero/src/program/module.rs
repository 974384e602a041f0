//! Makes the driver's modules. Level Zero compiles and links in one step.

use crate::driver::{Outcome, ZeLog, ZeModule, text};
use crate::{Context, Device};
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr::null;
use std::sync::Arc;
use ur_api::{Error, Result};
use ze_sys::*;

/// One input of a build.
#[derive(Clone)]
pub struct Unit {
    pub format: ze_module_format_t,
    pub bytes: Arc<[u8]>,
    /// Drivers read as much of a value as the constant has, or all eight bytes.
    pub constants: BTreeMap<u32, u64>,
    pub options: CString,
}

impl Unit {
    pub fn new(format: ze_module_format_t, bytes: &[u8]) -> Self {
        Self {
            format,
            bytes: bytes.into(),
            constants: BTreeMap::new(),
            options: CString::default(),
        }
    }
}

pub type Modules = Vec<Arc<ZeModule>>;

/// Makes the executable of `units` for one device, and adds the driver's words to `log`.
pub fn build(
    context: &Context,
    device: &Device,
    units: &[Unit],
    options: &CStr,
    log: &mut String,
) -> Result<Modules> {
    let is_static = device.platform.has(ZE_MODULE_PROGRAM_EXP_NAME)
        && units.iter().all(|unit| unit.format == ZE_MODULE_FORMAT_IL_SPIRV);
    let groups = units.chunks(if is_static { units.len() } else { 1 });
    let modules: Modules =
        groups.map(|units| create(context, device, units, options, log)).collect::<Result<_>>()?;
    let mut has_imports = false;
    for module in &modules {
        let about: Option<ze_module_properties_t> =
            ask!(zeModuleGetProperties(module.raw())).if_offered()?;
        has_imports |= about.is_none_or(|about| about.flags & ZE_MODULE_PROPERTY_FLAG_IMPORTS != 0);
    }
    // For a single module this finds the imports that nothing resolves.
    if has_imports {
        let (mut raws, mut words): (Vec<_>, _) =
            (modules.iter().map(|it| it.raw()).collect(), Default::default());
        // SAFETY: the modules are live; the log is ours.
        unsafe {
            let linked =
                call!(zeModuleDynamicLink(raws.len() as u32, raws.as_mut_ptr(), &mut words));
            take_log(words, log);
            linked?;
        }
    }
    Ok(modules)
}

/// One module, in which several units are linked statically.
pub fn create(
    context: &Context,
    device: &Device,
    units: &[Unit],
    options: &CStr,
    log: &mut String,
) -> Result<Arc<ZeModule>> {
    let ids: Vec<Vec<u32>> =
        units.iter().map(|unit| unit.constants.keys().copied().collect()).collect();
    let addresses =
        |unit: &Unit| unit.constants.values().map(|it| std::ptr::from_ref(it).cast()).collect();
    let mut values: Vec<Vec<*const c_void>> = units.iter().map(addresses).collect();
    let describe = |(ids, values): (&Vec<u32>, &mut Vec<_>)| ze_module_constants_t {
        numConstants: ids.len() as u32,
        pConstantIds: ids.as_ptr(),
        pConstantValues: values.as_mut_ptr(),
    };
    let constants: Vec<_> = ids.iter().zip(&mut values).map(describe).collect();
    let mut constants: Vec<_> = constants.iter().map(std::ptr::from_ref).collect();
    let flags: Vec<_> = units.iter().map(|unit| joined(&unit.options, options)).collect();
    let mut flags: Vec<_> = flags.iter().map(|it| it.as_ptr()).collect();
    let sizes: Vec<_> = units.iter().map(|unit| unit.bytes.len()).collect();
    let mut inputs: Vec<_> = units.iter().map(|unit| unit.bytes.as_ptr()).collect();
    let several = ze_module_program_exp_desc_t {
        count: units.len() as u32,
        inputSizes: sizes.as_ptr(),
        pInputModules: inputs.as_mut_ptr(),
        pBuildFlags: flags.as_mut_ptr(),
        pConstants: constants.as_mut_ptr(),
        ..Default::default()
    };
    let desc = ze_module_desc_t {
        pNext: if units.len() > 1 { (&raw const several).cast() } else { null() },
        format: units[0].format,
        inputSize: sizes[0],
        pInputModule: inputs[0],
        pBuildFlags: flags[0],
        pConstants: if ids[0].is_empty() { null() } else { constants[0] },
        ..Default::default()
    };
    let (mut raw, mut words) = Default::default();
    // SAFETY: all that the description points to outlives the call; the module and the log are ours.
    unsafe {
        let made = call!(zeModuleCreate(context.raw(), device.raw, &desc, &mut raw, &mut words));
        take_log(words, log);
        made.map(|()| Arc::new(ZeModule::adopt(raw)))
    }
}

fn joined(first: &CStr, second: &CStr) -> CString {
    let both = [first.to_bytes(), second.to_bytes()].join(&b' ');
    CString::new(both.trim_ascii()).unwrap_or_default()
}

/// # Safety
/// `raw` must be null, or a log that nothing else destroys.
unsafe fn take_log(raw: ze_module_build_log_handle_t, log: &mut String) {
    if !raw.is_null() {
        // SAFETY: the caller's promise.
        let owner = unsafe { ZeLog::adopt(raw) };
        log.push_str(&text(&list!(zeModuleBuildLogGetString(owner.raw())).unwrap_or_default()));
    }
}

pub fn kernel_names(module: &ZeModule) -> Result<Vec<CString>> {
    let names: Vec<*const std::ffi::c_char> = list!(zeModuleGetKernelNames(module.raw()))?;
    // SAFETY: each is a C string that lives as long as the module.
    Ok(names.into_iter().map(|name| unsafe { CStr::from_ptr(name) }.to_owned()).collect())
}

pub fn binary(modules: &Modules) -> Result<Vec<u8>> {
    match modules.as_slice() {
        [module] => list!(zeModuleGetNativeBinary(module.raw())),
        _ => Err(Error::unsupported(
            "a program that the driver has linked dynamically has no single binary",
        )),
    }
}
