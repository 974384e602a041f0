//! `cargo xtask kernels`: the conformance cases' SPIR-V, from their OpenCL C.

use crate::prerequisite::{CLANG, LLVM_SPIRV, require_all};
use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;
use std::process::Command;

/// Rewrites each stale `.spv` file, or with `check` only names it. Returns whether all are fresh.
pub fn run(workspace: &Workspace, check: bool) -> Result<bool> {
    require_all(&[CLANG, LLVM_SPIRV])?;
    let mut all_fresh = true;
    for entry in fs::read_dir(workspace.root.join("conformance/kernels"))? {
        let source = entry?.path();
        if source.extension().is_none_or(|extension| extension != "cl") {
            continue;
        }
        let spirv = compile(&source, &workspace.scratch()?)
            .with_context(|| format!("cannot compile {}", source.display()))?;
        let committed = source.with_extension("spv");
        if fs::read(&committed).is_ok_and(|bytes| bytes == spirv) {
            continue;
        }
        if check {
            eprintln!("{} is stale: run `cargo xtask kernels`", committed.display());
            all_fresh = false;
        } else {
            fs::write(&committed, spirv)?;
            println!("wrote {}", committed.display());
        }
    }
    Ok(all_fresh)
}

fn compile(source: &Path, scratch: &Path) -> Result<Vec<u8>> {
    let (bitcode, spirv) = (scratch.join("kernel.bc"), scratch.join("kernel.spv"));
    let mut clang = Command::new("clang-15");
    clang.args(["-c", "-target", "spir64", "-cl-std=CL2.0", "-O2", "-Werror", "-emit-llvm"]);
    ensure!(clang.arg(source).arg("-o").arg(&bitcode).status()?.success(), "clang-15 failed");
    // Intel's older GPU drivers take no later version.
    let mut translator = Command::new("llvm-spirv-15");
    translator.arg("--spirv-max-version=1.2").arg(&bitcode).arg("-o").arg(&spirv);
    ensure!(translator.status()?.success(), "llvm-spirv-15 failed");
    Ok(fs::read(spirv)?)
}
