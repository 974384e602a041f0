//! A program keeps its inputs until it is built or linked, and then has modules for each home.
//!
//! A build for all devices fails only if all reject it. A device that has rejected it has the
//! status `ERROR` and its own log, and a launch there fails with that log. Level Zero has no
//! separate compiler, so the errors of `urProgramCompile` show in `urProgramLink`.

mod binary;
mod build;
mod cached;
mod linking;
mod module;
mod state;

use self::module::{Imports, Modules};
use self::state::{State, Target};
use crate::driver::{Unit, ZeModule};
use crate::quirks::Quirk;
use crate::{Context, Device, LevelZero};
use rur_adapter_common::lock;
use std::ffi::{CStr, CString, c_void};
use std::sync::{Arc, Mutex};
use ur_api::adapter::{self, LinkFailure, Native};
use ur_api::spirv;
use ur_api::sys::{Code, ProgramBinaryType, ProgramBuildInfo, ProgramBuildStatus, ProgramInfo};
use ur_api::{Answer, Error, Object, Ref, Result, ensure, error};
use ze_sys::*;

pub struct Program {
    state: Mutex<State>,
    pub context: Ref<Context>,
    pub devices: Vec<Ref<Device>>,
}

fn check_spirv(device: &Device, il: &[u8]) -> Result<()> {
    let newest = device
        .spirv()?
        .ok_or_else(|| error!(COMPILER_NOT_AVAILABLE, "{} takes no SPIR-V", device.name()))?;
    spirv::check(il, newest, &device.name())?;
    if device.platform.has_quirk(Quirk::ExitsOnNewSpirv) {
        let version = spirv::Module::parse(il)?.version();
        ensure!(
            version <= spirv::Version { major: 1, minor: 4 },
            INVALID_BINARY,
            "the module is SPIR-V {version}, and the driver of {} takes none after 1.4",
            device.name()
        );
    }
    Ok(())
}

impl Program {
    fn new(
        context: &Object<Context>,
        devices: Vec<Ref<Device>>,
        targets: Vec<Target>,
    ) -> Ref<Self> {
        let state = Mutex::new(State { targets, ..State::default() });
        Ref::new(Self { state, context: context.share(), devices })
    }

    /// The modules of each device that has its own.
    pub fn executables(&self) -> Result<Vec<(Ref<Device>, Modules)>> {
        let state = lock(&self.state);
        state.first_modules()?;
        // A native module stands for all targets, and is one executable.
        let count = if state.targets[0].units.is_empty() { 1 } else { state.targets.len() };
        let built = state.targets[..count].iter().filter(|it| !it.modules.is_empty());
        Ok(built.map(|it| (it.device.clone(), it.modules.clone())).collect())
    }

    pub fn is_native(&self) -> bool {
        lock(&self.state).targets[0].units.is_empty()
    }

    /// Why `device` has no executable, if others have one.
    pub fn rejection(&self, device: &Device) -> Option<Error> {
        lock(&self.state).rejection(device)
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        lock(&self.state).kernel_names()
    }

    /// The bytes of each of a kernel's parameters that is a number, if the SPIR-V is at hand.
    pub fn scalar_parameters(&self, kernel: &str) -> Option<Vec<Option<usize>>> {
        let state = lock(&self.state);
        let mut units =
            state.targets[0].units.iter().filter(|it| it.format == ZE_MODULE_FORMAT_IL_SPIRV);
        units.find_map(|unit| spirv::scalar_parameters(&unit.bytes, kernel.as_bytes()))
    }

    /// What the first of the device's modules that knows a symbol says of it.
    fn look_up<T>(
        &self,
        device: &Device,
        ask: impl Fn(&ZeModule) -> Result<T>,
    ) -> Result<Option<T>> {
        for module in lock(&self.state).modules(device)? {
            match ask(module) {
                Err(error)
                    if matches!(
                        error.code(),
                        Code::INVALID_ARGUMENT
                            | Code::INVALID_GLOBAL_NAME
                            | Code::FUNCTION_ADDRESS_NOT_AVAILABLE
                    ) => {}
                other => return other.map(Some),
            }
        }
        Ok(None)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.context.retire(lock(&self.state).take_modules());
    }
}

impl adapter::Program<LevelZero> for Program {
    fn from_il(context: &Object<Context>, il: &[u8]) -> Result<Ref<Self>> {
        context.homes.iter().try_for_each(|device| check_spirv(device, il))?;
        let unit = Unit::new(ZE_MODULE_FORMAT_IL_SPIRV, il);
        let targets = context.homes.iter().map(|device| Target::new(device, vec![unit.clone()]));
        Ok(Self::new(context, context.devices.clone(), targets.collect()))
    }

    fn from_binaries(
        context: &Object<Context>,
        binaries: &[(&Object<Device>, &[u8])],
    ) -> Result<Ref<Self>> {
        let mut targets = Vec::new();
        for (device, binary) in binaries {
            context.home_of(device)?;
            // The binary of a compiled object is its SPIR-V.
            if spirv::is_module(binary) {
                check_spirv(device, binary)?;
                targets
                    .push(Target::new(device, vec![Unit::new(ZE_MODULE_FORMAT_IL_SPIRV, binary)]));
                continue;
            }
            let unit = binary::load(context, device, binary, module::own_options(device))?;
            targets.push(Target::new(device, vec![unit]));
        }
        Ok(Self::new(context, binaries.iter().map(|(device, _)| device.share()).collect(), targets))
    }

    fn build(&self, devices: &[&Object<Device>], options: &CStr) -> Result<()> {
        self.build_with(devices, options, Imports::Refused)
    }

    /// The driver compiles when the program is linked, with these options.
    fn compile(&self, devices: &[&Object<Device>], options: &CStr) -> Result<()> {
        let mut state = lock(&self.state);
        ensure!(
            !state.targets[0].units.is_empty(),
            INVALID_OPERATION,
            "a native module cannot be compiled again"
        );
        state.note_replacement(devices)?;
        for target in state.chosen(devices)? {
            self.context.retire(std::mem::take(&mut target.modules));
            target.units.iter_mut().for_each(|unit| unit.options = options.into());
            (target.status, target.kind, target.options) =
                (ProgramBuildStatus::SUCCESS, ProgramBinaryType::COMPILED_OBJECT, options.into());
        }
        Ok(())
    }

    fn link(
        context: &Object<Context>,
        devices: &[&Object<Device>],
        programs: &[&Object<Self>],
        options: &CStr,
    ) -> Result<Ref<Self>, LinkFailure<Self>> {
        Self::link_with(context, devices, programs, options, Imports::Refused)
    }

    fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        let mut state = lock(&self.state);
        let il = state
            .il()
            .ok_or_else(|| error!(INVALID_PROGRAM, "only a program from SPIR-V has constants"))?;
        let size = spirv::constant_size(il, id)
            .ok_or_else(|| error!(INVALID_SPEC_ID, "the program has no constant {id}"))?;
        let mut bytes = [0; size_of::<u64>()];
        let fits = value.len() == size && size <= bytes.len();
        ensure!(
            fits,
            INVALID_VALUE,
            "constant {id} has {size} bytes, and the value {}",
            value.len()
        );
        bytes[..size].copy_from_slice(value);
        for unit in state.targets.iter_mut().flat_map(|it| &mut it.units) {
            unit.constants.insert(id, u64::from_le_bytes(bytes));
        }
        Ok(())
    }

    fn info(&self, query: ProgramInfo) -> Result<Answer> {
        Ok(match query {
            ProgramInfo::CONTEXT => (&self.context).into(),
            ProgramInfo::NUM_DEVICES => (self.devices.len() as u32).into(),
            ProgramInfo::DEVICES => Answer::objects(&self.devices),
            ProgramInfo::IL => Answer::list(lock(&self.state).il().map_or(&[][..], |il| il)),
            ProgramInfo::NUM_KERNELS => self.kernel_names()?.len().into(),
            ProgramInfo::KERNEL_NAMES => Answer::text(
                self.kernel_names()?.iter().map(|it| it.to_bytes()).collect::<Vec<_>>().join(&b';'),
            ),
            _ => return Err(Error::unanswered()),
        })
    }

    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        let state = lock(&self.state);
        let binary = |device: &Ref<Device>| {
            let Target { units, modules, kind, .. } = state.target(device)?;
            match units.as_slice() {
                _ if !modules.is_empty() => module::binary(modules),
                [unit]
                    if unit.format == ZE_MODULE_FORMAT_NATIVE
                        || *kind == ProgramBinaryType::COMPILED_OBJECT =>
                {
                    Ok(unit.bytes.to_vec())
                }
                _ => Ok(Vec::new()),
            }
        };
        self.devices.iter().map(binary).collect()
    }

    fn build_info(&self, device: &Object<Device>, query: ProgramBuildInfo) -> Result<Answer> {
        let state = lock(&self.state);
        let target = state.target(device)?;
        Ok(match query {
            ProgramBuildInfo::STATUS => target.status.into(),
            ProgramBuildInfo::OPTIONS => Answer::text(target.options.to_bytes()),
            ProgramBuildInfo::LOG => Answer::text(&target.log),
            ProgramBuildInfo::BINARY_TYPE => target.kind.into(),
            _ => return Err(Error::unanswered()),
        })
    }

    fn function_pointer(&self, device: &Object<Device>, name: &CStr) -> Result<*mut c_void> {
        let found = self.look_up(device, |module| module.function_pointer(name))?;
        match found.filter(|address| !address.is_null()) {
            Some(address) => Ok(address),
            None if self.kernel_names()?.iter().any(|it| **it == *name) => Err(error!(
                FUNCTION_ADDRESS_NOT_AVAILABLE,
                "the driver gives no address for {name:?}"
            )),
            None => Err(error!(INVALID_KERNEL_NAME, "the program has no function {name:?}")),
        }
    }

    fn global(&self, device: &Object<Device>, name: &CStr) -> Result<(*mut c_void, usize)> {
        self.look_up(device, |module| module.global(name))?
            .ok_or_else(|| error!(INVALID_VALUE, "the program has no global {name:?}"))
    }

    fn native(&self) -> Result<usize> {
        Ok(lock(&self.state).first_modules()?[0].raw().0 as usize)
    }

    /// Level Zero does not tell a module's device, so it serves all, and the driver must check.
    #[allow(unsafe_code)]
    unsafe fn import(native: Native, context: &Object<Context>) -> Result<Ref<Self>> {
        // SAFETY: the caller's promise.
        let modules = vec![Arc::new(unsafe { ZeModule::import(context.raw(), native) })];
        let target =
            |home: &Ref<Device>| Target::new(home, Vec::new()).with_modules(modules.clone());
        Ok(Self::new(context, context.devices.clone(), context.homes.iter().map(target).collect()))
    }
}
