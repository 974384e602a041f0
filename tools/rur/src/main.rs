//! The `rur` command.

#![deny(unsafe_code)]

mod cache;
mod child;
mod conformance;
mod doctor;
mod drivers;
mod launch;
mod layers;
mod ls;
mod machine;
mod manual;
mod preload;
mod python;
mod rank;
mod release;
mod selector;
mod self_test;
mod signals;
mod terminal;
mod trace;
mod translation;
mod verdict;

use clap::{CommandFactory, Parser};
use std::ffi::OsString;
use std::process::ExitCode;

/// The status when rur itself fails, as in `env` and `timeout`: apart from a program's usual ones.
const OWN_FAILURE: u8 = 125;

#[derive(Parser)]
#[command(name = "rur", version, about)]
enum Action {
    /// Lists the devices
    Ls(ls::Options),
    /// Says why a device is missing or does not work, and what to do
    Doctor(doctor::Options),
    /// Runs a program on rur; its output, signals and exit status pass through
    Run {
        #[command(flatten)]
        layers: layers::Options,
        #[command(flatten)]
        abi: release::Options,
        /// Under mpirun or srun, gives each rank of a machine a device of its own
        #[arg(long)]
        device_per_rank: bool,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        command: Vec<OsString>,
    },
    /// Prints the exports that put a shell's programs on rur: eval "$(rur env)"
    Env(release::Options),
    /// Says where the time went in a trace
    Report(trace::ReportOptions),
    /// Shows or clears the cache of built programs
    Cache(cache::Options),
    /// Runs the conformance suite on each device
    Conformance(conformance::Options),
    /// Runs the doctor, a benchmark and the conformance suite, and writes a file for a bug report
    ///
    /// The file names no host and no user, and has no UUID. A driver that crashes or hangs fails
    /// its part, and the others still run. The exit status is 0 if all parts pass, and 1 if not.
    SelfTest(self_test::Options),
    /// Writes shell completions and manual pages, for packages
    #[command(hide = true)]
    WriteManual { share: std::path::PathBuf },
    /// Opens drivers for `doctor`
    #[command(hide = true)]
    Probe { question: String },
    /// Times the first selected device, for `self-test`
    #[command(hide = true)]
    TimeDevice,
    /// Opens the OpenCL drivers, and succeeds if their CPUs need SPIR-V translated
    #[command(hide = true)]
    NeedsTranslation,
    /// Prints ONEAPI_DEVICE_SELECTOR in libsycl's numbers, for `run` and `env`
    #[command(hide = true)]
    RewriteSelector { sycl_folders: Vec<OsString> },
    /// Prints a local rank's device in libsycl's numbers and in ours, for `run`
    #[command(hide = true)]
    DeviceOfRank { rank: usize, sycl_folders: Vec<OsString> },
}

fn main() -> ExitCode {
    rur_conformance::serve_if_worker();
    let outcome = match Action::parse() {
        Action::Run { layers, abi, device_per_rank, command } => {
            launch::run(&layers, &abi, device_per_rank, &command[0], &command[1..])
        }
        Action::Report(options) => trace::report(options),
        Action::Cache(options) => cache::run(&options),
        Action::Ls(options) => ls::run(&options),
        Action::Doctor(options) => doctor::run(&options),
        Action::WriteManual { share } => manual::write(&Action::command(), &share),
        Action::Probe { question } => doctor::probe::run(&question),
        Action::NeedsTranslation => translation::probe(),
        Action::Conformance(options) => conformance::run(options),
        Action::SelfTest(options) => self_test::run(&options),
        Action::TimeDevice => self_test::benchmark::run(),
        Action::Env(abi) => launch::print_exports(&abi),
        Action::RewriteSelector { sycl_folders } => selector::print_rewritten(&sycl_folders),
        Action::DeviceOfRank { rank, sycl_folders } => selector::print_of_rank(rank, &sycl_folders),
    };
    outcome.unwrap_or_else(|error| {
        format!("{error:#}").lines().for_each(terminal::note);
        ExitCode::from(OWN_FAILURE)
    })
}
