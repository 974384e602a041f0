//! Shows the OpenCL loader two drivers that often have no working `.icd` file: that of Intel's wheel,
//! whose file names a path that does not exist, and NVIDIA's, which containers bring without one.

use crate::launch::Variable;
use crate::{python, terminal};
use rur_adapter_common::library::{is_named, path_variable};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const WHEELS: &str = "libintelocl.so";
pub const NVIDIA: &str = "libnvidia-opencl.so.1";
pub const NVIDIA_STEM: &str = "libnvidia-opencl.so";
const FILENAMES: &str = "OCL_ICD_FILENAMES";
const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

/// Each replaces the system's folder. The last is ocl-icd's own.
const VENDOR_CHOICES: [&str; 2] = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"];

/// Whoever has set a variable has chosen the drivers.
fn are_chosen() -> bool {
    VENDOR_CHOICES.iter().chain([&FILENAMES]).any(|name| std::env::var_os(name).is_some())
}

/// Adds both drivers.
pub fn variable(program: Option<&OsStr>) -> Option<Variable> {
    let drivers = Vec::from_iter(wheels(program).into_iter().chain(nvidias()));
    Some((FILENAMES, std::env::join_paths(&drivers).ok().filter(|it| !it.is_empty())?))
}

/// Adds the wheel's driver alone.
pub fn wheel_variable() -> Option<Variable> {
    Some((FILENAMES, wheels(None)?.into()))
}

/// One copy of the driver at most: each further copy would show the same CPU again.
fn wheels(program: Option<&OsStr>) -> Option<PathBuf> {
    let prefixes = python::prefixes(program).into_iter();
    let driver = prefixes.map(|prefix| prefix.join("lib").join(WHEELS)).find(|it| it.is_file())?;
    if are_chosen() || is_registered(Path::new(SYSTEM_VENDORS), WHEELS) {
        return None;
    }
    // The program may change its directory before it loads the driver.
    let driver = fs::canonicalize(driver.parent()?).ok()?.join(WHEELS);
    if driver.as_os_str().as_bytes().contains(&b':') {
        terminal::note(&format!(
            "not using {driver:?}: {FILENAMES} cannot hold a path with a colon"
        ));
        return None;
    }
    Some(driver)
}

/// By its bare name, if the dynamic linker will find that. Loading it here would start the driver.
fn nvidias() -> Option<PathBuf> {
    if are_chosen() || is_registered(Path::new(SYSTEM_VENDORS), NVIDIA_STEM) {
        return None;
    }
    let searched = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let is_installed = std::env::split_paths(&searched).any(|it| it.join(NVIDIA).is_file())
        || cache.split(|byte| *byte == 0).any(|name| name.ends_with(NVIDIA.as_bytes()));
    is_installed.then(|| NVIDIA.into())
}

/// The libraries that `program`'s loader may open, once the variables `added` are set.
pub fn named(program: Option<&OsStr>, added: &[Variable]) -> Vec<PathBuf> {
    let own = added.iter().find(|it| it.0 == FILENAMES).map(|it| it.1.clone());
    let listed = own.or_else(|| std::env::var_os(FILENAMES)).unwrap_or_default();
    let mut folders = Vec::from_iter(VENDOR_CHOICES.into_iter().filter_map(path_variable));
    if folders.is_empty() {
        // conda's loader has its environment's folder built in.
        let prefixes = python::prefixes(program).into_iter().chain(["/".into()]);
        folders.extend(prefixes.map(|prefix| prefix.join(&SYSTEM_VENDORS[1..])));
    }
    std::env::split_paths(&listed).chain(folders.iter().flat_map(|it| registered(it))).collect()
}

/// The live libraries that the `.icd` files in `vendors` name.
fn registered(vendors: &Path) -> impl Iterator<Item = PathBuf> {
    let files = fs::read_dir(vendors).into_iter().flatten().flatten().map(|entry| entry.path());
    let files =
        files.filter(|file| file.extension().is_some_and(|it| it == "icd") && file.is_file());
    let libraries =
        files.filter_map(|file| Some(PathBuf::from(fs::read_to_string(file).ok()?.trim())));
    // A bare name is searched for, and the wheel's ICD loader searches the wheel's folder too.
    libraries.filter(|library| library.is_relative() || library.is_file())
}

/// Whether an `.icd` file in `vendors` already leads to a copy of the driver.
fn is_registered(vendors: &Path, driver: &str) -> bool {
    registered(vendors).any(|library| is_named(&library, driver))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_live_icd_file_for_the_same_driver_counts_as_registered() {
        let vendors = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(vendors.path().join(name), text).unwrap();
        let live = format!("{}\r\n", vendors.path().join("libintelocl.so.2026").display());
        write("libintelocl.so.2026", "");
        write("other.icd", "libpocl.so.2\n");
        write("stale.icd", "/gone/libintelocl.so\n");
        write("intel.icd.disabled", &live);
        assert!(!is_registered(vendors.path(), WHEELS));
        write("intel.icd", &live);
        assert!(is_registered(vendors.path(), WHEELS));
    }
}
