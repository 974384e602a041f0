//! The step that runs SYCL's Python clients on PoCL.

use super::Run;
use crate::clients;
use crate::rigs::Rig;
use anyhow::Result;
use std::process::Command;

const DPNP_PASSES: u64 = 209;
const DPCTL_PASSES: u64 = 1424;

pub fn clients(run: &mut Run) -> Result<()> {
    let file = clients::folder(run.workspace).join("test_dpnp_on_pocl.py");
    let mut dpnp = clients::pytest(run.workspace, &file.to_string_lossy())?;
    let outcome = run.tests(as_installed(&mut dpnp)?, DPNP_PASSES);
    let mut dpctl = clients::pytest(run.workspace, "dpctl")?;
    outcome.and(run.tests(as_installed(dpctl.args(["-k", "not test_cython_api"]))?, DPCTL_PASSES))
}

/// As for a user whose PoCL has an `.icd` file: the OpenCL loader is that of Intel's wheel, and
/// the variables only stand in for `/etc/OpenCL/vendors` and the home folder.
fn as_installed(client: &mut Command) -> Result<&mut Command> {
    let rig = Rig::Pocl.fetch()?.into_iter();
    let places = rig.filter(|(name, _)| ["OCL_ICD_VENDORS", "POCL_CACHE_DIR"].contains(name));
    Ok(client.envs(places).env_remove("POCL_WORK_GROUP_METHOD"))
}
