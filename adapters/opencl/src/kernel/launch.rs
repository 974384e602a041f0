//! Arguments and launches.

use super::Kernel;
use super::instance::{Instance, ObjectArg, exclusive};
use crate::driver::ExclusiveKernel;
use crate::driver::{ClCommand, Enqueued};
use crate::{Device, OpenCl};
use opencl_sys::*;
use rur_adapter_common::arguments::Given;
use rur_adapter_common::large::{is_large, out_of_reach};
use rur_adapter_common::lock;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::adapter::{Arg, Args, NdRange};
use ur_api::sys::Code;
use ur_api::{Error, Result, ensure, error};

/// A kernel whose arguments no other thread can change.
pub struct Armed<'a> {
    kernel: &'a Kernel,
    pub(super) handle: &'a ExclusiveKernel,
    given: &'a Given,
}

impl Kernel {
    /// `instance` must have been reviewed since it was locked.
    #[inline(always)]
    pub(super) fn bind(&self, instance: &mut Instance, index: u32, arg: Arg<OpenCl>) -> Result<()> {
        ensure!(
            (index as usize) < self.parameters,
            INVALID_KERNEL_ARGUMENT_INDEX,
            "{:?} has {} arguments, and none is number {index}",
            self.name(),
            self.parameters
        );
        instance.set_arg(&self.program.context, index, arg).map_err(|error| {
            error.about(format_args!("cannot set argument {index} of {:?}", self.name()))
        })
    }

    /// Sets `args`, and keeps them so while `submit` runs.
    pub fn arm<T>(&self, args: Args<OpenCl>, submit: impl FnOnce(Armed) -> Result<T>) -> Result<T> {
        let (context, is_whole) = (&self.program.context, args.cover(self.parameters));
        let instance = &mut *self.instances.for_launch(is_whole, || self.copy_for_launch());
        let _listing =
            context.svm().filter(|_| instance.reach.is_some()).map(|it| it.begin_launch());
        instance.review(context)?;
        args.each(|index, arg| self.bind(instance, index, arg))?;
        if let Some(index) = instance.released() {
            let name = self.name();
            return Err(error!(
                INVALID_KERNEL_ARGS,
                "argument {index} of {name:?} has been released"
            ));
        }
        if context.devices.iter().any(|it| it.allocation.needs_check()) {
            self.check_reach(instance)?;
        }
        let Instance { kernel, given, sticky_svm, .. } = instance;
        let substitute = match sticky_svm {
            Some(sticky) => {
                sticky.substitute(given, || Ok(exclusive(self.duplicate()?, context)))?
            }
            None => None,
        };
        submit(Armed { kernel: self, handle: substitute.unwrap_or(kernel), given })
    }

    #[cold]
    fn check_reach(&self, instance: &Instance) -> Result<()> {
        let is_in_large =
            |address| self.program.context.pool.find(address).is_some_and(|it| is_large(it.size));
        let is_large_buffer = |(_, object): &(u32, ObjectArg)| match object {
            ObjectArg::Mem(mem) => mem.upgrade().is_some_and(|it| is_large(it.whole_size())),
            ObjectArg::Sampler(_) => false,
        };
        let is_fine = self.program.reaches_large.load(Relaxed)
            || !(instance.given.pointers().any(is_in_large)
                || instance.objects.iter().any(is_large_buffer));
        match is_fine {
            true => Ok(()),
            false => Err(out_of_reach(&self.name(), "its program is older, or is a native one")),
        }
    }

    /// Without one, as after a failure, the launch waits for the main instance.
    fn copy_for_launch(&self) -> Option<Instance> {
        let recipe = (*lock(&self.recipe))?;
        let mut copy =
            Instance::new(self.duplicate().ok()?, self.parameters, &self.program.context);
        if let Some(allowed) = recipe.indirect_access {
            copy.kernel.set_indirect_access(allowed).ok()?;
        }
        Some(copy)
    }

    /// OpenCL refuses a launch that leaves out a required size.
    #[inline]
    pub(super) fn with_required_size(&self, device: &Device, range: &NdRange) -> Result<NdRange> {
        Ok(NdRange { local: range.local.or(self.required_size(device)?), ..*range })
    }

    /// Names the limit that a refused launch broke.
    fn explain(&self, error: Error, device: &Device, range: &NdRange) -> Error {
        let name = self.name();
        let objection = || {
            let limits = self.limits(device).ok()?;
            limits.objection(range, range.local.or(limits.required)?)
        };
        match error.driver_code() {
            // NVIDIA's driver looks pointers up only now.
            CL_INVALID_KERNEL_ARGS if self.program.context.svm().is_some() => {
                error.about(format_args!("an argument of {name:?} is not set, or points to no USM"))
            }
            CL_INVALID_KERNEL_ARGS => {
                error.about(format_args!("an argument of {name:?} is not set"))
            }
            CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE => {
                let cause = objection().unwrap_or_else(|| "the local size is impossible".into());
                error.explain(
                    Code::INVALID_WORK_GROUP_SIZE,
                    format_args!("cannot launch {name:?}: {cause}"),
                )
            }
            _ => error.about(format_args!(
                "cannot launch {name:?} over {:?}",
                &range.global[..range.dimensions]
            )),
        }
    }
}

impl Armed<'_> {
    /// The addresses of the pointer arguments that are not null, whenever they were set.
    pub fn pointers(&self) -> impl Iterator<Item = usize> {
        self.given.pointers()
    }

    /// # Safety
    /// The kernel must be sound to run with its arguments.
    #[allow(unsafe_code)]
    pub unsafe fn launch(&self, device: &Device, range: &NdRange, command: ClCommand) -> Enqueued {
        let range = &self.kernel.with_required_size(device, range)?;
        // SAFETY: the caller's promise.
        unsafe { self.handle.launch(range, command) }
            .map_err(|error| self.kernel.explain(error, device, range))
    }
}
