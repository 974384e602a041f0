//! Programs that take symbols from each other, and stay apart.

use super::module::{Imports, Modules};
use crate::driver::ZeModule;
use crate::{Context, Device, LevelZero, Program};
use rur_adapter_common::lock;
use std::ffi::CStr;
use std::sync::Arc;
use ur_api::adapter::{DynamicLinker, LinkFailure};
use ur_api::sys::Code;
use ur_api::{Error, Object, Ref, Result, ensure};

fn add_new(all: &mut Modules, more: &[Arc<ZeModule>]) {
    for module in more {
        if !all.iter().any(|it| Arc::ptr_eq(it, module)) {
            all.push(module.clone());
        }
    }
}

fn resolve_on(device: &Device, programs: &[&Object<Program>]) -> Result<()> {
    let (mut modules, mut needed) = (Vec::new(), Vec::new());
    for program in programs {
        let state = lock(&program.state);
        add_new(&mut modules, state.modules(device).map_or(&[], Vec::as_slice));
        add_new(&mut needed, &state.linked);
    }
    add_new(&mut needed, &modules);
    // Even a link that fails may have resolved some symbols.
    programs.iter().for_each(|program| add_new(&mut lock(&program.state).linked, &needed));
    let mut log = String::new();
    ZeModule::link(&modules, &mut log).map_err(|error| match error.code() {
        Code::PROGRAM_LINK_FAILURE | Code::PROGRAM_BUILD_FAILURE => {
            let message = format!("{}{}", error.message(), super::state::quoted(&log));
            Error::new(Code::PROGRAM_LINK_FAILURE, message).with_driver_code(error.driver_code())
        }
        _ => error,
    })
}

impl DynamicLinker<LevelZero> for LevelZero {
    fn build(&self, program: &Program, devices: &[&Object<Device>], options: &CStr) -> Result<()> {
        program.build_with(devices, options, Imports::Allowed)
    }

    fn link(
        &self,
        context: &Object<Context>,
        devices: &[&Object<Device>],
        programs: &[&Object<Program>],
        options: &CStr,
    ) -> Result<Ref<Program>, LinkFailure<Program>> {
        Program::link_with(context, devices, programs, options, Imports::Allowed)
    }

    fn resolve(&self, context: &Context, programs: &[&Object<Program>]) -> Result<()> {
        let mut devices = Vec::<Ref<Device>>::new();
        for (index, program) in programs.iter().enumerate() {
            let is_ours = program.context.raw() == context.raw();
            ensure!(is_ours, INVALID_PROGRAM, "program {index} is of another context");
            let built = program.executables().map_err(|error| {
                error.explain(Code::INVALID_PROGRAM, format_args!("program {index} is not built"))
            })?;
            for (device, _) in built {
                if devices.iter().all(|it| it.raw != device.raw) {
                    devices.push(device);
                }
            }
        }
        devices.iter().try_for_each(|device| resolve_on(device, programs))
    }
}
