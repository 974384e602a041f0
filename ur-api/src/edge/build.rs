//! Builds, compiles and links: for all devices of a program, or for chosen ones.
//!
//! libsycl chooses devices for every program, so a context of several cards compiles a kernel only
//! for those that run it. If one chosen device rejects the program, the call fails with its log.
//! Choosing a sub-device builds for its whole device. A launch on a device that was not chosen
//! fails with `INVALID_PROGRAM_EXECUTABLE`.
//!
//! A later build for another device leaves the first usable. OpenCL refuses it while the program
//! has kernels, and on Level Zero only new kernels run there.
//!
//! `ALLOW_UNRESOLVED_SYMBOLS` is for Level Zero only. `urKernelCreate` then fails with
//! `PROGRAM_UNLINKED` until `urProgramDynamicLinkExp` has found the symbols. A program keeps the
//! code that it calls, so the others may be released.

#![deny(unsafe_code)]

use super::outputs::Out;
use crate::adapter::{Adapter, DynamicLinker, LinkFailure, Program};
use crate::sys::{ExpProgramFlags, ProgramHandle};
use crate::{Error, Object, Result, ensure};
use std::ffi::CStr;

fn linker<A: Adapter>() -> Result<&'static dyn DynamicLinker<A>> {
    A::LINKER.ok_or(Error::unsupported("without dynamic linking, no symbol can stay unresolved"))
}

/// Returns the linker if symbols may stay unresolved.
fn check_choice<A: Adapter>(
    devices: &[&Object<A::Device>],
    flags: ExpProgramFlags,
) -> Result<Option<&'static dyn DynamicLinker<A>>> {
    ensure!(!devices.is_empty(), INVALID_SIZE, "numDevices is zero");
    flags.contains(ExpProgramFlags::ALLOW_UNRESOLVED_SYMBOLS).then(linker).transpose()
}

pub fn program_build<A: Adapter>(
    _: &Object<A::Context>,
    program: &Object<A::Program>,
    options: Option<&CStr>,
) -> Result<()> {
    program.build(&[], options.unwrap_or_default())
}

pub fn program_build_exp<A: Adapter>(
    program: &Object<A::Program>,
    devices: &[&Object<A::Device>],
    flags: ExpProgramFlags,
    options: Option<&CStr>,
) -> Result<()> {
    match check_choice::<A>(devices, flags)? {
        Some(linker) => linker.build(program, devices, options.unwrap_or_default()),
        None => program.build(devices, options.unwrap_or_default()),
    }
}

pub fn program_compile<A: Adapter>(
    _: &Object<A::Context>,
    program: &Object<A::Program>,
    options: Option<&CStr>,
) -> Result<()> {
    program.compile(&[], options.unwrap_or_default())
}

/// A compiled object may have unresolved symbols, whatever the flags say.
pub fn program_compile_exp<A: Adapter>(
    program: &Object<A::Program>,
    devices: &[&Object<A::Device>],
    _: ExpProgramFlags,
    options: Option<&CStr>,
) -> Result<()> {
    check_choice::<A>(devices, ExpProgramFlags::empty())?;
    program.compile(devices, options.unwrap_or_default())
}

pub fn program_link<A: Adapter>(
    context: &Object<A::Context>,
    programs: &[&Object<A::Program>],
    options: Option<&CStr>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    link::<A>(None, context, &[], programs, options, out)
}

pub fn program_link_exp<A: Adapter>(
    context: &Object<A::Context>,
    devices: &[&Object<A::Device>],
    flags: ExpProgramFlags,
    programs: &[&Object<A::Program>],
    options: Option<&CStr>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    match check_choice::<A>(devices, flags) {
        Ok(linker) => link::<A>(linker, context, devices, programs, options, out),
        Err(error) => out.set(ProgramHandle::NULL).and(Err(error)),
    }
}

pub fn program_dynamic_link_exp<A: Adapter>(
    context: &Object<A::Context>,
    programs: &[&Object<A::Program>],
) -> Result<()> {
    ensure!(!programs.is_empty(), INVALID_SIZE, "there is nothing to link: count is zero");
    linker::<A>()?.resolve(context, programs)
}

fn link<A: Adapter>(
    linker: Option<&dyn DynamicLinker<A>>,
    context: &Object<A::Context>,
    devices: &[&Object<A::Device>],
    programs: &[&Object<A::Program>],
    options: Option<&CStr>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    ensure!(!programs.is_empty(), INVALID_SIZE, "there is nothing to link: count is zero");
    let options = options.unwrap_or_default();
    let linked = match linker {
        Some(linker) => linker.link(context, devices, programs, options),
        None => A::Program::link(context, devices, programs, options),
    };
    match linked {
        Ok(program) => out.give(program),
        Err(LinkFailure { error, program: Some(program) }) => out.give(program).and(Err(error)),
        Err(LinkFailure { error, program: None }) => out.set(ProgramHandle::NULL).and(Err(error)),
    }
}
