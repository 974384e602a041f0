//! Commands that run the intel-cpu rig's SYCL clients on rur, the way a user does.

use crate::rigs::intel_cpu;
use crate::workspace::Workspace;
use anyhow::Result;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Variables that choose drivers or devices. Without them `rur run` has to find the driver itself.
const CHOICES: [&str; 7] = [
    "OCL_ICD_FILENAMES",
    "OCL_ICD_VENDORS",
    "OPENCL_VENDOR_PATH",
    "RUR_OPENCL_LIBRARY",
    "ONEAPI_DEVICE_SELECTOR",
    "SYCL_DEVICE_ALLOWLIST",
    "UR_ADAPTERS_FORCE_LOAD",
];

pub fn folder(workspace: &Workspace) -> PathBuf {
    workspace.root.join("conformance/clients")
}

/// `rur`, as in a shell where the clients' environment is active.
pub fn rur(workspace: &Workspace) -> Result<Command> {
    let mut rur = Command::new(workspace.release().join("rur"));
    for name in CHOICES {
        rur.env_remove(name);
    }
    rur.env("VIRTUAL_ENV", intel_cpu::prefix()?).current_dir(workspace.scratch()?);
    Ok(rur)
}

/// Turns the cache of built programs on, for a suite that another step runs without it.
/// The compiler takes most of dpnp's time.
pub fn kept_programs(workspace: &Workspace) -> Result<Vec<(&'static str, OsString)>> {
    let folder = workspace.in_corner("programs").scratch()?;
    Ok(vec![("RUR_CACHE", folder.into())])
}

/// `rur run -- python`
pub fn python(workspace: &Workspace) -> Result<Command> {
    python_in(workspace, &intel_cpu::prefix()?)
}

fn python_in(workspace: &Workspace, prefix: &Path) -> Result<Command> {
    let mut python = rur(workspace)?;
    python.args(["run", "--"]).arg(prefix.join("bin/python")).env("PYTHONPATH", folder(workspace));
    Ok(python)
}

/// pytest on an installed module's tests. It fails unless rur served them.
pub fn pytest(workspace: &Workspace, module: &str) -> Result<Command> {
    pytest_in(workspace, &intel_cpu::prefix()?, module)
}

/// The same in the Python environment at `prefix`.
pub fn pytest_in(workspace: &Workspace, prefix: &Path, module: &str) -> Result<Command> {
    let mut pytest = python_in(workspace, prefix)?;
    pytest.args(["-m", "pytest", "--pyargs", module, "-p", "served_by_rur"]);
    pytest.arg(format!("--rur-folder={}", workspace.release().display()));
    // A test that hangs prints its stack long before the step's time is up.
    pytest.args(["-q", "-p", "no:cacheprovider", "-o", "faulthandler_timeout=180"]);
    Ok(pytest)
}
