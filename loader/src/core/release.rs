//! Tells oneAPI's releases apart. Their libraries share names and version labels, and differ in
//! ABI; the version that the compiler leaves in each file separates them, or else the functions
//! that the file names.

#![deny(unsafe_code)]

use super::fingerprint;
use object::elf::{DT_NEEDED, FileHeader64, SHT_DYNSYM};
use object::read::elf::{Dyn, FileHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian, ReadCache};
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use ur_api::sys::{BASE_RELEASE, RELEASES};
use ur_api::{Error, Result, error};

/// Names the release, whatever the program's libraries say.
pub const ABI: &str = "RUR_ABI";
pub const FORCE_LOAD: &str = "UR_ADAPTERS_FORCE_LOAD";
/// Where `rur run` moves the user's list, since it needs UR's variable for its own adapters.
pub const OWN_FORCE_LOAD: &str = "RUR_ADAPTERS_FORCE_LOAD";

/// The stub that hands a built-in loader one adapter of another maker each time that it is named.
pub const OTHERS_STUB: &str = "libur_adapter_others.so";
/// The most adapters of other makers in a process.
pub const MOST_OTHERS: usize = 16;
/// The backends that rur lacks, as their adapters' file names spell them.
pub const PLUG_INS: [&str; 4] = ["cuda", "hip", "native_cpu", "offload"];

const COMPILER: &str = "oneAPI DPC++/C++ Compiler ";
const OWN_EXPORTS: [&[u8]; 2] = [b"rurSubscribe", b"rurAdapterStub"];

/// Who made a library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Rur,
    /// With the release, as in `2026.1`.
    OneApi(String),
    Unmarked,
}

type Sections<'a> = SectionTable<'a, FileHeader64<LittleEndian>, &'a ReadCache<File>>;

fn read<T>(
    path: &Path,
    reader: impl for<'a> Fn(Sections<'a>, &'a ReadCache<File>) -> object::Result<T>,
) -> Result<T> {
    let attempt = || -> Result<T, Box<dyn std::error::Error>> {
        // Opening a pipe would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err("it is not a file".into());
        }
        let file = ReadCache::new(File::open(path)?);
        Ok(reader(FileHeader64::parse(&file)?.sections(LittleEndian, &file)?, &file)?)
    };
    attempt().map_err(|cause| error!(INVALID_BINARY, "cannot read the library {path:?}: {cause}"))
}

pub fn origin(library: &Path) -> Result<Origin> {
    read(library, |sections, file| {
        if let Some((_, comment)) = sections.section_by_name(LittleEndian, b".comment") {
            let comment = String::from_utf8_lossy(comment.data(LittleEndian, file)?);
            if let Some(release) = comment.split_once(COMPILER).and_then(|it| major_minor(it.1)) {
                return Ok(Origin::OneApi(release));
            }
        }
        let symbols = sections.symbols(LittleEndian, file, SHT_DYNSYM)?;
        let names = sections.section(symbols.string_section()).ok();
        let names = names.map_or(Ok(&[][..]), |names| names.data(LittleEndian, file))?;
        let mut exports = symbols.iter().filter(|symbol| !symbol.is_undefined(LittleEndian));
        let is_own = exports.any(|symbol| {
            let name = names.get(symbol.st_name(LittleEndian) as usize..).unwrap_or_default();
            OWN_EXPORTS.iter().any(|own| name.starts_with(own))
        });
        Ok(if is_own { Origin::Rur } else { Origin::Unmarked })
    })
}

/// The name under which a program or library links a UR loader, if it does.
pub fn linked_loader(path: &Path) -> Option<PathBuf> {
    let linked = read(path, |sections, file| {
        let Some((entries, names)) = sections.dynamic(LittleEndian, file)? else { return Ok(None) };
        let names = sections.strings(LittleEndian, file, names)?;
        let needed = entries.iter().filter(|entry| entry.d_tag(LittleEndian) == DT_NEEDED);
        let mut needed = needed.filter_map(|entry| entry.string(LittleEndian, names).ok());
        let loader = needed.find(|name| name.starts_with(b"libur_loader"));
        Ok(loader.map(|name| OsStr::from_bytes(name).into()))
    });
    linked.ok()?
}

fn major_minor(version: &str) -> Option<String> {
    let mut parts = version.split(|next: char| !next.is_ascii_digit()).map(str::parse::<u32>);
    Some(format!("{}.{}", parts.next()?.ok()?, parts.next()?.ok()?))
}

fn supported(release: &str) -> Option<&'static str> {
    RELEASES.iter().copied().find(|known| *known == release)
}

/// Says what was `found`, and what is supported.
pub fn refusal(found: std::fmt::Arguments) -> Error {
    error!(UNSUPPORTED_VERSION, "{found}; rur supports oneAPI {}", RELEASES.join(", "))
}

/// The release that a user has named, as `2026.1` or `2026.1.2`.
pub fn named(text: &str) -> Result<&'static str> {
    let version = text.trim();
    let is_version = version.split('.').all(|part| part.parse::<u32>().is_ok());
    let release = major_minor(version).filter(|_| is_version).and_then(|it| supported(&it));
    let shown: String = version.chars().take(64).collect();
    release.ok_or_else(|| refusal(format_args!("{shown:?} is no release that rur knows")))
}

/// The release that [`ABI`] names, if it is set.
pub fn from_environment() -> Result<Option<&'static str>> {
    let value = std::env::var_os(ABI).unwrap_or_default();
    let value = value.to_string_lossy();
    let release = (!value.trim().is_empty()).then(|| named(&value));
    release.transpose().map_err(|error| error.about(format_args!("{ABI} is not valid")))
}

/// The UR functions that a library imports or exports. One with the loader built in has neither,
/// but that loader has each function's name as text.
fn functions_named_in(library: &Path) -> Result<BTreeSet<String>> {
    let names_in = |text: &[u8]| {
        let strings = text.split(|byte| *byte == 0).filter_map(|it| str::from_utf8(it).ok());
        BTreeSet::from_iter(strings.filter(|it| fingerprint::is_dispatched(it)).map(String::from))
    };
    read(library, |sections, file| {
        for name in [&b".dynstr"[..], b".rodata"] {
            let Some((_, section)) = sections.section_by_name(LittleEndian, name) else { continue };
            let names = names_in(section.data(LittleEndian, file)?);
            if !names.is_empty() {
                return Ok(names);
            }
        }
        Ok(BTreeSet::new())
    })
}

/// The release of a SYCL runtime or a UR loader, supported or not. rur's own loader stands for
/// that of its header.
pub fn name_of(library: &Path) -> Option<String> {
    match origin(library).ok()? {
        Origin::Rur => Some(BASE_RELEASE.into()),
        Origin::OneApi(release) => Some(release),
        Origin::Unmarked => {
            fingerprint::release_naming(&functions_named_in(library).ok()?).map(String::from)
        }
    }
}

/// Like [`name_of`], for a release that rur supports.
pub fn of_library(library: &Path) -> Result<&'static str> {
    let Some(release) = name_of(library) else {
        origin(library)?;
        return Err(refusal(format_args!("{library:?} has the functions of no known release")));
    };
    supported(&release).ok_or_else(|| refusal(format_args!("{library:?} is of oneAPI {release}")))
}

/// The entries of a variable in the syntax of `UR_ADAPTERS_*`: commas, and optional quotes.
pub fn listed_paths(variable: &str) -> Vec<PathBuf> {
    let value = std::env::var_os(variable).unwrap_or_default();
    let entries = value.as_bytes().split(|byte| *byte == b',').map(|it| match it.trim_ascii() {
        [b'"', inside @ .., b'"'] | [b'\'', inside @ .., b'\''] => inside,
        bare => bare,
    });
    entries.filter(|entry| !entry.is_empty()).map(|it| OsStr::from_bytes(it).into()).collect()
}

/// The adapters of other makers that the user has named, each once.
pub fn forced_adapters() -> Vec<PathBuf> {
    let mut seen = BTreeSet::new();
    let mut paths = [OWN_FORCE_LOAD, FORCE_LOAD].map(listed_paths).concat();
    paths.retain(|path| seen.insert(path.clone()) && origin(path).ok() != Some(Origin::Rur));
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_release_may_have_a_patch_number_and_spaces_and_nothing_else() {
        for text in ["2026.1", "2026.1.2", " 2026.1\r\n"] {
            assert_eq!(named(text).ok(), Some("2026.1"));
        }
        for text in ["", "2026", "2026.10", "2026.1x", "2026-1", "2025.2", "latest"] {
            let refusal = named(text).unwrap_err();
            assert!(refusal.message().ends_with("oneAPI 2025.3, 2026.0, 2026.1, 2026.2"), "{text}");
        }
    }
}
