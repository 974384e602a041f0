//! Registers the OpenCL driver of Intel's wheel, whose own `.icd` file names a path that does not exist.

use crate::launch::Variable;
use crate::{python, terminal};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const DRIVER: &str = "libintelocl.so";
const SYSTEM_VENDORS: &str = "/etc/OpenCL/vendors";

/// Whoever sets one of these has chosen the drivers. The last is ocl-icd's own.
const DRIVER_CHOICES: [&str; 3] = ["OCL_ICD_FILENAMES", "OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"];

/// Names one copy of the driver at most: each further copy would show the same CPU again.
pub fn variable(program: Option<&OsStr>) -> Option<Variable> {
    if DRIVER_CHOICES.iter().any(|name| std::env::var_os(name).is_some()) {
        return None;
    }
    let prefixes = python::prefixes(program).into_iter();
    let driver = prefixes.map(|prefix| prefix.join("lib").join(DRIVER)).find(|it| it.is_file())?;
    if is_registered(Path::new(SYSTEM_VENDORS)) {
        return None;
    }
    // The program may change its directory before it loads the driver.
    let driver = fs::canonicalize(driver.parent()?).ok()?.join(DRIVER);
    if driver.as_os_str().as_bytes().contains(&b':') {
        terminal::note(&format!(
            "not using {driver:?}: OCL_ICD_FILENAMES cannot hold a path with a colon"
        ));
        return None;
    }
    Some(("OCL_ICD_FILENAMES", driver.into()))
}

/// Whether an `.icd` file in `vendors` already leads to a copy of the driver.
fn is_registered(vendors: &Path) -> bool {
    let files = fs::read_dir(vendors).into_iter().flatten().flatten().map(|entry| entry.path());
    let files = files.filter(|file| file.extension().is_some_and(|extension| extension == "icd"));
    files.filter_map(|file| fs::read_to_string(file).ok()).any(|line| {
        let library = Path::new(line.trim());
        let is_driver =
            library.file_name().is_some_and(|name| name.as_bytes().starts_with(DRIVER.as_bytes()));
        // A bare name is searched for, and the wheel's ICD loader searches the wheel's folder too.
        is_driver && (library.is_relative() || library.is_file())
    })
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
        assert!(!is_registered(vendors.path()));
        write("intel.icd", &live);
        assert!(is_registered(vendors.path()));
    }
}
