//! Builds, compiles and links: for all devices of a program, or for chosen ones.

#![deny(unsafe_code)]

use super::outputs::Out;
use crate::adapter::{Adapter, LinkFailure, Program};
use crate::sys::{ExpProgramFlags, ProgramHandle};
use crate::{Error, Object, Result, ensure};
use std::ffi::CStr;

fn check_choice<D>(devices: &[D], flags: ExpProgramFlags) -> Result<()> {
    ensure!(!devices.is_empty(), INVALID_SIZE, "numDevices is zero");
    match flags.contains(ExpProgramFlags::ALLOW_UNRESOLVED_SYMBOLS) {
        true => Err(Error::unsupported("without dynamic linking, no symbol can stay unresolved")),
        false => Ok(()),
    }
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
    check_choice(devices, flags)?;
    program.build(devices, options.unwrap_or_default())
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
    check_choice(devices, ExpProgramFlags::empty())?;
    program.compile(devices, options.unwrap_or_default())
}

pub fn program_link<A: Adapter>(
    context: &Object<A::Context>,
    programs: &[&Object<A::Program>],
    options: Option<&CStr>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    link::<A>(context, &[], programs, options, out)
}

pub fn program_link_exp<A: Adapter>(
    context: &Object<A::Context>,
    devices: &[&Object<A::Device>],
    flags: ExpProgramFlags,
    programs: &[&Object<A::Program>],
    options: Option<&CStr>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    match check_choice(devices, flags) {
        Ok(()) => link::<A>(context, devices, programs, options, out),
        Err(error) => out.set(ProgramHandle::NULL).and(Err(error)),
    }
}

fn link<A: Adapter>(
    context: &Object<A::Context>,
    devices: &[&Object<A::Device>],
    programs: &[&Object<A::Program>],
    options: Option<&CStr>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    ensure!(!programs.is_empty(), INVALID_SIZE, "there is nothing to link: count is zero");
    match A::Program::link(context, devices, programs, options.unwrap_or_default()) {
        Ok(program) => out.give(program),
        Err(LinkFailure { error, program: Some(program) }) => out.give(program).and(Err(error)),
        Err(LinkFailure { error, program: None }) => out.set(ProgramHandle::NULL).and(Err(error)),
    }
}
