//! `cargo xtask bench`

use crate::rigs::Rig;
use crate::workspace::Workspace;
use anyhow::Result;
use std::process::Command;

/// Builds the release workspace, and hands `arguments` to `rur-bench`.
pub fn run(workspace: &Workspace, arguments: &[String]) -> Result<bool> {
    if !workspace.release_build()?.status()?.success() {
        return Ok(false);
    }
    let mut bench = Command::new(workspace.release().join("rur-bench"));
    let rig = match arguments.first().map(String::as_str) {
        Some("gpu") => return crate::gpu_bench::run(workspace, &arguments[1..]),
        // It is for the machine's own driver.
        Some("driver") => return Ok(bench.args(arguments).status()?.success()),
        // Intel's driver would make the suggestion itself.
        Some("local-size") => Rig::Pocl,
        _ => Rig::IntelCpu,
    }
    .fetch()?;
    Ok(bench.args(arguments).envs(rig).status()?.success())
}
