//! What a benchmark compares, each in a process of its own, and the proof of what served it.

#![deny(unsafe_code)]

use crate::runtime::built;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

/// They would put another runtime, a layer, a log or a cache into a side.
const DISTURBING: [&str; 9] = [
    "LD_PRELOAD",
    "UR_ADAPTERS_FORCE_LOAD",
    "UR_ENABLE_LAYERS",
    "RUR_LAYERS",
    "RUR_TRACE",
    "UR_LOG_TRACING",
    "SYCL_UR_TRACE",
    "SYCL_CACHE_PERSISTENT",
    "ONEAPI_DEVICE_SELECTOR",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Side {
    Rur,
    /// Intel's runtime, from the rig
    Intel,
    /// The driver, with no runtime
    Bare,
}

/// The rig's interpreter, which has dpnp.
pub fn python() -> Result<PathBuf> {
    Ok(std::env::var_os("RUR_TEST_PYTHON").context("no rig: run `cargo xtask bench`")?.into())
}

/// The folder of Intel's runtime.
pub fn intels_libraries() -> Result<PathBuf> {
    Ok(python()?.ancestors().nth(2).context("RUR_TEST_PYTHON is in no environment")?.join("lib"))
}

/// A command whose environment is the same for every side.
pub fn command(program: impl AsRef<OsStr>) -> Result<Command> {
    let mut command = Command::new(program);
    for name in DISTURBING {
        command.env_remove(name);
    }
    // The wheels' libraries find each other only from a program inside the environment.
    let inherited = std::env::var_os("LD_LIBRARY_PATH");
    let folders = inherited.iter().flat_map(std::env::split_paths).chain(intels_libraries().ok());
    command.env("LD_LIBRARY_PATH", std::env::join_paths(folders)?);
    Ok(command)
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rur => "rur",
            Self::Intel => "intel",
            Self::Bare => "bare",
        }
    }

    pub fn loader(self) -> Result<PathBuf> {
        match self {
            Self::Rur => built("libur_loader.so"),
            Self::Intel => Ok(intels_libraries()?.join("libur_loader.so.0")),
            Self::Bare => bail!("the bare driver has no UR loader"),
        }
    }

    /// Fails unless this side, and no other, is mapped in this process.
    pub fn prove(self) -> Result<()> {
        self.prove_from(&String::from_utf8_lossy(&std::fs::read("/proc/self/maps")?))
    }

    /// The same for the text of a process's `maps` file.
    pub fn prove_from(self, maps: &str) -> Result<()> {
        let loader = (self != Self::Bare).then(|| self.loader()).transpose()?;
        let loader = loader.map(|it| it.canonicalize()).transpose()?;
        let (expected, found) = (loader.as_deref().and_then(Path::parent), ur_folders(maps));
        let name = self.name();
        ensure!(found.iter().copied().eq(expected), "{name} has UR libraries from {found:?}");
        Ok(())
    }
}

fn ur_folders(maps: &str) -> BTreeSet<&Path> {
    let files = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    let is_urs = |file: &&Path| {
        file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"libur_"))
    };
    files.filter(is_urs).filter_map(Path::parent).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_with_another_runtime_mapped_has_no_proof() {
        let maps = "0-1 r-xp 0 fe:00 7  /a b/libur_loader.so\n1-2 r-xp 0 fe:00 8  /lib/libc.so.6\n";
        assert_eq!(Vec::from_iter(ur_folders(maps)), [Path::new("/a b")]);
        assert!(Side::Bare.prove_from(maps).is_err());
        assert!(Side::Bare.prove().is_ok());
    }
}
