//! oneAPI's releases share their file names and differ in ABI, so a mixture loads and then fails.

use super::report::{Cause, Finding};
use crate::python;
use object::{Object, ObjectSection, ReadCache};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const LIBRARIES: [&str; 3] = ["libsycl.so", "libur_loader.so", "libur_adapter_"];
const COMPILER: &str = "oneAPI DPC++/C++ Compiler ";

pub fn examine() -> Option<Finding> {
    let searched = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    // A program takes its libraries from one Python environment.
    let mut environments = python::prefixes(None).into_iter().map(|prefix| prefix.join("lib"));
    let environment = environments.find(|folder| !libraries(folder).is_empty());
    let mut releases = BTreeMap::<_, BTreeSet<_>>::new();
    for library in std::env::split_paths(&searched).chain(environment).flat_map(|it| libraries(&it))
    {
        if let Some(release) = release(&library) {
            releases.entry(release).or_default().insert(library);
        }
    }
    let examples = releases.iter().filter_map(|(release, libraries)| {
        Some(format!("{release} ({})", libraries.first()?.display()))
    });
    let examples = examples.collect::<Vec<_>>().join(" and ");
    let message = format!("oneAPI releases are mixed on the library path: {examples}");
    let fix = "Keep one release: take the others out of LD_LIBRARY_PATH (a sourced setvars.sh adds \
        them), and give an environment's intel-sycl-rt and intel-cmplr-lib-ur the same version.";
    (releases.len() > 1).then(|| Cause::MixedReleases.found(message, fix))
}

fn libraries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_part = |entry: &fs::DirEntry| {
        LIBRARIES.iter().any(|name| entry.file_name().to_string_lossy().starts_with(name))
    };
    entries.filter(is_part).map(|entry| entry.path()).filter(|path| path.is_file()).collect()
}

/// As in `2026.1`: the compiler's version, which it writes into each library.
fn release(library: &Path) -> Option<String> {
    let file = ReadCache::new(fs::File::open(library).ok()?);
    let comment = object::File::parse(&file).ok()?.section_by_name(".comment")?.data().ok()?;
    let comment = String::from_utf8_lossy(comment);
    let mut parts = comment.split_once(COMPILER)?.1.split(|it: char| !it.is_ascii_digit());
    Some(format!("{}.{}", parts.next()?, parts.next()?))
}
