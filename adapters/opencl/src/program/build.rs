//! Which devices the driver builds a program for, when the application has chosen some.

use crate::driver::{ClDevice, ClProgram};
use crate::quirks::Quirk;
use crate::{Context, Device, Program};
use opencl_sys::*;
use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::adapter::LinkFailure;
use ur_api::sys::Code;
use ur_api::{Object, Ref, Result, ensure};

/// The devices that the driver gets for `devices`, and the context's others. With none chosen, the
/// driver takes all that the program has, so there are no others.
fn choose<'a>(
    context: &'a Context,
    devices: &[&'a Object<Device>],
) -> Result<(Vec<&'a ClDevice>, Vec<&'a Ref<Device>>)> {
    let has = |list: &[&ClDevice], raw| list.iter().any(|it| it.raw() == raw);
    let mut chosen = Vec::new();
    for device in devices {
        context.check_has(device)?;
        let handle = context.program_device(device);
        if !has(&chosen, handle.raw()) {
            chosen.push(handle);
        }
    }
    let others = context.devices.iter().filter(|it| !chosen.is_empty() && !has(&chosen, it.raw()));
    let others = others.collect();
    Ok((chosen, others))
}

impl Program {
    pub(super) fn has_binary(&self, device: &Device, wanted: impl Fn(u32) -> bool) -> bool {
        self.ask_build(device, CL_PROGRAM_BINARY_TYPE).is_ok_and(wanted)
    }

    /// Runs a build or a compilation, which takes the driver's list of devices.
    pub(super) fn translate(
        &self,
        devices: &[&Object<Device>],
        call: impl Fn(&[&ClDevice]) -> Result<()>,
    ) -> Result<()> {
        let would_die = || self.context.devices.iter().any(|it| it.has(Quirk::DiesOnLinkedBuilds));
        let is_refused = self.is_linked.load(Relaxed) && would_die();
        ensure!(!is_refused, INVALID_OPERATION, "OpenCL builds no program that is itself linked");
        let (chosen, others) = choose(&self.context, devices)?;
        let run = |chosen: &[&ClDevice]| {
            call(chosen).map_err(|error| match error.driver_code() {
                CL_INVALID_OPERATION => error
                    .about("OpenCL builds no program that has kernels, or that is itself linked"),
                _ => self.with_log(error),
            })
        };
        let is_apart = |it: &&Ref<Device>| devices.iter().all(|own| own.root_id() != it.root_id());
        let apart: Vec<_> = others.into_iter().filter(is_apart).collect();
        run(&chosen)?;
        // PoCL keeps one state for all devices. A build for some drops the code of the others,
        // which it still calls built, and a launch there ends the process.
        let state = |it: &Device| {
            [CL_PROGRAM_BUILD_STATUS, CL_PROGRAM_BINARY_TYPE]
                .map(|query| self.ask_build::<u64>(it, query).ok())
        };
        let is_lost = |it: &&Ref<Device>| state(it) == state(devices[0]) && !self.has_code(it);
        match apart.iter().any(is_lost) {
            true => run(&[]).or_else(|_| run(&chosen)),
            false => Ok(()),
        }
    }

    fn has_code(&self, device: &Device) -> bool {
        let list = |query| self.handle.info::<Vec<usize>>(query).unwrap_or_default();
        let mut sizes = list(CL_PROGRAM_DEVICES).into_iter().zip(list(CL_PROGRAM_BINARY_SIZES));
        sizes.any(|(id, size)| id == device.raw().addr() && size > 0)
    }

    /// A linked program cannot gain a device later, and libsycl links an imported one for its first
    /// device and then uses it on all. So every device that has all the inputs is tried first.
    pub(super) fn link_for(
        context: &Object<Context>,
        devices: &[&Object<Device>],
        programs: &[&Object<Self>],
        options: &CStr,
    ) -> Result<Ref<Self>, LinkFailure<Self>> {
        let is_input = |kind| {
            matches!(kind, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT | CL_PROGRAM_BINARY_TYPE_LIBRARY)
        };
        let has_inputs =
            |device: &Device| programs.iter().all(|it| it.has_binary(device, is_input));
        let (chosen, others) = choose(context, devices)?;
        let more =
            Vec::from_iter(others.into_iter().filter(|it| has_inputs(it)).map(|it| it.handle()));
        if !more.is_empty()
            && let wider = [&chosen[..], &more].concat()
            && let Ok(linked) = Self::link_on(context, &wider, programs, options)
        {
            return Ok(linked);
        }
        Self::link_on(context, &chosen, programs, options).map_err(|mut failure| {
            if let Some(device) = devices.iter().find(|it| !has_inputs(it)) {
                let cause = format!(
                    "only programs that are compiled for {} can be linked for it",
                    device.name()
                );
                failure.error = failure.error.explain(Code::INVALID_PROGRAM, cause);
            }
            failure
        })
    }

    fn link_on(
        context: &Object<Context>,
        devices: &[&ClDevice],
        programs: &[&Object<Self>],
        options: &CStr,
    ) -> Result<Ref<Self>, LinkFailure<Self>> {
        let inputs = Vec::from_iter(programs.iter().map(|program| program.handle()));
        match ClProgram::link(context.handle(), devices, &inputs, options) {
            Ok(linked) => {
                let program = Self::new(linked, context);
                program.is_linked.store(true, Relaxed);
                Ok(program)
            }
            Err((error, Some(failed))) => {
                let program = Self::new(failed, context);
                Err(LinkFailure { error: program.with_log(error), program: Some(program) })
            }
            Err((error, None)) if error.driver_code() == CL_INVALID_OPERATION => Err(error
                .explain(Code::INVALID_PROGRAM, "only compiled programs can be linked")
                .into()),
            Err((error, None)) => Err(error.into()),
        }
    }
}
