use super::{assert_none, files, read};
use regex_lite::Regex;
use std::collections::BTreeSet;
use std::path::Path;

/// The variables of these are for maintainers. The translator's `RUR_` names are macros of OpenCL C.
const NOT_FOR_USERS: &[&str] = &[
    "adapters/translate",
    "conformance/clients",
    "conformance/drivers",
    "conformance/parsers",
    "tools/bench",
    "tools/kit",
    "tools/xtask",
];

fn product() -> String {
    let is_product = |path: &Path| !NOT_FOR_USERS.iter().any(|it| path.starts_with(it));
    let is_test = |path: &Path| path.iter().any(|part| part == "tests");
    let sources = files(&["rs", "py"]).into_iter();
    sources.filter(|(path, _)| is_product(path) && !is_test(path)).map(|it| it.1).collect()
}

fn names(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect()
}

#[test]
fn the_table_has_exactly_the_variables_of_rurs_own_that_the_code_reads() {
    let mut in_code = names(r#""(RUR_\w+)[="]"#, &product());
    in_code.retain(|name| !name.starts_with("RUR_TEST_") && !name.starts_with("RUR_ZE_SOFT"));
    let page = read("docs/commands.md");
    let rows = page.split_once("\n## Variables\n").unwrap().1.lines();
    let first_column = String::from_iter(rows.filter_map(|row| row.split('|').nth(1)));
    let in_table = names(r"`(RUR_\w+)`", &first_column);

    assert!(in_code.contains("RUR_CACHE"), "the search finds nothing");
    let lacking = in_code.difference(&in_table).map(|it| format!("the table lacks {it}"));
    let stale = in_table.difference(&in_code).map(|it| format!("no code reads {it}"));
    assert_none(lacking.chain(stale).collect());
}
