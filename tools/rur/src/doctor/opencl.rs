//! Where OpenCL's drivers are named.

#![deny(unsafe_code)]

use super::backend::{Candidate, Examination, Kind};
use super::icd;
use super::report::{self, Cause, Finding, quoted};
use super::supervise::Prober;
use crate::python;
use anyhow::{Context, Result};
use rur_adapter_common::library::path_variable;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use ur_api::sys::Backend;

const OPENCL: Kind = Kind {
    backend: Backend::OPENCL,
    loader: "libOpenCL.so",
    variable: "RUR_OPENCL_LIBRARY",
    install: "Install an ICD loader: the package ocl-icd-libopencl1 or ocl-icd, or \
        `pip install intel-opencl-rt`, which has a CPU driver too.",
};

const FILENAMES: &str = "OCL_ICD_FILENAMES";
const VENDORS: &str = "OCL_ICD_VENDORS";
const VENDOR_PATH: &str = "OPENCL_VENDOR_PATH";
const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";
/// NVIDIA's container runtime brings the library, and no `.icd` file.
const NVIDIA: &str = "libnvidia-opencl.so.1";
const LINKER: &str = "the library path";

/// `has_wheel_driver` says that it was rur that set `OCL_ICD_FILENAMES`.
pub fn examine(prober: &Prober, has_wheel_driver: bool) -> Result<report::Backend> {
    let mut exam = Examination::new(prober, &OPENCL);
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    // CUDA's loader puts a file's name straight after this, so it needs the slash.
    let folder = scratch.path().join("");
    let only_scratch = (VENDORS, Some(folder.as_os_str()));
    let named = std::env::var_os(FILENAMES).unwrap_or_default();
    let named: Vec<_> = std::env::split_paths(&named).filter(|it| it != Path::new("")).collect();
    // The adapter looks for a loader beside these drivers, so their folders must stay.
    let decoys = std::env::join_paths(named.iter().map(|it| it.with_file_name("no driver")))?;
    let loader = exam.find_loader(&[only_scratch, (FILENAMES, Some(&decoys))])?;

    let habits = Habits::of(loader.as_deref());
    let mut drivers = habits.named_drivers(&named, has_wheel_driver, &mut exam.report);
    drivers.extend(habits.registered_drivers(&mut exam.report));
    let unregistered = unregistered_drivers(&drivers, has_wheel_driver, &habits);
    exam.report.findings.extend(unregistered);
    let nvidia = Candidate { is_guess: true, ..candidate(NVIDIA.into(), LINKER.into(), false) };
    let guess = Some(&nvidia).filter(|it| !is_among(&it.library, &drivers));
    for driver in drivers.iter().chain(guess).filter(|_| loader.is_some()) {
        let line = [driver.library.as_os_str().as_bytes(), b"\n"].concat();
        std::fs::write(scratch.path().join("only.icd"), line)?;
        exam.try_driver(driver, &[only_scratch, (FILENAMES, None)])?;
    }
    let mut report = exam.finish()?;
    if report.drivers.iter().any(|driver| driver.named_by == LINKER) {
        let file = quoted(habits.vendors.join("nvidia.icd"));
        report.findings.push(Cause::UnregisteredDriver.found(
            format!("NVIDIA's driver {NVIDIA} is installed, but no .icd file names it"),
            format!("echo {NVIDIA} | sudo install -D -m 644 /dev/stdin {file}"),
        ));
    } else if drivers.is_empty() && report.devices.is_empty() {
        let places = report.looked_in.join(" or ");
        report.findings.push(Cause::NoDriver.found(
            format!("no driver is registered: no usable .icd file or name is in {places}"),
            "Install your device's OpenCL driver: intel-opencl-icd for an Intel GPU, or \
             `pip install intel-opencl-rt` for the CPU.",
        ));
    }
    Ok(report)
}

/// Khronos' loader and ocl-icd read different variables, and conda builds its own folder into
/// them. The library's strings tell.
struct Habits {
    reads_filenames: bool,
    /// A folder, or for ocl-icd also an `.icd` file or a library.
    vendors: PathBuf,
}

impl Habits {
    fn of(loader: Option<&Path>) -> Self {
        let image = loader.and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
        let strings = || image.split(|byte| *byte == 0);
        let reads = |name: &str| strings().any(|it| it.ends_with(name.as_bytes()));
        let built_in =
            strings().find(|it| it.starts_with(b"/") && it.ends_with(SYSTEM_VENDORS.as_bytes()));
        let folder = (path_variable(VENDOR_PATH).filter(|_| reads(VENDOR_PATH)))
            .unwrap_or_else(|| built_in.map_or(SYSTEM_VENDORS.as_ref(), OsStr::from_bytes).into());
        let vendors = match path_variable(VENDORS) {
            Some(file) if icd::is_named_icd(&file) && folder.join(&file).is_file() => {
                folder.join(file)
            }
            chosen => chosen.unwrap_or(folder),
        };
        Self { reads_filenames: image.is_empty() || reads(FILENAMES), vendors }
    }

    fn named_drivers(
        &self,
        named: &[PathBuf],
        has_wheel_driver: bool,
        report: &mut report::Backend,
    ) -> Vec<Candidate> {
        if !self.reads_filenames {
            let registered = self.registered_drivers(&mut report::Backend::default());
            let ignored = named.iter().filter(|it| !is_among(it, &registered)).map(|library| {
                let message =
                    format!("this loader ignores {FILENAMES}, which names {}", library.display());
                Cause::IgnoredDriver.found(message, self.how_to_register(library))
            });
            report.findings.extend(ignored);
            return Vec::new();
        }
        report.looked_in.push(FILENAMES.into());
        let named_by = if has_wheel_driver { "the Python environment" } else { FILENAMES };
        named.iter().map(|library| candidate(library.clone(), named_by.into(), true)).collect()
    }

    fn registered_drivers(&self, report: &mut report::Backend) -> Vec<Candidate> {
        report.looked_in.push(self.vendors.display().to_string());
        // Only ocl-icd, which ignores the other variable, takes a file here.
        let files = match !self.reads_filenames && self.vendors.is_file() {
            true if icd::is_named_icd(&self.vendors) => vec![self.vendors.clone()],
            true => return vec![candidate(self.vendors.clone(), VENDORS.into(), true)],
            false => icd::files(&self.vendors),
        };
        report.findings.extend(icd::misnamed(&self.vendors));
        let read = |file: PathBuf| {
            let icd::Icd { library, flaw } = icd::read(&file);
            let is_registered = flaw.is_none();
            report.findings.extend(flaw);
            Some(candidate(library?, file.display().to_string(), is_registered))
        };
        files.into_iter().filter_map(read).collect()
    }

    fn how_to_register(&self, library: &Path) -> String {
        let library = quoted(library);
        match self.reads_filenames {
            true => format!("export {FILENAMES}={library}${{{FILENAMES}:+:${FILENAMES}}}"),
            false => format!("Write {library} into a new .icd file in {}.", self.vendors.display()),
        }
    }
}

fn candidate(library: PathBuf, named_by: String, is_registered: bool) -> Candidate {
    Candidate { library, named_by, is_registered, is_guess: false }
}

/// Another copy or version of the library counts, since it shows the same devices.
fn is_among(library: &Path, drivers: &[Candidate]) -> bool {
    let is_live = |path: &Path| path.is_relative() || path.is_file();
    let mut libraries = drivers.iter().map(|driver| &driver.library);
    libraries.any(|it| it.file_prefix() == library.file_prefix() && is_live(it))
}

/// The drivers of Python and conda environments that nothing points to.
fn unregistered_drivers(
    drivers: &[Candidate],
    has_wheel_driver: bool,
    habits: &Habits,
) -> Vec<Finding> {
    let found = |library: &Path| {
        let message =
            format!("{} is in the active environment, but nothing points to it", library.display());
        Cause::UnregisteredDriver.found(message, habits.how_to_register(library))
    };
    let mut findings = Vec::new();
    if let Some(wheel) = drivers.first().filter(|_| has_wheel_driver && habits.reads_filenames) {
        let mut finding = found(&wheel.library).problem_if(false);
        finding.fix = format!("`rur run` adds it. For programs started otherwise: {}", finding.fix);
        findings.push(finding);
    }
    let mut seen = Vec::new();
    for prefix in python::prefixes(None) {
        let files = icd::files(&prefix.join(&SYSTEM_VENDORS[1..]));
        let named = files.iter().filter_map(|file| icd::read(file).library);
        let libraries =
            named.chain(["libintelocl.so".into()]).map(|it| prefix.join("lib").join(it));
        for library in libraries.filter(|it| it.is_file() && !is_among(it, drivers)) {
            if !is_among(&library, &seen) {
                findings.push(found(&library));
                seen.push(candidate(library, String::new(), false));
            }
        }
    }
    findings
}
