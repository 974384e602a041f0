//! Arguments and launches.

use super::functions::{Driver, refusal, taken};
use super::{Kernel, twins};
use crate::driver::{ClKernel, api};
use crate::queue::Slot;
use crate::quirks::Quirk;
use crate::svm::{Reach, give_list};
use crate::{Context, Device, Mem, OpenCl, Sampler};
use opencl_sys::*;
use rur_adapter_common::arguments::{Given, Value};
use rur_adapter_common::lock;
use std::ffi::{CString, c_void};
use std::ptr::null;
use ur_api::adapter::{Arg, Args, Context as _, NdRange};
use ur_api::object::WeakRef;
use ur_api::sys::Code;
use ur_api::{Error, Result, error};

/// A driver's kernel, and what it has been given.
pub struct Bound {
    driver: Driver,
    /// A spare seat owns its kernel.
    _copy: Option<ClKernel>,
    pub(super) given: Given,
    /// The arguments that are objects, by index. OpenCL does not keep them alive, and a launch with
    /// one that is gone would crash. Meanwhile no other object gets the address of one.
    pub(super) objects: Vec<(u32, Argument)>,
    /// Native code has the kernel too, and may change its arguments.
    pub is_shared: bool,
    /// Present if the kernel needs the list of all SVM.
    pub reach: Option<Reach>,
    twins: Option<twins::Shared>,
}

pub(super) enum Argument {
    Mem(WeakRef<Mem>),
    Sampler(WeakRef<Sampler>),
}

impl Bound {
    pub fn new(raw: cl_kernel, parameters: usize, context: &Context) -> Self {
        let given = Given::new(parameters);
        let is_sticky = context.svm.is_some() && context.devices[0].has(Quirk::StickySvmArguments);
        let twins = is_sticky.then(|| twins::Shared::new(twins::Twins::new(raw, parameters)));
        Self {
            driver: twins.as_ref().map_or_else(|| Driver::new(raw, context), Driver::over),
            twins,
            _copy: None,
            given,
            objects: Vec::new(),
            is_shared: false,
            reach: None,
        }
    }

    pub fn review(&mut self) {
        self.given.review(self.is_shared);
    }

    /// The index of an argument that has been released.
    pub fn released(&self) -> Option<u32> {
        let is_gone = |(_, object): &&(u32, Argument)| match object {
            Argument::Mem(mem) => !mem.is_alive(),
            Argument::Sampler(sampler) => !sampler.is_alive(),
        };
        self.objects.iter().find(is_gone).map(|(index, _)| *index)
    }

    fn note_object(&mut self, index: u32, object: Option<Argument>) {
        self.objects.retain(|(other, _)| *other != index);
        self.objects.extend(object.map(|object| (index, object)));
    }
}

/// A kernel whose arguments no other thread can change.
pub struct Armed<'a> {
    kernel: &'a Kernel,
    bound: &'a Bound,
}

impl Kernel {
    /// Catches up with allocations that have come and gone.
    pub(super) fn review(&self, bound: &mut Bound) -> Result<()> {
        bound.review();
        let Some(reach) = &mut bound.reach else { return Ok(()) };
        // SAFETY: `bound` shows that the lock is held.
        reach.refresh(&self.program.context, |list| unsafe {
            match &mut bound.twins {
                Some(twins) => twins.get_mut().give_list(list),
                None => give_list(bound.driver.raw(), list),
            }
        })
    }

    /// `bound` must have been reviewed since it was locked.
    pub(super) fn bind(&self, bound: &mut Bound, index: u32, arg: Arg<OpenCl>) -> Result<()> {
        if index as usize >= self.parameters {
            return Err(self.lacks_parameter(index));
        }
        // An object is known by its own address, which no other gets while `objects` has it.
        let object = |name: *mut c_void, raw: *mut c_void| {
            (Value::Object(name.addr()), Value::Object(raw as usize))
        };
        let same = |value| (value, value);
        let (noted, value) = match arg {
            Arg::Value(bytes) => same(Value::Bytes(bytes)),
            Arg::Local(size) => same(Value::Local(size)),
            Arg::Pointer(pointer) if !pointer.is_null() => same(Value::Pointer(pointer as usize)),
            // This way needs no USM.
            Arg::Pointer(_) | Arg::Mem(None, _) => (Value::Pointer(0), Value::Object(0)),
            Arg::Mem(Some(mem), _) => object(mem.as_ptr(), mem.raw()),
            Arg::Sampler(sampler) => object(sampler.as_ptr(), sampler.raw()),
        };
        let is_new = bound.given.set(index, noted, || taken(bound.driver.set(index, value)));
        match (is_new, arg) {
            (Err(status), _) => {
                let is_pointer = matches!(arg, Arg::Pointer(pointer) if !pointer.is_null());
                return Err(self.not_set(status, is_pointer, index));
            }
            (Ok(true), Arg::Mem(Some(mem), _)) => {
                bound.note_object(index, Some(Argument::Mem(mem.downgrade())))
            }
            (Ok(true), Arg::Sampler(it)) => {
                bound.note_object(index, Some(Argument::Sampler(it.downgrade())))
            }
            (Ok(true), _) if !bound.objects.is_empty() => bound.note_object(index, None),
            _ => {}
        }
        Ok(())
    }

    fn bind_all(&self, bound: &mut Bound, args: Args<OpenCl>) -> Result<()> {
        self.review(bound)?;
        args.each(|index, arg| self.bind(bound, index, arg))?;
        bound.released().map_or(Ok(()), |index| Err(self.has_lost(index)))
    }

    fn not_set(&self, status: cl_int, is_pointer: bool, index: u32) -> Error {
        let context = &self.program.context;
        let function = if is_pointer { context.pointer_setter().1 } else { "clSetKernelArg" };
        if is_pointer && let Err(no_usm) = context.check_has_usm() {
            return no_usm;
        }
        let error = refusal(status, function);
        error.about(format_args!("cannot set argument {index} of {:?}", self.name()))
    }

    /// Sets `args`, and keeps them so while `submit` runs.
    pub fn arm<T>(&self, args: Args<OpenCl>, submit: impl FnOnce(Armed) -> Result<T>) -> Result<T> {
        let is_whole = args.cover(self.parameters);
        let mut bound = self.instances.for_launch(is_whole, || self.copy_for_launch());
        self.bind_all(&mut bound, args)?;
        submit(Armed { kernel: self, bound: &bound })
    }

    fn lacks_parameter(&self, index: u32) -> Error {
        let (name, count) = (self.name(), self.parameters);
        error!(
            INVALID_KERNEL_ARGUMENT_INDEX,
            "{name:?} has {count} arguments, and none is number {index}"
        )
    }

    fn has_lost(&self, index: u32) -> Error {
        error!(INVALID_KERNEL_ARGS, "argument {index} of {:?} has been released", self.name())
    }

    /// Without one, as after a failure, the launch waits for the main instance.
    fn copy_for_launch(&self) -> Option<Bound> {
        let recipe = (*lock(&self.recipe))?;
        let name = CString::new(self.name()).ok()?;
        // SAFETY: the program is live; the result is ours, and no other thread has it yet.
        unsafe {
            let made = create!(api(), clCreateKernel(self.program.raw(), name.as_ptr()));
            let copy = ClKernel::adopt(made.ok()?);
            if let Some(allowed) = recipe.indirect_access {
                super::allow_indirect(copy.raw(), allowed).ok()?;
            }
            let bound = Bound::new(copy.raw(), self.parameters, &self.program.context);
            Some(Bound { _copy: Some(copy), ..bound })
        }
    }

    /// Names the limit that a refused launch broke.
    fn explain(&self, status: cl_int, device: &Device, range: &NdRange) -> Error {
        let (name, error) = (self.name(), refusal(status, "clEnqueueNDRangeKernel"));
        let objection = || {
            let limits = self.limits(device).ok()?;
            limits.objection(range, range.local.or(limits.required)?)
        };
        match error.driver_code() {
            // NVIDIA's driver looks pointers up only now.
            CL_INVALID_KERNEL_ARGS if self.program.context.svm.is_some() => {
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
        self.bound.given.pointers()
    }

    /// # Safety
    /// The kernel must be sound to run with its arguments.
    pub unsafe fn launch(&self, device: &Device, range: &NdRange, slot: Slot) -> Result<()> {
        // OpenCL refuses a launch that leaves out a required size.
        let local = match &range.local {
            None => self.kernel.required_size(device)?,
            given => given,
        };
        let local = local.as_ref().map_or(null(), |it| it.as_ptr());
        let sizes = [range.offset.as_ptr(), range.global.as_ptr(), local];
        // SAFETY: each array has three entries, and the caller vouches for the kernel.
        unsafe { self.bound.driver.launch(range.dimensions as u32, sizes, slot) }
            .map_err(|status| self.kernel.explain(status, device, range))
    }
}
