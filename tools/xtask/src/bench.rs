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
    let rig = match arguments.first().map(String::as_str) {
        // Intel's driver would make the suggestion itself.
        Some("local-size") => Rig::Pocl,
        Some("instructions") => Rig::ZeSoft,
        _ => Rig::IntelCpu,
    }
    .fetch()?;
    let mut bench = Command::new(workspace.release().join("rur-bench"));
    Ok(bench.args(arguments).envs(rig).status()?.success())
}
