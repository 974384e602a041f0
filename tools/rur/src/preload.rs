//! Puts rur's library in front of any other `libur_loader.so.0`.
//!
//! `LD_PRELOAD` does that everywhere. `LD_LIBRARY_PATH` alone loses to the RPATH of conda's packages.
//! A libsycl that has the loader built in is given rur's adapter libraries by name.

use crate::launch::Variable;
use crate::terminal;
use anyhow::{Context, Result, bail, ensure};
use rur::core::release::{
    self, FORCE_LOAD, MOST_OTHERS, OTHERS_STUB, OWN_FORCE_LOAD, Origin, PLUG_INS,
};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

const LIBRARY: &str = "libur_loader.so";
const ADAPTERS: [&str; 2] = ["libur_adapter_level_zero.so", "libur_adapter_opencl.so"];

/// From this release on, libsycl has the loader built in.
const BUILT_IN_LOADER: &str = "2026.2";

/// What ld.so splits at or expands in both of its variables. It has no way to escape them.
const RESERVED: [&str; 6] = [":", ";", "$ORIGIN", "$LIB", "$PLATFORM", "${"];

/// `release` is the program's, if that is known.
pub fn variables(release: Option<&str>) -> Result<Vec<Variable>> {
    let folder = library_folder()?;
    let text = folder.to_string_lossy();
    if let Some(reserved) = RESERVED.iter().find(|reserved| text.contains(**reserved)) {
        bail!(
            "the dynamic linker cannot preload from {folder:?}, because the path contains \
             {reserved:?}: move rur to another folder"
        );
    }
    // LD_PRELOAD also splits at spaces, and LD_LIBRARY_PATH does not.
    let mut variables = if text.contains(' ') {
        vec![preload(LIBRARY.as_ref()), search_first(&folder)]
    } else {
        vec![preload(folder.join(LIBRARY).as_os_str())]
    };
    let loss = format!("programs of oneAPI {BUILT_IN_LOADER} cannot run on rur");
    match (adapters(&folder).context(loss), release) {
        (Ok(adapters), _) => variables.extend(adapters),
        (Err(error), Some(release)) if release >= BUILT_IN_LOADER => return Err(error),
        (Err(error), None) => terminal::note(&format!("{error:#}")),
        (Err(_), Some(_)) => {}
    }
    Ok(variables)
}

/// Names our adapters to a built-in loader. The user's own list moves aside, so that rur checks the
/// release of each before the stub for other makers' adapters hands it on.
fn adapters(folder: &Path) -> Result<Vec<Variable>> {
    ensure!(
        !folder.as_os_str().as_bytes().contains(&b','),
        "{FORCE_LOAD} cannot hold the comma in {folder:?}: move rur to another folder"
    );
    let forced = release::forced_adapters();
    let others = std::iter::repeat_n(OTHERS_STUB, MOST_OTHERS.min(PLUG_INS.len() + forced.len()));
    let own: Vec<_> = ADAPTERS.into_iter().chain(others).map(|name| folder.join(name)).collect();
    if let Some(missing) = own.iter().find(|path| !path.is_file()) {
        bail!("{missing:?} is missing");
    }
    let list = |paths: &[PathBuf]| {
        Vec::from_iter(paths.iter().map(|path| path.as_os_str())).join(",".as_ref())
    };
    let moved = (!forced.is_empty()).then(|| (OWN_FORCE_LOAD, list(&forced)));
    Ok([(FORCE_LOAD, list(&own))].into_iter().chain(moved).collect())
}

/// Whether an enclosing `rur run` or `rur env` has named them.
pub fn names_own_adapters() -> bool {
    let is_own = |path: &PathBuf| release::origin(path).ok() == Some(Origin::Rur);
    release::listed_paths(FORCE_LOAD).iter().any(is_own)
}

pub fn library() -> Result<PathBuf> {
    Ok(library_folder()?.join(LIBRARY))
}

/// The executable's own folder in a build tree, `../lib/rur` from a wheel, or `../lib` from the
/// archive. In a Python environment, the loader in the last is Intel's.
fn library_folder() -> Result<PathBuf> {
    let executable = std::env::current_exe().context("cannot find the rur executable's path")?;
    let beside = executable.parent().context("the rur executable is in no folder")?;
    let installed = beside.with_file_name("lib");
    let folders = [beside.to_owned(), installed.join("rur"), installed];
    let libraries = folders.each_ref().map(|folder| folder.join(LIBRARY));
    let is_own = |library: &PathBuf| release::origin(library).ok() == Some(Origin::Rur);
    if let Some(index) = libraries.iter().position(is_own) {
        return Ok(folders[index].clone());
    }
    let strangers = libraries.iter().filter(|library| library.exists());
    let strangers: String = strangers.map(|it| format!("\n{it:?} is not rur's")).collect();
    let ([beside, wheel, archive], [first, second]) = (&folders, ADAPTERS);
    bail!(
        "rur's {LIBRARY} is neither in {beside:?} nor in {wheel:?} nor in {archive:?}{strangers}\n\
         it belongs there with {first}, {second} and {OTHERS_STUB}\n\
         `cargo install` installs the command alone: install the wheel or the archive \
         (docs/install.md), or in a checkout run `cargo build --release --workspace`"
    )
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
