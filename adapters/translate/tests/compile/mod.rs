//! Compiles a translation without a driver.

use rur_translate::{Dialect, Target, Translation};
use std::process::Command;

/// Returns PTX for NVIDIA's dialect and else LLVM's assembly, or the compiler's complaints.
pub fn with_clang(translation: &Translation, target: &Target) -> Result<String, String> {
    let file = tempfile::Builder::new().suffix(".cl").tempfile().unwrap();
    std::fs::write(&file, &translation.source).unwrap();
    let machine: &[&str] = match target.dialect {
        Dialect::Nvidia => &["--target=nvptx64-nvidia-nvcl", "-march=sm_80", "-nogpulib"],
        // Clang knows only the standard name of the shuffle.
        _ => &["--target=spir64", "-emit-llvm", "-Dintel_sub_group_shuffle=sub_group_shuffle"],
    };
    let output = Command::new("clang-15")
        .args(machine)
        .args(translation.options.split(' ').filter(|option| *option != "-w"))
        .arg("-Wno-tautological-compare")
        .args(["-Xclang", "-cl-ext=+all,-cl_khr_fp16", "-Werror", "-O1", "-S", "-o", "-"])
        .arg(file.path())
        .output()
        .expect("clang-15 is installed");
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
