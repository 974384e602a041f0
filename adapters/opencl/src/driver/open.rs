//! Finds and opens `libOpenCL.so.1`.

use super::functions::Api;
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};
use rur_adapter_common::library::{environment_folders, loaded, path_variable, sycl_folder};
use std::error::Error;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use ur_api::{Result, error};

const LOADER: &str = "libOpenCL.so.1";

/// The loader in Intel's wheel needs these from its own folder, and has no run path to find them.
const WHEEL_COMPANIONS: [&str; 4] = ["libintlc.so.5", "libsvml.so", "libirng.so", "libimf.so"];

static API: OnceLock<(Api, PathBuf)> = OnceLock::new();

#[inline]
pub fn api() -> &'static Api {
    &API.get().expect("objects exist only once the library is open").0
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
    Err(error!(DEVICE_NOT_FOUND, "cannot open the OpenCL loader: {}", failures.join("; ")))
}

/// Native code in the process must share our loader, so one that is loaded comes first. Next is
/// the one that Intel's runtime would take, and then the one that came with the user's driver.
fn candidates() -> Vec<PathBuf> {
    if let Some(path) = path_variable("RUR_OPENCL_LIBRARY").or_else(|| loaded("libOpenCL.so")) {
        return vec![path];
    }
    let drivers = std::env::var_os("OCL_ICD_FILENAMES").unwrap_or_default();
    let driver_folders = std::env::split_paths(&drivers)
        .filter(|driver| driver.is_absolute())
        .filter_map(|driver| driver.parent().map(Path::to_owned));
    let found = |folder: PathBuf| Some(folder.join(LOADER)).filter(|path| path.is_file());
    (sycl_folder().into_iter().chain(driver_folders).filter_map(found))
        .chain([PathBuf::from(LOADER)])
        .chain(environment_folders().filter_map(found))
        .collect()
}

fn load(path: &Path) -> Result<Api, String> {
    // SAFETY: these are the user's driver libraries, whose initialisers we must trust.
    let open = |path: &Path| unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL) };
    let library = open(path).or_else(|_| {
        let companions = WHEEL_COMPANIONS.map(|name| path.with_file_name(name));
        let _kept: Vec<_> =
            companions.iter().filter(|it| it.is_absolute()).map(|it| open(it)).collect();
        open(path)
    });
    let library = library.map_err(|error| error.source().unwrap_or(&error).to_string())?;
    // SAFETY: the library is an OpenCL loader, and is never closed.
    let api = unsafe {
        Api::resolve(|name| library.get::<*mut c_void>(name).map_or(std::ptr::null_mut(), |it| *it))
    };
    std::mem::forget(library);
    match api.clGetPlatformIDs {
        Some(_) => Ok(api),
        None => Err(format!("{} has no clGetPlatformIDs", path.display())),
    }
}
