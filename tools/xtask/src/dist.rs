//! `cargo xtask dist` and `try-install`. The layouts are in `tools/dist`, where pip finds them too.

use crate::prerequisite::{GIT, PYTHON};
use crate::rigs::intel_cpu;
use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Builds the packages into `target/dist`, and returns that folder.
pub fn run(workspace: &Workspace) -> Result<PathBuf> {
    let output = workspace.release().with_file_name("dist");
    for command in [&mut workspace.release_build()?, &mut pack(workspace, &output)?] {
        let program = command.get_program().display().to_string();
        let status = command.status().with_context(|| format!("cannot start {program}"))?;
        ensure!(status.success(), "{program} failed ({status})");
    }
    Ok(output)
}

/// Empties `output`, and returns the command that packs the release build into it.
pub fn pack(workspace: &Workspace, output: &Path) -> Result<Command> {
    PYTHON.require()?;
    let header = workspace.scratch()?.join("ur_api.h");
    fs::write(&header, rur_spec::c_header(&workspace.root)?)?;
    _ = fs::remove_dir_all(output);
    fs::create_dir(output).with_context(|| format!("cannot create {output:?}"))?;
    let mut python = Command::new("python3");
    python.arg(workspace.root.join("tools/dist/backend.py"));
    python.arg(workspace.release()).arg(header).arg(output);
    Ok(python)
}

/// pytest on one `file` of the tests of the packages in `packages`.
pub fn pytest(workspace: &Workspace, packages: &Path, file: &str) -> Result<Command> {
    GIT.require()?;
    let folders = ["tools/dist", "conformance/clients"].map(|it| workspace.root.join(it));
    let mut pytest = Command::new(intel_cpu::python()?);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", file]);
    pytest.current_dir(folders[0].join("tests")).env("PYTHONPATH", std::env::join_paths(folders)?);
    pytest.env("RUR_TEST_PACKAGES", packages).env_remove("LD_PRELOAD");
    Ok(pytest)
}

/// Installs in each way that the manual names, with real downloads and real builds.
pub fn try_install(workspace: &Workspace, keep: Option<&Path>) -> Result<bool> {
    let mut pytest = pytest(workspace, &run(workspace)?, "test_new_user.py")?;
    if let Some(folder) = keep {
        ensure!(!folder.exists(), "{folder:?} exists, and the environment must be new");
        pytest.env("RUR_TEST_ENVIRONMENT", std::path::absolute(folder)?);
    }
    Ok(pytest.arg("-vv").status()?.success())
}
