//! Holds the manual against the checkout. The step `manual` runs its examples.

mod blocks;
mod links;
mod variables;

use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The checkout's files with one of `extensions`, as paths from its root and their text.
fn files(extensions: &[&str]) -> Vec<(PathBuf, String)> {
    let is_source = |entry: &DirEntry| {
        let is_made =
            ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|it| entry.path().join(it).exists());
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(is_made || name.starts_with('.') || name == "target")
    };
    let entries = WalkDir::new(root()).sort_by_file_name().into_iter().filter_entry(is_source);
    entries
        .map(|entry| entry.unwrap().into_path())
        .filter(|path| path.extension().is_some_and(|it| extensions.iter().any(|one| it == *one)))
        .map(|path| (path.strip_prefix(root()).unwrap().to_owned(), read(&path)))
        .collect()
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

#[track_caller]
fn assert_none(problems: Vec<String>) {
    assert!(problems.is_empty(), "\n{}\n", problems.join("\n"));
}
