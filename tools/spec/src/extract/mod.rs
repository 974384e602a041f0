//! Reads each release's headers and merges their facts.

mod api;
mod merge;
mod release;

use crate::{RELEASES, model::Spec};
use anyhow::{Context, Result};
use regex_lite::Regex;
use std::{fs, path::PathBuf};

pub fn all(headers: &[PathBuf]) -> Result<Spec> {
    let mut spec = Spec::default();
    // Newest first: an old release lacks the header that names its tables.
    for ((name, _), folder) in RELEASES.iter().zip(headers).rev() {
        let path = folder.join("ur_api.h");
        let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
        let objects = api::parse(&text).with_context(|| path.display().to_string())?;
        let release = release::parse(folder, &objects, &spec)?;
        spec.releases.insert((*name).to_owned(), release);
        merge::add(&mut spec, name, objects);
    }
    merge::finish(&mut spec);
    Ok(spec)
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is a valid literal")
}
