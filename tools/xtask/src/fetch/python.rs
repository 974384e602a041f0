//! Python environments, filled by pip.

use super::{cache, progress};
use crate::prerequisite::{PIP, PYTHON, VENV};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A virtual environment with the packages of `requirements`, the text of a requirements file.
pub fn environment(name: &str, requirements: &str) -> Result<PathBuf> {
    let packages: Vec<_> = requirements
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    cache::entry(name, &packages.join("\n"), |folder| {
        create(name, folder)?;
        progress::run(&format!("Fetching {name}"), pip(folder, "install").args(&packages))
    })
}

fn create(name: &str, folder: &Path) -> Result<()> {
    for prerequisite in [PYTHON, VENV, PIP] {
        prerequisite.require()?;
    }
    let title = format!("Creating a Python environment for {name}");
    progress::run(&title, Command::new("python3").args(["-I", "-m", "venv"]).arg(folder))
}

fn pip(environment: &Path, verb: &str) -> Command {
    let mut pip = Command::new(environment.join("bin/python"));
    // -I keeps packages on PYTHONPATH from counting as installed.
    pip.args(["-I", "-u", "-m", "pip", verb, "--only-binary=:all:", "--disable-pip-version-check"]);
    pip
}
