//! The program's oneAPI release, as far as it shows from outside, so that a check that cannot run is
//! refused before anything does. The shim itself is chosen inside each process.

use crate::launch::Variable;
use crate::{python, selector};
use anyhow::{Result, anyhow};
use object::{Object, ReadCache};
use rur::core::release;
use rur_adapter_common::library::{is_named, is_sycl};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const DYNAMIC_LINKER: &str = "/lib64/ld-linux-x86-64.so.2";

#[derive(clap::Args)]
#[group(id = "release")]
pub struct Options {
    /// The oneAPI release whose ABI the program has, such as 2026.1 [default: that of its libraries]
    #[arg(long, value_name = "RELEASE")]
    #[arg(value_parser = |text: &str| release::named(text).map_err(|it| it.message().to_owned()))]
    abi: Option<&'static str>,
}

impl Options {
    pub fn variable(&self) -> Option<Variable> {
        self.abi.map(|release| (release::ABI, release.into()))
    }

    /// The release of `program`, or else of the shell's environment.
    pub fn expected(&self, program: Option<&OsStr>) -> Result<Expected> {
        let told = self.abi.map(Ok).or_else(|| release::from_environment().transpose());
        if let Some(told) = told {
            return told.map(Expected::Supported).map_err(|error| anyhow!("{}", error.message()));
        }
        // The program may load any of them, so one that is supported counts.
        let seen = sighted(program).into_iter().map(|it| (release::of_library(&it), it));
        Ok(match seen.min_by_key(|(release, _)| release.is_err()) {
            None => Expected::Unseen,
            Some((Ok(release), _)) => Expected::Supported(release),
            Some((Err(refusal), library)) => Expected::Unsupported {
                refusal: refusal.message().to_owned(),
                is_built_in: is_sycl(&library) && release::linked_loader(&library).is_none(),
            },
        })
    }
}

pub enum Expected {
    Unseen,
    Supported(&'static str),
    Unsupported {
        refusal: String,
        /// Its loader is inside libsycl, so rur cannot step aside from within the process.
        is_built_in: bool,
    },
}

/// The libraries that could decide the release, the likeliest first.
pub fn sighted(program: Option<&OsStr>) -> Vec<PathBuf> {
    let Some(program) = program else {
        return selector::sycl_folders(None).iter().filter_map(|it| runtime_in(it)).collect();
    };
    let Some(program) = python::find_program(program) else { return Vec::new() };
    let Some(prefixes) = python::own_prefixes(&program) else {
        return Vec::from_iter(linked(&program));
    };
    let Some(own) = prefixes.iter().find_map(|prefix| runtime_in(&prefix.join("lib"))) else {
        return Vec::new();
    };
    let searched = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let searched = std::env::split_paths(&searched).filter_map(|folder| runtime_in(&folder));
    [own].into_iter().chain(searched).collect()
}

fn runtime_in(folder: &Path) -> Option<PathBuf> {
    let files = fs::read_dir(folder).ok()?.flatten().map(|entry| entry.path());
    let mut runtimes: Vec<_> = files.filter(|path| is_sycl(path)).collect();
    runtimes.sort_by_key(|path| !is_named(path, "libsycl.so"));
    runtimes.into_iter().find(|path| release::origin(path).is_ok())
}

/// The SYCL runtime, or else the UR loader, that the dynamic linker gives a native program.
fn linked(program: &Path) -> Option<PathBuf> {
    // `$ORIGIN` is the folder of the real file.
    let program = program.canonicalize().ok()?;
    let file = ReadCache::new(File::open(&program).ok()?);
    // Any other file might be run, and not listed.
    object::File::parse(&file).ok()?.section_by_name(".interp")?;
    let mut linker = Command::new(DYNAMIC_LINKER);
    linker.arg(program).env("LD_TRACE_LOADED_OBJECTS", "1").env_remove("LD_PRELOAD");
    crate::child::keep_statuses();
    let listing = linker.stdin(Stdio::null()).output().ok()?.stdout;
    let path = |line: &[u8]| {
        let start = line.windows(4).position(|window| window == b" => ")? + 4;
        let end = line.windows(4).rposition(|window| window == b" (0x")?;
        Some(PathBuf::from(OsStr::from_bytes(line.get(start..end)?)))
    };
    let libraries: Vec<_> = listing.split(|byte| *byte == b'\n').filter_map(path).collect();
    let loader = || libraries.iter().find(|path| is_named(path, "libur_loader.so"));
    libraries.iter().find(|path| is_sycl(path)).or_else(loader).cloned()
}
