//! The step that runs SYCL programs in C++ on both adapters.

use super::{LeftOut, Run};
use crate::clients;
use crate::prerequisite::MICROMAMBA;
use crate::rigs::{Rig, icpx, intel_cpu};
use anyhow::Result;
use std::process::Command;

const PASSES: u64 = 127;

pub fn clients(run: &mut Run) -> Result<()> {
    let prefix = icpx::prefix().map_err(|error| match MICROMAMBA.require() {
        Ok(()) => error,
        Err(why) => LeftOut(format!("the C++ clients and sycl-ls, since {why}")).into(),
    })?;
    let folder = clients::folder(run.workspace);
    let program = icpx::program(&folder.join("cpp"))?;
    let mut outcome = Ok(());
    for (file, rig, passes) in [
        ("test_cpp.py", Rig::ZeSoft, PASSES),
        ("test_graphs_on_pocl.py", Rig::Pocl, 2),
        ("test_lifetimes.py", Rig::ZeSoft, 16),
        ("test_lifetimes.py", Rig::Pocl, 8),
    ] {
        let mut pytest = Command::new(intel_cpu::python()?);
        pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", file]);
        pytest.env("RUR_TEST_PROGRAM", &program);
        pytest.env("RUR_TEST_ICPX", &prefix).env("RUR_TEST_BUILD", run.workspace.release());
        pytest.current_dir(&folder).env_remove("LD_PRELOAD");
        outcome = outcome.and(run.tests(pytest.envs(rig.fetch()?), passes));
    }
    outcome
}
