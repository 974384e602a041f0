//! Reads the table of unsupported entry points in the manual, so that the two cannot differ.

use super::api;

const MANUAL: &str = include_str!("../../../docs/unsupported.md");

pub struct Group {
    pub functions: Vec<&'static str>,
    /// The device queries that must answer false.
    pub capabilities: Vec<&'static str>,
}

/// Each row's cells: the feature, the backends, the queries, the entry points and the reason.
fn rows(text: &'static str) -> impl Iterator<Item = Vec<&'static str>> {
    let rows = text.lines().filter(|line| line.starts_with('|') && line.contains('`'));
    rows.map(|row| row.trim_matches('|').split('|').map(str::trim).collect())
}

fn quoted(cell: &'static str) -> impl Iterator<Item = &'static str> {
    cell.split('`').skip(1).step_by(2)
}

/// The rows for `backend` of the first table, which has the entry points that the suite can call.
pub fn groups(backend: &str) -> impl Iterator<Item = Group> {
    let first_table = MANUAL.split_once("\n## ").map_or(MANUAL, |(first, _)| first);
    rows(first_table).filter(move |row| quoted(row[1]).any(|word| word == backend)).map(|row| {
        Group { functions: quoted(row[3]).collect(), capabilities: quoted(row[2]).collect() }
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

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn the_manual_names_what_no_adapter_has_and_no_more() {
        let corrections = include_str!("../../../ur-api/spec/corrections.toml");
        let corrections: toml_edit::DocumentMut = corrections.parse().unwrap();
        let lacking = corrections["unsupported"].as_array().unwrap();
        let lacking: BTreeSet<_> = lacking.iter().map(|name| name.as_str().unwrap()).collect();
        let on_both = rows(MANUAL).filter(|row| quoted(row[1]).count() == 2);
        assert_eq!(on_both.flat_map(|row| quoted(row[3])).collect::<BTreeSet<_>>(), lacking);
    }

    #[test]
    fn every_row_has_a_reason() {
        for row in rows(MANUAL) {
            assert!(row.len() == 5 && row[4].ends_with('.'), "{} has no reason", row[0]);
        }
    }
}
