//! `rur run` and `rur env`: the same variables, given to a program or printed for a shell.

use crate::release::Expected;
use crate::{drivers, layers, preload, release, selector, signals, terminal, translation, verdict};
use anyhow::{Result, bail};
use rur::core::release::FORCE_LOAD;
use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

/// An environment variable's name and value.
pub type Variable = (&'static str, OsString);

const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// What to do to the environment.
#[derive(Default)]
pub struct Changes {
    pub set: Vec<Variable>,
    pub unset: Vec<&'static str>,
}

/// Replaces this process with `program`, unless it has to stay for the verdict.
pub fn run(
    layers: &layers::Options,
    abi: &release::Options,
    device_per_rank: bool,
    program: &OsStr,
    arguments: &[OsString],
) -> Result<ExitCode> {
    let changes = changes(layers, abi, device_per_rank, Some(program))?;
    let mut command = Command::new(program);
    for name in changes.unset {
        command.env_remove(name);
    }
    signals::pass_on(&mut command);
    command.args(arguments).envs(changes.set);
    let ended =
        if verdict::is_wanted() { verdict::run(&mut command)? } else { Err(command.exec()) };
    let error = match ended {
        Ok(status) => return Ok(status),
        Err(error) => error,
    };
    terminal::note(&format!("cannot run {program:?}: {error}"));
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE }))
}

pub fn print_exports(abi: &release::Options) -> Result<ExitCode> {
    let changes = changes(&layers::Options::default(), abi, false, None)?;
    let mut script = Vec::new();
    for name in changes.unset {
        writeln!(script, "unset {name}")?;
    }
    for (name, value) in changes.set {
        write!(script, "export {name}=")?;
        script.extend_from_slice(&shlex::bytes::try_quote(value.as_bytes())?);
        script.push(b'\n');
    }
    terminal::print(script)?;
    Ok(ExitCode::SUCCESS)
}

/// They are the same for every release, since a script may start programs of any.
fn changes(
    layers: &layers::Options,
    abi: &release::Options,
    device_per_rank: bool,
    program: Option<&OsStr>,
) -> Result<Changes> {
    let mut changes = Changes::default();
    let release = match abi.expected(program)? {
        Expected::Supported(release) => Some(release),
        Expected::Unsupported { refusal, .. } if layers.are_any() || device_per_rank => {
            bail!("{refusal}")
        }
        Expected::Unsupported { refusal, is_built_in: true } => {
            terminal::note(&format!("{refusal}, so the program runs on its own runtime"));
            changes.unset.extend(preload::names_own_adapters().then_some(FORCE_LOAD));
            return Ok(changes);
        }
        _ => None,
    };
    changes.set.extend(preload::variables(release)?);
    changes.set.extend(abi.variable());
    changes.unset.extend(selector::is_blank().then_some(selector::SELECTOR));
    let mut drivers = Vec::from_iter(drivers::variable(program));
    drivers.extend(translation::variable(program, &drivers)?);
    let choose = if device_per_rank { selector::variables_of_rank } else { selector::variables };
    changes.set.extend(choose(program, &drivers)?);
    changes.set.extend(drivers);
    // Last, since it empties the trace.
    layers.apply(&mut changes)?;
    Ok(changes)
}
