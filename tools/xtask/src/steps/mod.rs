//! Named steps with time limits, and the report on them. `test` and `lint` hold the tables.

mod child;
mod layers;
mod level_zero;
mod level_zero_adapter;
pub mod lint;
mod tally;
pub mod test;

use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::process::Command;
use std::time::{Duration, Instant};
use tally::Tally;

struct Step {
    name: &'static str,
    /// For all of the step's commands together. Fetching does not count.
    minutes: u64,
    run: fn(&mut Run) -> Result<()>,
}

/// A step in progress.
struct Run<'a> {
    workspace: &'a Workspace,
    time_left: Duration,
    tally: Tally,
    /// Given to each of its commands.
    variables: Vec<(&'static str, OsString)>,
}

impl Run<'_> {
    /// Runs a command that must succeed.
    fn check(&mut self, command: &mut Command) -> Result<()> {
        self.tests(command, 0)
    }

    /// Runs tests, of which at least `minimum` must pass: a suite that skips them all succeeds too.
    fn tests(&mut self, command: &mut Command, minimum: u64) -> Result<()> {
        let started = Instant::now();
        command.envs(self.variables.iter().cloned());
        let (status, output) = child::run(command, self.time_left)?;
        self.time_left = self.time_left.saturating_sub(started.elapsed());
        let tally = Tally::read(&output);
        self.tally += tally;
        let status = status.context("stopped at its time limit")?;
        ensure!(status.success(), "{status}");
        ensure!(tally.failed == 0, "reported failures, yet exited with status 0");
        ensure!(tally.passed >= minimum, "{} tests passed, and {minimum} should", tally.passed);
        Ok(())
    }
}

#[derive(Default)]
struct Report {
    lines: Vec<String>,
    total: Tally,
}

impl Report {
    /// Runs `step`, and returns whether it passed.
    fn run(&mut self, workspace: &Workspace, step: &Step) -> bool {
        println!("\n==> {} (at most {} min)", step.name, step.minutes);
        let started = Instant::now();
        let time_left = Duration::from_mins(step.minutes);
        let mut run = Run { workspace, time_left, tally: Tally::default(), variables: Vec::new() };
        let outcome = (step.run)(&mut run);
        let mut tally = run.tally;
        let verdict = match &outcome {
            Ok(()) if tally.passed == 0 => "ok".to_owned(),
            Ok(()) => format!("ok, {} tests", tally.passed),
            Err(error) => {
                // A crash, a hang or a build error names no test, and must still count.
                tally.failed = tally.failed.max(1);
                format!("FAILED: {error:#}")
            }
        };
        self.total += tally;
        self.lines.push(format!(
            "{:<14} {:>5} s  {verdict}",
            step.name,
            started.elapsed().as_secs()
        ));
        outcome.is_ok()
    }

    fn print(&self) {
        println!("\n==> Summary\n{}", self.lines.join("\n"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report_on(run: fn(&mut Run) -> Result<()>) -> (bool, Tally) {
        let mut report = Report::default();
        let step = Step { name: "step", minutes: 1, run };
        (report.run(&Workspace::locate().unwrap(), &step), report.total)
    }

    #[test]
    fn a_crash_counts_as_a_failure() {
        let crash = report_on(|run| run.tests(Command::new("sh").args(["-c", "kill $$"]), 0));
        assert_eq!(crash, (false, Tally { passed: 0, failed: 1 }));
    }

    #[test]
    fn a_suite_that_runs_too_few_tests_fails() {
        assert!(!report_on(|run| run.tests(&mut Command::new("true"), 1)).0);
        assert!(report_on(|run| run.tests(&mut Command::new("true"), 0)).0);
    }
}
