//! The ABI's one description: [`extract`] reads it from the headers of each release into
//! `ur-api/spec/`, and [`generate`] turns that into Rust.

#![deny(unsafe_code)]

mod extract;
mod generate;
mod model;
mod store;

pub use generate::header::c_header;

use anyhow::{Result, bail};
use std::path::{Path, PathBuf};

/// The releases that the spec describes, oldest first, each with the `intel-sycl-rt` wheel that
/// has its headers.
pub const RELEASES: [(&str, &str); 4] = [
    ("2025.3", "2025.3.3"),
    ("2026.0", "2026.0.0"),
    ("2026.1", "2026.1.2"),
    ("2026.2", "2026.2.1"),
];

const SPEC: &str = "ur-api/spec";
const GENERATED: &str = "ur-api/src/sys/generated";

/// Rewrites the spec in the checkout at `root`. `headers` has one folder for each of
/// [`RELEASES`], in that order, which holds the wheel's `ur_*` files.
pub fn extract(root: &Path, headers: &[PathBuf]) -> Result<()> {
    if headers.len() != RELEASES.len() {
        bail!("expected {} folders of headers, got {}", RELEASES.len(), headers.len());
    }
    store::save(&root.join(SPEC), &extract::all(headers)?)
}

/// The path and the text of the manual's page of unsupported entry points.
pub fn unsupported_page(root: &Path) -> Result<(PathBuf, String)> {
    let (spec, corrections) = store::load(&root.join(SPEC))?;
    Ok(("docs/unsupported.md".into(), generate::unsupported::page(&spec, &corrections)?))
}

/// Rewrites the generated files in the checkout at `root`. With `check`, writes nothing and
/// fails if they are not what the spec gives.
pub fn generate(root: &Path, check: bool) -> Result<()> {
    let (spec, corrections) = store::load(&root.join(SPEC))?;
    let files = generate::all(&spec, &corrections)?;
    let folder = root.join(GENERATED);
    if !check {
        return store::replace_folder(&folder, &files);
    }
    let found = store::read_folder(&folder)?;
    let mut stale: Vec<&str> = (files.keys().chain(found.keys()))
        .filter(|name| files.get(*name) != found.get(*name))
        .map(String::as_str)
        .collect();
    stale.sort_unstable();
    stale.dedup();
    if !stale.is_empty() {
        bail!(
            "{GENERATED} differs from the spec in {}; run `cargo xtask generate`",
            stale.join(", ")
        );
    }
    Ok(())
}
