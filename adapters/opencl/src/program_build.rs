//! Which devices the driver builds a program for, when the application has chosen some.

use crate::driver::{self, api};
use crate::{Context, Device, Program};
use opencl_sys::*;
use std::ffi::CStr;
use std::ptr::{null, null_mut};
use ur_api::adapter::LinkFailure;
use ur_api::sys::Code;
use ur_api::{Object, Ref, Result};

/// Devices of a context. With none, the driver takes all that the program has.
#[derive(Default)]
struct Choice(Vec<cl_device_id>);

impl Choice {
    fn of(context: &Context, devices: &[&Object<Device>]) -> Result<Self> {
        let mut ids = Vec::new();
        for device in devices {
            context.check_has(device)?;
            let id = context.program_device(device);
            if !ids.contains(&id) {
                ids.push(id);
            }
        }
        Ok(Self(ids))
    }

    fn run<T>(&self, call: impl Fn(u32, *const cl_device_id) -> T) -> T {
        call(self.0.len() as u32, if self.0.is_empty() { null() } else { self.0.as_ptr() })
    }

    fn others<'a>(&self, context: &'a Context) -> impl Iterator<Item = &'a Ref<Device>> {
        context.devices.iter().filter(|it| !self.0.is_empty() && !self.0.contains(&it.raw()))
    }
}

impl Program {
    fn has_binary(&self, device: &Device, wanted: impl Fn(u32) -> bool) -> bool {
        self.ask_build(device, CL_PROGRAM_BINARY_TYPE).is_ok_and(|it| wanted(it.number() as u32))
    }

    /// Runs a build or a compilation, which takes the driver's list of devices.
    pub(crate) fn translate(
        &self,
        devices: &[&Object<Device>],
        call: impl Fn(u32, *const cl_device_id) -> Result<()>,
    ) -> Result<()> {
        let choice = Choice::of(&self.context, devices)?;
        let run = |choice: &Choice| {
            choice.run(&call).map_err(|error| match error.driver_code() {
                CL_INVALID_OPERATION => error
                    .about("OpenCL builds no program that has kernels, or that is itself linked"),
                _ => self.with_log(error),
            })
        };
        let is_apart = |it: &&Ref<Device>| devices.iter().all(|own| own.root_id() != it.root_id());
        let apart: Vec<_> = choice.others(&self.context).filter(is_apart).collect();
        run(&choice)?;
        // PoCL keeps one state for all devices. A build for some drops the code of the others,
        // which it still calls built, and a launch there ends the process.
        let state = |it: &Device| {
            [CL_PROGRAM_BUILD_STATUS, CL_PROGRAM_BINARY_TYPE]
                .map(|query| self.ask_build(it, query).ok().map(|it| it.number()))
        };
        let is_lost = |it: &&Ref<Device>| state(it) == state(devices[0]) && !self.has_code(it);
        match apart.iter().any(is_lost) {
            true => run(&Choice::default()).or_else(|_| run(&choice)),
            false => Ok(()),
        }
    }

    fn has_code(&self, device: &Device) -> bool {
        let list = |query| self.ask(query).map(|raw| raw.list::<usize>()).unwrap_or_default();
        let mut sizes = list(CL_PROGRAM_DEVICES).into_iter().zip(list(CL_PROGRAM_BINARY_SIZES));
        sizes.any(|(id, size)| id == device.raw().addr() && size > 0)
    }

    /// A linked program cannot gain a device later, and libsycl links an imported one for its first
    /// device and then uses it on all. So every device that has all the inputs is tried first.
    pub(crate) fn link_for(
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
        let choice = Choice::of(context, devices)?;
        let more: Vec<_> =
            choice.others(context).filter(|it| has_inputs(it)).map(|it| it.raw()).collect();
        if !more.is_empty()
            && let wider = Choice([&choice.0[..], &more].concat())
            && let Ok(linked) = Self::link_on(context, &wider, programs, options)
        {
            return Ok(linked);
        }
        Self::link_on(context, &choice, programs, options).map_err(|mut failure| {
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
        choice: &Choice,
        programs: &[&Object<Self>],
        options: &CStr,
    ) -> Result<Ref<Self>, LinkFailure<Self>> {
        let link = api().clLinkProgram.ok_or_else(|| driver::missing("clLinkProgram"))?;
        let inputs: Vec<_> = programs.iter().map(|program| program.raw()).collect();
        let (count, inputs, options) = (inputs.len() as u32, inputs.as_ptr(), options.as_ptr());
        // SAFETY: the handles are live. The result is ours, and may come with a failure.
        let (raw, status, program) = choice.run(|devices, ids| unsafe {
            let mut status = 0;
            let raw = link(
                context.raw(),
                devices,
                ids,
                options,
                count,
                inputs,
                None,
                null_mut(),
                &mut status,
            );
            (raw, status, (!raw.is_null()).then(|| Self::adopt(raw, context)))
        });
        match (driver::check_made(raw, status, "clLinkProgram"), program) {
            (Ok(_), Some(program)) => Ok(program),
            (Err(error), Some(program)) => {
                Err(LinkFailure { error: program.with_log(error), program: Some(program) })
            }
            (Err(error), None) if status == CL_INVALID_OPERATION => Err(error
                .explain(Code::INVALID_PROGRAM, "only compiled programs can be linked")
                .into()),
            (failure, None) => {
                Err(failure.err().unwrap_or_else(|| driver::missing("linker")).into())
            }
        }
    }
}
