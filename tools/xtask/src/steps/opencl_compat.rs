//! The step for the OpenCL layer that translates SPIR-V: on a driver that needs it, and forced on
//! one that does not.

use super::{Run, conformance, test};
use crate::clients;
use crate::rigs::Rig;
use anyhow::Result;
use std::path::Path;

const MODE: &str = "RUR_TRANSLATE_SPIRV";
/// For steps about the bare driver of `pocl-svm`.
pub const OFF: (&str, &str) = (MODE, "never");
/// With NVIDIA's vendor number, the sizes of its cards, and queues that run in order as theirs do.
/// oneMKL's QR factorization relies on that.
const UNKNOWN_GPU: &str = "device=Card;type=gpu;hide=cl_intel_device_attribute_query;\
                           answer.0x1001=u32:4318;answer.0x1004=u64:1024;answer.0x1023=u64:49152;\
                           answer.0x102A=u64:2";

pub(super) fn kernels(run: &mut Run) -> Result<()> {
    let folder = clients::folder(run.workspace).join("translated");
    let mut outcome = Ok(());
    // Intel's driver keeps its own USM, so only the programs and kernels are the layer's there.
    for (rig, mode, tests, passes, cases, case_passes) in [
        (Rig::PoclSvm, "auto", folder.clone(), 68, "", 470),
        (Rig::IntelCpu, "always", folder.join("test_dpnp.py"), 23, "program::", 29),
    ] {
        let mut pytest = clients::pytest(run.workspace, &tests.to_string_lossy())?;
        outcome = outcome.and(run.tests(pytest.envs(rig.fetch()?).env(MODE, mode), passes));
        let mut suite = conformance::suite(run)?;
        suite.args(["--no-layers", cases]).envs(rig.fetch()?).env(MODE, mode);
        outcome = outcome.and(run.tests(&mut suite, case_passes));
    }
    outcome.and(onemkl_for_gpus(run, &folder))
}

pub(super) fn forced_on_clients(run: &mut Run) -> Result<()> {
    run.variables.push((MODE, "always".into()));
    test::dpctl(run).and(test::dpnp(run))
}

/// oneMKL takes Intel's CPU for a GPU that it does not know, and runs the kernels that it has for those.
fn onemkl_for_gpus(run: &mut Run, folder: &Path) -> Result<()> {
    let mut pytest =
        clients::pytest(run.workspace, &folder.join("test_lapack.py").to_string_lossy())?;
    conformance::disguise(run, &mut pytest, UNKNOWN_GPU)?;
    run.tests(pytest.env(MODE, "always"), 6)
}
