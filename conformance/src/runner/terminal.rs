//! What the user sees.

use super::protocol::Device;
use super::report::{CaseReport, Counts, DeviceReport, Outcome, Report};
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

/// Shows a driver's control characters as escapes, so that its text stays text.
pub fn printable(text: &str) -> String {
    let is_plain = |c: char| c == '\n' || !(c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'));
    text.chars()
        .map(|c| if is_plain(c) { c.into() } else { c.escape_debug().to_string() })
        .collect()
}

pub struct Terminal {
    /// It draws only if standard error is a terminal.
    bar: ProgressBar,
}

impl Terminal {
    pub fn new(cases: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
        Self { bar: ProgressBar::new(cases as u64).with_style(style.expect("it is a constant")) }
    }

    fn line(&self, text: &str) {
        // A reader that has left does not change the outcome.
        let _ = self.bar.suspend(|| writeln!(std::io::stdout(), "{}", printable(text)));
    }

    pub fn begin(&self, Device { name, backend, platform, driver_version }: &Device) {
        self.line(&format!("[{backend}] {platform}, {name} [{driver_version}]"));
    }

    pub fn running(&self, case: &str) {
        self.bar.set_message(case.to_owned());
    }

    pub fn show(&self, case: &CaseReport) {
        self.bar.inc(1);
        let label = match case.outcome {
            Outcome::Pass | Outcome::Skipped => return,
            Outcome::Fail => "FAILED",
            Outcome::Unsupported => "unsupported",
            Outcome::KnownFailure => "known failure",
            Outcome::UnexpectedPass => "passed, though listed as a known failure:",
        };
        let detail = case.detail.replace('\n', "\n      ");
        self.line(&format!("  {label} {}\n      {detail}", case.name));
    }

    pub fn summarize(&self, device: &DeviceReport) {
        let mut objects = BTreeMap::<_, Vec<_>>::new();
        for case in &device.cases {
            objects.entry(case.object_and_behaviour().0).or_default().push(case);
        }
        self.line(&format!("\n  {:<14}{:>7}{:>7}{:>8}", "object", "passed", "failed", "skipped"));
        for (object, cases) in objects {
            let Counts { passed, failed, skipped } = Counts::of(cases);
            self.line(&format!("  {object:<14}{passed:>7}{failed:>7}{skipped:>8}"));
        }
        self.line("");
    }

    pub fn close(&self, report: &Report, took: Duration) {
        self.bar.finish_and_clear();
        let Counts { passed, failed, skipped } = Counts::of(report.cases());
        let seconds = took.as_secs_f64();
        self.line(&format!("{passed} passed, {failed} failed, {skipped} skipped in {seconds:.1}s"));
    }
}
