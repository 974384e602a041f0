//! Puts rur's library in front of any other `libur_loader.so.0`.
//!
//! `LD_PRELOAD` does that everywhere. `LD_LIBRARY_PATH` alone loses to the RPATH of conda's packages.

use crate::launch::Variable;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const LIBRARY: &str = "libur_loader.so";

/// What ld.so splits at or expands in both of its variables. It has no way to escape them.
const RESERVED: [&str; 6] = [":", ";", "$ORIGIN", "$LIB", "$PLATFORM", "${"];

pub fn variables() -> Result<Vec<Variable>> {
    let folder = library_folder()?;
    let text = folder.to_string_lossy();
    if let Some(reserved) = RESERVED.iter().find(|reserved| text.contains(**reserved)) {
        bail!(
            "the dynamic linker cannot preload from {folder:?}, because the path contains \
             {reserved:?}: move rur to another folder"
        );
    }
    // LD_PRELOAD also splits at spaces, and LD_LIBRARY_PATH does not.
    Ok(if text.contains(' ') {
        vec![preload(LIBRARY.as_ref()), search_first(&folder)]
    } else {
        vec![preload(folder.join(LIBRARY).as_os_str())]
    })
}

pub fn library() -> Result<PathBuf> {
    Ok(library_folder()?.join(LIBRARY))
}

/// The executable's own folder in a build tree, or `../lib` in an installation.
fn library_folder() -> Result<PathBuf> {
    let executable = std::env::current_exe().context("cannot find the rur executable's path")?;
    let beside = executable.parent().context("the rur executable is in no folder")?;
    if beside.join(LIBRARY).is_file() {
        return Ok(beside.to_owned());
    }
    let installed = beside.with_file_name("lib");
    ensure!(
        installed.join(LIBRARY).is_file(),
        "{LIBRARY} is neither in {beside:?} nor in {installed:?}. In a checkout, \
         `cargo build --release --workspace` builds it"
    );
    Ok(installed)
}

/// `library` goes last, since sanitizer runtimes insist on being first. It replaces any other UR
/// loader in the list, such as that of an enclosing `rur run`.
fn preload(library: &OsStr) -> Variable {
    let current = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    let is_loader = |entry: &[u8]| {
        let name = Path::new(OsStr::from_bytes(entry)).file_name();
        name.is_some_and(|name| name.as_bytes().starts_with(LIBRARY.as_bytes()))
    };
    let entries = current.as_bytes().split(|byte| b" :".contains(byte));
    let kept = entries.filter(|entry| !entry.is_empty() && !is_loader(entry));
    ("LD_PRELOAD", join(kept.chain([library.as_bytes()])))
}

fn search_first(folder: &Path) -> Variable {
    let folder = folder.as_os_str().as_bytes();
    let current = std::env::var_os("LD_LIBRARY_PATH").filter(|current| !current.is_empty());
    let entries = current.iter().flat_map(|current| current.as_bytes().split(|&byte| byte == b':'));
    ("LD_LIBRARY_PATH", join([folder].into_iter().chain(entries.filter(|entry| *entry != folder))))
}

fn join<'a>(entries: impl Iterator<Item = &'a [u8]>) -> OsString {
    OsString::from_vec(entries.collect::<Vec<_>>().join(&b':'))
}
