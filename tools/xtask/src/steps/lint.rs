//! `cargo xtask lint`: the checks that run no code.

use super::{Report, Run, Step};
use crate::fetch::python;
use crate::prerequisite::{FOR_LINT, require_all};
use crate::rigs::intel_cpu;
use crate::workspace::Workspace;
use anyhow::Result;
use std::process::Command;

const PYTHON_LINTERS: &str = "ruff==0.17.8\nmypy==2.5.0";

const STEPS: &[Step] = &[
    Step { name: "rustfmt", minutes: 5, run: rustfmt },
    Step { name: "clippy", minutes: 20, run: clippy },
    Step { name: "rustdoc", minutes: 20, run: rustdoc },
    Step { name: "ruff", minutes: 5, run: ruff },
    Step { name: "mypy", minutes: 10, run: mypy },
    Step { name: "generated", minutes: 5, run: generated },
    Step { name: "kernels", minutes: 5, run: kernels },
];

/// Runs every check, and returns whether all passed.
pub fn run(workspace: &Workspace) -> Result<bool> {
    require_all(FOR_LINT)?;
    Ok(Report::run_all(workspace, STEPS))
}

pub(super) fn rustfmt(run: &mut Run) -> Result<()> {
    run.check(&mut run.workspace.cargo(&["fmt", "--all", "--check"]))
}

pub(super) fn clippy(run: &mut Run) -> Result<()> {
    let arguments = ["clippy", "--workspace", "--all-targets", "--all-features"];
    run.check(run.workspace.cargo(&arguments).args(["--", "--deny", "warnings"]))
}

fn rustdoc(run: &mut Run) -> Result<()> {
    let mut doc = run.workspace.cargo(&["doc", "--workspace", "--no-deps"]);
    run.check(doc.env("RUSTDOCFLAGS", "--deny warnings"))
}

fn ruff(run: &mut Run) -> Result<()> {
    run.check(linter(run.workspace, "ruff")?.arg("check"))?;
    run.check(linter(run.workspace, "ruff")?.args(["format", "--check"]))
}

fn mypy(run: &mut Run) -> Result<()> {
    // The clients' environment has the packages that the code imports.
    run.check(linter(run.workspace, "mypy")?.arg("--python-executable").arg(intel_cpu::python()?))
}

pub(super) fn generated(run: &mut Run) -> Result<()> {
    run.check(Command::new(std::env::current_exe()?).args(["generate", "--check"]))
}

fn kernels(run: &mut Run) -> Result<()> {
    run.check(Command::new(std::env::current_exe()?).args(["kernels", "--check"]))
}

fn linter(workspace: &Workspace, name: &str) -> Result<Command> {
    let prefix = python::environment("linters", PYTHON_LINTERS)?;
    let mut linter = Command::new(prefix.join("bin").join(name));
    linter.current_dir(&workspace.root);
    Ok(linter)
}
