//! Named steps with time limits, and the report on them. `test`, `lint` and `check` hold the tables.

mod cache;
pub mod check;
mod child;
mod conformance;
mod cpp;
mod faults;
mod layers;
mod level_zero;
mod level_zero_adapter;
mod level_zero_clients;
pub mod lint;
mod manual;
pub mod opencl_compat;
mod packages;
mod pocl;
mod pool;
pub mod random;
mod releases;
mod tally;
pub mod test;
mod translator;

use crate::workspace::Workspace;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use tally::Tally;

const MOST_NAMED_FAILURES: usize = 10;

type Suite = fn(&mut Run) -> Result<()>;

struct Step {
    name: &'static str,
    /// For all of the step's commands together. Fetching does not count.
    minutes: u64,
    run: Suite,
}

/// A step in progress.
struct Run<'a> {
    workspace: &'a Workspace,
    time_left: Duration,
    tally: Tally,
    /// Given to each of its commands.
    variables: Vec<(&'static str, OsString)>,
    /// Takes its commands' output while another step runs beside it.
    log: Option<File>,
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
        let (status, output) = child::run(command, self.time_left, self.log.as_ref())?;
        self.time_left = self.time_left.saturating_sub(started.elapsed());
        let tally = Tally::read(&output);
        self.tally += tally;
        let status = status.context("stopped at its time limit")?;
        // The summary may be all that is kept of a long log.
        let failed = tally::failed_tests(&output).take(MOST_NAMED_FAILURES);
        let named = String::from_iter(failed.map(|name| format!("\n    {name}")));
        ensure!(status.success(), "{status}{named}");
        ensure!(tally.failed == 0, "reported failures, yet exited with status 0");
        ensure!(tally.passed >= minimum, "{} tests passed, and {minimum} should", tally.passed);
        Ok(())
    }
}

/// What a step cannot run on this machine, and why. That fails the run only in CI.
#[derive(Debug, thiserror::Error)]
#[error("left out {0}")]
struct LeftOut(String);

/// How many steps run at once. Most keep one core busy, and a few keep all.
const SIDE_BY_SIDE: usize = 2;

struct Outcome {
    line: String,
    tally: Tally,
}

impl Step {
    fn carry_out(&self, workspace: &Workspace, log: Option<File>) -> Outcome {
        let (started, time_left) = (Instant::now(), Duration::from_mins(self.minutes));
        let mut run =
            Run { workspace, time_left, tally: Tally::default(), variables: Vec::new(), log };
        let outcome = (self.run)(&mut run);
        let mut tally = run.tally;
        let verdict = match &outcome {
            Ok(()) if tally.passed == 0 => "ok".to_owned(),
            Ok(()) => format!("ok, {} tests", tally.passed),
            Err(error) if error.is::<LeftOut>() && std::env::var_os("CI").is_none() => {
                error.to_string()
            }
            Err(error) => {
                // A crash, a hang or a build error names no test, and must still count.
                tally.failed = tally.failed.max(1);
                format!("FAILED: {error:#}")
            }
        };
        let line = format!("{:<14} {:>5} s  {verdict}", self.name, started.elapsed().as_secs());
        Outcome { line, tally }
    }

    /// Works in a scratch folder of its own, and shows its output in one piece at its end.
    fn carry_out_aside(&self, workspace: &Workspace) -> Result<Outcome> {
        let workspace = workspace.in_corner(self.name);
        let path = workspace.scratch()?.join("step.log");
        println!(
            "==> {} starts (at most {} min), and writes to {}",
            self.name,
            self.minutes,
            path.display()
        );
        let outcome = self.carry_out(&workspace, Some(File::create(&path)?));
        let mut stdout = std::io::stdout().lock();
        writeln!(stdout, "\n==> {}", outcome.line)?;
        stdout.write_all(&fs::read(path)?)?;
        Ok(outcome)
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
        self.add(step.carry_out(workspace, None))
    }

    /// Starts `steps` in their order, each when another has ended.
    fn run_side_by_side(&mut self, workspace: &Workspace, steps: &[&Step]) {
        if let [only] = steps {
            self.run(workspace, only);
            return;
        }
        let (waiting, report) = (Mutex::new(steps.iter()), Mutex::new(self));
        let next = || waiting.lock().ok()?.next();
        let work = || {
            while let Some(step) = next() {
                let outcome = step.carry_out_aside(workspace).unwrap_or_else(|error| Outcome {
                    line: format!("{:<14} FAILED: {error:#}", step.name),
                    tally: Tally { passed: 0, failed: 1 },
                });
                report.lock().expect("adding does not panic").add(outcome);
            }
        };
        std::thread::scope(|scope| (0..SIDE_BY_SIDE).for_each(|_| _ = scope.spawn(work)));
    }

    fn add(&mut self, outcome: Outcome) -> bool {
        self.total += outcome.tally;
        self.lines.push(outcome.line);
        outcome.tally.failed == 0
    }

    /// Runs all `steps` in turn, prints the summary, and returns whether they passed.
    fn run_all(workspace: &Workspace, steps: &[Step]) -> bool {
        let mut report = Self::default();
        for step in steps {
            report.run(workspace, step);
        }
        report.print();
        report.total.failed == 0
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
    fn steps_side_by_side_all_run_and_a_failure_among_them_counts() {
        let passes = |run: &mut Run| run.tests(Command::new("echo").arg("2 passed in 1s"), 2);
        let fails = |run: &mut Run| run.check(&mut Command::new("false"));
        let step = |name, run: fn(&mut Run) -> Result<()>| Step { name, minutes: 1, run };
        let steps = [&step("one", passes), &step("two", fails), &step("three", passes)];
        let mut report = Report::default();
        report.run_side_by_side(&Workspace::locate().unwrap(), &steps);
        assert_eq!(report.total, Tally { passed: 4, failed: 1 });
    }

    #[test]
    fn a_suite_that_runs_too_few_tests_fails() {
        assert!(!report_on(|run| run.tests(&mut Command::new("true"), 1)).0);
        assert!(report_on(|run| run.tests(&mut Command::new("true"), 0)).0);
    }
}
