//! Arguments and launches.

use super::Kernel;
use crate::driver::{ClKernel, api, check, missing};
use crate::queue::Slot;
use crate::{Context, Device, Mem, OpenCl, Sampler};
use opencl_sys::*;
use rur_adapter_common::arguments::{Given, Value};
use rur_adapter_common::lock;
use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};
use ur_api::adapter::{Arg, Args, NdRange};
use ur_api::object::WeakRef;
use ur_api::sys::Code;
use ur_api::{Error, Result, error};

/// A bare status stays in a register, where an [`Error`] does not.
#[inline]
fn taken(status: cl_int) -> Result<(), cl_int> {
    if status == CL_SUCCESS { Ok(()) } else { Err(status) }
}

/// A driver's kernel, and what it has been given.
pub struct Bound {
    /// A `cl_kernel`.
    raw: usize,
    /// A spare seat owns its kernel.
    _copy: Option<ClKernel>,
    /// The driver's functions, at hand for each argument.
    set_value: cl_function_types::clSetKernelArg_t,
    set_pointer: Option<unsafe extern "C" fn(cl_kernel, cl_uint, *const c_void) -> cl_int>,
    given: Given,
    /// The arguments that are objects, by index. OpenCL does not keep them alive, and a launch with
    /// one that is gone would crash. Meanwhile no other object gets the address of one.
    objects: Vec<(u32, Argument)>,
    /// Native code has the kernel too, and may change its arguments.
    pub is_shared: bool,
}

enum Argument {
    Mem(WeakRef<Mem>),
    Sampler(WeakRef<Sampler>),
}

impl Bound {
    pub fn new(raw: cl_kernel, parameters: usize, context: &Context) -> Self {
        let set_pointer = context.usm().ok().and_then(|usm| usm.clSetKernelArgMemPointerINTEL);
        let given = Given::new(parameters);
        Self {
            raw: raw as usize,
            _copy: None,
            set_value: api().clSetKernelArg,
            set_pointer,
            given,
            objects: Vec::new(),
            is_shared: false,
        }
    }

    #[inline]
    pub fn review(&mut self) {
        self.given.review(self.is_shared);
    }

    /// The index of an argument that has been released.
    #[inline]
    pub fn released(&self) -> Option<u32> {
        let is_gone = |(_, object): &&(u32, Argument)| match object {
            Argument::Mem(mem) => !mem.is_alive(),
            Argument::Sampler(sampler) => !sampler.is_alive(),
        };
        self.objects.iter().find(is_gone).map(|(index, _)| *index)
    }

    #[inline(never)]
    fn note_object(&mut self, index: u32, object: Option<Argument>) {
        self.objects.retain(|(other, _)| *other != index);
        self.objects.extend(object.map(|object| (index, object)));
    }
}

/// A kernel whose arguments no other thread can change.
pub struct Armed<'a> {
    kernel: &'a Kernel,
    raw: cl_kernel,
}

impl Kernel {
    /// `bound` must have been reviewed since it was locked.
    #[inline(always)]
    pub(super) fn bind(&self, bound: &mut Bound, index: u32, arg: Arg<OpenCl>) -> Result<()> {
        let (raw, given) = (bound.raw as cl_kernel, &mut bound.given);
        let (set_value, set_pointer) = (&bound.set_value, &bound.set_pointer);
        // SAFETY: `bound` shows that the lock is held, and the driver copies `size` bytes.
        let set = move |size, value: *const c_void| unsafe {
            taken(set_value.ok_or(CL_SUCCESS)?(raw, index, size, value))
        };
        let set_handle =
            move |handle: *mut c_void| set(size_of_val(&handle), (&raw const handle).cast());
        let is_new = match arg {
            Arg::Value(bytes) => {
                given.set(index, Value::Bytes(bytes), || set(bytes.len(), bytes.as_ptr().cast()))
            }
            Arg::Local(size) => given.set(index, Value::Local(size), || set(size, null())),
            Arg::Pointer(pointer) if !pointer.is_null() => {
                // SAFETY: the lock is held, and the driver only notes the pointer.
                given.set(index, Value::Pointer(pointer.addr()), || unsafe {
                    taken(set_pointer.ok_or(CL_SUCCESS)?(raw, index, pointer))
                })
            }
            Arg::Pointer(_) | Arg::Mem(None, _) => {
                given.set(index, Value::Pointer(0), || set_handle(null_mut()))
            }
            Arg::Mem(Some(mem), _) => {
                given.set(index, Value::Object(mem.as_ptr().addr()), || set_handle(mem.raw()))
            }
            Arg::Sampler(it) => {
                given.set(index, Value::Object(it.as_ptr().addr()), || set_handle(it.raw()))
            }
        };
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

    #[inline(never)]
    fn bind_all(&self, bound: &mut Bound, args: &Args<OpenCl>) -> Result<()> {
        bound.review();
        args.each(
            #[inline(always)]
            |index, arg| self.bind(bound, index, arg),
        )
    }

    /// A `status` of success says that the driver lacks the function.
    #[cold]
    fn not_set(&self, status: cl_int, is_pointer: bool, index: u32) -> Error {
        let function = if is_pointer { "clSetKernelArgMemPointerINTEL" } else { "clSetKernelArg" };
        if is_pointer && let Err(no_usm) = self.program.context.usm() {
            return no_usm;
        }
        let error = check(status, function).err().unwrap_or_else(|| missing(function));
        error.about(format_args!("cannot set argument {index} of {:?}", self.name()))
    }

    /// Sets `args`, and keeps them so while `submit` runs.
    #[inline(always)]
    pub fn arm<T>(&self, args: Args<OpenCl>, submit: impl FnOnce(Armed) -> Result<T>) -> Result<T> {
        let count = self.parameters;
        let mut seat =
            self.seats.take(args.are_at_least(count), || args.cover(count), || self.spare());
        let bound = &mut *seat;
        self.bind_all(bound, &args)?;
        match bound.released() {
            Some(index) => Err(self.has_lost(index)),
            None => submit(Armed { kernel: self, raw: bound.raw as cl_kernel }),
        }
    }

    #[cold]
    fn has_lost(&self, index: u32) -> Error {
        error!(INVALID_KERNEL_ARGS, "argument {index} of {:?} has been released", self.name())
    }

    /// Without one, as after a failure, the launch waits for the main seat.
    #[cold]
    fn spare(&self) -> Option<Bound> {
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
    #[cold]
    fn explain(
        &self,
        error: Error,
        device: &Device,
        range: &NdRange,
        local: Option<[usize; 3]>,
    ) -> Error {
        let name = self.name();
        let objection = || self.limits(device).ok()?.objection(range, local?);
        match error.driver_code() {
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
    /// # Safety
    /// The kernel must be sound to run with its arguments.
    #[inline(always)]
    pub unsafe fn launch(&self, device: &Device, range: &NdRange, slot: Slot) -> Result<()> {
        let kernel = self.kernel;
        // OpenCL refuses a launch that leaves out a required size.
        let local = match &range.local {
            None => kernel.required_size(device)?,
            given => given,
        };
        let (offset, global) = (range.offset.as_ptr(), range.global.as_ptr());
        let (dimensions, sizes) =
            (range.dimensions as u32, local.as_ref().map_or(null(), |it| it.as_ptr()));
        // SAFETY: each array has three entries, and the caller vouches for the kernel.
        unsafe {
            enqueue!(
                api(),
                slot,
                clEnqueueNDRangeKernel(self.raw, dimensions, offset, global, sizes)
            )
        }
        .map_err(|error| kernel.explain(error, device, range, *local))
    }
}
