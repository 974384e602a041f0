//! The step that installs the wheel and the archive, and uses them.

use super::Run;
use crate::dist;
use crate::fetch::{conda, python};
use crate::prerequisite::{CMAKE, GROFF, MAKE, PKG_CONFIG, require_all};
use crate::rigs::Rig;
use anyhow::Result;

const PASSES: [(&str, u64); 2] = [("test_archive.py", 10), ("test_wheel.py", 8)];
const JUPYTER: &str = include_str!("../../../dist/tests/jupyter.txt");
const MPIS: [(&str, &str); 2] = [("openmpi", "openmpi=5.0.11"), MPICH];
pub const MPICH: (&str, &str) = ("mpich", "mpich=5.0.2");

pub fn install(run: &mut Run) -> Result<()> {
    require_all(&[CMAKE, GROFF, MAKE, PKG_CONFIG])?;
    // An earlier step may have left a build with other features.
    run.check(&mut run.workspace.release_build()?)?;
    let packages = run.workspace.scratch()?.join("dist");
    run.check(&mut dist::pack(run.workspace, &packages)?)?;
    let mut outcome = Ok(());
    for (file, passes) in PASSES {
        let mut pytest = dist::pytest(run.workspace, &packages, file)?;
        outcome = outcome.and(run.tests(pytest.envs(Rig::IntelCpu.fetch()?), passes));
    }
    let mut pytest = dist::pytest(run.workspace, &packages, "test_python.py")?;
    pytest.env("RUR_TEST_JUPYTER", python::environment("jupyter", JUPYTER)?);
    outcome.and(run.tests(pytest.env("RUR_TEST_MPIS", mpis()?).envs(Rig::ZeSoft.fetch()?), 12))
}

/// A line for each MPI, with its name and its folder.
pub fn mpis() -> Result<String> {
    let mpi = |(name, pin)| Ok(format!("{name}={}", conda::environment(name, &[pin])?.display()));
    Ok(MPIS.map(mpi).into_iter().collect::<Result<Vec<_>>>()?.join("\n"))
}
