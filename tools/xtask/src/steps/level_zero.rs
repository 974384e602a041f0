//! The steps that prove the Level Zero bindings and our own Level Zero driver.

use super::Run;
use super::level_zero_adapter::on_ze_soft;
use crate::clients;
use crate::rigs::{Rig, intel_cpu, level_zero};
use anyhow::{Context, Result};
use std::process::Command;

const CHIPS: [&str; 5] =
    ["tiles=1", "profile=a770-25.13", "profile=a770-26.14", "profile=b580", "profile=lnl"];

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
    let builds = run.workspace.scratch()?;
    for chip in CHIPS {
        let settings = format!("{chip};keep_builds={}", builds.display());
        on_ze_soft(run, &mut pytest, &settings)?;
        // Intel's runtime keeps its caches until exit, so the checker's table would only be noise.
        pytest.env_remove("ZEL_ENABLE_BASIC_LEAK_CHECKER");
        for v2 in ["0", "1"] {
            run.tests(pytest.env("SYCL_UR_USE_LEVEL_ZERO_V2", v2), 10).context(chip)?;
        }
    }
    Ok(())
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
