//! What the doctor found. Serialised, it is the format that `docs/commands.md` describes.

#![deny(unsafe_code)]

use crate::terminal::{Page, Style};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;

/// It changes when a key goes or changes its meaning, not when one is added.
const FORMAT: u32 = 1;

/// `docs/troubleshooting.md` has a row for each.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NoLoader,
    NoDriver,
    BadIcdFile,
    MissingDriver,
    MissingDependency,
    UnloadableDriver,
    UnregisteredDriver,
    IgnoredDriver,
    DriverCrashes,
    DriverHangs,
    DriverFails,
    ZeInitFails,
    NoKernelDriver,
    NoRenderNode,
    NoPermission,
    NoGpuDriver,
    BadSelector,
    HiddenBySelector,
    BadAllowList,
    HiddenByAllowList,
    NoSpirv,
    KernelFails,
    MixedReleases,
    UnknownRelease,
}

#[derive(Serialize)]
pub struct Finding {
    pub cause: Cause,
    /// Otherwise it is a note: likely to be as the user wants it.
    pub is_problem: bool,
    pub message: String,
    pub fix: String,
}

impl Cause {
    pub fn found(self, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding { cause: self, is_problem: true, message: message.into(), fix: fix.into() }
    }
}

impl Finding {
    pub fn problem_if(self, is_problem: bool) -> Self {
        Self { is_problem, ..self }
    }
}

/// A word of a command in a fix, which is safe to paste into a shell.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::try_quote(&word).map_or_else(|_| format!("{word:?}"), String::from)
}

#[derive(Default, Serialize)]
pub struct Backend {
    pub name: &'static str,
    pub loader: Option<String>,
    pub looked_in: Vec<String>,
    pub drivers: Vec<Driver>,
    pub devices: Vec<Device>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Driver {
    pub library: String,
    pub named_by: String,
    /// Those that it shows when it is the only driver.
    pub devices: usize,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Device {
    pub label: String,
    pub description: String,
    pub is_intel_gpu: bool,
    pub pci_address: Option<String>,
    pub has_spirv: bool,
    pub hidden_by_selector: bool,
    pub hidden_by_allow_list: bool,
    pub runs_kernel: bool,
    pub runs_only_opencl_c: bool,
}

impl Device {
    fn is_usable(&self) -> bool {
        self.runs_kernel && !self.hidden_by_selector && !self.hidden_by_allow_list
    }
}

/// A release of oneAPI.
#[derive(Serialize)]
pub struct Release {
    /// As in `2026.1`; `None` if the library does not say.
    pub name: Option<String>,
    /// The library or the variable that tells.
    pub from: String,
    pub is_supported: bool,
}

#[derive(Serialize)]
pub struct Report {
    format: u32,
    release: Option<Release>,
    pub usable_devices: usize,
    backends: Vec<Backend>,
    /// Those of no one backend.
    findings: Vec<Finding>,
}

impl Report {
    pub fn new(release: Option<Release>, backends: Vec<Backend>, findings: Vec<Finding>) -> Self {
        let devices = backends.iter().flat_map(|backend| &backend.devices);
        let usable_devices = devices.filter(|device| device.is_usable()).count();
        Self { format: FORMAT, release, usable_devices, backends, findings }
    }

    pub fn page(&self) -> Page {
        let mut page = Page::new();
        for backend in &self.backends {
            write_backend(&mut page, backend);
        }
        page.styled(Style::Bold, "system").line("").plain("  release  ");
        match &self.release {
            Some(Release { name, from, .. }) => {
                page.line(&format!("oneAPI {} (from {from})", name.as_deref().unwrap_or("unknown")))
            }
            None => page.line("no oneAPI on the library path or in a Python environment"),
        };
        write_findings(&mut page, &self.findings);
        match self.usable_devices {
            0 => page.styled(Style::Red, "No device is usable."),
            1 => page.styled(Style::Green, "1 device is usable."),
            count => page.styled(Style::Green, &format!("{count} devices are usable.")),
        };
        page.line("");
        page
    }
}

fn write_backend(page: &mut Page, backend: &Backend) {
    page.styled(Style::Bold, backend.name).line("");
    page.plain("  loader   ").line(backend.loader.as_deref().unwrap_or("none"));
    for place in &backend.looked_in {
        page.plain("  looked   ").line(place);
    }
    for Driver { library, named_by, devices } in &backend.drivers {
        let plural = if *devices == 1 { "" } else { "s" };
        page.line(&format!("  driver   {library} (from {named_by}): {devices} device{plural}"));
    }
    for device in &backend.devices {
        page.plain("  device   ").styled(Style::Cyan, &device.label);
        page.plain(" ").plain(&device.description).plain(": ");
        match (device.runs_kernel, device.is_usable()) {
            (true, true) => page.styled(Style::Green, "runs a kernel"),
            (true, false) => page.styled(Style::Yellow, "runs a kernel, but is hidden"),
            (false, _) if device.runs_only_opencl_c => {
                page.styled(Style::Yellow, "runs OpenCL C, but no compiled SYCL kernel")
            }
            (false, _) => page.styled(Style::Red, "runs no kernel"),
        };
        page.line("");
    }
    write_findings(page, &backend.findings);
}

fn write_findings(page: &mut Page, findings: &[Finding]) {
    for finding in findings {
        match finding.is_problem {
            true => page.styled(Style::Red, "  problem  "),
            false => page.styled(Style::Yellow, "  note     "),
        };
        page.line(&finding.message).plain("    fix    ").line(&finding.fix);
    }
    page.line("");
}
