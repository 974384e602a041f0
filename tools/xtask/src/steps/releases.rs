//! The steps for the oneAPI releases other than the core's.

use super::{Run, level_zero_clients};
use crate::clients;
use crate::rigs::releases::{self, Release};
use crate::rigs::{Rig, intel_cpu};
use anyhow::{Context, Result};
use std::process::Command;

/// dpctl 0.21 also has the array library that later went to dpnp. Its tests compile kernels for
/// hours, so one file stands for them. A relative pattern would not match.
const OF_DPCTL_0_21: [&str; 3] = [
    "--ignore-glob=/*/elementwise",
    "--ignore-glob=/*/test_usm_ndarray_*",
    "--ignore-glob=/*/test_tensor_[!t]*",
];

/// Each release, dpctl's further arguments, and how many tests pass on OpenCL and on Level Zero.
const SUITES: [(Release, &[&str], [u64; 2]); 3] = [
    (releases::V2025_3, &OF_DPCTL_0_21, [1453, 1569]),
    (releases::V2026_0, &[], [1424, 1541]),
    (releases::V2026_2, &[], [1424, 1541]),
];

/// Each shim against its release's headers.
pub fn layouts(run: &mut Run) -> Result<()> {
    let arguments = ["test", "--release", "--workspace", "--test", "layout", "--", "--ignored"];
    run.tests(run.workspace.cargo(&arguments).envs(releases::prefixes()?), 1)
}

pub fn clients(run: &mut Run) -> Result<()> {
    let mut outcome = checks(run);
    for (release, arguments, [on_opencl, on_level_zero]) in SUITES {
        let workspace = run.workspace;
        let suite = || -> Result<Command> {
            let mut pytest = clients::pytest_in(workspace, &release.prefix()?, "dpctl")?;
            pytest.args(["-k", "not test_cython_api"]).args(arguments);
            Ok(pytest)
        };
        let passed = run.tests(&mut suite()?, on_opencl);
        outcome = outcome.and(passed.with_context(|| format!("{} on OpenCL", release.name)));
        let passed = level_zero_clients::suite(run, &mut suite()?, "", on_level_zero);
        outcome = outcome.and(passed.with_context(|| format!("{} on Level Zero", release.name)));
    }
    outcome
}

fn checks(run: &mut Run) -> Result<()> {
    let mut pytest = Command::new(intel_cpu::python()?);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", "releases"]);
    pytest.current_dir(clients::folder(run.workspace)).env_remove("LD_PRELOAD");
    pytest.env("RUR_TEST_BUILD", run.workspace.release());
    let mut pocl = Rig::PoclSvm.fetch()?.into_iter();
    let (_, driver) = pocl.find(|(name, _)| *name == "OCL_ICD_FILENAMES").context("no driver")?;
    pytest.env("RUR_TEST_POCL_SVM", driver);
    pytest.envs(releases::bystanders()?);
    run.tests(pytest.envs(Rig::ZeSoft.fetch()?).envs(releases::prefixes()?), 139)
}
