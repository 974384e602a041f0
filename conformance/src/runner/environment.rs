//! A worker's variables: the library under test and no other, with the layers that the run asks for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const LOADER: &str = "libur_loader.so";
/// Of the libraries in rur's folder, the one that Intel's runtime has no namesake of.
const ONLY_RURS: &str = "libur_adapter_others.so";

#[derive(Clone, Copy)]
pub enum Layers<'a> {
    Off,
    /// Those in which UR's specification puts the checks of arguments.
    Checks,
    /// rur's validation and tracing, with the trace's file.
    All(&'a Path),
}

pub fn set(worker: &mut Command, loader: &Path, layers: Layers) {
    for name in ["UR_ENABLE_LAYERS", "RUR_LAYERS", "RUR_VALIDATION", "RUR_TRACE"] {
        worker.env_remove(name);
    }
    // The cases are to reach the compiler, and to leave the user's cache alone.
    worker.env("RUR_CACHE", std::env::var_os("RUR_CACHE").unwrap_or("off".into()));
    match layers {
        Layers::Off => &mut *worker,
        Layers::Checks => {
            worker.env("UR_ENABLE_LAYERS", "UR_LAYER_PARAMETER_VALIDATION,UR_LAYER_BOUNDS_CHECKING")
        }
        Layers::All(trace) => worker
            .env("RUR_LAYERS", "UR_LAYER_FULL_VALIDATION,UR_LAYER_TRACING")
            .env("RUR_TRACE", trace),
    };

    // What `rur run` and `rur env` add. A preloaded loader would take over another's own calls.
    let is_ours = |folder: &Path| holds_an_untested_rur(folder, loader);
    let is_in_ours = |file: &Path| file.parent().is_some_and(is_ours);
    remove(worker, "LD_PRELOAD", b": ", |file| is_loader(file) || is_in_ours(file));
    remove(worker, "LD_LIBRARY_PATH", b":", is_ours);
    remove(worker, "UR_ADAPTERS_FORCE_LOAD", b",", is_in_ours);
}

/// A folder's place does not tell: a Python environment has Intel's in `lib`, and rur in `lib/rur`.
fn holds_an_untested_rur(folder: &Path, tested: &Path) -> bool {
    let tested = tested.parent().and_then(|folder| folder.canonicalize().ok());
    folder.canonicalize().is_ok_and(|it| it.join(ONLY_RURS).exists() && Some(it) != tested)
}

fn is_loader(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_bytes().starts_with(LOADER.as_bytes()))
}

/// Takes entries out of a variable that is a list.
fn remove(worker: &mut Command, name: &str, separators: &[u8], goes: impl Fn(&Path) -> bool) {
    let Some(list) = std::env::var_os(name) else { return };
    let entries = list.as_bytes().split(|byte| separators.contains(byte)).map(OsStr::from_bytes);
    let kept: Vec<_> = entries.filter(|entry| !goes(entry.as_ref())).collect();
    let kept: OsString = kept.join(OsStr::from_bytes(&separators[..1]));
    if kept.is_empty() {
        worker.env_remove(name)
    } else {
        worker.env(name, kept)
    };
}

pub fn mapped_files() -> Vec<PathBuf> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let file = |line: &[u8]| {
        let start = line.iter().position(|byte| *byte == b'/')?;
        Some(OsStr::from_bytes(&line[start..]).into())
    };
    maps.split(|byte| *byte == b'\n').filter_map(file).collect()
}

/// A loader in this process that is not the one under test, as `/etc/ld.so.preload` can bring.
pub fn other_loader(tested: &Path) -> Option<PathBuf> {
    let tested = tested.canonicalize().ok()?;
    // A library may be a shim in front of a loader of its own package.
    let mut loaders = mapped_files().into_iter().filter(|file| is_loader(file));
    loaders.find(|file| file.parent() != tested.parent())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_a_python_environment_only_rurs_folder_goes_and_only_for_another_runtime() {
        let prefix = tempfile::tempdir().unwrap();
        let (intels, rurs) = (prefix.path(), &*prefix.path().join("rur"));
        std::fs::create_dir(rurs).unwrap();
        for file in [intels.join(LOADER), rurs.join(LOADER), rurs.join(ONLY_RURS)] {
            std::fs::write(file, "").unwrap();
        }
        let going = |tested: &Path| {
            [intels, rurs].map(|folder| holds_an_untested_rur(folder, &tested.join(LOADER)))
        };
        assert_eq!(going(intels), [false, true]);
        assert_eq!(going(rurs), [false, false]);
    }
}
