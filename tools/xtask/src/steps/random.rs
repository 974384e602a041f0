//! Random valid programs: a few seeds as a step of the tests, and many as `cargo xtask soak`.

use super::Run;
use crate::rigs::Rig;
use crate::workspace::Workspace;
use anyhow::{Result, ensure};
use std::process::Command;

const RIGS: [(Rig, &str); 3] =
    [(Rig::IntelCpu, "opencl:*"), (Rig::Pocl, "opencl:*"), (Rig::ZeSoft, "level_zero:*")];
/// With the pool on, and the next as many with it off. Each takes about a second.
const SEEDS: u64 = 6;

fn tester(workspace: &Workspace, (rig, devices): (Rig, &str)) -> Result<Command> {
    let mut tester = Command::new(workspace.release().join("rur-random"));
    tester.arg("--loader").arg(workspace.release().join("libur_loader.so"));
    tester.envs(rig.fetch()?).env("ONEAPI_DEVICE_SELECTOR", devices).env_remove("LD_PRELOAD");
    Ok(tester)
}

pub(super) fn briefly(run: &mut Run) -> Result<()> {
    let mut outcome = Ok(());
    for rig in RIGS {
        for (pool, first) in [("on", 1), ("off", 1 + SEEDS)] {
            let mut tester = tester(run.workspace, rig)?;
            tester.args([format!("--seed={first}"), format!("--count={SEEDS}")]);
            outcome = outcome.and(run.tests(tester.env("RUR_USM_POOL", pool), SEEDS));
        }
    }
    outcome
}

/// Returns whether no seed failed on any rig.
pub fn soak(workspace: &Workspace, seed: u32, seconds: u64) -> Result<bool> {
    ensure!(workspace.release_build()?.status()?.success(), "the build failed");
    let mut passed = true;
    for rig in RIGS {
        println!("\n==> {} for {seconds} s", rig.0.name()?);
        let options = [format!("--seed={seed}"), format!("--seconds={seconds}")];
        passed &= tester(workspace, rig)?.args(options).status()?.success();
    }
    Ok(passed)
}
