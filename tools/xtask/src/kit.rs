//! `cargo xtask kit`: the checks of a GPU, packed for a machine with no network. See `tools/kit`.

use crate::clients;
use crate::prerequisite::{PIP, PYTHON};
use crate::rigs::{icpx, intel_cpu, releases};
use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::process::Command;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Builds rur, and packs it with dpctl, dpnp, oneMKL and their tests into target/kit
    Pack {
        /// The version of Python on the machine with the GPU
        #[arg(long, value_name = "VERSION", default_value = "3.12")]
        python: String,
        /// Leaves out the C++ programs and the benchmark, whose compiler is a download of 3.4 GB
        #[arg(long)]
        no_cpp: bool,
    },
    /// Runs the kit on this machine's GPU, as `python3 run.py` does in a copy of it
    Run {
        /// The stages and options of run.py
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

/// Returns whether the action succeeded.
pub fn run(workspace: &Workspace, action: Action) -> Result<bool> {
    PYTHON.require()?;
    let kit = workspace.release().with_file_name("kit");
    let mut command = Command::new("python3");
    match action {
        Action::Pack { python, no_cpp } => {
            PIP.require()?;
            ensure!(workspace.release_build()?.status()?.success(), "the build failed");
            command.arg(workspace.root.join("tools/kit/pack.py")).arg(kit);
            command.args(["--python", &python, "--build"]).arg(workspace.release());
            command.arg("--dpctl").args(releases::V2025_3.runtime_pins());
            command
                .arg("--dpnp")
                .args(intel_cpu::REQUIREMENTS.lines().filter(|it| !it.starts_with('#')));
            if !no_cpp {
                command.arg("--cpp").arg(icpx::program(&clients::folder(workspace).join("cpp"))?);
                command.arg(icpx::prefix()?.join("lib/libstdc++.so.6"));
                let sources = clients::folder(workspace).join("kernel_checks");
                let built = icpx::mistakes(&sources)?;
                command.args(["kernel-mistakes", "kernel-mistakes-g"].map(|it| built.join(it)));
                command.args(["test_kernel_checks.py", "bounds.hpp"].map(|it| sources.join(it)));
                command.arg("--bench").arg(crate::gpu_bench::build(workspace)?);
            }
        }
        Action::Run { arguments } => {
            let script = kit.join("run.py");
            ensure!(
                script.is_file(),
                "there is no kit in {kit:?}: run `cargo xtask kit pack` first"
            );
            command.arg(script).args(arguments);
        }
    }
    Ok(command.status().context("cannot start python3")?.success())
}
