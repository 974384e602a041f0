//! Builds and links, which make a program's executables.

use super::module::Imports;
use super::state::{State, Target};
use crate::{Context, Device, Program};
use rur_adapter_common::lock;
use std::ffi::CStr;
use ur_api::adapter::LinkFailure;
use ur_api::sys::Code;
use ur_api::{Error, Object, Ref, Result, ensure, spirv};

impl Program {
    /// Whether each of its executables reaches allocations of over 4 GB, where that takes an option.
    pub fn reaches_large(&self) -> bool {
        let is_fine = |it: &Target| {
            let limits = it.device.properties.allocation;
            it.reaches_large || it.modules.is_empty() || limits.largest == limits.of_driver
        };
        lock(&self.state).targets.iter().all(is_fine)
    }

    pub fn generation(&self) -> u64 {
        lock(&self.state).generation
    }

    /// A program that behaves as this one did in `generation`, and is built now that there are such
    /// allocations.
    pub fn for_large_allocations(
        &self,
        generation: u64,
        refusal: impl Fn(&str) -> Error,
    ) -> Result<Ref<Self>> {
        let mut state = lock(&self.state);
        if generation != state.generation {
            return Err(refusal("its program is older, and has been built again since"));
        }
        if let Some(rebuilt) = &state.rebuilt {
            return Ok(rebuilt.clone());
        }
        let mut targets = Vec::new();
        for old in state.targets.iter().filter(|it| !it.modules.is_empty()) {
            let has_globals = |bytes| spirv::has_global_variables(bytes) != Some(false);
            if !old.is_spirv() {
                return Err(refusal("it is from a native binary"));
            } else if !state.linked.is_empty() {
                return Err(refusal("its program is older, and linked dynamically"));
            } else if old.units.iter().any(|unit| has_globals(&unit.bytes)) {
                return Err(refusal("its program is older, and has global variables"));
            }
            let new = targets.push_mut(Target::new(&old.device, old.built_units.clone()));
            new.finish(&self.context, &old.options, Imports::Refused, Code::PROGRAM_BUILD_FAILURE)?;
        }
        Ok(state.rebuilt.insert(Self::new(&self.context, self.devices.clone(), targets)).clone())
    }

    pub(super) fn build_with(
        &self,
        devices: &[&Object<Device>],
        options: &CStr,
        imports: Imports,
    ) -> Result<()> {
        let mut state = lock(&self.state);
        // A native module is built already, and has no input to build again.
        if state.targets[0].units.is_empty() {
            return state.chosen(devices).map(drop);
        }
        state.finish(&self.context, devices, options, imports, Code::PROGRAM_BUILD_FAILURE)
    }

    /// The result keeps the inputs of every device that has them all, and can be built for it later.
    pub(super) fn link_with(
        context: &Object<Context>,
        devices: &[&Object<Device>],
        programs: &[&Object<Self>],
        options: &CStr,
        imports: Imports,
    ) -> Result<Ref<Self>, LinkFailure<Self>> {
        let inputs = |device: &Device| {
            let of = |program: &&Object<Self>| {
                let state = lock(&program.state);
                state.target(device).ok().filter(|it| it.is_input()).map(|it| it.units.clone())
            };
            programs.iter().map(of).collect::<Option<Vec<_>>>().map(|units| units.concat())
        };
        let mut state = State::default();
        for program in programs {
            let own: Vec<_> =
                lock(&program.state).targets.iter().map(|it| it.device.clone()).collect();
            for device in own {
                if state.targets.iter().all(|it| it.device.raw != device.raw) {
                    state.targets.extend(inputs(&device).map(|units| Target::new(&device, units)));
                }
            }
        }
        for device in devices {
            context.home_of(device)?;
            ensure!(
                state.target(device).is_ok(),
                INVALID_PROGRAM,
                "only programs that are compiled for {} can be linked for it",
                device.name()
            );
        }
        ensure!(!state.targets.is_empty(), INVALID_PROGRAM, "only compiled programs can be linked");
        let mut served = Vec::<Ref<Device>>::new();
        for device in programs.iter().flat_map(|program| &program.devices) {
            if state.target(device).is_ok() && !served.iter().any(|it| it.is(device)) {
                served.push(device.clone());
            }
        }
        let outcome = state.finish(context, devices, options, imports, Code::PROGRAM_LINK_FAILURE);
        let linked = Self::new(context, served, state.targets);
        match outcome {
            Ok(()) => Ok(linked),
            Err(error) => Err(LinkFailure { error, program: Some(linked) }),
        }
    }
}
