//! dpctl's and dpnp's own tests on ze-soft.
//!
//! Several steps run them, and each takes another chip, so that CI meets every profile.

use super::Run;
use super::level_zero_adapter::{check_report, on_ze_soft};
use crate::clients;
use crate::workspace::Workspace;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::process::Command;

const DPNP_FILES: [&str; 4] = ["test_copy", "test_fill", "test_memory", "test_sycl_queue"];

/// oneMKL runs these on an OpenCL GPU of its own finding, and not through UR.
const NOT_THROUGH_UR: &str = "not (TestFft and (test_fft[ or test_fftn[ or test_rfftn[))";

/// For these, oneMKL gives the driver the A770's machine code, which ze-soft cannot run.
const NEED_A770_CODE: &[&str] = &[
    "test_cholesky[3D-",
    "test_qr[complete-(2, 2, 3)",
    "test_qr[r-(2, 2, 3)",
    "test_qr[raw-(2, 2, 3)",
    "test_qr[reduced-(2, 2, 3)",
];

/// ze-soft's settings, and how many tests must pass with them.
pub struct Chip {
    settings: &'static str,
    dpctl_passes: u64,
    /// For each of [`DPNP_FILES`].
    dpnp_passes: [u64; 4],
    /// The starts of names in dpnp's `TestLinAlgebra`.
    left_out: &'static [&'static str],
}

/// For ze-soft's default IP version, oneMKL picks kernels that the CPU driver behind it cannot run.
pub const PLAIN: Chip = Chip {
    settings: "ip=12.55.8",
    dpctl_passes: 1541,
    dpnp_passes: [14, 12, 12, 742],
    left_out: &[],
};
pub const B580: Chip = Chip { settings: "profile=b580", ..PLAIN };
pub const LUNAR_LAKE: Chip = Chip { settings: "profile=lnl", ..PLAIN };
/// dpnp has ten tests fewer for a device without `double`.
const A770: Chip = Chip {
    settings: "profile=a770-26.14",
    dpnp_passes: [14, 12, 12, 727],
    left_out: NEED_A770_CODE,
    ..PLAIN
};
const OLDER_A770: Chip = Chip { settings: "profile=a770-25.13", ..A770 };

impl Chip {
    pub fn dpctl(&self, run: &mut Run) -> Result<()> {
        let mut pytest = clients::pytest(run.workspace, "dpctl")?;
        pytest.args(["-k", "not test_cython_api"]);
        let passed = suite(run, &mut pytest, self.settings, self.dpctl_passes);
        passed.with_context(|| format!("dpctl with {}", self.settings))
    }

    pub fn dpnp(&self, run: &mut Run) -> Result<()> {
        let mut outcome = Ok(());
        for (file, passes) in DPNP_FILES.into_iter().zip(self.dpnp_passes) {
            let mut pytest = clients::pytest(run.workspace, &format!("dpnp.tests.{file}"))?;
            pytest
                .args(self.left_out.iter().map(|it| format!("--deselect=::TestLinAlgebra::{it}")));
            let passed = suite(run, pytest.args(["-k", NOT_THROUGH_UR]), self.settings, passes);
            outcome = outcome.and(passed.with_context(|| format!("{file} with {}", self.settings)));
        }
        outcome
    }
}

pub fn dpctl(run: &mut Run) -> Result<()> {
    A770.dpctl(run).and(OLDER_A770.dpctl(run))
}

pub fn dpnp(run: &mut Run) -> Result<()> {
    A770.dpnp(run).and(OLDER_A770.dpnp(run))
}

/// Both suites on each profile, with nothing else changed.
pub fn on_each_profile(run: &mut Run) -> Result<()> {
    let both = |chip: Chip| chip.dpctl(run).and(chip.dpnp(run));
    [OLDER_A770, A770, B580, LUNAR_LAKE].map(both).into_iter().collect()
}

/// What is compiled behind the driver is none of rur's work, and would take minutes.
pub fn kept_builds(workspace: &Workspace) -> Result<PathBuf> {
    workspace.in_corner("ze-soft-builds").scratch()
}

pub fn suite(run: &mut Run, pytest: &mut Command, settings: &str, passes: u64) -> Result<()> {
    let builds = kept_builds(run.workspace)?;
    let settings = format!("{settings};tiles=1;keep_builds={}", builds.display());
    let report = on_ze_soft(run, pytest, &settings)?;
    // The clients keep their default context until exit, so only violations count.
    run.tests(pytest.env_remove("ZEL_ENABLE_BASIC_LEAK_CHECKER"), passes)?;
    check_report(&std::fs::read_to_string(report)?, &["violations"])
}
