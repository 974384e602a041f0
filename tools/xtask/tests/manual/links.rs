use super::{assert_none, files, read, root};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex_lite::Regex;
use std::path::Path;

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), None::<String>);
    for event in Parser::new(page) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading = Some(String::new()),
            Event::Text(text) | Event::Code(text) => heading.iter_mut().for_each(|it| *it += &text),
            Event::End(TagEnd::Heading(_)) => anchors.extend(heading.take()),
            _ => {}
        }
    }
    let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
    let anchor = |it: String| it.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect();
    anchors.into_iter().map(anchor).collect()
}

fn links(page: &str) -> impl Iterator<Item = String> {
    Parser::new_ext(page, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.into_string())
        }
        _ => None,
    })
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    root().join(&target).exists()
        && (anchor.is_empty() || anchors(&read(target)).iter().any(|it| it == anchor))
}

#[test]
fn a_link_needs_its_file_and_its_heading() {
    let leads = |link| leads_somewhere(Path::new("docs/install.md"), link);
    assert!(leads("../README.md#manual") && leads("#oneapi-releases") && leads("report.png"));
    assert!(!leads("README.md") && !leads("../README.md#gone") && !leads("#manual"));
}

#[test]
fn every_link_of_every_page_leads_somewhere() {
    let mut broken = Vec::new();
    for (page, text) in files(&["md"]) {
        let local = links(&text).filter(|link| !link.contains("://"));
        let dead = local.filter(|link| !leads_somewhere(&page, link));
        broken.extend(dead.map(|link| format!("{}: {link}", page.display())));
    }
    assert_none(broken);
}

#[test]
fn every_page_that_the_code_names_exists() {
    let mention = Regex::new(r"\bdocs/[\w-]+\.md(#[\w-]+)?").unwrap();
    let mut broken = Vec::new();
    for (file, text) in files(&["rs", "py", "c", "cpp", "toml", "txt", "roff"]) {
        let named = mention.find_iter(&text).map(|it| it.as_str());
        let dead = named.filter(|link| !leads_somewhere(Path::new("README.md"), link));
        broken.extend(dead.map(|link| format!("{}: {link}", file.display())));
    }
    assert_none(broken);
}
