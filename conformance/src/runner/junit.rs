//! A report as JUnit XML: one suite for each device.

use super::report::{CaseReport, Counts, DeviceReport, Outcome, Report};

pub fn render(report: &Report) -> String {
    let suites: String = report.devices.iter().map(suite).collect();
    format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n{suites}</testsuites>\n")
}

fn suite(DeviceReport { device, cases, .. }: &DeviceReport) -> String {
    let Counts { failed, skipped, .. } = Counts::of(cases);
    let name = attribute(&format!("[{}] {}", device.backend, device.name));
    let counts = format!(r#"tests="{}" failures="{failed}" skipped="{skipped}""#, cases.len());
    let cases: String = cases.iter().map(case).collect();
    format!("  <testsuite name=\"{name}\" {counts}>\n{cases}  </testsuite>\n")
}

fn case(case: &CaseReport) -> String {
    let (object, behaviour) = case.object_and_behaviour();
    let detail = attribute(&case.detail);
    let body = match case.outcome {
        Outcome::Pass | Outcome::UnexpectedPass => String::new(),
        Outcome::Fail => format!(r#"<failure message="{detail}"/>"#),
        _ => format!(r#"<skipped message="{detail}"/>"#),
    };
    let head = format!(r#"classname="{object}" name="{behaviour}" time="{:.3}""#, case.seconds);
    format!("    <testcase {head}>{body}</testcase>\n")
}

fn attribute(text: &str) -> String {
    let escapes = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\n', "&#10;")];
    escapes.iter().fold(ur_api::text::lines(text), |text, (raw, escape)| text.replace(*raw, escape))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drivers_markup_and_control_characters_stay_text() {
        let failed = CaseReport::new("queue::works", Outcome::Fail, "<a b=\"&\">\n\x1b[2J");
        assert_eq!(
            case(&failed).trim(),
            r#"<testcase classname="queue" name="works" time="0.000"><failure message="&lt;a b=&quot;&amp;&quot;&gt;&#10;\u{1b}[2J"/></testcase>"#
        );
    }
}
