//! oneAPI's releases share their file names and differ in ABI, so a mixture loads and then fails.

#![deny(unsafe_code)]

use super::report::{Cause, Finding, Release};
use crate::python;
use rur::core::release::{self, Origin};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const LIBRARIES: [&str; 3] = ["libsycl.so", "libur_loader.so", "libur_adapter_"];

/// The release that this shell's programs are likely to have, and whatever is wrong with it.
pub fn examine() -> (Option<Release>, Vec<Finding>) {
    let library = crate::release::sighted(None).into_iter().next();
    let (from, release) = match (release::from_environment().transpose(), &library) {
        (Some(named), _) => (release::ABI.to_owned(), named),
        (None, Some(library)) => (library.display().to_string(), release::of_library(library)),
        (None, None) => return (None, Vec::from_iter(mixture())),
    };
    let fix = "Its programs run on their own runtime. To have them on rur, install a supported \
        release. `rur run --abi RELEASE` names one that is compatible.";
    let refusal = release.as_ref().err().map(|it| Cause::UnknownRelease.found(it.message(), fix));
    let name = release.ok().map(str::to_owned).or_else(|| match release::origin(from.as_ref()) {
        Ok(Origin::OneApi(name)) => Some(name),
        _ => None,
    });
    let seen = Release { name, from, is_supported: refusal.is_none() };
    (Some(seen), refusal.into_iter().chain(mixture()).collect())
}

fn mixture() -> Option<Finding> {
    let searched = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    // A program takes its libraries from one Python environment.
    let mut environments = python::prefixes(None).into_iter().map(|prefix| prefix.join("lib"));
    let environment = environments.find(|folder| !libraries(folder).is_empty());
    let mut releases = BTreeMap::<_, BTreeSet<_>>::new();
    for library in std::env::split_paths(&searched).chain(environment).flat_map(|it| libraries(&it))
    {
        if let Ok(Origin::OneApi(release)) = release::origin(&library) {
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
