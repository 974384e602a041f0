//! Intel's SYCL compiler from conda-forge, and the C++ clients that it builds.

use super::level_zero;
use crate::fetch::{cache, conda, progress};
use anyhow::Result;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The compiler takes the C++ library of this GCC.
const PACKAGES: [&str; 3] = ["dpcpp_linux-64=2025.3.2", "gxx_linux-64=16.2.0", "ocl-icd=2.3.4"];
const PROGRAM: &str = "sycl-cases";
const FLAGS: [&str; 7] = [
    "-fsycl",
    // So that a case has only its own kernels compiled at run time.
    "-fsycl-device-code-split=per_kernel",
    "-O1",
    "-Wall",
    "-Werror",
    "-DCL_TARGET_OPENCL_VERSION=300",
    // An RPATH, as conda's activation gives, which LD_LIBRARY_PATH cannot override.
    "-Wl,--disable-new-dtags",
];

/// The conda environment, fetched if need be.
pub fn prefix() -> Result<PathBuf> {
    conda::environment("icpx", &PACKAGES)
}

/// The compiler in `prefix`, whose programs find their libraries there.
pub fn compiler(prefix: &Path) -> Command {
    let mut icpx = Command::new(prefix.join("bin/icpx"));
    icpx.env("ICPXCFG", prefix.join("bin/x86_64-conda-linux-gnu-icpx.cfg"));
    icpx.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(prefix.join("lib"));
    icpx
}

/// The folder with the kernels' mistakes in `sources` as users build them: with no flag, and with `-g`.
pub fn mistakes(sources: &Path) -> Result<PathBuf> {
    let prefix = prefix()?;
    let mut files: Vec<_> = fs::read_dir(sources)?.flatten().map(|it| it.path()).collect();
    files.retain(|it| it.extension().is_some_and(|it| it == "cpp" || it == "hpp"));
    files.sort();
    let texts = files.iter().map(fs::read_to_string).collect::<Result<String, _>>()?;
    cache::entry("kernel-mistakes", &format!("{prefix:?}\n{texts}"), |folder| {
        [None, Some("-g")].into_iter().try_for_each(|flag| {
            let mut icpx = compiler(&prefix);
            icpx.arg("-fsycl").args(flag).arg(sources.join("main.cpp"));
            icpx.arg("-o").arg(folder.join(format!("kernel-mistakes{}", flag.unwrap_or_default())));
            progress::run("Compiling the kernels with mistakes", &mut icpx)
        })
    })
}

/// The program of the C++ files in `sources`. The cache keeps it until one of them changes.
pub fn program(sources: &Path) -> Result<PathBuf> {
    let (prefix, ze_headers) = (prefix()?, level_zero::headers()?);
    let mut files: Vec<_> = fs::read_dir(sources)?.flatten().map(|it| it.path()).collect();
    files.sort();
    let mut recipe = format!("{prefix:?} {ze_headers:?} {FLAGS:?}\n");
    // One translation unit, since most of the time goes into SYCL's headers.
    let mut unit = String::new();
    for file in &files {
        let name = file.file_name().unwrap_or_default().display().to_string();
        recipe += &format!("// {name}\n{}", fs::read_to_string(file)?);
        if name.ends_with(".cpp") {
            unit += &format!("#include \"{name}\"\n");
        }
    }
    let built = cache::entry(PROGRAM, &recipe, |folder| {
        fs::write(folder.join("all.cpp"), unit)?;
        let mut icpx = compiler(&prefix);
        icpx.args(FLAGS).arg("-I").arg(sources).arg("-isystem").arg(&ze_headers);
        icpx.current_dir(folder);
        progress::run(
            "Compiling the C++ clients",
            icpx.args(["all.cpp", "-lOpenCL", "-o", PROGRAM]),
        )
    })?;
    Ok(built.join(PROGRAM))
}
