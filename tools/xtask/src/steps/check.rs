//! `cargo xtask check`: the lints and the tests that need no driver and no download.

use super::{Report, Run, Step, lint};
use crate::workspace::Workspace;
use anyhow::Result;

const STEPS: &[Step] = &[
    Step { name: "rustfmt", minutes: 5, run: lint::rustfmt },
    Step { name: "generated", minutes: 5, run: lint::generated },
    Step { name: "clippy", minutes: 20, run: lint::clippy },
    Step { name: "tests", minutes: 20, run: tests },
];

/// The integration tests that open no driver.
const WITHOUT_RIG: &[&str] = &[
    "manual",
    "prerequisites",
    "launch",
    "report",
    "diagnosis",
    "seeded",
    "interface",
    "refusals",
];

/// Runs every check, and returns whether all passed.
pub fn run(workspace: &Workspace) -> bool {
    Report::run_all(workspace, STEPS)
}

fn tests(run: &mut Run) -> Result<()> {
    let mut cargo = run.workspace.cargo(&["test", "--workspace", "--no-fail-fast", "--quiet"]);
    cargo.args(["--lib", "--bins"]).args(WITHOUT_RIG.iter().flat_map(|name| ["--test", name]));
    // These are the only unit tests that call a driver.
    run.tests(cargo.args(["--", "--skip", "quirks::tests::"]), 1)
}
