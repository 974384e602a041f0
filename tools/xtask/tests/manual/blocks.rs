//! No example escapes the tests. `CONTRIBUTING.md` explains the marks.

use super::{assert_none, files, read, root};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use std::path::Path;

/// `loader/src/lib.rs` runs the programs of this page as doctests.
const RUST_PAGE: &str = "docs/api.md";

/// Each block's mark and text.
fn blocks(page: &str) -> Vec<(String, String)> {
    let (mut blocks, mut open) = (Vec::new(), None::<(String, String)>);
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(mark))) => {
                open = Some((mark.into_string(), String::new()));
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                open = Some(Default::default())
            }
            Event::Text(text) => open.iter_mut().for_each(|block| block.1 += &text),
            Event::End(TagEnd::CodeBlock) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

fn objection(page: &Path, mark: &str, text: &str) -> Option<&'static str> {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let file = ["// ", "# "].iter().find_map(|comment| first.strip_prefix(comment));
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    match (mark, file.filter(|name| !name.contains(' '))) {
        ("text", _) => None,
        ("console" | "console slow" | "console card", _) => {
            (!text.starts_with("$ ")).then_some("does not start with a command")
        }
        (mark, _) if mark.is_empty() || mark.contains(' ') => Some("has no known mark"),
        (_, Some(file)) if root().join(file).is_file() => {
            (!words(&read(file)).contains(&words(rest))).then_some("is no longer in that file")
        }
        (_, Some(_)) => None,
        ("rust", None) if page == RUST_PAGE => None,
        (_, None) => Some("does not name its file in a first comment"),
    }
}

#[test]
fn a_block_that_no_test_would_run_is_refused() {
    let is_refused = |page| {
        let [(mark, text)] = &blocks(page)[..] else { panic!("{page}") };
        objection(Path::new("README.md"), mark, text).is_some()
    };
    assert!(!is_refused("```console\n$ rur ls\n```") && !is_refused("```c\n// a.c\nint a;\n```"));
    for page in [
        "    rur ls",
        "```console\nrur ls\n```",
        "```console skip\n$ rur ls\n```",
        "```c\nint a;\n```",
        "```toml\n# Cargo.toml\nnot in it\n```",
    ] {
        assert!(is_refused(page), "{page}");
    }
}

#[test]
fn every_block_of_the_manual_is_marked_and_every_excerpt_is_current() {
    let is_manual = |page: &Path| page.starts_with("docs") || page.iter().count() == 1;
    let mut problems = Vec::new();
    for (page, text) in files(&["md"]).into_iter().filter(|it| is_manual(&it.0)) {
        for (mark, text) in blocks(&text) {
            let first = text.lines().next().unwrap_or_default();
            let describe = |why| format!("{}: the block {first:?} {why}", page.display());
            problems.extend(objection(&page, &mark, &text).map(describe));
        }
    }
    assert_none(problems);
}
