//! `rur run` and `rur env`: the same variables, given to a program or printed for a shell.

use crate::{layers, preload, selector, signals, terminal, wheel_driver};
use anyhow::Result;
use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// An environment variable's name and value.
pub type Variable = (&'static str, OsString);

const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// Replaces this process with `program`, and so returns only if that fails.
pub fn run(layers: &layers::Options, program: &OsStr, arguments: &[OsString]) -> Result<ExitCode> {
    let mut command = Command::new(program);
    if selector::is_blank() {
        command.env_remove(selector::SELECTOR);
    }
    signals::pass_on(&mut command);
    let error =
        command.args(arguments).envs(variables(Some(program))?).envs(layers.variables()).exec();
    terminal::note(&format!("cannot run {program:?}: {error}"));
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE }))
}

pub fn print_exports() -> Result<ExitCode> {
    let mut script = Vec::new();
    if selector::is_blank() {
        writeln!(script, "unset {}", selector::SELECTOR)?;
    }
    for (name, value) in variables(None)? {
        write!(script, "export {name}=")?;
        script.extend_from_slice(&shlex::bytes::try_quote(value.as_bytes())?);
        script.push(b'\n');
    }
    terminal::print(script)?;
    Ok(ExitCode::SUCCESS)
}

fn variables(program: Option<&OsStr>) -> Result<Vec<Variable>> {
    let mut variables = preload::variables()?;
    let drivers = Vec::from_iter(wheel_driver::variable(program));
    variables.extend(selector::variables(program, &drivers)?);
    variables.extend(drivers);
    Ok(variables)
}
