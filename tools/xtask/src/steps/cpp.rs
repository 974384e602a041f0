//! The steps that run SYCL programs in C++.

use super::{LeftOut, Run, level_zero_clients, packages};
use crate::clients;
use crate::prerequisite::MICROMAMBA;
use crate::rigs::{Rig, icpx, intel_cpu};
use anyhow::Result;
use std::process::Command;

const PASSES: u64 = 139;
const REPORT_PASSES: u64 = 22;

pub fn clients(run: &mut Run) -> Result<()> {
    let mut outcome = Ok(());
    for (file, rig, passes) in [
        ("test_cpp.py", Rig::ZeSoft, PASSES),
        ("test_intel_tools.py", Rig::IntelCpu, 2),
        ("test_graphs_on_pocl.py", Rig::Pocl, 3),
        ("test_lifetimes.py", Rig::ZeSoft, 16),
        ("test_lifetimes.py", Rig::Pocl, 8),
    ] {
        let mut pytest = pytest(run, file, rig)?;
        outcome = outcome.and(run.tests(&mut pytest, passes));
    }
    outcome
}

/// Compares rur's driver calls with those of Intel's adapter, on each profile of ze-soft.
pub fn driver_calls(run: &mut Run) -> Result<()> {
    let mut pytest = pytest(run, "driver_calls", Rig::ZeSoft)?;
    pytest.env("RUR_TEST_KEPT_BUILDS", level_zero_clients::kept_builds(run.workspace)?);
    run.tests(pytest.env("RUR_TEST_LISTINGS", run.workspace.scratch()?), 1)
}

/// The checks inside kernels, on both adapters and through the translator.
pub fn kernel_checks(run: &mut Run) -> Result<()> {
    let mut pytest = pytest(run, "kernel_checks", Rig::ZeSoft)?;
    let programs = icpx::mistakes(&clients::folder(run.workspace).join("kernel_checks"))?;
    run.tests(pytest.env("RUR_TEST_MISTAKES", programs), 141)
}

/// Programs with a fault that `rur report` must name, and its page in a browser.
pub fn report(run: &mut Run) -> Result<()> {
    let mut pytest = pytest_with(run, "report", "report/program", Rig::ZeSoft)?;
    run.tests(pytest.env("RUR_TEST_MPIS", packages::mpis()?), REPORT_PASSES)
}

fn pytest(run: &Run, tests: &str, rig: Rig) -> Result<Command> {
    pytest_with(run, tests, "cpp", rig)
}

fn pytest_with(run: &Run, tests: &str, sources: &str, rig: Rig) -> Result<Command> {
    let prefix = icpx::prefix().map_err(|error| match MICROMAMBA.require() {
        Ok(()) => error,
        Err(why) => LeftOut(format!("the C++ clients and sycl-ls, since {why}")).into(),
    })?;
    let folder = clients::folder(run.workspace);
    let mut pytest = Command::new(intel_cpu::python()?);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", tests]);
    pytest.env("RUR_TEST_PROGRAM", icpx::program(&folder.join(sources))?);
    pytest.env("RUR_TEST_ICPX", &prefix).env("RUR_TEST_BUILD", run.workspace.release());
    pytest.current_dir(&folder).env_remove("LD_PRELOAD").envs(rig.fetch()?);
    Ok(pytest)
}
