//! Driver rigs: a pinned driver in the cache, and the variables that show it and no other.
//!
//! To add one, write a file here that calls the pip, conda-forge or Debian function in `fetch/`.

pub mod icpx;
pub mod intel_cpu;
pub mod level_zero;
mod pocl;
pub mod releases;

use crate::fetch::cache;
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, ValueEnum)]
pub enum Rig {
    /// Intel's CPU OpenCL driver, with the SYCL runtime, dpctl and dpnp
    IntelCpu,
    /// PoCL 7.1: SPIR-V and USM
    Pocl,
    /// PoCL 3.1: SVM only, no SPIR-V
    PoclSvm,
    /// Our own Level Zero driver, which computes, under the real loader and its validation
    ZeSoft,
    /// Intel's Level Zero driver on a simulated GPU of two tiles, which changes no memory
    ZeSim,
    /// The SYCL runtime of oneAPI 2025.3 and dpctl, on intel-cpu's driver
    #[value(name = "sycl-2025.3")]
    Sycl2025_3,
    /// The same of oneAPI 2026.0
    #[value(name = "sycl-2026.0")]
    Sycl2026_0,
    /// The same of oneAPI 2026.2
    #[value(name = "sycl-2026.2")]
    Sycl2026_2,
}

impl Rig {
    /// Fetches the rig unless the cache has it.
    pub fn fetch(self) -> Result<Variables> {
        let variables = match self {
            Self::IntelCpu => intel_cpu::variables()?,
            Self::Pocl => pocl::with_usm()?,
            Self::PoclSvm => pocl::with_svm_only()?,
            Self::ZeSoft => level_zero::soft()?,
            Self::ZeSim => level_zero::simulated()?,
            Self::Sycl2025_3 => releases::V2025_3.variables()?,
            Self::Sycl2026_0 => releases::V2026_0.variables()?,
            Self::Sycl2026_2 => releases::V2026_2.variables()?,
        };
        Ok(variables.set("RUR_TEST_RIG", self.name()?))
    }

    pub fn name(self) -> Result<String> {
        Ok(self.to_possible_value().context("a rig has no name")?.get_name().to_owned())
    }
}

/// The environment variables of a rig.
#[derive(Default)]
pub struct Variables(BTreeMap<&'static str, OsString>);

impl Variables {
    fn set(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.0.insert(name, value.into());
        self
    }

    /// Puts `folder` first in a search path, and keeps the rest of what the user has there.
    fn prepend(self, name: &'static str, folder: &Path) -> Result<Self> {
        let current = self.0.get(name).cloned().or(std::env::var_os(name)).unwrap_or_default();
        let rest = std::env::split_paths(&current);
        let rest = rest.filter(|other| other != folder && !other.as_os_str().is_empty());
        let value = std::env::join_paths([folder.to_owned()].into_iter().chain(rest));
        Ok(self.set(name, value.with_context(|| format!("{name} cannot hold {folder:?}"))?))
    }

    /// Shows `driver` through the ICD loader `loader`, with `vendors` in place of the system's.
    fn opencl(loader: &Path, driver: &Path, vendors: PathBuf) -> Result<Self> {
        for library in [loader, driver] {
            ensure!(library.exists(), "{library:?} is gone: delete its rig from the cache");
        }
        Ok(Self::default()
            .set("RUR_OPENCL_LIBRARY", loader)
            .set("OCL_ICD_FILENAMES", driver)
            .set("OCL_ICD_VENDORS", vendors))
    }

    /// One `export` line per variable, for a POSIX shell.
    pub fn exports(&self) -> Result<String> {
        let line = |(name, value): (_, &OsString)| {
            let text = value.to_str().with_context(|| format!("{name} is not UTF-8: {value:?}"))?;
            Ok(format!("export {name}={}\n", shlex::try_quote(text)?))
        };
        self.0.iter().map(line).collect()
    }
}

impl IntoIterator for Variables {
    type Item = (&'static str, OsString);
    type IntoIter = std::collections::btree_map::IntoIter<&'static str, OsString>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// A folder for `OCL_ICD_VENDORS` that registers `driver` alone, or nothing.
fn vendors(driver: Option<&Path>) -> Result<PathBuf> {
    let line = driver.map(|driver| format!("{}\n", driver.display()));
    cache::entry("vendors", line.as_deref().unwrap_or("none"), |folder| match &line {
        Some(line) => Ok(fs::write(folder.join("rig.icd"), line)?),
        None => Ok(()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn a_shell_reads_exported_values_back_unchanged() {
        let value = "/a b/it's/$HOME/`id`/\"x\"\n";
        let exports = Variables::default().set("VALUE", value).exports().unwrap();
        let script = format!("{exports}printf %s \"$VALUE\"");
        let output = Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), value);
    }
}
