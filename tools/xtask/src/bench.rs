//! `cargo xtask bench`

use crate::rigs::Rig;
use crate::workspace::Workspace;
use anyhow::Result;
use std::process::Command;

/// Builds the release workspace, and hands `arguments` to `rur-bench`.
pub fn run(workspace: &Workspace, arguments: &[String]) -> Result<bool> {
    // Intel's driver would make the suggestion itself.
    let on_pocl = arguments.first().is_some_and(|name| name == "local-size");
    let rig = if on_pocl { Rig::Pocl } else { Rig::IntelCpu }.fetch()?;
    if !workspace.release_build()?.status()?.success() {
        return Ok(false);
    }
    let mut bench = Command::new(workspace.release().join("rur-bench"));
    Ok(bench.args(arguments).envs(rig).status()?.success())
}
