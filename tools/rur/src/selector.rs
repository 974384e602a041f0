//! Hands libsycl a selector that it reads as rur does.

use crate::launch::Variable;
use crate::{child, python, terminal};
use anyhow::{Context, Result, anyhow, ensure};
use rur::core::select::sycl::AllowList;
use rur::core::select::{self, Selection};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use ur_api::rank::Rank;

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
    let handed = list(&["rewrite-selector"], folders, drivers)?;
    Ok(vec![(SELECTOR, (&handed).into()), (select::REWRITTEN, format!("{handed}={normal}").into())])
}

/// Like [`variables`], but narrows the selection to the one device of this rank.
pub fn variables_of_rank(program: Option<&OsStr>, drivers: &[Variable]) -> Result<Vec<Variable>> {
    Selection::read().map_err(|error| anyhow!("{}", error.message()))?;
    let rank = Rank::of_this_process().context(
        "--device-per-rank finds no rank: put `rur run` after mpirun or srun, of Open MPI, MPICH or Slurm",
    )?;
    let both = list(&["device-of-rank", &rank.local.to_string()], sycl_folders(program), drivers)?;
    let (handed, _) =
        both.split_once('=').context("no device is selected; `rur doctor` says why")?;
    Ok(vec![(SELECTOR, handed.into()), (select::REWRITTEN, both.into())])
}

/// In a child, since a driver changes signal handlers and masks that the program would inherit.
fn list(command: &[&str], sycl_folders: Vec<PathBuf>, drivers: &[Variable]) -> Result<String> {
    let mut lister = child::command()?;
    lister.args(command).arg("--").args(sycl_folders).envs(drivers.iter().cloned());
    let output = child::finish(lister.stdout(Stdio::piped()))?;
    ensure!(
        output.status.success() && !output.stdout.is_empty(),
        "cannot list the devices for the selector ({}); `rur doctor` says why",
        output.status
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Whether the selector is set to nothing, which libsycl refuses and we take as unset.
pub fn is_blank() -> bool {
    let value = std::env::var_os(SELECTOR);
    value.is_some_and(|value| matches!(Selection::from_values(&value, "".as_ref()), Ok(None)))
}

pub fn print_rewritten(sycl_folders: &[OsString]) -> Result<ExitCode> {
    terminal::reserve_output()?;
    let selection = Selection::read()?.context("no selector is set")?;
    terminal::print(selection.rewritten(allow_list(sycl_folders).as_ref())?)?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_of_rank(rank: usize, sycl_folders: &[OsString]) -> Result<ExitCode> {
    terminal::reserve_output()?;
    let everything = Selection::from_values("*:*".as_ref(), "".as_ref())?;
    let selection = Selection::read()?.or(everything).context("`*:*` is a selector")?;
    let devices = selection.devices_for_ranks(allow_list(sycl_folders).as_ref())?;
    let device = devices.iter().cycle().nth(rank);
    terminal::print(device.map_or("none".into(), |it| format!("{}={}", it.sycl, it.own)))?;
    Ok(ExitCode::SUCCESS)
}

fn allow_list(sycl_folders: &[OsString]) -> Option<AllowList> {
    AllowList::find(&Vec::from_iter(sycl_folders.iter().map(PathBuf::from))).ok().flatten()
}
