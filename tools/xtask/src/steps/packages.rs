//! The step that installs the wheel and the archive, and uses them.

use super::Run;
use crate::dist;
use crate::prerequisite::{CMAKE, GROFF, PKG_CONFIG};
use crate::rigs::Rig;
use anyhow::Result;

const PASSES: [(&str, u64); 2] = [("test_archive.py", 10), ("test_wheel.py", 8)];

pub fn install(run: &mut Run) -> Result<()> {
    [CMAKE, GROFF, PKG_CONFIG].iter().try_for_each(|it| it.require())?;
    // An earlier step may have left a build with other features.
    run.check(&mut run.workspace.release_build()?)?;
    let packages = run.workspace.scratch()?.join("dist");
    run.check(&mut dist::pack(run.workspace, &packages)?)?;
    let mut outcome = Ok(());
    for (file, passes) in PASSES {
        let mut pytest = dist::pytest(run.workspace, &packages, file)?;
        outcome = outcome.and(run.tests(pytest.envs(Rig::IntelCpu.fetch()?), passes));
    }
    outcome
}
