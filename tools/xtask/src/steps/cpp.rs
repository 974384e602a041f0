//! The step that runs SYCL programs in C++ on both adapters.

use super::{LeftOut, Run};
use crate::clients;
use crate::prerequisite::MICROMAMBA;
use crate::rigs::{Rig, icpx, intel_cpu};
use anyhow::Result;
use std::process::Command;

const PASSES: u64 = 88;

pub fn clients(run: &mut Run) -> Result<()> {
    let prefix = icpx::prefix().map_err(|error| match MICROMAMBA.require() {
        Ok(()) => error,
        Err(why) => LeftOut(format!("the C++ clients and sycl-ls, since {why}")).into(),
    })?;
    let folder = clients::folder(run.workspace);
    let mut pytest = Command::new(intel_cpu::python()?);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", "test_cpp.py"]);
    pytest.env("RUR_TEST_PROGRAM", icpx::program(&folder.join("cpp"))?);
    pytest.env("RUR_TEST_ICPX", prefix).env("RUR_TEST_BUILD", run.workspace.release());
    pytest.current_dir(folder).env_remove("LD_PRELOAD");
    run.tests(pytest.envs(Rig::ZeSoft.fetch()?), PASSES)
}
