//! How far a program has come on each of its devices.

use super::module::{self, Imports, Modules};
use crate::driver::Unit;
use crate::{Context, Device, Program};
use std::ffi::{CStr, CString};
use std::sync::Arc;
use ur_api::sys::{Code, ProgramBinaryType, ProgramBuildStatus};
use ur_api::{Error, Object, Ref, Result, error};
use ze_sys::{ZE_MODULE_FORMAT_IL_SPIRV, ZE_MODULE_FORMAT_NATIVE};

#[derive(Default)]
pub struct State {
    /// None contains another, unless each was given a binary of its own.
    pub targets: Vec<Target>,
    /// The modules of other programs, whose code a dynamic link may have made these call.
    pub linked: Modules,
    /// The same program, built for allocations of over 4 GB.
    pub rebuilt: Option<Ref<Program>>,
    /// How many builds have replaced modules. Kernels from before keep the old ones.
    pub generation: u64,
}

pub struct Target {
    pub device: Ref<Device>,
    pub units: Vec<Unit>,
    /// The units as the modules have them: constants may have been set since.
    pub built_units: Vec<Unit>,
    /// Empty unless the program is an executable for this device.
    pub modules: Modules,
    pub status: ProgramBuildStatus,
    pub kind: ProgramBinaryType,
    pub options: CString,
    pub log: String,
    /// Its kernels are known to reach allocations of over 4 GB.
    pub reaches_large: bool,
}

impl Target {
    pub fn new(device: &Object<Device>, units: Vec<Unit>) -> Self {
        Self {
            device: device.share(),
            units,
            built_units: Vec::new(),
            modules: Vec::new(),
            status: ProgramBuildStatus::NONE,
            kind: ProgramBinaryType::NONE,
            options: CString::default(),
            log: String::new(),
            reaches_large: false,
        }
    }

    pub fn with_modules(self, modules: Modules) -> Self {
        let (status, kind) = (ProgramBuildStatus::SUCCESS, ProgramBinaryType::EXECUTABLE);
        Self { modules, status, kind, ..self }
    }

    pub fn is_spirv(&self) -> bool {
        !self.units.is_empty() && self.units.iter().all(|it| it.format == ZE_MODULE_FORMAT_IL_SPIRV)
    }

    /// Whether a link can take it.
    pub fn is_input(&self) -> bool {
        self.kind == ProgramBinaryType::COMPILED_OBJECT
            || self.units.first().is_some_and(|unit| unit.format == ZE_MODULE_FORMAT_NATIVE)
    }

    /// Makes the executable. If the device rejects the program, the error has the code `failure`.
    pub fn finish(
        &mut self,
        context: &Context,
        options: &CStr,
        imports: Imports,
        failure: Code,
    ) -> Result<()> {
        context.retire(std::mem::take(&mut self.modules));
        (self.status, self.kind, self.options) =
            (ProgramBuildStatus::ERROR, ProgramBinaryType::NONE, options.into());
        self.log.clear();
        self.built_units.clone_from(&self.units);
        self.reaches_large = self.device.properties.allocation.needs_option() && self.is_spirv();
        let built =
            module::build(context, &self.device, &self.units, options, imports, &mut self.log);
        self.modules = built.map_err(|error| {
            let is_rejected = matches!(
                error.code(),
                Code::PROGRAM_BUILD_FAILURE | Code::PROGRAM_LINK_FAILURE | Code::INVALID_ARGUMENT
            );
            let code = if is_rejected { failure } else { error.code() };
            Error::new(code, format!("{}{}", error.message(), quoted(&self.log)))
                .with_driver_code(error.driver_code())
        })?;
        (self.status, self.kind) = (ProgramBuildStatus::SUCCESS, ProgramBinaryType::EXECUTABLE);
        Ok(())
    }
}

impl State {
    fn position(&self, device: &Device) -> Result<usize> {
        let own = self.targets.iter().position(|it| it.device.raw == device.raw);
        own.or_else(|| self.targets.iter().position(|it| it.device.contains(device)))
            .ok_or_else(|| error!(INVALID_DEVICE, "the program is not for {}", device.name()))
    }

    pub fn target(&self, device: &Device) -> Result<&Target> {
        Ok(&self.targets[self.position(device)?])
    }

    /// The targets that serve `devices`, or with none of those all.
    pub fn chosen(&mut self, devices: &[&Object<Device>]) -> Result<Vec<&mut Target>> {
        let wanted = devices.iter().map(|it| self.position(it)).collect::<Result<Vec<_>>>()?;
        let targets = self.targets.iter_mut().enumerate();
        let chosen = targets.filter(|(at, _)| wanted.is_empty() || wanted.contains(at));
        Ok(chosen.map(|(_, target)| target).collect())
    }

    pub fn first_modules(&self) -> Result<&Modules> {
        let built = self.targets.iter().map(|it| &it.modules).find(|it| !it.is_empty());
        built.ok_or_else(|| error!(INVALID_PROGRAM_EXECUTABLE, "the program is not built"))
    }

    /// Why `device` has no executable.
    pub fn rejection(&self, device: &Device) -> Option<Error> {
        let Target { modules, status, log, .. } = self.target(device).ok()?;
        modules.is_empty().then(|| match (device.name(), *status) {
            (name, ProgramBuildStatus::ERROR) => {
                error!(INVALID_PROGRAM_EXECUTABLE, "{name} has rejected the program{}", quoted(log))
            }
            (name, _) => error!(INVALID_PROGRAM_EXECUTABLE, "the program is not built for {name}"),
        })
    }

    pub fn modules(&self, device: &Device) -> Result<&Modules> {
        self.first_modules()?;
        self.rejection(device).map_or_else(|| Ok(&self.target(device)?.modules), Err)
    }

    /// Call it before the targets of `devices` get other modules.
    pub fn note_replacement(&mut self, devices: &[&Object<Device>]) -> Result<()> {
        let has_modules = self.chosen(devices)?.iter().any(|it| !it.modules.is_empty());
        (self.rebuilt, self.generation) = (None, self.generation + u64::from(has_modules));
        Ok(())
    }

    /// Makes the executables. It fails with the code `failure` if one of `devices` rejects the
    /// program, or with none chosen if every device does: a program that is meant for a card with
    /// fp64, say, must not fail for another card's sake.
    pub fn finish(
        &mut self,
        context: &Context,
        devices: &[&Object<Device>],
        options: &CStr,
        imports: Imports,
        failure: Code,
    ) -> Result<()> {
        self.note_replacement(devices)?;
        let (mut is_accepted, mut rejection) = (false, None);
        for target in self.chosen(devices)? {
            match target.finish(context, options, imports, failure) {
                Ok(()) => is_accepted = true,
                Err(error) if error.code() == failure => _ = rejection.get_or_insert(error),
                Err(error) => return Err(error),
            }
        }
        rejection.filter(|_| !is_accepted || !devices.is_empty()).map_or(Ok(()), Err)
    }

    pub fn take_modules(&mut self) -> Modules {
        let own = self.targets.iter_mut().flat_map(|it| std::mem::take(&mut it.modules));
        own.chain(std::mem::take(&mut self.linked)).collect()
    }

    pub fn il(&self) -> Option<&Arc<[u8]>> {
        match self.targets[0].units.as_slice() {
            [Unit { format: ZE_MODULE_FORMAT_IL_SPIRV, bytes, .. }] => Some(bytes),
            _ => None,
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        let modules = self.first_modules()?;
        Ok(modules.iter().map(|it| it.kernel_names()).collect::<Result<Vec<_>>>()?.concat())
    }
}

pub fn quoted(log: &str) -> String {
    match log.trim() {
        "" => String::new(),
        words => format!(", with this log:\n{words}"),
    }
}
