//! The step for the tests of the SPIR-V translator that need a driver, the wheels or a compiler.

use super::Run;
use crate::prerequisite::CLANG;
use crate::rigs::Rig;
use anyhow::Result;

pub fn proofs(run: &mut Run) -> Result<()> {
    CLANG.require()?;
    let mut cargo = run.workspace.cargo(&["test", "--release", "--workspace"]);
    cargo.args(["--test", "wheels", "--test", "differential", "--", "--ignored"]);
    run.tests(cargo.envs(Rig::IntelCpu.fetch()?), 19)
}
