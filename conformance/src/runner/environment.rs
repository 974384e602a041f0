//! A worker's variables: the library under test and no other, with the layers that the run asks for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const LOADER: &str = "libur_loader.so";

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
    let ours = own_folders(loader);
    let is_ours = |folder: &Path| folder.canonicalize().is_ok_and(|it| ours.contains(&it));
    let is_in_ours = |file: &Path| file.parent().is_some_and(is_ours);
    remove(worker, "LD_PRELOAD", b": ", |file| is_loader(file) || is_in_ours(file));
    remove(worker, "LD_LIBRARY_PATH", b":", is_ours);
    remove(worker, "UR_ADAPTERS_FORCE_LOAD", b",", is_in_ours);
}

/// Where this program's rur has its libraries, unless they are what is tested.
fn own_folders(loader: &Path) -> Vec<PathBuf> {
    let program = std::env::current_exe().unwrap_or_default();
    let beside = program.parent().unwrap_or(&program);
    let tested = loader.parent().and_then(|folder| folder.canonicalize().ok());
    let folders = [beside.to_owned(), beside.with_file_name("lib")].into_iter();
    folders.filter(|it| it.join(LOADER).exists() && Some(it) != tested.as_ref()).collect()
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

/// A loader in this process that is not the one under test, as `/etc/ld.so.preload` can bring.
pub fn other_loader(tested: &Path) -> Option<PathBuf> {
    let (maps, tested) = (std::fs::read("/proc/self/maps").ok()?, tested.canonicalize().ok()?);
    let files = maps.split(|byte| *byte == b'\n').filter_map(|line| {
        let start = line.iter().position(|byte| *byte == b'/')?;
        Some(Path::new(OsStr::from_bytes(&line[start..])))
    });
    // A library may be a face in front of a loader of its own package.
    let mut loaders = files.filter(|file| is_loader(file));
    loaders.find(|file| file.parent() != tested.parent()).map(Path::to_owned)
}
