//! Runs the cases on one device after another, in workers.

use super::environment::Layers;
use super::process::Worker;
use super::protocol::{Device, Job, Message, Task};
use super::report::{CaseReport, DeviceReport, Outcome};
use super::terminal::Terminal;
use super::{Options, bypass, known};
use crate::cases::{Body, Case, Need};
use crate::harness::{Setting, unsupported};
use anyhow::{Context, Result, bail};
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub struct Session<'a> {
    pub loader: PathBuf,
    pub opencl_loader: Option<PathBuf>,
    pub is_rur: bool,
    pub limit: Duration,
    pub options: &'a Options,
    pub terminal: Terminal,
}

/// One device's part of a session.
struct Trial<'a> {
    session: &'a Session<'a>,
    /// The device's place in the survey's list.
    index: usize,
    report: DeviceReport,
}

impl Session<'_> {
    pub fn has_second_run(&self, case: &Case) -> bool {
        let is_exempt = case.needs.contains(&Need::NoLayers) || matches!(case.body, Body::Alone(_));
        self.is_rur && !self.options.no_layers && !is_exempt
    }

    pub fn test(&self, index: usize, device: Device, cases: &[&Case]) -> Result<DeviceReport> {
        let report = DeviceReport::new(device);
        let mut trial = Trial { session: self, index, report };
        trial.ask_the_driver(cases)?;
        trial.first_run(cases)?;
        trial.second_run(cases)?;
        trial.check_coverage();
        Ok(trial.report)
    }

    fn exemption(&self, case: &Case) -> Option<&'static str> {
        case.needs.iter().find_map(|need| match need {
            Need::Results if self.options.simulated => Some("it needs computed results"),
            Need::Rur if !self.is_rur => Some("it goes beyond the specification"),
            _ => None,
        })
    }

    fn start(&self, task: Task, layers: Layers) -> Result<Worker> {
        Worker::start(&Job { loader: self.loader.clone(), task }, layers)
    }
}

impl Trial<'_> {
    /// Runs the proofs that the outcomes of `cases` may rest on.
    fn ask_the_driver(&mut self, cases: &[&Case]) -> Result<()> {
        let session = self.session;
        for proof in bypass::PROOFS {
            let device = &self.report.device;
            let is_for_results = proof == bypass::FILL && device.backend == "level_zero";
            let rests_on_it = |case: &&Case| {
                (is_for_results && case.needs.contains(&Need::Results))
                    || known::rests_on(proof, device, &case.name())
            };
            if cases.iter().filter(|case| session.exemption(case).is_none()).any(rests_on_it) {
                let task = Task::Bypass {
                    proof: proof.into(),
                    device: device.name.clone(),
                    opencl_loader: session
                        .opencl_loader
                        .clone()
                        .filter(|_| device.backend == "opencl"),
                };
                session.terminal.expect(1);
                let mut worker = session.start(task, Layers::Off)?;
                let (case, _) = self.end_of(proof.into(), &mut worker, true)?;
                self.record(case);
            }
        }
        Ok(())
    }

    /// With no layer, but where another runtime needs one to check arguments.
    fn first_run(&mut self, cases: &[&Case]) -> Result<()> {
        let (mut plain, mut checked) = (Vec::new(), Vec::new());
        for &case in cases {
            if let Some(reason) = self.session.exemption(case) {
                self.record(CaseReport::new(case.name(), Outcome::Skipped, reason));
            } else if matches!(case.body, Body::Alone(_)) {
                self.run_batch(&[case], Layers::Off)?;
            } else if case.needs.contains(&Need::Checks) && !self.session.is_rur {
                checked.push(case);
            } else {
                plain.push(case);
            }
        }
        self.run_batch(&plain, Layers::Off)?;
        self.run_batch(&checked, Layers::Checks)
    }

    /// What has passed must pass under rur's layers too.
    fn second_run(&mut self, cases: &[&Case]) -> Result<()> {
        let has_passed = |case: &&Case| self.report.had(&case.name(), Outcome::Pass);
        let cases = cases.iter().copied().filter(|case| self.session.has_second_run(case));
        let (passed, others): (Vec<_>, Vec<_>) = cases.partition(has_passed);
        self.session.terminal.leave_out(others.len());
        if passed.is_empty() {
            return Ok(());
        }
        let folder = tempfile::tempdir().context("cannot make a folder for the trace")?;
        self.run_batch(&passed, Layers::All(&folder.path().join("trace.json")))
    }

    fn check_coverage(&mut self) {
        let report = &mut self.report;
        let supported = unsupported::all_but_listed(&report.device.backend);
        report.not_exercised = supported.filter(|it| !report.exercised.contains(*it)).collect();
        if self.session.options.require_coverage {
            let missing = report.not_exercised.join(", ");
            let outcome = if missing.is_empty() { Outcome::Pass } else { Outcome::Fail };
            let name = "suite::every_supported_entry_point_has_a_passing_case";
            self.session.terminal.expect(1);
            self.record(CaseReport::new(name, outcome, missing));
        }
    }

    /// Runs `cases` in one worker, and after each failure the rest in a new one.
    fn run_batch(&mut self, mut cases: &[&Case], layers: Layers) -> Result<()> {
        'restart: while !cases.is_empty() {
            let setting = Setting {
                is_rur: self.session.is_rur,
                has_layers: !matches!(layers, Layers::Off),
                is_idle: self.report.had(bypass::FILL, Outcome::KnownFailure),
                backend: self.report.device.backend.clone(),
            };
            let names = cases.iter().map(|case| case.name()).collect();
            let task = Task::Run { device: self.index, setting, cases: names };
            let mut worker = self.session.start(task, layers)?;
            while let Some(case) = cases.split_off_first() {
                let (ended, exercised) = self.end_of(case.name(), &mut worker, cases.is_empty())?;
                // A known failure has unwound too, and may leave commands on memory that is gone.
                let has_failed = matches!(ended.outcome, Outcome::Fail | Outcome::KnownFailure);
                // A success code alone, as in a case about errors, shows no result.
                if ended.outcome == Outcome::Pass && !case.needs.contains(&Need::Checks) {
                    self.report.exercised.extend(exercised);
                }
                match layers {
                    Layers::All(_) => self.revise(ended),
                    _ => self.record(ended),
                }
                if has_failed {
                    continue 'restart;
                }
            }
        }
        Ok(())
    }

    /// Waits for a case, and returns the entry points that have succeeded in it too.
    fn end_of(
        &self,
        name: String,
        worker: &mut Worker,
        is_last: bool,
    ) -> Result<(CaseReport, Vec<String>)> {
        self.session.terminal.running(&name);
        let (started, limit) = (Instant::now(), self.session.limit);
        let (mut case, exercised) = match worker.next(limit) {
            Ok(Message::Case { outcome, detail, exercised, .. }) => {
                (CaseReport::new(name, outcome, detail), exercised)
            }
            Ok(Message::Survey(_)) => bail!("a worker answered another question"),
            Err(fate) => (CaseReport::new(name, Outcome::Fail, fate), Vec::new()),
        };
        // A crash or a leak at exit counts too, against the worker's last case.
        if is_last
            && case.outcome != Outcome::Fail
            && let Err(fate) = worker.finish(limit)
        {
            (case.outcome, case.detail) = (Outcome::Fail, format!("at exit, {fate}"));
        }
        case.seconds = started.elapsed().as_secs_f64();
        Ok((case, exercised))
    }

    fn record(&mut self, mut case: CaseReport) {
        known::apply(known::FAILURES, &self.report, &mut case);
        self.session.terminal.show(&case);
        self.report.cases.push(case);
    }

    /// Joins a case's second run to its first.
    fn revise(&mut self, second: CaseReport) {
        let first = self.report.cases.iter_mut().find(|it| it.name == second.name);
        let case = first.expect("only a case that has passed runs again");
        (case.layers, case.seconds) = (true, case.seconds + second.seconds);
        // A layer must not hide a capability either.
        if second.outcome != Outcome::Pass {
            case.outcome = Outcome::Fail;
            case.detail = format!("with the layers on: {}", second.detail);
        }
        self.session.terminal.show(case);
    }
}
