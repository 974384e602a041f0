//! The steps that prove what `docs/behaviour.md` promises about failures, exit, fork and threads.

use super::Run;
use crate::clients;
use crate::prerequisite::VALGRIND;
use crate::rigs::Rig;
use anyhow::Result;
use std::process::Command;

/// How many tests each rig runs. `ze-soft` has the two test drivers and Intel's CPU driver.
const PASSES: [(Rig, u64); 2] = [(Rig::ZeSoft, 41), (Rig::Pocl, 8)];

pub fn abi(run: &mut Run) -> Result<()> {
    VALGRIND.require()?;
    let mut outcome = Ok(());
    for (rig, passes) in PASSES {
        let mut tests = Command::new(run.workspace.release().join("rur-faults"));
        outcome = outcome.and(run.tests(tests.envs(rig.fetch()?), passes));
    }
    outcome
}

pub fn dpnp(run: &mut Run) -> Result<()> {
    let mut outcome = Ok(());
    for devices in ["opencl:cpu", "level_zero:*"] {
        let mut pytest = clients::python(run.workspace)?;
        pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", "test_endings.py"]);
        pytest.current_dir(clients::folder(run.workspace)).envs(Rig::ZeSoft.fetch()?);
        // The checker would print what these programs leave on purpose.
        pytest.env("ONEAPI_DEVICE_SELECTOR", devices).env_remove("ZEL_ENABLE_BASIC_LEAK_CHECKER");
        outcome = outcome.and(run.tests(&mut pytest, 2));
    }
    outcome
}
