//! The making of programs and kernels, which the checks inside kernels repeat.

use super::creation::link;
use crate::call::{Call, Outcome};
use crate::forward;
use crate::kernels::{programs, values};
use std::ffi::{CStr, c_char, c_void};
use std::slice::from_raw_parts;
use ur_api::sys::*;

/// # Safety
/// `options` must be null or a C string.
unsafe fn text<'a>(options: *const c_char) -> &'a CStr {
    // SAFETY: the caller's promise.
    if options.is_null() { c"" } else { unsafe { CStr::from_ptr(options) } }
}

/// Each function forwards its call, and then notes what has succeeded.
macro_rules! noted {
    ($call:ident; $($name:ident($($param:ident: $ty:ty),*) $(by $wrap:ident($out:ident))? => $note:expr;)*) => {$(
        pub unsafe fn $name($call: &mut Call, $($param: $ty),*) -> Outcome {
            // SAFETY: the caller's promise; a call that succeeds has had valid lists, and has
            // written its output.
            unsafe {
                let forward = |$call: &mut Call| forward::$name($call, $($param),*);
                $(let forward = |$call: &mut Call| $wrap($call, $out, forward);)?
                forward($call)?;
                if $call.settings.checks_kernels {
                    $note;
                }
            }
            Ok(())
        }
    )*};
}

noted! { call;
    urProgramCreateWithIL(
        context: ContextHandle, il: *const c_void, length: usize, more: *const ProgramProperties,
        out: *mut ProgramHandle
    ) => match from_raw_parts(il.cast(), length) {
        spirv if ur_api::spirv::is_module(spirv) => programs::created((*out).0.addr(), spirv),
        _ => {}
    };
    urProgramSetSpecializationConstants(program: ProgramHandle, count: u32, all: *const SpecializationConstantInfo)
        => for it in from_raw_parts(all, count as usize) {
            programs::specialized(program.0.addr(), it.id, from_raw_parts(it.pValue.cast(), it.size));
        };
    urProgramBuild(context: ContextHandle, program: ProgramHandle, options: *const c_char)
        => programs::built(program.0.addr(), text(options));
    urProgramCompile(context: ContextHandle, program: ProgramHandle, options: *const c_char)
        => programs::built(program.0.addr(), text(options));
    urProgramBuildExp(
        program: ProgramHandle, count: u32, devices: *mut DeviceHandle, flags: ExpProgramFlags, options: *const c_char
    ) => programs::built(program.0.addr(), text(options));
    urProgramCompileExp(
        program: ProgramHandle, count: u32, devices: *mut DeviceHandle, flags: ExpProgramFlags, options: *const c_char
    ) => programs::built(program.0.addr(), text(options));
    urProgramLink(
        context: ContextHandle, count: u32, inputs: *const ProgramHandle, options: *const c_char, out: *mut ProgramHandle
    ) by link(out) => linked(*out, from_raw_parts(inputs, count as usize), text(options));
    urProgramLinkExp(
        context: ContextHandle, device_count: u32, devices: *mut DeviceHandle, flags: ExpProgramFlags, count: u32,
        inputs: *const ProgramHandle, options: *const c_char, out: *mut ProgramHandle
    ) by link(out) => linked(*out, from_raw_parts(inputs, count as usize), text(options));
    urKernelCreate(program: ProgramHandle, name: *const c_char, out: *mut KernelHandle)
        => values::created(*out, program, text(name));
}

fn linked(program: ProgramHandle, inputs: &[ProgramHandle], options: &CStr) {
    programs::linked(program.0.addr(), inputs.iter().map(|it| it.0.addr()), options);
}
