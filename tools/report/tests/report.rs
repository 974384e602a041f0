use proptest::prelude::*;
use rur_report::Report;

/// Has each kind of event. Every release must read it as it is: never edit it.
const SAMPLE: &str = include_str!("version-1.json");

fn text(trace: impl AsRef<[u8]>) -> Result<String, String> {
    Report::read(trace.as_ref()).map(|it| it.text()).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_trace_of_version_1_gives_these_figures() {
    let report = text(SAMPLE).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    for line in [
        "sample (7): 1.10 ms of wall time, at most 2.00 MiB in use Commands without device times",
        "36.4% 400 µs Device: kernels",
        "1.00 MiB 1.00 MiB In use: device memory",
        "40.0% 600 µs 1.00 ms 4 0: A GPU",
        "100.0% 500 µs 2 250 µs 300 µs add<int>",
        "1.00 MiB 10.5 GB/s copy host to device",
        "100.0% 100 µs 1 100 µs 100 µs map",
        "99.5% 995 µs 1 995 µs 995 µs 0 urQueueFinish",
        "250 ns 1 urDeviceGetInfo",
    ] {
        assert!(report.contains(line), "{line:?} is not in {report}");
    }
}

#[test]
fn spacing_line_ends_and_a_byte_order_mark_make_no_difference() {
    let value: serde_json::Value = serde_json::from_str(SAMPLE).unwrap();
    assert_eq!(text(format!("\u{feff}{value:#}").replace('\n', "\r\n")), text(SAMPLE));
}

#[test]
fn a_gzipped_trace_and_a_bare_list_of_its_events_give_the_same_report() {
    let gzipped = |text: &str| {
        let mut encoder = flate2::read::GzEncoder::new(text.as_bytes(), Default::default());
        let mut bytes = Vec::new();
        std::io::copy(&mut encoder, &mut bytes).map(|_| bytes).unwrap()
    };
    let value: serde_json::Value = serde_json::from_str(SAMPLE).unwrap();
    let list = format!(" {:#}\n", value["traceEvents"]);
    let whole = gzipped(SAMPLE);
    for trace in [&whole, list.as_bytes(), &gzipped(&list)] {
        assert_eq!(text(trace), text(SAMPLE));
    }
    assert!(text(&whole[..whole.len() - 40]).unwrap().contains("cut short"));
    for foreign in ["[]", "[1, 2]", r#"[{"name": "other"}]"#] {
        assert!(text(foreign).unwrap_err().contains("no trace of rur's"), "{foreign}");
    }
}

#[test]
fn a_file_cut_anywhere_gives_the_events_before_the_cut() {
    let after = |words: &str| SAMPLE.find(words).unwrap() + words.len();
    for cut in after("1}}")..SAMPLE.trim_end().len() {
        let report = text(&SAMPLE[..cut]).unwrap();
        assert!(report.contains("cut short"));
        assert_eq!(report.contains("urQueueFinish"), cut >= after("995.000}"));
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_the_cause() {
    for (trace, cause) in [
        (String::new(), "empty"),
        ("hello".into(), "no trace of rur's"),
        (SAMPLE[..30].into(), "cut short"),
        (SAMPLE.replace("\"version\":1", "\"version\":2"), "version 2"),
        (SAMPLE.replace("4.750", "four"), "event 5 is damaged"),
        (SAMPLE.replace("A GPU", &"x".repeat(1 << 20)), "event 9 is over the limit"),
    ] {
        let error = text(trace).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn names_stay_text_in_the_terminal_and_on_the_page() {
    let name = r#"<script>\"&\u001b[2J\u202e\n]}?"#;
    let trace = ["add<int>", "sample", "A GPU"]
        .iter()
        .fold(SAMPLE.into(), |trace: String, old| trace.replace(old, name));
    let trace = Vec::from_iter(trace.bytes().map(|byte| if byte == b'?' { 0xff } else { byte }));
    let report = Report::read(&trace[..]).unwrap();
    assert!(report.text().contains("<script>\"&\\u{1b}[2J\\u{202e}\\n]}\u{fffd}"));
    let page = report.html();
    assert!(
        page.contains("&lt;script&gt;&quot;&amp;\\u{1b}") && page.matches("<script").count() == 2
    );
}

proptest! {
    #[test]
    fn damage_never_panics(at in 0..SAMPLE.len(), patch in r#"[-0-9e\[\]{}",\\]{1,4}|e30|9{19}"#) {
        if let Ok(report) = Report::read([&SAMPLE[..at], &patch, &SAMPLE[at..]].concat().as_bytes()) {
            prop_assert!(report.text().contains("wall time") && report.html().len() < 100_000);
        }
    }
}

#[test]
fn a_file_that_grows_over_its_closing_brackets_while_it_is_read_ends_there() {
    let (events, _) = SAMPLE.split_once("\n],").unwrap();
    let closing = "\n],\"otherData\":{\"exited\":false}}\n";
    let later = format!(",\n{}{closing}", events.split_once("}},\n").unwrap().1);
    let figures = |trace: String| text(trace).unwrap().split_once("Devices").unwrap().1.to_owned();
    for read in "\n]".len()..=closing.len() {
        let torn = format!("{events}{}{}", &closing[..read], &later[read..]);
        assert_eq!(figures(torn), figures(SAMPLE.into()), "{read}");
    }
}
