//! Kernels' arguments, set ahead or with the launch.

use crate::arguments::Argument;
use crate::call::{Call, Outcome};
use crate::finding::{Id, shown_name};
use crate::record::Record;
use crate::types::Typed;
use std::ptr::null_mut;
use crate::kernels::values;
use crate::{forward, registry};
use std::ffi::c_void;
use ur_api::kernel_name::demangled;
use ur_api::object::Kind;
use ur_api::sys::*;

/// A launch's arguments that point into freed memory, by index. A correct kernel may have a bias
/// there, or not use one at all. So they are a mistake only if the kernel cannot be checked.
pub(super) type Dangling = Vec<(u32, Argument)>;

fn object<H: Typed>(handle: H) -> Argument {
    let known = H::TYPE.zip(registry::find(handle.as_ptr().addr()));
    known.map_or(Argument::Set, |(ty, record)| Argument::Object(ty, record.life()))
}

#[inline(always)]
fn record_of(kernel: KernelHandle) -> Option<&'static Record> {
    registry::find(kernel.0.addr()).filter(|it| it.is(Kind::Kernel))
}

impl Call {
    pub(super) fn name_of(&self, handle: KernelHandle) -> String {
        let mut size = 0;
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
    fn bad_argument(&self, handle: KernelHandle, index: u32, argument: Argument) -> Outcome {
        let Some(kernel) = record_of(handle).filter(|it| it.is_usable()) else { return Ok(()) };
        let name = demangled(self.name_of(handle).as_bytes());
        let (code, mut finding) = argument.fault(format!("argument {index} of {}", shown_name(&name)));
        finding.kernels.push(name.into());
        let finding = finding.after("the kernel created", kernel.created.get());
        // The adapter refuses this itself, unless it has a better reason.
        if finding.id == Id::ArgUnset {
            self.report(&finding);
            return Ok(());
        }
        self.refuse(code, finding)
    }

    fn records(&self) -> bool {
        self.first.is_some_and(|it| !it.is(Kind::Queue)) || self.capture().is_some()
    }

    pub(super) fn refuse_arguments(&self, kernel: KernelHandle, bad: impl IntoIterator<Item = (u32, Argument)>) -> Outcome {
        bad.into_iter().try_for_each(|(index, argument)| self.bad_argument(kernel, index, argument))
    }

    /// # Safety
    /// `global` must be null or have `dimensions` sizes, if those are one to three.
    #[inline(always)]
    pub(super) unsafe fn launch(
        &mut self,
        kernel: KernelHandle,
        range: (u32, *const usize),
        args: &[ExpKernelArgProperties],
    ) -> Outcome<Dangling> {
        let mut bad = Vec::new();
        for arg in args {
            // SAFETY: the type says which member of the union is set.
            unsafe {
                match arg.r#type {
                    ExpKernelArgType::POINTER => {
                        let argument = Argument::pointer(arg.value.pointer.addr());
                        if !argument.is_sound() {
                            bad.push((arg.index, argument));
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
        if let Some(record) = record_of(kernel).filter(|it| !it.arguments.are_settled()) {
            // SAFETY: the caller's promise.
            bad.extend(unsafe { self.bad_ahead(record, range, args) });
        }
        // A recorded launch may run when the address is another allocation's.
        let may_run = |it: &Argument| !self.records() && self.context.is_some_and(|context| it.is_dangling(context));
        self.refuse_arguments(kernel, bad.extract_if(.., |(_, it)| !may_run(it)))?;
        Ok(bad)
    }

    /// The arguments that a launch does not bring, and that are not sound.
    ///
    /// # Safety
    /// As for [`Self::launch`].
    unsafe fn bad_ahead(
        &self,
        kernel: &Record,
        (dimensions, global): (u32, *const usize),
        args: &[ExpKernelArgProperties],
    ) -> Vec<(u32, Argument)> {
        let faults = kernel.arguments.launch(args.iter().map(|it| it.index), self.records());
        // A range that is empty or not valid runs nothing, and so needs no arguments.
        let runs = (1..=3).contains(&dimensions)
            && !global.is_null()
            // SAFETY: the caller's promise.
            && !unsafe { std::slice::from_raw_parts(global, dimensions as usize) }.contains(&0);
        if runs { faults } else { Vec::new() }
    }
}

macro_rules! setters {
    ($($name:ident($($param:ident: $ty:ty),*) => $argument:expr, $type:ident($size:expr, $member:ident: $value:expr);)*) => {$(
        pub unsafe fn $name(call: &mut Call, kernel: KernelHandle, index: u32, $($param: $ty),*) -> Outcome {
            let argument = $argument;
            // A kernel that may be checked is judged at its launch.
            if matches!(argument, Argument::Freed(_)) && values::find(kernel).is_none_or(|it| it.is_shared()) {
                call.bad_argument(kernel, index, argument)?;
            }
            // SAFETY: the caller's promise.
            unsafe { forward::$name(call, kernel, index, $($param),*) }?;
            call.first.inspect(|kernel| kernel.arguments.set(index, argument));
            if call.settings.checks_kernels {
                let (r#type, value) = (ExpKernelArgType::$type, ExpKernelArgValue { $member: $value });
                let arg = ExpKernelArgProperties { r#type, index, size: $size, value, ..Default::default() };
                // SAFETY: the table below has accepted it.
                unsafe { values::keep(kernel, &[arg]) };
            }
            Ok(())
        }
    )*};
}

setters! {
    urKernelSetArgValue(size: usize, more: *const KernelArgValueProperties, value: *const c_void)
        => Argument::Set, VALUE(size, value: value);
    urKernelSetArgLocal(size: usize, more: *const KernelArgLocalProperties)
        => Argument::Set, LOCAL(size, pointer: std::ptr::null());
    urKernelSetArgPointer(more: *const KernelArgPointerProperties, pointer: *const c_void)
        => Argument::pointer(pointer.addr()), POINTER(8, pointer: pointer);
    urKernelSetArgSampler(more: *const KernelArgSamplerProperties, sampler: SamplerHandle)
        => object(sampler), SAMPLER(8, sampler: sampler);
    urKernelSetArgMemObj(more: *const KernelArgMemObjProperties, mem: MemHandle)
        => object(mem), MEM_OBJ(8, memObjTuple: ExpKernelArgMemObjTuple {
            hMem: mem,
            // SAFETY: the caller's promise.
            flags: unsafe { more.as_ref() }.map_or(MemFlags::READ_WRITE, |it| it.memoryAccess),
        });
}

/// Native code may set arguments from now on.
pub unsafe fn urKernelGetNativeHandle(call: &mut Call, kernel: KernelHandle, out: *mut NativeHandle) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urKernelGetNativeHandle(call, kernel, out) }?;
    call.first.inspect(|kernel| kernel.arguments.reset(0));
    values::find(kernel).inspect(|it| it.share_with_native_code());
    Ok(())
}

/// The arguments stay in the kernel.
pub unsafe fn urKernelGetSuggestedLocalWorkSizeWithArgs(
    call: &mut Call,
    kernel: KernelHandle,
    queue: QueueHandle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    count: u32,
    args: *const ExpKernelArgProperties,
    out: *mut usize,
) -> Outcome {
    // SAFETY: the caller's promise; a call that succeeds has had valid arguments.
    unsafe {
        forward::urKernelGetSuggestedLocalWorkSizeWithArgs(call, kernel, queue, dimensions, offset, global, count, args, out)?;
        values::keep(kernel, ur_api::edge::args::slice(args, count as usize, "pArgs").unwrap_or(&[]));
    }
    Ok(())
}
