//! Debian packages, unpacked and not installed. Needs no root, and changes nothing of the system's.

use super::{cache, progress};
use crate::prerequisite::APT;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Where Debian keeps shared libraries, below the folder that [`unpack`] returns.
pub const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

/// A folder with the files of exactly `packages`: their dependencies are not followed.
///
/// Pin the upstream version only, as in `libpocl2=3.1-*`: the archive drops superseded revisions.
pub fn unpack(name: &str, packages: &[&str]) -> Result<PathBuf> {
    cache::entry(name, &packages.join("\n"), |folder| {
        APT.require()?;
        let (state, downloads) = (folder.join("apt"), folder.join("apt/downloads"));
        fs::create_dir_all(state.join("lists/partial"))?;
        fs::create_dir(&downloads)?;
        // The system's hooks would act on the system's own lists.
        let no_hooks = "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n\
                        #clear APT::Update::Post-Invoke-Success;\n";
        fs::write(state.join("apt.conf"), no_hooks)?;

        progress::run("Reading Debian's package lists", apt_get(&state).arg("update"))?;
        let mut download = apt_get(&state);
        download.arg("download").args(packages).current_dir(&downloads);
        progress::run(&format!("Fetching {name}"), &mut download)
            .context("apt-get did not get these packages, which are Debian 12's")?;
        for package in fs::read_dir(downloads)? {
            let package = package?;
            let mut extract = Command::new("dpkg-deb");
            extract.arg("--extract").arg(package.path()).arg(folder);
            progress::run(&format!("Unpacking {}", package.file_name().display()), &mut extract)?;
        }
        Ok(fs::remove_dir_all(state)?)
    })
}

/// apt-get with the system's sources, and lists of its own under `state`.
fn apt_get(state: &Path) -> Command {
    let mut apt = Command::new("apt-get");
    apt.arg("--config-file").arg(state.join("apt.conf"));
    apt.arg("-o").arg(format!("Dir::State::Lists={}", state.join("lists").display()));
    apt.arg("-o").arg(format!("Dir::Cache={}", state.display()));
    apt
}
