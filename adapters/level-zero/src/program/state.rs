//! How far a program has come on each of its devices.

use super::module::{self, Modules, Unit, kernel_names};
use crate::{Context, Device};
use std::ffi::{CStr, CString};
use std::sync::Arc;
use ur_api::sys::{Code, ProgramBinaryType, ProgramBuildStatus};
use ur_api::{Error, Object, Ref, Result, error};
use ze_sys::ZE_MODULE_FORMAT_IL_SPIRV;

pub struct State {
    /// None contains another, unless each was given a binary of its own.
    pub targets: Vec<Target>,
    pub status: ProgramBuildStatus,
    pub kind: ProgramBinaryType,
    pub options: CString,
}

pub struct Target {
    pub device: Ref<Device>,
    pub units: Vec<Unit>,
    /// Empty until the program is an executable, and then if this device alone has rejected it.
    pub modules: Modules,
    pub log: String,
}

impl Target {
    pub fn new(device: &Object<Device>, units: Vec<Unit>) -> Self {
        Self { device: device.share(), units, modules: Vec::new(), log: String::new() }
    }
}

impl State {
    pub fn target(&self, device: &Device) -> Result<&Target> {
        let own = self.targets.iter().find(|it| it.device.raw == device.raw);
        own.or_else(|| self.targets.iter().find(|it| it.device.contains(device)))
            .ok_or_else(|| error!(INVALID_DEVICE, "the program is not for {}", device.name()))
    }

    pub fn first_modules(&self) -> Result<&Modules> {
        let built = self.targets.iter().map(|it| &it.modules).find(|it| !it.is_empty());
        built.ok_or_else(|| error!(INVALID_PROGRAM_EXECUTABLE, "the program is not built"))
    }

    pub fn rejection(&self, device: &Device) -> Option<Error> {
        let Target { modules, log, .. } = self.target(device).ok()?;
        (self.kind == ProgramBinaryType::EXECUTABLE && modules.is_empty()).then(|| {
            let name = device.name();
            error!(INVALID_PROGRAM_EXECUTABLE, "{name} has rejected the program{}", quoted(log))
        })
    }

    pub fn modules(&self, device: &Device) -> Result<&Modules> {
        self.first_modules()?;
        self.rejection(device).map_or_else(|| Ok(&self.target(device)?.modules), Err)
    }

    /// Makes the executable. It fails with the code `failure` if every device rejects the program:
    /// one that is meant for a card with fp64, say, must not fail for another card's sake.
    pub fn finish(&mut self, context: &Context, options: &CStr, failure: Code) -> Result<()> {
        context.retire(self.take_modules());
        (self.status, self.kind, self.options) =
            (ProgramBuildStatus::ERROR, ProgramBinaryType::NONE, options.into());
        let (mut built, mut rejection) = (Vec::new(), None);
        for Target { device, units, log, .. } in &mut self.targets {
            log.clear();
            let modules = module::build(context, device, units, options, log).or_else(|error| {
                let is_rejected = matches!(
                    error.code(),
                    Code::PROGRAM_BUILD_FAILURE
                        | Code::PROGRAM_LINK_FAILURE
                        | Code::INVALID_ARGUMENT
                );
                let code = if is_rejected { failure } else { error.code() };
                let error = Error::new(code, format!("{}{}", error.message(), quoted(log)))
                    .with_driver_code(error.driver_code());
                if !is_rejected {
                    return Err(error);
                }
                rejection.get_or_insert(error);
                Ok(Modules::new())
            });
            built.push(modules?);
        }
        if let Some(error) = rejection.filter(|_| built.iter().all(Vec::is_empty)) {
            return Err(error);
        }
        self.targets.iter_mut().zip(built).for_each(|(target, modules)| target.modules = modules);
        (self.status, self.kind) = (ProgramBuildStatus::SUCCESS, ProgramBinaryType::EXECUTABLE);
        Ok(())
    }

    pub fn take_modules(&mut self) -> Modules {
        self.targets.iter_mut().flat_map(|it| std::mem::take(&mut it.modules)).collect()
    }

    pub fn il(&self) -> Option<&Arc<[u8]>> {
        match self.targets[0].units.as_slice() {
            [Unit { format: ZE_MODULE_FORMAT_IL_SPIRV, bytes, .. }] => Some(bytes),
            _ => None,
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<CString>> {
        let modules = self.first_modules()?;
        Ok(modules.iter().map(|it| kernel_names(it)).collect::<Result<Vec<_>>>()?.concat())
    }
}

fn quoted(log: &str) -> String {
    match log.trim() {
        "" => String::new(),
        words => format!(", with this log:\n{words}"),
    }
}
