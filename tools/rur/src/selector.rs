//! Hands libsycl a selector that it reads as rur does.

use crate::launch::Variable;
use crate::{child, python, terminal};
use anyhow::{Context, Result, anyhow, ensure};
use rur::core::select::sycl::AllowList;
use rur::core::select::{self, Selection};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

pub const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";

/// Where the libsycl of `program` may be.
pub fn sycl_folders(program: Option<&OsStr>) -> Vec<PathBuf> {
    let searched = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let environments = python::prefixes(program).into_iter().map(|prefix| prefix.join("lib"));
    std::env::split_paths(&searched).chain(environments).collect()
}

/// Checks both selector variables, and returns what to set. `drivers` are the variables that
/// lead the program to its drivers.
pub fn variables(program: Option<&OsStr>, drivers: &[Variable]) -> Result<Vec<Variable>> {
    // The program gives the warnings, so they come once.
    let selection = Selection::read().map_err(|error| anyhow!("{}", error.message()))?;
    let Some(selection) = selection.filter(|it| it.variable == select::Variable::Selector) else {
        return Ok(Vec::new());
    };
    let (normal, folders) = (selection.normal_form(), sycl_folders(program));
    // libsycl reports an allow list that cannot be read.
    if !selection.needs_rewriting(matches!(AllowList::find(&folders), Ok(Some(_)))) {
        return Ok(vec![(SELECTOR, normal.into())]);
    }
    // In a child, since a driver changes signal handlers and masks that the program would inherit.
    let mut lister = child::command()?;
    lister.arg("rewrite-selector").arg("--").args(folders).envs(drivers.iter().cloned());
    let output = child::finish(lister.stdout(Stdio::piped()))?;
    let handed = String::from_utf8_lossy(&output.stdout);
    ensure!(
        output.status.success() && !handed.is_empty(),
        "cannot list the devices for the selector ({}); `rur doctor` says why",
        output.status
    );
    Ok(vec![
        (SELECTOR, handed.as_ref().into()),
        (select::REWRITTEN, format!("{handed}={normal}").into()),
    ])
}

/// Whether the selector is set to nothing, which libsycl refuses and we take as unset.
pub fn is_blank() -> bool {
    let value = std::env::var_os(SELECTOR);
    value.is_some_and(|value| matches!(Selection::from_values(&value, "".as_ref()), Ok(None)))
}

pub fn print_rewritten(sycl_folders: &[OsString]) -> Result<ExitCode> {
    terminal::reserve_output()?;
    let sycl_folders: Vec<_> = sycl_folders.iter().map(PathBuf::from).collect();
    let selection = Selection::read()?.context("no selector is set")?;
    let allow_list = AllowList::find(&sycl_folders).ok().flatten();
    terminal::print(selection.rewritten(allow_list.as_ref())?)?;
    Ok(ExitCode::SUCCESS)
}
