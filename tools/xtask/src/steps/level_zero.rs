//! The steps that prove the Level Zero bindings and our own Level Zero driver.

use super::Run;
use crate::clients;
use crate::rigs::{Rig, intel_cpu, level_zero};
use anyhow::Result;
use std::process::Command;

pub fn bindings(run: &mut Run) -> Result<()> {
    let summary = ze_spec::verify(&run.workspace.root, &level_zero::headers()?.join("level_zero"))?;
    println!("{summary}");
    Ok(())
}

pub fn driver(run: &mut Run) -> Result<()> {
    let arguments = ["test", "--release", "--package", "ze-soft", "--features", "rig"];
    let mut cargo = run.workspace.cargo(&arguments);
    run.tests(cargo.args(["--test", "driver"]).envs(Rig::ZeSoft.fetch()?), 1)
}

pub fn intels_adapters(run: &mut Run) -> Result<()> {
    let mut pytest = Command::new(intel_cpu::python()?);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", "test_intel_on_ze_soft.py"]);
    pytest.current_dir(clients::folder(run.workspace)).env_remove("LD_PRELOAD");
    pytest.envs(Rig::ZeSoft.fetch()?).env("ONEAPI_DEVICE_SELECTOR", "level_zero:*");
    // Intel's runtime keeps its caches until exit, so the checker's table would only be noise.
    pytest.env_remove("ZEL_ENABLE_BASIC_LEAK_CHECKER");
    ["0", "1"]
        .into_iter()
        .try_for_each(|v2| run.tests(pytest.env("SYCL_UR_USE_LEVEL_ZERO_V2", v2), 1))
}

/// `rur ls` and `rur doctor`. With the whole workspace's features, little is built again.
pub fn commands(run: &mut Run) -> Result<()> {
    [(Rig::ZeSoft, "level_zero::soft"), (Rig::ZeSim, "level_zero::simulated")]
        .into_iter()
        .try_for_each(|(rig, tests)| {
            let arguments = ["test", "--release", "--workspace", "--features", "rur-cli/rig"];
            let mut cargo = run.workspace.cargo(&arguments);
            run.tests(cargo.args(["--test", "devices", tests]).envs(rig.fetch()?), 1)
        })
}
