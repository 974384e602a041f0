//! Finds and opens `libze_loader.so.1`.

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use rur_adapter_common::library::{environment_folders, path_variable};
use std::error::Error;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use ur_api::{Result, error};
use ze_sys::Functions;

const LOADER: &str = "libze_loader.so.1";

static API: OnceLock<(Functions, PathBuf)> = OnceLock::new();

#[inline]
pub fn api() -> &'static Functions {
    &API.get().expect("objects exist only once the library is open").0
}

/// Whether the process is exiting and the loader has let go of its drivers.
pub fn is_closing() -> bool {
    // SAFETY: the function has no arguments, and is made to be called at exit.
    api().zelCheckIsLoaderInTearDown.is_some_and(|check| unsafe { check() })
}

/// Returns the path of the library.
pub fn open() -> Result<&'static Path> {
    if let Some((_, path)) = API.get() {
        return Ok(path);
    }
    let mut failures = Vec::new();
    for path in candidates() {
        match load(&path) {
            Ok(api) => return Ok(&API.get_or_init(|| (api, path)).1),
            Err(cause) => failures.push(cause),
        }
    }
    Err(error!(DEVICE_NOT_FOUND, "cannot open the Level Zero loader: {}", failures.join("; ")))
}

/// The bare name finds a loader that native code has loaded already, which we must share.
fn candidates() -> Vec<PathBuf> {
    if let Some(path) = path_variable("RUR_LEVEL_ZERO_LIBRARY") {
        return vec![path];
    }
    let installed = environment_folders().map(|it| it.join(LOADER)).filter(|it| it.is_file());
    [PathBuf::from(LOADER)].into_iter().chain(installed).collect()
}

fn load(path: &Path) -> Result<Functions, String> {
    // SAFETY: this is the user's loader, whose initialisers we must trust.
    let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL) };
    let library = library.map_err(|error| error.source().unwrap_or(&error).to_string())?;
    // SAFETY: the library is a Level Zero loader, and is never closed.
    let api = unsafe {
        Functions::load(|name| {
            library.get::<*mut c_void>(name).map_or(std::ptr::null_mut(), |it| *it)
        })
    };
    std::mem::forget(library);
    match api.zeInit {
        Some(_) => Ok(api),
        None => Err(format!("{} has no zeInit", path.display())),
    }
}
