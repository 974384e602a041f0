//! The ABI's one description: [`extract`] reads it from the headers of each release into
//! `ur-api/spec/`, and [`generate`] turns that into Rust.
//!
//! A fact that not every release has lists those that do. No header and none of its prose is
//! committed. `spec/objects/` and `spec/releases/` are extracted, and the other files are written
//! by hand.
//!
//! # Adding the next release
//!
//! First add the release and its `intel-sycl-rt` wheel to [`RELEASES`], and run `cargo xtask
//! extract`. `git diff ur-api/spec/objects` then shows each fact that is new, gone or changed.
//!
//! Next add it to `shims` in `ur-api/spec/corrections.toml`, and run `cargo xtask generate`. That
//! stops at whatever has no place in the core. Reordered tables and other numbers for a parameter's
//! enum need nothing. For the rest:
//!
//! - List a new function in `ur-api/spec/unsupported.toml`, or implement it.
//! - For a new value whose number the core has given away, choose another in `core_values`.
//! - For a changed signature, the compiler asks for a function in
//!   `loader/shims/loader/src/conversions/`. List a parameter that the core lacks in
//!   `converted_params`.
//! - If the release has no value for something that the core answers, add a function to `ANSWERS`
//!   in `conversions/mod.rs`.
//! - No shim converts a changed structure yet, or other numbers behind a pointer. Extend
//!   `generate/shims.rs` for those.
//!
//! At last, name the functions that its libsycl is the first to call in
//! `loader/src/core/fingerprint.rs`. Pin a rig in xtask's `rigs/releases.rs`, add it to
//! `steps/releases.rs`, and run `cargo xtask test faces releases`. Their tables of expected numbers
//! each need a row.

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
