//! The files that the command is told to write.

use super::*;

const TRACE: &str = include_str!("../../../report/tests/version-1.json");
const REFUSED: &str = "will not overwrite";

fn with_file(name: &str, text: &str) -> (Installation, impl Fn() -> String + use<>) {
    let installation = Installation::new();
    let path = installation.path(name);
    fs::write(&path, text).unwrap();
    (installation, move || fs::read_to_string(&path).unwrap())
}

#[test]
fn no_flag_replaces_a_file_of_another_kind() {
    let (installation, read) = with_file("mine.html", "<!doctype html>\nmy own page");
    fs::write(installation.path("mine.json"), TRACE).unwrap();
    for arguments in [
        &["run", "--trace", "mine.html", "/bin/echo", "ran"][..],
        &["report", "mine.json", "--html", "mine.html"],
        &["report", "--html", "mine.json"],
        &["conformance", "--json", "mine.html"],
        &["conformance", "--junit", "mine.html"],
    ] {
        assert_fails(&mut installation.rur(arguments), 125, REFUSED);
        assert_eq!(read(), "<!doctype html>\nmy own page", "{arguments:?}");
    }
}

#[test]
fn a_page_replaces_an_earlier_page_but_not_a_second_trace() {
    let (installation, read) = with_file("1.json", TRACE);
    fs::write(installation.path("2.json"), TRACE.replace(r#""pid":7"#, r#""pid":8"#)).unwrap();
    stdout(&mut installation.rur(&["report", "--html", "1.json", "2.json"]));
    let page = fs::read_to_string(installation.path("1.html")).unwrap();
    assert!(page.contains("sample (7)") && page.contains("sample (8)"));
    assert_eq!(read(), TRACE);

    fs::write(installation.path("1.html"), format!("{}old", rur_report::PAGE_START)).unwrap();
    stdout(&mut installation.rur(&["report", "--html", "1.json"]));
    assert!(fs::read_to_string(installation.path("1.html")).unwrap().ends_with("</html>\n"));
}

#[test]
fn a_page_for_standard_output_follows_what_is_there() {
    let (installation, read) = with_file("log", "earlier\n");
    fs::write(installation.path("t.json"), TRACE).unwrap();
    let mut report = installation.rur(&["report", "t.json", "--html", "/dev/stdout"]);
    let piped = stdout(&mut report);
    assert!(piped.starts_with(rur_report::PAGE_START));
    stdout(report.stdout(fs::File::options().append(true).open(installation.path("log")).unwrap()));
    assert_eq!(read(), format!("earlier\n{piped}"));
}

#[test]
fn an_earlier_trace_is_emptied_only_once_its_writer_has_ended() {
    let (installation, read) = with_file("t.json", TRACE);
    let mut run = installation.rur(&["run", "--trace", "t.json", "/bin/true"]);
    let writer = fs::File::open(installation.path("t.json")).unwrap();
    writer.lock().unwrap();
    assert_fails(&mut run, 0, "another process is writing");
    assert_eq!(read(), TRACE);
    writer.unlock().unwrap();
    stdout(&mut run);
    assert_eq!(read(), "");
}
