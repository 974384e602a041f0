//! Kernels' arguments, set ahead or with the launch.

use crate::arguments::Argument;
use crate::call::{Call, Outcome};
use crate::finding::Id;
use crate::{forward, registry};
use std::ffi::c_void;
use ur_api::object::Kind;
use ur_api::sys::*;

fn object(handle: impl Handle) -> Argument {
    registry::find(handle.as_ptr().addr()).map_or(Argument::Set, Argument::Object)
}

impl Call {
    #[inline]
    fn argument(&self, index: u32, argument: Argument) -> Outcome {
        argument.fault(index).map_or(Ok(()), |(code, finding)| self.refuse(code, finding))
    }

    /// # Safety
    /// `global` must be null or have `dimensions` sizes, if those are one to three.
    #[inline]
    unsafe fn launch(
        &mut self,
        kernel: KernelHandle,
        (dimensions, global): (u32, *const usize),
        args: &[ExpKernelArgProperties],
    ) -> Outcome {
        for arg in args {
            // SAFETY: the type says which member of the union is set.
            unsafe {
                match arg.r#type {
                    ExpKernelArgType::POINTER => {
                        self.argument(arg.index, Argument::Pointer(arg.value.pointer.addr()))?;
                    }
                    ExpKernelArgType::MEM_OBJ => {
                        self.uses("a memory object in pArgs", arg.value.memObjTuple.hMem)?;
                    }
                    ExpKernelArgType::SAMPLER => self.uses("a sampler in pArgs", arg.value.sampler)?,
                    _ => {}
                }
            }
        }
        let record = registry::find(kernel.0.addr()).filter(|it| it.is(Kind::Kernel));
        let Some(record) = record else { return Ok(()) };
        let Some((code, finding)) = record.arguments.launch(args.iter().map(|it| it.index)) else {
            return Ok(());
        };
        // A range that is empty or not valid runs nothing, and so needs no arguments.
        let runs = (1..=3).contains(&dimensions)
            && !global.is_null()
            // SAFETY: the caller's promise.
            && !unsafe { std::slice::from_raw_parts(global, dimensions as usize) }.contains(&0);
        match finding.about(record) {
            _ if !runs => Ok(()),
            // The adapter refuses this itself, unless it has a better reason.
            finding if finding.id == Id::ArgUnset => {
                self.report(&finding);
                Ok(())
            }
            finding => self.refuse(code, finding),
        }
    }
}

macro_rules! setters {
    ($($name:ident($($param:ident: $ty:ty),*) => $argument:expr;)*) => {$(
        pub unsafe fn $name(call: &mut Call, kernel: KernelHandle, index: u32, $($param: $ty),*) -> Outcome {
            let argument = $argument;
            call.argument(index, argument)?;
            // SAFETY: the caller's promise.
            unsafe { forward::$name(call, kernel, index, $($param),*) }?;
            call.first.inspect(|kernel| kernel.arguments.set(index, argument));
            Ok(())
        }
    )*};
}

setters! {
    urKernelSetArgValue(size: usize, more: *const KernelArgValueProperties, value: *const c_void)
        => Argument::Set;
    urKernelSetArgLocal(size: usize, more: *const KernelArgLocalProperties) => Argument::Set;
    urKernelSetArgPointer(more: *const KernelArgPointerProperties, pointer: *const c_void)
        => Argument::Pointer(pointer.addr());
    urKernelSetArgSampler(more: *const KernelArgSamplerProperties, sampler: SamplerHandle)
        => object(sampler);
    urKernelSetArgMemObj(more: *const KernelArgMemObjProperties, mem: MemHandle) => object(mem);
}

/// Native code may set arguments from now on.
pub unsafe fn urKernelGetNativeHandle(call: &mut Call, kernel: KernelHandle, out: *mut NativeHandle) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urKernelGetNativeHandle(call, kernel, out) }?;
    call.first.inspect(|kernel| kernel.arguments.reset(0));
    Ok(())
}

#[inline]
pub unsafe fn urEnqueueKernelLaunch(
    call: &mut Call,
    queue: QueueHandle,
    kernel: KernelHandle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    more: *const KernelLaunchExtProperties,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        call.launch(kernel, (dimensions, global), &[])?;
        forward::urEnqueueKernelLaunch(
            call, queue, kernel, dimensions, offset, global, local, more, count, after, event,
        )
    }
}

#[inline]
pub unsafe fn urEnqueueKernelLaunchWithArgsExp(
    call: &mut Call,
    queue: QueueHandle,
    kernel: KernelHandle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    arg_count: u32,
    args: *const ExpKernelArgProperties,
    more: *const KernelLaunchExtProperties,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        // A list that is missing is refused below.
        if let Ok(list) = ur_api::edge::args::slice(args, arg_count as usize, "pArgs") {
            call.launch(kernel, (dimensions, global), list)?;
        }
        forward::urEnqueueKernelLaunchWithArgsExp(
            call, queue, kernel, dimensions, offset, global, local, arg_count, args, more, count,
            after, event,
        )
    }
}
