//! The steps that run the manual's examples, on the installed wheel.

use super::Run;
use super::packages::MPICH;
use crate::dist;
use crate::fetch::conda;
use crate::prerequisite::{CMAKE, MAKE, PKG_CONFIG, require_all};
use crate::rigs::{Rig, icpx};
use anyhow::Result;
use std::process::Command;

pub fn examples(run: &mut Run) -> Result<()> {
    let mut pytest = pytest(run)?;
    run.tests(&mut pytest, 18)
}

/// Also those that download, build or measure.
pub fn slow_examples(run: &mut Run) -> Result<()> {
    let mut pytest = pytest(run)?;
    run.tests(pytest.env("RUR_TEST_SLOW", "1"), 19)
}

fn pytest(run: &mut Run) -> Result<Command> {
    require_all(&[CMAKE, MAKE, PKG_CONFIG])?;
    let packages = run.workspace.scratch()?.join("dist");
    run.check(&mut dist::pack(run.workspace, &packages)?)?;
    let mut pytest = dist::pytest(run.workspace, &packages, "test_manual.py")?;
    pytest.env("RUR_TEST_BUILD", run.workspace.release()).env("RUR_TEST_ICPX", icpx::prefix()?);
    pytest.env("RUR_TEST_MPI", conda::environment(MPICH.0, &[MPICH.1])?);
    pytest.arg("--durations=5").envs(Rig::IntelCpu.fetch()?);
    Ok(pytest)
}
