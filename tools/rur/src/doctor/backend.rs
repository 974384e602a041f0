//! What is alike for both backends: find the loader, try each driver alone, then all together.

#![deny(unsafe_code)]

use super::probe::{Devices, Loader, Question};
use super::report::{self, Cause, Finding, quoted};
use super::supervise::Prober;
use anyhow::Result;
use rur::core::select::backend_name;
use rur_adapter_common::library::path_variable;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use ur_api::sys::Backend;

pub type Variables<'a> = [(&'a str, Option<&'a OsStr>)];

pub struct Kind {
    pub backend: Backend,
    /// The loader's file name, without the version.
    pub loader: &'static str,
    /// The variable that names the loader.
    pub variable: &'static str,
    /// How to get the loader.
    pub install: &'static str,
}

/// A driver that something names.
pub struct Candidate {
    pub library: PathBuf,
    /// A file or a variable.
    pub named_by: String,
    /// Whether the loader will open it.
    pub is_registered: bool,
    /// Whether the loader only tries the name, so that the file need not exist.
    pub is_guess: bool,
}

pub struct Examination<'a> {
    prober: &'a Prober,
    kind: &'a Kind,
    loader: Option<PathBuf>,
    /// Whether a registered driver ends or stops every process that opens the backend.
    is_fatal: bool,
    pub report: report::Backend,
}

impl<'a> Examination<'a> {
    pub fn new(prober: &'a Prober, kind: &'a Kind) -> Self {
        let report = report::Backend { name: backend_name(kind.backend), ..Default::default() };
        Self { prober, kind, loader: None, is_fatal: false, report }
    }

    /// `no_drivers` are variables under which the loader opens no driver.
    pub fn find_loader(&mut self, no_drivers: &Variables) -> Result<Option<PathBuf>> {
        let Kind { backend, loader, variable, install } = *self.kind;
        let chosen = path_variable(variable);
        let name = chosen.as_deref().and_then(Path::file_name).map(OsStr::to_string_lossy);
        let name = name.as_deref().unwrap_or(loader).to_owned();
        let fix = match chosen {
            Some(_) => format!("Correct or unset {variable}."),
            None => format!("{install} If it is in an unusual place, name it in {variable}."),
        };
        let question = Question::Loader { backend: backend.0, name };
        match self.prober.ask::<Loader>(&question, no_drivers)? {
            Ok(Ok(path)) => self.loader = Some(path.into()),
            Ok(Err(cause)) => self.report.findings.push(Cause::NoLoader.found(cause, fix)),
            Err(death) => self.report.findings.push(death.finding(loader, "as it starts", &fix)),
        }
        self.report.loader = self.loader.as_ref().map(|path| path.display().to_string());
        Ok(self.loader.clone())
    }

    /// `alone` are variables under which the loader opens no other driver.
    pub fn try_driver(&mut self, driver: &Candidate, alone: &Variables) -> Result<()> {
        let library = driver.library.display().to_string();
        let driver_name = Some(driver.library.clone().into());
        let question = Question::Devices { backend: self.kind.backend.0, driver: driver_name };
        let loader = (self.kind.variable, self.loader.as_deref().map(Path::as_os_str));
        let mut devices = 0;
        match self.prober.ask::<Devices>(&question, &[alone, &[loader]].concat())? {
            Ok(found) => {
                let finding = diagnose(driver, &found);
                if driver.is_guess
                    && finding.as_ref().is_some_and(|it| it.cause == Cause::MissingDriver)
                {
                    return Ok(());
                }
                devices = found.devices.len();
                self.report.findings.extend(finding);
            }
            Err(death) => {
                self.is_fatal |= driver.is_registered;
                let when =
                    format!("as it starts, and so does any program that uses {}", self.report.name);
                let fix = format!("Update or reinstall it, or take it out of {}.", driver.named_by);
                self.report.findings.push(death.finding(&library, &when, &fix));
            }
        }
        self.report.drivers.push(report::Driver {
            library,
            named_by: driver.named_by.clone(),
            devices,
        });
        Ok(())
    }

    /// Lists the devices as a program gets them.
    pub fn finish(mut self) -> Result<report::Backend> {
        if self.loader.is_some() && !self.is_fatal {
            let question = Question::Devices { backend: self.kind.backend.0, driver: None };
            match self.prober.ask::<Devices>(&question, &[])? {
                Ok(found) => self.report.devices = found.devices,
                Err(death) => {
                    let fix = "Remove drivers one at a time, to find those that do not get along.";
                    let when = "when its drivers start together";
                    self.report.findings.push(death.finding(self.report.name, when, fix));
                }
            }
        }
        Ok(self.report)
    }
}

fn diagnose(driver: &Candidate, found: &Devices) -> Option<Finding> {
    let library = driver.library.display();
    if let Some(failure) = &found.load_failure {
        return Some(diagnose_load(driver, failure));
    }
    let failures = found.failures.join("; ");
    let check_hardware = "If its hardware is here, check the kernel driver and the permissions on \
        /dev, or update the driver. If not, nothing needs doing.";
    if failures.contains("zeInit") {
        let message = format!("{library} loads, but zeInit fails: {failures}");
        let fix =
            format!("{check_hardware} ZE_ENABLE_LOADER_DEBUG_TRACE=1 shows the loader's steps.");
        Some(Cause::ZeInitFails.found(message, fix))
    } else if found.devices.is_empty() && (failures.is_empty() || failures.contains("no driver")) {
        Some(
            Cause::DriverFails
                .found(format!("{library} loads, but shows no device"), check_hardware),
        )
    } else {
        let fix = format!("Update the driver, or take it out of {}.", driver.named_by);
        (!failures.is_empty())
            .then(|| Cause::DriverFails.found(format!("{library}: {failures}"), fix))
    }
}

/// The dynamic linker's error message starts with the file that it could not use.
fn diagnose_load(Candidate { library, named_by, .. }: &Candidate, failure: &str) -> Finding {
    let (name, ldd) = (library.to_string_lossy(), format!("`ldd {}`", quoted(library)));
    let missing =
        failure.strip_suffix(": cannot open shared object file: No such file or directory");
    match missing {
        Some(missing) if missing == name => Cause::MissingDriver.found(
            format!("{named_by} names {name}, which does not exist"),
            format!("Install the driver, correct its path in {named_by}, or take it out."),
        ),
        Some(missing) => Cause::MissingDependency.found(
            format!("{name} needs {missing}, which cannot be found"),
            format!(
                "Install {missing}, or add its folder to LD_LIBRARY_PATH. {ldd} lists all needs."
            ),
        ),
        None => Cause::UnloadableDriver.found(
            format!("{name} cannot be loaded: {failure}"),
            format!("Install a build of the driver for this system. {ldd} shows what it needs."),
        ),
    }
}
