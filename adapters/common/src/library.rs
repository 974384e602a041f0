//! Finds shared libraries.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The path of a library in this process whose file name starts with `prefix`.
pub fn loaded(prefix: &str) -> Option<PathBuf> {
    all_loaded().into_iter().find(|path| is_named(path, prefix))
}

/// Whether the file's name starts with `prefix`.
pub fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(prefix.as_bytes()))
}

pub fn is_sycl(path: &Path) -> bool {
    // A script for gdb lies beside the library.
    let is_script = path.extension().is_some_and(|extension| extension == "py");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some((stem, _)) = name.split_once(".so") else { return false };
    // auditwheel adds a hash to the name of a library that it copies into a wheel.
    let is_hash = |text: &str| text.len() == 8 && text.bytes().all(|it| it.is_ascii_hexdigit());
    let stem = stem.rsplit_once('-').filter(|it| is_hash(it.1)).map_or(stem, |it| it.0);
    matches!(stem, "libsycl" | "libsycl-preview") && !is_script
}

/// The libraries of this process, in the order of loading. The program comes first, with no path.
pub fn all_loaded() -> Vec<PathBuf> {
    unsafe extern "C" fn note(
        library: *mut libc::dl_phdr_info,
        _: usize,
        paths: *mut c_void,
    ) -> c_int {
        // SAFETY: the dynamic linker passes a valid entry, and the vector that it was given.
        unsafe {
            if !(*library).dlpi_name.is_null() {
                let path = OsStr::from_bytes(CStr::from_ptr((*library).dlpi_name).to_bytes());
                (*paths.cast::<Vec<PathBuf>>()).push(path.into());
            }
        }
        0
    }
    let mut paths = Vec::<PathBuf>::new();
    // SAFETY: `note` takes the vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut paths).cast()) };
    paths
}

fn describe(address: usize) -> Option<libc::Dl_info> {
    // SAFETY: the structure is plain data, and `dladdr` only compares the address.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as _, &mut found) != 0 && !found.dli_fname.is_null()).then_some(found)
    }
}

/// The library that has this function, named as in [`all_loaded`].
pub fn containing(function: usize) -> Option<PathBuf> {
    // SAFETY: the dynamic linker keeps the name as long as the library.
    let name = unsafe { CStr::from_ptr(describe(function)?.dli_fname) };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

/// Keeps the library that has this function from being unloaded.
pub fn keep_loaded(function: usize) {
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: the name is the dynamic linker's, and these flags load nothing.
    describe(function).inspect(|found| _ = unsafe { libc::dlopen(found.dli_fname, flags) });
}

/// A variable's value. An empty one counts as unset.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The number in a variable of Intel's Level Zero adapter, under its name of today or its older one.
pub fn level_zero_variable(name: &str) -> Option<u64> {
    let value = |prefix| std::env::var(format!("{prefix}{name}")).ok();
    value("UR_L0_").or_else(|| value("SYCL_PI_LEVEL_ZERO_"))?.trim().parse().ok()
}

/// The library folders of the active Python and conda environments.
pub fn environment_folders() -> impl Iterator<Item = PathBuf> {
    ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(path_variable)
        .map(|root| root.join("lib"))
}

/// The folder of the SYCL runtime in this process.
pub fn sycl_folder() -> Option<PathBuf> {
    all_loaded().iter().find(|path| is_sycl(path))?.parent().map(Path::to_owned)
}
