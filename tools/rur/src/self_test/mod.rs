//! `rur self-test`. This process opens no driver: each part is `rur` again, in a child process that
//! may crash or hang.

mod anonymous;
pub mod benchmark;
mod file;
mod parts;
mod system;

use crate::terminal::{self, Page, Style};
use anyhow::Result;
use parts::{Part, Runner};
use serde::Serialize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// It changes when a key goes or changes its meaning, not when one is added.
const FORMAT: u32 = 1;

#[derive(clap::Args)]
#[group(id = "self-test")]
pub struct Options {
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "rur-self-test.json")]
    output: PathBuf,
    /// Replaces the file of an earlier self-test
    #[arg(long)]
    overwrite: bool,
    /// Runs only the conformance cases whose name contains this text
    #[arg(long, value_name = "TEXT")]
    cases: Option<String>,
    /// The time that a driver may take to start, and a device for one case or for the benchmark
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    time_limit: u64,
    /// The folder that holds sys/ and dev/, for tests
    #[arg(long, hide = true, default_value = "/")]
    root: PathBuf,
}

/// Serialised, it is the format that `docs/commands.md` describes.
#[derive(Serialize)]
struct Report {
    rur_self_test_format: u32,
    rur_version: &'static str,
    is_complete: bool,
    has_passed: bool,
    system: system::System,
    parts: Vec<Part>,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    // The suite needs it, and should not be the first to say so.
    crate::preload::library()?;
    if let Some(filter) = &options.cases {
        anyhow::ensure!(!filter.trim().is_empty(), "--cases needs a part of a case's name");
    }
    let mut file = file::ReportFile::open(&options.output, options.overwrite)?;
    let mut report = Report {
        rur_self_test_format: FORMAT,
        rur_version: env!("CARGO_PKG_VERSION"),
        is_complete: false,
        has_passed: false,
        system: system::describe(),
        parts: Vec::new(),
    };
    file.save_draft(&report)?;
    run_parts(options, |part| {
        show(&part)?;
        report.parts.push(part);
        file.save_draft(&report)
    })?;
    report.is_complete = true;
    report.has_passed = report.parts.iter().all(|part| part.failures.is_empty());
    file.save(&report)?;

    let mut page = Page::on_standard_error();
    match report.has_passed {
        true => page.styled(Style::Green, "All passed."),
        false => page.styled(Style::Red, "Some parts failed."),
    };
    page.line(&format!(" The file to attach to a report is {:?}.", options.output)).print()?;
    Ok(if report.has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn run_parts(options: &Options, mut add: impl FnMut(Part) -> Result<()>) -> Result<()> {
    let runner = Runner { limit: Duration::from_secs(options.time_limit) };
    let (doctor, backends) = runner.doctor(&options.root)?;
    add(doctor)?;
    // One backend at a time, so that a broken driver of the other is never opened.
    for labels in backends.iter().filter(|labels| !labels.is_empty()) {
        add(runner.listing(labels)?)?;
        let mut responsive = Vec::new();
        for label in labels {
            let part = runner.benchmark(label)?;
            // On a device that hangs, each of the suite's cases would wait for the time limit.
            responsive.extend((!part.has_hung).then(|| label.clone()));
            add(part)?;
        }
        if !responsive.is_empty() {
            terminal::note("running the conformance suite, which can take some minutes");
            add(runner.conformance(&responsive, options.cases.as_deref())?)?;
        }
    }
    Ok(())
}

fn show(part: &Part) -> Result<()> {
    let mut page = Page::on_standard_error();
    match part.failures.is_empty() {
        true => page.styled(Style::Green, "passed  "),
        false => page.styled(Style::Red, "FAILED  "),
    };
    page.line(format!("{} {}", part.part, part.devices.join(" ")).trim_end());
    for line in part.summary.iter().chain(&part.failures) {
        page.plain("          ").line(line.lines().next().unwrap_or_default());
    }
    page.print()
}
