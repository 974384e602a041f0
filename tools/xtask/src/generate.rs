//! `cargo xtask extract` and `generate`: headers become specs, and specs become committed Rust.

use crate::fetch::python;
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;

pub fn extract(root: &Path) -> Result<()> {
    let headers = |(_, wheel): &(&str, &str)| {
        let requirement = format!("intel-sycl-rt=={wheel}");
        python::wheel_files(&format!("ur-headers-{wheel}"), &requirement, "ur_*")
    };
    rur_spec::extract(root, &rur_spec::RELEASES.iter().map(headers).collect::<Result<Vec<_>>>()?)
}

/// With `check`, writes nothing and fails if a file is not what its spec gives.
pub fn all(root: &Path, check: bool) -> Result<()> {
    rur_spec::generate(root, check)?;
    for (path, text) in
        ze_spec::generate(root)?.into_iter().chain([rur_spec::unsupported_page(root)?])
    {
        let (file, name) = (root.join(&path), path.display());
        if fs::read_to_string(&file).is_ok_and(|current| current == text) {
            continue;
        }
        ensure!(!check, "{name} differs from the spec; run `cargo xtask generate`");
        fs::write(file, text).with_context(|| format!("cannot write {name}"))?;
    }
    Ok(())
}
