//! Kernels' arguments, set ahead or with the launch.

use super::append::launched;
use crate::arguments::Argument;
use crate::call::{Call, Outcome};
use crate::finding::Id;
use crate::record::Record;
use crate::types::Typed;
use std::ptr::null_mut;
use crate::{captures, forward, registry};
use std::ffi::c_void;
use ur_api::object::Kind;
use ur_api::sys::*;

fn object<H: Typed>(handle: H) -> Argument {
    let known = H::TYPE.zip(registry::find(handle.as_ptr().addr()));
    known.map_or(Argument::Set, |(ty, record)| Argument::Object(ty, record.life()))
}

#[inline(always)]
fn record_of(kernel: KernelHandle) -> Option<&'static Record> {
    registry::find(kernel.0.addr()).filter(|it| it.is(Kind::Kernel))
}

impl Call {
    fn name_of(&self, kernel: &Record) -> String {
        let (handle, mut size) = (KernelHandle(kernel.address() as _), 0);
        let ask = |room, name: *mut u8, size| {
            let query = KernelInfo::FUNCTION_NAME;
            // SAFETY: the kernel is live, and the name has the room that it is said to have.
            unsafe { (self.below().urKernelGetInfo)(handle, query, room, name.cast(), size) }
        };
        ask(0, null_mut(), &raw mut size);
        let mut name = vec![0; size];
        ask(size, name.as_mut_ptr(), null_mut());
        String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned()
    }

    #[cold]
    fn bad_argument(&self, kernel: KernelHandle, index: u32, argument: Argument) -> Outcome {
        let Some(kernel) = record_of(kernel).filter(|it| it.is_usable()) else { return Ok(()) };
        let (code, finding) = argument.fault(format!("argument {index} of {}", self.name_of(kernel)));
        let finding = finding.after("the kernel created", kernel.created.get());
        // The adapter refuses this itself, unless it has a better reason.
        if finding.id == Id::ArgUnset {
            self.report(&finding);
            return Ok(());
        }
        self.refuse(code, finding)
    }

    /// # Safety
    /// `global` must be null or have `dimensions` sizes, if those are one to three.
    #[inline(always)]
    pub(super) unsafe fn launch(
        &mut self,
        kernel: KernelHandle,
        range: (u32, *const usize),
        args: &[ExpKernelArgProperties],
    ) -> Outcome {
        for arg in args {
            // SAFETY: the type says which member of the union is set.
            unsafe {
                match arg.r#type {
                    ExpKernelArgType::POINTER => {
                        let argument = Argument::pointer(arg.value.pointer.addr());
                        if !argument.is_sound() {
                            self.bad_argument(kernel, arg.index, argument)?;
                        }
                    }
                    ExpKernelArgType::MEM_OBJ => {
                        self.uses("a memory object in pArgs", arg.value.memObjTuple.hMem)?;
                    }
                    ExpKernelArgType::SAMPLER => self.uses("a sampler in pArgs", arg.value.sampler)?,
                    _ => {}
                }
            }
        }
        match record_of(kernel) {
            // SAFETY: the caller's promise.
            Some(it) if !it.arguments.are_settled() => unsafe { self.set_ahead(it, range, args) },
            _ => Ok(()),
        }
    }

    /// Checks the arguments that a launch does not bring.
    unsafe fn set_ahead(
        &self,
        kernel: &Record,
        (dimensions, global): (u32, *const usize),
        args: &[ExpKernelArgProperties],
    ) -> Outcome {
        let is_recorded = self.first.is_some_and(|it| !it.is(Kind::Queue)) || self.capture().is_some();
        let faults = kernel.arguments.launch(args.iter().map(|it| it.index), is_recorded);
        // A range that is empty or not valid runs nothing, and so needs no arguments.
        let runs = (1..=3).contains(&dimensions)
            && !global.is_null()
            // SAFETY: the caller's promise.
            && !unsafe { std::slice::from_raw_parts(global, dimensions as usize) }.contains(&0);
        let handle = KernelHandle(kernel.address() as _);
        let mut faults = faults.into_iter().filter(|_| runs);
        faults.try_for_each(|(index, argument)| self.bad_argument(handle, index, argument))
    }
}

macro_rules! setters {
    ($($name:ident($($param:ident: $ty:ty),*) => $argument:expr;)*) => {$(
        pub unsafe fn $name(call: &mut Call, kernel: KernelHandle, index: u32, $($param: $ty),*) -> Outcome {
            let argument = $argument;
            if let Argument::Freed(_) = argument {
                call.bad_argument(kernel, index, argument)?;
            }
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
        => Argument::pointer(pointer.addr());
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

#[inline(always)]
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
        )?;
        call.capture().inspect(|graph| captures::add(call, graph, None, launched(kernel, &[])));
        Ok(())
    }
}

#[inline(always)]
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
        let list = ur_api::edge::args::slice(args, arg_count as usize, "pArgs").ok();
        if let Some(list) = list {
            call.launch(kernel, (dimensions, global), list)?;
        }
        forward::urEnqueueKernelLaunchWithArgsExp(
            call, queue, kernel, dimensions, offset, global, local, arg_count, args, more, count,
            after, event,
        )?;
        if let Some((graph, list)) = call.capture().zip(list) {
            captures::add(call, graph, None, launched(kernel, list));
        }
        Ok(())
    }
}
