//! conda-forge environments, made by micromamba.

use super::{cache, progress};
use crate::prerequisite::MICROMAMBA;
use anyhow::Result;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// The prefix of an environment with `packages`, each written `name=version`.
pub fn environment(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let entry = cache::entry(name, &packages.join("\n"), |folder| {
        MICROMAMBA.require()?;
        let downloads = folder.join("downloads");
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
        create.arg("--root-prefix").arg(&downloads).arg("--prefix").arg(folder.join("prefix"));
        create.env("CONDA_PKGS_DIRS", downloads.join("pkgs")).args(packages);
        progress::run(&format!("Fetching {name}"), &mut create)?;
        Ok(fs::remove_dir_all(downloads)?)
    })?;
    Ok(entry.join("prefix"))
}
