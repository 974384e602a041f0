//! Chooses the devices and cases, and has workers run them.

mod junit;
mod known;
mod process;
mod protocol;
mod report;
mod terminal;
pub mod worker;

use crate::cases::{self, Body, Case, Need};
use crate::harness::unsupported;
use anyhow::{Context, Result, bail, ensure};
use process::Worker;
use protocol::{Device, Job, Message, Survey, Task};
use report::{CaseReport, DeviceReport, Outcome, Report};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use terminal::Terminal;

/// What to run, and where to report it.
#[derive(clap::Args, Debug)]
pub struct Options {
    /// Runs only the cases whose name contains this text
    filter: Option<String>,
    /// Tests only this backend's devices, such as opencl or level_zero
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// The devices are simulated and change no memory: skips the cases that need computed results
    #[arg(long)]
    simulated: bool,
    /// Fails if a supported entry point did not succeed in any passing case
    #[arg(long, conflicts_with = "filter")]
    require_coverage: bool,
    /// The time that one case may take
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    time_limit: u64,
    /// Writes every outcome to this file, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Writes every outcome to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// Tests the library at `loader`, prints a report, and returns whether no case failed.
pub fn run(loader: &Path, options: &Options) -> Result<bool> {
    let started = Instant::now();
    let filter = options.filter.as_deref().unwrap_or_default().trim().to_lowercase();
    let cases: Vec<_> = cases::all().filter(|case| case.name().contains(&filter)).collect();
    ensure!(!cases.is_empty(), "no case has {filter:?} in its name");

    let loader = std::path::absolute(loader)?;
    let limit = Duration::from_secs(options.time_limit);
    let Survey { is_rur, devices } = survey(&loader, limit)?;
    let devices = choose(devices, options.backend.as_deref())?;
    let terminal = Terminal::new(devices.len() * cases.len());
    let session = Session { loader, is_rur, limit, options, terminal };

    let mut report = Report::new(&session.loader, is_rur);
    for (index, device) in devices {
        session.terminal.begin(&device);
        let tested = session.test(index, device, &cases)?;
        session.terminal.summarize(&tested);
        report.devices.push(tested);
    }
    session.terminal.close(&report, started.elapsed());
    write(options.json.as_deref(), serde_json::to_string_pretty(&report)? + "\n")?;
    write(options.junit.as_deref(), junit::render(&report))?;
    Ok(report.cases().all(|case| case.outcome != Outcome::Fail))
}

fn write(path: Option<&Path>, text: String) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    std::fs::write(path, text).with_context(|| format!("cannot write {path:?}"))
}

fn survey(loader: &Path, limit: Duration) -> Result<Survey> {
    let job = Job { loader: loader.to_owned(), task: Task::Survey };
    match Worker::start(&job, false)?.next(limit) {
        Ok(Message::Survey(survey)) => Ok(survey),
        Ok(Message::Case { detail, .. }) | Err(detail) => {
            bail!("cannot list the devices of {loader:?}: {}", terminal::printable(&detail))
        }
    }
}

/// Returns the backend's devices, with their places in the whole list.
fn choose(devices: Vec<Device>, backend: Option<&str>) -> Result<Vec<(usize, Device)>> {
    ensure!(!devices.is_empty(), "the library finds no device");
    let wanted = backend.map(|name| name.trim().to_lowercase().replace('-', "_"));
    let mut present: Vec<_> = devices.iter().map(|device| device.backend.clone()).collect();
    present.dedup();
    if let Some(wanted) = wanted.as_ref().filter(|wanted| !present.contains(wanted)) {
        bail!("no device has the backend {wanted:?}; there are devices of {}", present.join(", "));
    }
    let is_wanted = |device: &Device| wanted.as_ref().is_none_or(|name| *name == device.backend);
    Ok(devices.into_iter().enumerate().filter(|(_, device)| is_wanted(device)).collect())
}

struct Session<'a> {
    loader: PathBuf,
    is_rur: bool,
    limit: Duration,
    options: &'a Options,
    terminal: Terminal,
}

impl Session<'_> {
    fn test(&self, index: usize, device: Device, cases: &[&Case]) -> Result<DeviceReport> {
        let mut report = DeviceReport::new(device);
        let (mut plain, mut validated, mut alone) = (Vec::new(), Vec::new(), Vec::new());
        for &case in cases {
            if let Some(reason) = self.exemption(case) {
                self.record(&mut report, CaseReport::new(case.name(), Outcome::Skipped, reason));
            } else if matches!(case.body, Body::Alone(_)) {
                alone.push(case);
            } else if case.needs.contains(&Need::Checks) && !self.is_rur {
                validated.push(case);
            } else {
                plain.push(case);
            }
        }
        for case in alone {
            self.run_batch(index, &[case], false, &mut report)?;
        }
        self.run_batch(index, &plain, false, &mut report)?;
        self.run_batch(index, &validated, true, &mut report)?;

        let supported = unsupported::all_but_listed(&report.device.backend);
        report.not_exercised = supported.filter(|it| !report.exercised.contains(*it)).collect();
        if self.options.require_coverage {
            let missing = report.not_exercised.join(", ");
            let outcome = if missing.is_empty() { Outcome::Pass } else { Outcome::Fail };
            let name = "suite::every_supported_entry_point_has_a_passing_case";
            self.record(&mut report, CaseReport::new(name, outcome, missing));
        }
        Ok(report)
    }

    fn exemption(&self, case: &Case) -> Option<&'static str> {
        case.needs.iter().find_map(|need| match need {
            Need::Results if self.options.simulated => Some("it needs computed results"),
            Need::Rur if !self.is_rur => Some("it goes beyond the specification"),
            _ => None,
        })
    }

    /// Runs `cases` in one worker, and after each failure the rest in a new one.
    fn run_batch(
        &self,
        device: usize,
        mut cases: &[&Case],
        validated: bool,
        report: &mut DeviceReport,
    ) -> Result<()> {
        'restart: while !cases.is_empty() {
            let names = cases.iter().map(|case| case.name()).collect();
            let task = Task::Run { device, is_rur: self.is_rur, cases: names };
            let mut worker = Worker::start(&Job { loader: self.loader.clone(), task }, validated)?;
            while let Some(case) = cases.split_off_first() {
                self.terminal.running(&case.name());
                let started = Instant::now();
                let (mut outcome, mut detail) = match worker.next(self.limit) {
                    Ok(Message::Case { outcome, detail, exercised }) => {
                        report.exercised.extend(exercised);
                        (outcome, detail)
                    }
                    Ok(Message::Survey(_)) => bail!("a worker answered another question"),
                    Err(fate) => (Outcome::Fail, fate),
                };
                // A crash at exit counts too, against the worker's last case.
                if cases.is_empty()
                    && outcome != Outcome::Fail
                    && let Err(fate) = worker.finish(self.limit)
                {
                    (outcome, detail) = (Outcome::Fail, format!("at exit, {fate}"));
                }
                let seconds = started.elapsed().as_secs_f64();
                self.record(report, CaseReport { name: case.name(), outcome, detail, seconds });
                if outcome == Outcome::Fail {
                    continue 'restart;
                }
            }
        }
        Ok(())
    }

    fn record(&self, report: &mut DeviceReport, mut case: CaseReport) {
        known::apply(known::FAILURES, &report.device, &mut case);
        self.terminal.show(&case);
        report.cases.push(case);
    }
}
