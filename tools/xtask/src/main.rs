//! The project's chores: `cargo xtask --help` lists them.

#![deny(unsafe_code)]

mod bench;
mod clients;
mod conformance_table;
mod demo;
mod dist;
mod fetch;
mod generate;
mod gpu_bench;
mod kernels;
mod kit;
mod prerequisite;
mod rigs;
mod steps;
mod workspace;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;
use std::process::ExitCode;
use workspace::Workspace;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Fetches a CPU driver and a SYCL client, and runs a computation on rur
    Demo,
    /// Lints, and runs the tests that need no driver and no download
    Check,
    /// Builds the release workspace and runs the tests, fetching what they need
    Test {
        /// The steps to run after the build; all by default
        #[arg(value_name = "STEP", ignore_case = true)]
        #[arg(value_parser = PossibleValuesParser::new(steps::test::names()))]
        chosen: Vec<String>,
    },
    /// Builds the release workspace and runs random programs on intel-cpu, pocl and ze-soft
    Soak {
        /// The first seed
        #[arg(long, default_value_t = 1)]
        seed: u32,
        /// The time for each rig
        #[arg(long, default_value_t = 600)]
        seconds: u64,
    },
    /// Builds the release workspace and runs a benchmark
    Bench {
        /// The benchmark and its options, as in `layers validation --rounds 3`
        #[arg(value_name = "BENCHMARK", default_value = "runtimes", trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Builds a wheel and a relocatable archive, in target/dist
    Dist,
    /// Installs rur in each way as a new user does, with real downloads and builds, and uses it
    TryInstall {
        /// Makes the Python environment here, and leaves it
        #[arg(long, value_name = "FOLDER")]
        keep: Option<std::path::PathBuf>,
    },
    /// Packs the checks of a GPU for a machine with no network, or runs them
    #[command(subcommand)]
    Kit(kit::Action),
    /// Checks the generated files, the formatting and the lints of Rust and Python
    Lint,
    /// Prints the Debian packages that `lint` and `test` need and this machine lacks
    MissingPackages,
    /// Rewrites the generated files from the committed specs
    Generate {
        /// Writes nothing, and fails if a file differs
        #[arg(long)]
        check: bool,
    },
    /// Rewrites UR's spec from the headers of each supported oneAPI release
    Extract,
    /// Compiles the conformance cases' kernels to the SPIR-V that is committed
    Kernels {
        /// Changes nothing, and fails if a file is stale
        #[arg(long)]
        check: bool,
    },
    /// Runs the conformance suite on rur and on Intel's runtime, and rewrites the manual's table
    ConformanceTable {
        /// Takes the reports that an earlier run has left in target/tmp/conformance-table
        #[arg(long)]
        resume: bool,
    },
    /// Prints the shell exports for a driver rig, and fetches it first where needed
    Env {
        #[arg(ignore_case = true)]
        rig: rigs::Rig,
    },
}

/// Returns whether the task's checks passed.
fn run(task: Task) -> Result<bool> {
    let workspace = Workspace::locate()?;
    // SAFETY: no thread has been started yet.
    #[allow(unsafe_code)]
    unsafe {
        workspace.restore_library_path()?
    };
    match task {
        Task::Demo => demo::run(&workspace)?,
        Task::Check => return Ok(steps::check::run(&workspace)),
        Task::Test { chosen } => return steps::test::run(&workspace, &chosen),
        Task::Soak { seed, seconds } => return steps::random::soak(&workspace, seed, seconds),
        Task::Bench { arguments } => return bench::run(&workspace, &arguments),
        Task::Dist => _ = dist::run(&workspace)?,
        Task::TryInstall { keep } => return dist::try_install(&workspace, keep.as_deref()),
        Task::Kit(action) => return kit::run(&workspace, action),
        Task::Lint => return steps::lint::run(&workspace),
        Task::MissingPackages => prerequisite::print_missing_packages(),
        Task::Generate { check } => generate::all(&workspace.root, check)?,
        Task::Extract => generate::extract(&workspace.root)?,
        Task::Kernels { check } => return kernels::run(&workspace, check),
        Task::ConformanceTable { resume } => conformance_table::write(&workspace, resume)?,
        Task::Env { rig } => print!("{}", rig.fetch()?.exports()?),
    }
    Ok(true)
}

fn main() -> ExitCode {
    let passed = run(Task::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        false
    });
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
