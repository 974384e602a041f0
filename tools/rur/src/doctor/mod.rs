//! `rur doctor`. This process opens no driver: each question goes to a [`probe`], which may crash
//! or hang.

#![allow(unsafe_code)]

mod backend;
mod devices;
mod gpus;
mod icd;
mod icd_text;
mod level_zero;
mod opencl;
pub mod probe;
mod releases;
mod report;
mod supervise;

use crate::{machine, terminal};
use anyhow::Result;
use report::Report;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;
use supervise::Prober;

#[derive(clap::Args)]
pub struct Options {
    /// Prints the report as JSON
    #[arg(long)]
    json: bool,
    /// The time that a driver may take to start, and a device to run the kernel
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
    time_limit: u64,
    /// The folder that holds sys/ and dev/, for tests
    #[arg(long, hide = true, default_value = "/")]
    root: PathBuf,
}

pub fn run(options: &Options) -> Result<ExitCode> {
    // SAFETY: this process has one thread.
    let has_wheel_driver = unsafe { machine::add_wheel_driver() };
    let prober = Prober { limit: Duration::from_secs(options.time_limit) };
    let gpus = gpus::find(&options.root);
    let mut backends = vec![
        opencl::examine(&prober, has_wheel_driver)?,
        level_zero::examine(&prober, !gpus.is_empty())?,
    ];
    let mut findings = devices::examine(&prober, &mut backends)?;
    findings.extend(gpus.iter().filter_map(|gpu| gpu.examine(&options.root, &backends)));
    let (release, of_releases) = releases::examine();
    findings.extend(of_releases);

    let report = Report::new(release, backends, findings);
    match options.json {
        true => terminal::print_json(&report)?,
        false => report.page().print()?,
    }
    Ok(if report.usable_devices > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
