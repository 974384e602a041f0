//! The step for the OpenCL layer that translates SPIR-V: on a driver that needs it, and forced on
//! one that does not.

use super::{Run, conformance};
use crate::clients;
use crate::rigs::Rig;
use anyhow::Result;

const MODE: &str = "RUR_TRANSLATE_SPIRV";
/// For steps about the bare driver of `pocl-svm`.
pub const OFF: (&str, &str) = (MODE, "never");

pub(super) fn kernels(run: &mut Run) -> Result<()> {
    let folder = clients::folder(run.workspace).join("translated");
    let mut outcome = Ok(());
    // Intel's driver keeps its own USM, so only the programs and kernels are the layer's there.
    for (rig, mode, tests, passes, cases, case_passes) in [
        (Rig::PoclSvm, "auto", folder.clone(), 57, "", 470),
        (Rig::IntelCpu, "always", folder.join("test_dpnp.py"), 23, "program::", 29),
    ] {
        let mut pytest = clients::pytest(run.workspace, &tests.to_string_lossy())?;
        outcome = outcome.and(run.tests(pytest.envs(rig.fetch()?).env(MODE, mode), passes));
        let mut suite = conformance::suite(run)?;
        suite.args(["--no-layers", cases]).envs(rig.fetch()?).env(MODE, mode);
        outcome = outcome.and(run.tests(&mut suite, case_passes));
    }
    outcome
}
