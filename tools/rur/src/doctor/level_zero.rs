//! Where Level Zero's drivers are named.

#![deny(unsafe_code)]

use super::backend::{Candidate, Examination, Kind};
use super::report::{self, Cause};
use super::supervise::Prober;
use anyhow::Result;
use rur_adapter_common::library::path_variable;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use ur_api::sys::Backend;

const LEVEL_ZERO: Kind = Kind {
    backend: Backend::LEVEL_ZERO,
    loader: "libze_loader.so",
    variable: "RUR_LEVEL_ZERO_LIBRARY",
    install: "For an Intel GPU, install the loader: the package libze1 or level-zero.",
};

const ALTERNATIVES: &str = "ZE_ENABLE_ALT_DRIVERS";

/// The GPU drivers that the loader tries by name.
const USUAL_DRIVERS: &str = "libze_intel_gpu.so.1,libze_intel_gpu_legacy1.so.1";

/// Without an Intel GPU, a missing loader or driver is no problem.
pub fn examine(prober: &Prober, has_gpu: bool) -> Result<report::Backend> {
    let mut exam = Examination::new(prober, &LEVEL_ZERO);
    let chosen = path_variable(ALTERNATIVES);
    let is_wanted = has_gpu || chosen.is_some() || path_variable(LEVEL_ZERO.variable).is_some();
    if exam.find_loader(&[(ALTERNATIVES, Some("/dev/null".as_ref()))])?.is_none() {
        exam.report.findings.iter_mut().for_each(|finding| finding.is_problem = is_wanted);
        return exam.finish();
    }
    let (names, named_by) = match &chosen {
        Some(names) => (names.as_os_str(), ALTERNATIVES),
        None => (USUAL_DRIVERS.as_ref(), "the library path"),
    };
    exam.report.looked_in.push(named_by.into());
    for name in names.as_bytes().split(|byte| *byte == b',').filter(|name| !name.is_empty()) {
        let (name, is_guess) = (OsStr::from_bytes(name), chosen.is_none());
        let driver = Candidate {
            library: name.into(),
            named_by: named_by.into(),
            is_registered: true,
            is_guess,
        };
        exam.try_driver(&driver, &[(ALTERNATIVES, Some(name))])?;
    }
    let mut report = exam.finish()?;
    // A distribution may have installed the driver on a machine that has no use for it.
    for finding in report.findings.iter_mut().filter(|it| it.cause == Cause::ZeInitFails) {
        finding.is_problem = is_wanted;
    }
    if report.drivers.is_empty() && report.devices.is_empty() {
        let message = "no driver is installed: libze_intel_gpu.so.1 is not on the library path";
        let fix = "For an Intel GPU, install the package libze-intel-gpu1 or intel-level-zero-gpu.";
        report.findings.push(Cause::NoDriver.found(message, fix).problem_if(has_gpu));
    }
    Ok(report)
}
