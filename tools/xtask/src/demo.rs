//! `cargo xtask demo`: from nothing to a SYCL computation on rur.

use crate::clients;
use crate::prerequisite::{FOR_DEMO, require_all};
use crate::rigs::intel_cpu;
use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::process::Command;

pub fn run(workspace: &Workspace) -> Result<()> {
    require_all(FOR_DEMO)?;
    println!("==> Fetching a CPU OpenCL driver and a SYCL client (2.7 GB on disk, once)");
    let python = intel_cpu::python()?;
    show("Building rur", &mut workspace.release_build()?)?;
    show("rur ls", clients::rur(workspace)?.arg("ls"))?;
    let script = clients::folder(workspace).join("demo.py");
    let mut computation = clients::python(workspace)?;
    show("rur run -- python demo.py", computation.arg(script).arg(workspace.release()))?;
    let rur = workspace.release().join("rur");
    let quote =
        |path: &std::path::Path| shlex::try_quote(&path.to_string_lossy()).map(String::from);
    println!("\nTo run a program of your own:\n  {} run -- {} FILE", quote(&rur)?, quote(&python)?);
    Ok(())
}

fn show(title: &str, command: &mut Command) -> Result<()> {
    println!("\n==> {title}");
    let status = command.status();
    let status = status.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(status.success(), "\"{title}\" failed ({status})");
    Ok(())
}
