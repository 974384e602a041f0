//! The real Level Zero loader over our own driver, or over Intel's on a simulated GPU.
//!
//! Both keep the intel-cpu rig beside them, for its SYCL clients and as a second backend.

use super::{Variables, intel_cpu};
use crate::fetch::{conda, debian, debian_13};
use crate::workspace::Workspace;
use anyhow::{Result, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The folder above `level_zero/ze_api.h`: the newest headers in a Debian release that stands still.
pub fn headers() -> Result<PathBuf> {
    Ok(debian_13::unpack("ze-headers", "libze-dev=1.20.6-*")?.join("usr/include"))
}

pub fn soft() -> Result<Variables> {
    let workspace = Workspace::locate()?;
    workspace.build_package("ze-soft")?;

    let mut settings = OsString::from("opencl=");
    settings.push(intel_cpu::prefix()?.join("lib/libintelocl.so"));
    // Handle lifetime checks stay off: they reject appends to immediate lists.
    Ok(with_driver(&workspace.release().join("libze_soft.so"))?
        .set("RUR_ZE_SOFT", settings)
        .set("ZE_ENABLE_VALIDATION_LAYER", "1")
        .set("ZE_ENABLE_PARAMETER_VALIDATION", "1")
        .set("ZEL_ENABLE_BASIC_LEAK_CHECKER", "1"))
}

pub fn simulated() -> Result<Variables> {
    let packages = [
        "intel-opencl-icd=22.43.*",
        "libigc1=1.0.12504.*",
        "libigdfcl1=1.0.12504.*",
        "libigdgmm12",
        "libopencl-clang14",
        "libllvmspirvlib14",
        "libclang-cpp14",
        "libllvm14",
        "libedit2",
        "libxml2",
        "libicu72",
        "libz3-4",
    ];
    let libraries = debian::unpack("ze-sim", &packages)?.join(debian::LIBRARIES);
    Ok(with_driver(&libraries.join("libze_intel_gpu.so.1"))?
        .prepend("LD_LIBRARY_PATH", &libraries)?
        .set("NEOReadDebugKeys", "1")
        // Commands go to a capture file and not to a device.
        .set("SetCommandStreamReceiver", "1")
        .set("AUBDumpCaptureFileName", "/dev/null")
        .set("ProductFamilyOverride", "pvc")
        .set("HardwareInfoOverride", "4x16x8")
        .set("CreateMultipleSubDevices", "2"))
}

fn with_driver(driver: &Path) -> Result<Variables> {
    let folder = conda::environment("level-zero", &["level-zero=1.33.1"])?.join("lib");
    let loader = folder.join("libze_loader.so.1");
    for library in [&loader, driver] {
        ensure!(library.exists(), "{library:?} is gone: delete its rig from the cache");
    }
    // Intel's adapters, and the loader for its layers, search by name.
    Ok(intel_cpu::variables()?
        .prepend("LD_LIBRARY_PATH", &folder)?
        .set("RUR_LEVEL_ZERO_LIBRARY", loader)
        .set("ZE_ENABLE_ALT_DRIVERS", driver))
}
