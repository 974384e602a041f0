//! Reads the table of unsupported entry points in the manual, so that the two cannot differ.

use super::api;

const MANUAL: &str = include_str!("../../../docs/unsupported.md");

pub struct Group {
    pub functions: Vec<&'static str>,
    /// The device queries that must answer false.
    pub capabilities: Vec<&'static str>,
}

/// The table's rows for `backend`.
pub fn groups(backend: &str) -> impl Iterator<Item = Group> {
    let rows = MANUAL.lines().filter(|line| line.starts_with('|'));
    rows.filter_map(move |row| {
        let quoted = || row.split('`').skip(1).step_by(2);
        quoted().any(|word| word == backend).then(|| Group {
            functions: quoted().filter(|word| word.starts_with("ur")).collect(),
            capabilities: quoted().filter(|word| word.starts_with("UR_")).collect(),
        })
    })
}

/// The entry points that rur supports on `backend`.
pub fn all_but_listed(backend: &str) -> impl Iterator<Item = &'static str> + use<> {
    let listed: Vec<_> = groups(backend).flat_map(|group| group.functions).collect();
    api::entry_points().map(|function| function.name).filter(move |name| !listed.contains(name))
}

/// The entry points that rur supports on some backend.
pub fn on_any_backend() -> impl Iterator<Item = &'static api::EntryPoint> {
    let names: Vec<_> = ["opencl", "level_zero"].into_iter().flat_map(all_but_listed).collect();
    api::entry_points().filter(move |function| names.contains(&function.name))
}
