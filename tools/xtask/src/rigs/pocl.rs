//! Two releases of PoCL, a second OpenCL implementation for the CPU.

use super::{Variables, vendors};
use crate::fetch::{conda, debian};
use crate::prerequisite::CC;
use anyhow::Result;
use std::path::Path;

pub fn with_usm() -> Result<Variables> {
    let prefix = conda::environment("pocl", &["pocl-cpu=7.1", "ocl-icd=2.3.4"])?;
    variables(&prefix, &prefix.join("lib"))
}

pub fn with_svm_only() -> Result<Variables> {
    let packages = [
        "libpocl2=3.1-*",
        "libpocl2-common=3.1-*",
        "ocl-icd-libopencl1=2.3.1-*",
        "libclang-cpp15",
        "libllvm15",
        "libhwloc15",
        "libedit2",
        "libxml2",
        "libicu72",
        "libz3-4",
    ];
    let root = debian::unpack("pocl-svm", &packages)?;
    let libraries = root.join(debian::LIBRARIES);
    variables(&root, &libraries)?.prepend("LD_LIBRARY_PATH", &libraries)
}

fn variables(root: &Path, libraries: &Path) -> Result<Variables> {
    // PoCL links each kernel with the system's linker.
    CC.require()?;
    let driver = libraries.join("libpocl.so.2");
    // ocl-icd ignores OCL_ICD_FILENAMES. Khronos' loader reads both, and lists the driver once.
    Ok(Variables::opencl(&libraries.join("libOpenCL.so.1"), &driver, vendors(Some(&driver))?)?
        .set("POCL_CACHE_DIR", root.join("compiled-kernels")))
}
