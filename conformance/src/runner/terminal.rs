//! What the user sees.

use super::known;
use super::protocol::Device;
use super::report::{CaseReport, Counts, DeviceReport, Outcome, Report};
use indicatif::{ProgressBar, ProgressStyle};
use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

pub struct Terminal {
    /// It draws only if standard error is a terminal.
    bar: ProgressBar,
}

impl Terminal {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}");
        Self { bar: ProgressBar::new(0).with_style(style.expect("it is a constant")) }
    }

    pub fn expect(&self, runs: usize) {
        self.bar.inc_length(runs as u64);
    }

    pub fn leave_out(&self, runs: usize) {
        self.bar.inc(runs as u64);
    }

    fn line(&self, text: &str) {
        // A reader that has left does not change the outcome.
        let _ = self.bar.suspend(|| writeln!(std::io::stdout(), "{}", ur_api::text::lines(text)));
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
            // The driver's own case has said it for all of them.
            Outcome::KnownFailure if case.detail == known::IDLE => return,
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
        let heading = "passed failed skipped  (unsupported, known failures)";
        self.line(&format!("\n  {:<15}{heading}", "object"));
        for (object, cases) in objects {
            let count = |outcome| cases.iter().filter(|case| case.outcome == outcome).count();
            let among = match [Outcome::Unsupported, Outcome::KnownFailure].map(count) {
                [0, 0] => String::new(),
                [unsupported, known] => format!("  ({unsupported}, {known})"),
            };
            let Counts { passed, failed, skipped } = Counts::of(cases);
            self.line(&format!("  {object:<14}{passed:>7}{failed:>7}{skipped:>8}{among}"));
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
