//! Modules, their linking and their logs.

use std::ffi::{CStr, CString};
use std::sync::OnceLock;

use super::prelude::*;
use crate::convert::FromC;
use crate::interface::Signature;
use crate::opencl::{self, Owned};
use crate::program::{self, Unit};

pub struct Module {
    pub context: Parent<Context>,
    pub device: Ref<Device>,
    units: Vec<Arc<Unit>>,
    /// Unset while imports are unresolved.
    program: OnceLock<Owned>,
}

object!(Module, ze_module_handle_t, "module");

pub struct BuildLog(String);

object!(BuildLog, ze_module_build_log_handle_t, "build_log");

impl Module {
    pub fn program(&self) -> Result<&Owned> {
        self.program.get().ok_or_else(|| {
            refusal!(
                ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED,
                "the module imports {:?}",
                unresolved(&self.units)
            )
        })
    }

    pub fn reaches_large_allocations(&self) -> bool {
        let is_stateless =
            |unit: &Arc<Unit>| unit.has_flag("-ze-opt-greater-than-4GB-buffer-required");
        !self.device.facts().stateful || self.units.iter().all(is_stateless)
    }

    pub fn signature(&self, kernel: &CStr) -> Option<&Signature> {
        self.units.iter().find_map(|unit| unit.interface.kernels.get(kernel))
    }
}

fn exports(units: &[Arc<Unit>], name: &CStr) -> bool {
    units.iter().any(|unit| unit.interface.exports.contains(name))
}

fn unresolved(units: &[Arc<Unit>]) -> Vec<CString> {
    units
        .iter()
        .flat_map(|unit| &unit.interface.imports)
        .filter(|name| !exports(units, name))
        .cloned()
        .collect()
}

/// # Safety
/// The pointers are as `ze_module_desc_t` describes them.
unsafe fn read_unit(
    spirv: *const u8,
    size: usize,
    flags: *const c_char,
    constants: *const ze_module_constants_t,
) -> Result<Unit> {
    // SAFETY: the caller's promise. A constant's value has the size that the module declares.
    unsafe {
        let flags = if flags.is_null() {
            String::new()
        } else {
            CStr::from_ptr(flags).to_string_lossy().into()
        };
        let mut unit = Unit::new(Array::from_c(spirv)?.read(size)?, flags)?;
        if let Some(constants) = constants.as_ref() {
            let count = constants.numConstants as usize;
            let values = Array::from_c(constants.pConstantValues)?.read(count)?;
            for (id, value) in
                Array::from_c(constants.pConstantIds)?.read(count)?.into_iter().zip(values)
            {
                let size = unit.interface.constants.get(&id);
                let size = size.ok_or_else(|| {
                    refusal!(
                        ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                        "the module has no specialization constant {id}"
                    )
                })?;
                unit.constants.push((id, Array::<u8>::from_c(value)?.read(*size)?));
            }
        }
        Ok(unit)
    }
}

/// # Safety
/// `program` is the caller's, and valid.
unsafe fn read_program(program: &ze_module_program_exp_desc_t) -> Result<Vec<Unit>> {
    need_extension(ZE_MODULE_PROGRAM_EXP_NAME)?;
    let count = program.count as usize;
    demand!(count != 0, ZE_RESULT_ERROR_INVALID_SIZE, "the program has no module");
    // SAFETY: each array is null or has `count` elements.
    unsafe {
        let (modules, sizes) = (
            Array::from_c(program.pInputModules)?.read(count)?,
            Array::from_c(program.inputSizes)?.read(count)?,
        );
        let unit = |index: usize| {
            let flags = if program.pBuildFlags.is_null() {
                std::ptr::null()
            } else {
                *program.pBuildFlags.add(index)
            };
            let constants = if program.pConstants.is_null() {
                std::ptr::null()
            } else {
                *program.pConstants.add(index)
            };
            read_unit(modules[index], sizes[index], flags, constants)
        };
        (0..count).map(unit).collect()
    }
}

fn read_units(desc: &Desc<ze_module_desc_t>, device: &Device) -> Result<Vec<Unit>> {
    check_range("a module format", desc.format.0, ZE_MODULE_FORMAT_NATIVE.0)?;
    // SAFETY: the pointers are the caller's, and the lengths are those that it gives for them.
    unsafe {
        if let Some(program) = desc.next::<ze_module_program_exp_desc_t>() {
            ensure!(
                desc.format == ZE_MODULE_FORMAT_IL_SPIRV,
                ZE_RESULT_ERROR_INVALID_ARGUMENT,
                "only SPIR-V links into a program"
            );
            return read_program(program);
        }
        demand!(desc.inputSize != 0, ZE_RESULT_ERROR_INVALID_SIZE, "the module is empty");
        if desc.format == ZE_MODULE_FORMAT_IL_SPIRV {
            return Ok(vec![read_unit(
                desc.pInputModule,
                desc.inputSize,
                desc.pBuildFlags,
                desc.pConstants,
            )?]);
        }
        program::from_native(
            &Array::from_c(desc.pInputModule)?.read(desc.inputSize)?,
            device.facts().ip_version,
        )
        .ok_or_else(|| {
            refusal!(
                ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
                "the binary is damaged, or not for this device"
            )
        })
    }
}

type LogOutput<'a> = Option<&'a mut ze_module_build_log_handle_t>;

/// The caller gets a log to destroy whether or not the build succeeds.
fn logged<T>(log: LogOutput, outcome: Result<T>) -> Result<T> {
    if let Some(log) = log {
        *log = objects::create(BuildLog(
            outcome.as_ref().err().map(|error| error.message.clone()).unwrap_or_default(),
        ))
        .handle();
    }
    outcome
}

pub fn zeModuleCreate(
    context: Ref<Context>,
    device: Ref<Device>,
    desc: Desc<ze_module_desc_t>,
    module: &mut ze_module_handle_t,
    log: LogOutput,
) -> Result {
    context.check_has(&device)?;
    let build = || {
        let units: Vec<_> = read_units(&desc, &device)?.into_iter().map(Arc::new).collect();
        // Only the compiler knows which imports are built in, and it names the others in its log.
        let is_missing = |log: &str| {
            unresolved(&units).iter().any(|name| log.contains(&*name.to_string_lossy()))
        };
        let program = match program::build(&units) {
            Ok(program) => OnceLock::from(program),
            Err(error) if is_missing(&error.message) => OnceLock::new(),
            Err(error) => return Err(error),
        };
        Ok((units, program))
    };
    let (units, program) = logged(log, build())?;
    give(
        module,
        objects::create(Module { context: Parent::new(context), device, units, program }).handle(),
    )
}

pub fn zeModuleDestroy(module: Ref<Module>) -> Result {
    module.destroy().map(|()| module.context.release())
}

pub fn zeModuleDynamicLink(
    count: u32,
    modules: Array<ze_module_handle_t>,
    log: LogOutput,
) -> Result {
    let modules: Vec<Ref<Module>> = modules.objects(count)?;
    modules.iter().try_for_each(|module| {
        super::check_same_context(&modules[0].context, &module.context, "module")
    })?;
    let link = |module: &Ref<Module>| {
        let mut units = module.units.clone();
        while let Some(provider) = modules
            .iter()
            .find(|other| unresolved(&units).iter().any(|name| exports(&other.units, name)))
        {
            units.extend_from_slice(&provider.units);
        }
        let program = program::build(&units)
            .map_err(|error| refusal!(ZE_RESULT_ERROR_MODULE_LINK_FAILURE, "{}", error.message))?;
        module.program.get_or_init(|| program);
        Ok(())
    };
    logged(log, modules.iter().filter(|module| module.program.get().is_none()).try_for_each(link))
}

pub fn zeModuleBuildLogDestroy(log: Ref<BuildLog>) -> Result {
    log.destroy()
}

pub fn zeModuleBuildLogGetString(
    log: Ref<BuildLog>,
    size: &mut usize,
    text: Array<c_char>,
) -> Result {
    text.answer_all(size, &c_text(&log.0))
}

pub fn zeModuleGetNativeBinary(module: Ref<Module>, size: &mut usize, binary: Array<u8>) -> Result {
    binary.answer_all(size, &program::to_native(&module.units, module.device.facts().ip_version))
}

pub fn zeModuleGetGlobalPointer(
    module: Ref<Module>,
    name: &CStr,
    size: Option<&mut usize>,
    pointer: Option<&mut *mut c_void>,
) -> Result {
    let (program, mut found_size, mut found) = (module.program()?.raw(), 0, std::ptr::null_mut());
    let status = opencl::with(|cl| {
        // SAFETY: the program is built, and the outputs are valid.
        Ok(unsafe {
            (cl.api.clGetDeviceGlobalVariablePointerINTEL)(
                cl.device,
                program,
                name.as_ptr(),
                &mut found_size,
                &mut found,
            )
        })
    })?;
    ensure!(status == 0, ZE_RESULT_ERROR_INVALID_GLOBAL_NAME, "the module has no global {name:?}");
    size.into_iter().for_each(|size| *size = found_size);
    pointer.into_iter().for_each(|pointer| *pointer = found);
    Ok(())
}

pub fn zeModuleGetFunctionPointer(
    module: Ref<Module>,
    name: &CStr,
    function: &mut *mut c_void,
) -> Result {
    let program = module.program()?.raw();
    let status = opencl::with(|cl| {
        // SAFETY: the program is built, and the outputs are valid.
        Ok(unsafe {
            (cl.api.clGetDeviceFunctionPointerINTEL)(cl.device, program, name.as_ptr(), function)
        })
    })?;
    ensure!(
        status == 0,
        ZE_RESULT_ERROR_INVALID_FUNCTION_NAME,
        "the module has no function {name:?}"
    );
    Ok(())
}

pub fn zeModuleGetKernelNames(
    module: Ref<Module>,
    count: &mut u32,
    names: Array<*const c_char>,
) -> Result {
    names.answer(
        count,
        module
            .units
            .iter()
            .flat_map(|unit| unit.interface.kernels.keys())
            .map(|name| name.as_ptr()),
    )
}

pub fn zeModuleGetProperties(
    module: Ref<Module>,
    mut properties: Properties<ze_module_properties_t>,
) -> Result {
    give(
        &mut properties.flags,
        if module.program.get().is_none() { ZE_MODULE_PROPERTY_FLAG_IMPORTS } else { 0 },
    )
}
