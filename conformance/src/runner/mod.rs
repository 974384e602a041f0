//! Chooses the devices and cases, and has workers run them.

#[allow(unsafe_op_in_unsafe_fn)]
pub mod audit;
#[allow(unsafe_op_in_unsafe_fn)]
mod bypass;
#[allow(unsafe_op_in_unsafe_fn)]
mod bypass_opencl;
mod environment;
mod junit;
mod known;
mod process;
mod protocol;
mod report;
mod session;
mod terminal;
pub mod worker;

use crate::cases;
use anyhow::{Context, Result, bail, ensure};
use environment::Layers;
use process::Worker;
use protocol::{Device, Job, Message, Survey, Task};
use report::{Outcome, Report};
use session::Session;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use terminal::Terminal;
use ur_api::output::FileKind;

const JSON: FileKind = FileKind {
    name: "a JSON report of this suite",
    start: "{\n  \"format_version\": ",
    marker: "\n  \"loader\": ",
};
const JUNIT: FileKind = FileKind {
    name: "a JUnit report of this suite",
    start: "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"[",
    marker: "",
};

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
    /// Runs each case once, and not again under rur's validation and tracing
    #[arg(long)]
    no_layers: bool,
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
    let cases: Vec<_> =
        cases::all().filter(|case| case.name().to_lowercase().contains(&filter)).collect();
    ensure!(!cases.is_empty(), "no case has {filter:?} in its name");
    let (json, junit) = (options.json.as_deref(), options.junit.as_deref());
    // Before the run, which may take minutes.
    with_file(json, |path| JSON.check_writable(path))?;
    with_file(junit, |path| JUNIT.check_writable(path))?;

    let loader = std::path::absolute(loader)?;
    let limit = Duration::from_secs(options.time_limit);
    let Survey { is_rur, devices, opencl_loader } = survey(&loader, limit)?;
    let devices = choose(devices, options.backend.as_deref())?;
    let session =
        Session { loader, opencl_loader, is_rur, limit, options, terminal: Terminal::new() };
    let twice = cases.iter().filter(|case| session.has_second_run(case)).count();
    session.terminal.expect(devices.len() * (cases.len() + twice));

    let mut report = Report::new(&session.loader, is_rur);
    for (index, device) in devices {
        session.terminal.begin(&device);
        let tested = session.test(index, device, &cases)?;
        session.terminal.summarize(&tested);
        report.devices.push(tested);
    }
    session.terminal.close(&report, started.elapsed());
    with_file(json, |path| {
        JSON.write(
            path,
            &(serde_json::to_string_pretty(&report)?
                + "
"),
        )
    })?;
    with_file(junit, |path| JUNIT.write(path, &junit::render(&report)))?;
    Ok(report.cases().all(|case| case.outcome != Outcome::Fail))
}

fn with_file(path: Option<&Path>, act: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    path.map_or(Ok(()), |path| act(path).with_context(|| format!("cannot write {path:?}")))
}

fn survey(loader: &Path, limit: Duration) -> Result<Survey> {
    let job = Job { loader: loader.to_owned(), task: Task::Survey };
    match Worker::start(&job, Layers::Off)?.next(limit) {
        Ok(Message::Survey(survey)) => Ok(survey),
        Ok(Message::Case { detail, .. }) | Err(detail) => {
            bail!("cannot list the devices of {loader:?}: {}", ur_api::text::lines(&detail))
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
