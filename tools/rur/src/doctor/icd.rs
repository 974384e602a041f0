//! Finds and reads `.icd` files.

#![deny(unsafe_code)]

use super::icd_text::{self, MAX_BYTES};
use super::report::{Cause, Finding, quoted};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

pub struct Icd {
    /// The library that its author meant.
    pub library: Option<PathBuf>,
    /// Why loaders will not find that.
    pub flaw: Option<Finding>,
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect::<BTreeSet<_>>().into_iter()
}

/// The `.icd` files of a folder, by name.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    entries(folder).filter(|file| is_named_icd(file)).collect()
}

/// Files that were meant as `.icd` files, and that loaders skip for their names.
pub fn misnamed(folder: &Path) -> impl Iterator<Item = Finding> {
    entries(folder).filter(|file| !is_named_icd(file)).filter_map(|file| {
        let has_ending = |path: &Path, ending| {
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case(ending))
        };
        let meant = if has_ending(&file, "txt") { file.with_extension("") } else { file.clone() };
        let message =
            format!("{} is skipped, because its name does not end in .icd", file.display());
        let fix = format!("mv -i {} {}", quoted(&file), quoted(meant.with_extension("icd")));
        has_ending(&meant, "icd").then(|| Cause::BadIcdFile.found(message, fix))
    })
}

pub fn is_named_icd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "icd")
}

pub fn read(file: &Path) -> Icd {
    let flawed = |what: &str, fix: String| {
        Some(Cause::BadIcdFile.found(format!("{} {what}", file.display()), fix))
    };
    let useless = |what: &str| {
        let fix = "Make it a readable file with one line, the driver's path, or delete it.";
        Icd { library: None, flaw: flawed(what, fix.into()) }
    };
    let bytes = content(file).map_err(|error| format!("cannot be read: {error}"));
    let (name, flaws) = match bytes.and_then(|bytes| icd_text::parse(&bytes)) {
        Ok(parsed) => parsed,
        Err(what) => return useless(&what),
    };
    let library = PathBuf::from(OsString::from_vec(name));
    let what = format!("has {}, which loaders take as part of the name", flaws.join(" and "));
    let fix = format!("printf '%s\\n' {} > {}", quoted(&library), quoted(file));
    Icd { flaw: flawed(&what, fix).filter(|_| !flaws.is_empty()), library: Some(library) }
}

fn content(file: &Path) -> std::io::Result<Vec<u8>> {
    // Opening a pipe would block.
    if !std::fs::metadata(file)?.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
