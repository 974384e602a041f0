//! `cargo xtask bench gpu`: SYCL on rur against CUDA. See `tools/bench/gpu`.

use crate::fetch::{cache, progress};
use crate::prerequisite::{CC, PYTHON};
use crate::rigs::{icpx, intel_cpu};
use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const SOURCES: &str = "tools/bench/gpu";
const SYCL_PROGRAM: &str = "sycl-problems";
const TRANSLATOR: &str = "rur-bench-translation";
/// The floating-point rules are those that `nvcc.py` gives the other side.
const SYCL_FLAGS: [&str; 8] = [
    "-fsycl",
    "-fsycl-device-code-split=per_kernel",
    "-O3",
    "-ffp-model=precise",
    "-ffp-contract=fast",
    "-Wall",
    "-Wno-overriding-option",
    "-Wl,--disable-new-dtags",
];

/// Runs the benchmark on this machine's card, after the release build.
pub fn run(workspace: &Workspace, arguments: &[String]) -> Result<bool> {
    PYTHON.require()?;
    let (built, python) = (build(workspace)?, intel_cpu::python()?);
    let results = workspace.in_corner("gpu-bench").scratch()?;
    let rur = format!("{} run --", quoted(&workspace.release().join("rur"))?);
    let mut compare = Command::new("python3");
    compare.arg("-B").arg(workspace.root.join(SOURCES).join("compare.py"));
    compare.arg("--built").arg(built).arg("--builds").arg(&results).arg("--results").arg(&results);
    compare.args(["--sycl-launcher", &rur, "--dpnp-python"]);
    compare.arg(format!("{rur} {} -B", quoted(&python)?));
    compare.arg("--dpnp-package").arg(dpnp_package(&python)?);
    Ok(compare.args(arguments).status().context("cannot start python3")?.success())
}

/// Returns a folder with the programs that need more than the card's machine has.
pub fn build(workspace: &Workspace) -> Result<PathBuf> {
    let (sources, prefix) = (workspace.root.join(SOURCES), icpx::prefix()?);
    let built = workspace.in_corner("gpu-bench/built").scratch()?;
    fs::copy(sycl_program(&sources, &prefix)?, built.join(SYCL_PROGRAM))?;
    fs::copy(workspace.release().join(TRANSLATOR), built.join(TRANSLATOR))?;
    CC.require()?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-Wl,-soname,libmeter.so", "-fPIC", "-O2", "-Wall", "-idirafter"]);
    cc.arg(prefix.join("include"));
    cc.arg("-I").arg(workspace.root.join("layers/tracing/include"));
    cc.arg(sources.join("meter.c")).arg("-o").arg(built.join("libmeter.so"));
    ensure!(cc.status()?.success(), "cannot compile the benchmark's meter");
    Ok(built)
}

/// The cache keeps it until a source changes.
fn sycl_program(sources: &Path, prefix: &Path) -> Result<PathBuf> {
    let mut texts = vec![format!("{prefix:?} {SYCL_FLAGS:?}")];
    for folder in ["sycl", "problems"] {
        for file in fs::read_dir(sources.join(folder))? {
            texts.push(fs::read_to_string(file?.path())?);
        }
    }
    texts.sort();
    let entry = cache::entry(SYCL_PROGRAM, &texts.concat(), |folder| {
        let mut icpx = icpx::compiler(prefix);
        icpx.args(SYCL_FLAGS).arg(sources.join("sycl/main.cpp")).args(["-o", SYCL_PROGRAM]);
        progress::run("Compiling the SYCL side of the benchmark", icpx.current_dir(folder))
    })?;
    Ok(entry.join(SYCL_PROGRAM))
}

fn dpnp_package(python: &Path) -> Result<PathBuf> {
    let script = "import sysconfig; print(sysconfig.get_path('platlib'), end='')";
    let packages = Command::new(python).args(["-c", script]).output()?.stdout;
    Ok(Path::new(&String::from_utf8(packages)?).join("dpnp"))
}

fn quoted(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{path:?} is not UTF-8"))?;
    Ok(shlex::try_quote(text)?.into_owned())
}
