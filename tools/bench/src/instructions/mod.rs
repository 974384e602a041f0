//! The instructions and the driver calls of rur and of Intel's runtime, on drivers that do no work.
//! Unlike times, they are the same on a busy machine.

mod callgrind;
pub mod worker;

use self::callgrind::Instructions;
use self::worker::{CASES, Driver, RUNS};
use crate::runtime::built;
use crate::sides::{self, Side};
use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use std::path::{Path, PathBuf};

/// The most of Intel's instructions that a launch may take.
const LAUNCH_GOAL: f64 = 0.5;

/// The Level Zero loader's own checks, which the rig turns on.
const CHECKS: [&str; 3] = [
    "ZE_ENABLE_VALIDATION_LAYER",
    "ZE_ENABLE_PARAMETER_VALIDATION",
    "ZEL_ENABLE_BASIC_LEAK_CHECKER",
];

#[derive(clap::Args)]
pub struct Options {
    /// The drivers to count on; both by default
    #[arg(value_name = "DRIVER", ignore_case = true)]
    drivers: Vec<Driver>,
    /// Leaves callgrind's files there, for `callgrind_annotate`
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

/// Of one run of a case.
#[derive(Clone, Copy)]
struct Cost {
    /// The runtime's own instructions.
    own: f64,
    /// With those of the driver calls that it makes.
    all: f64,
    calls: f64,
}

pub fn compare(options: &Options) -> Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = options.keep.as_deref().unwrap_or(temporary.path());
    let all = Driver::value_variants();
    for &driver in if options.drivers.is_empty() { all } else { &options.drivers } {
        let versions: &[_] = if driver == Driver::LevelZero { &[false, true] } else { &[false] };
        let ours = measure(driver, Side::Rur, false, folder)?;
        let theirs = versions.iter().map(|v2| measure(driver, Side::Intel, *v2, folder));
        print(driver, &ours, &theirs.collect::<Result<Vec<_>>>()?);
    }
    Ok(())
}

fn print(driver: Driver, ours: &[Cost], theirs: &[Vec<Cost>]) {
    let names = &["rur", "intel", "v2"][..=theirs.len()];
    let header: String = names.iter().map(|name| format!("{name:>7}")).collect();
    let (width, wide) = (header.len(), header.len() + 7);
    println!("On {}. A ratio is to Intel's least.", driver.title());
    println!(
        "{:32}{:>wide$}{:>wide$}{:>width$}",
        "", "own instructions", "with the driver's", "calls"
    );
    println!("{:32}{header}  ratio{header}  ratio{header}", "case");
    for (index, case) in CASES.iter().enumerate() {
        let (ours, theirs) = (ours[index], theirs.iter().map(|costs| costs[index]));
        let least = |part: fn(Cost) -> f64| theirs.clone().map(part).fold(f64::MAX, f64::min);
        let columns = |part: fn(Cost) -> f64, digits: usize| -> String {
            let all = std::iter::once(ours).chain(theirs.clone());
            all.map(|cost| format!("{:>7.digits$}", part(cost))).collect()
        };
        let (own, all) = (ours.own / least(|it| it.own), ours.all / least(|it| it.all));
        let goals = [
            (case.work.is_launch(), "half of their own", own <= LAUNCH_GOAL),
            (
                driver == Driver::LevelZero && case.work.is_queued(),
                "no more calls",
                ours.calls <= least(|it| it.calls),
            ),
        ];
        let verdicts = goals.iter().filter(|it| it.0).map(|(_, goal, is_met)| {
            format!("  {goal}: {}", if *is_met { "met" } else { "MISSED" })
        });
        println!(
            "{:32}{}{own:>7.2}{}{all:>7.2}{}{}",
            case.name.to_string_lossy(),
            columns(|it| it.own, 0),
            columns(|it| it.all, 0),
            columns(|it| it.calls, 2),
            verdicts.collect::<String>(),
        );
    }
    println!();
}

/// `v2` chooses the second of Intel's Level Zero adapters.
fn measure(driver: Driver, side: Side, v2: bool, folder: &Path) -> Result<Vec<Cost>> {
    let label = format!("{}-{}{}", driver.selector(), side.name(), if v2 { "-v2" } else { "" });
    let (folder, program) = (folder.join(&label), std::env::current_exe()?);
    std::fs::create_dir_all(&folder)?;
    let mut worker = sides::command("valgrind")?;
    worker.args(callgrind::arguments(&folder)).arg(&program);
    worker.args(["instructions-case", driver.selector(), side.name()]);
    worker.env("ONEAPI_DEVICE_SELECTOR", format!("{}:*", driver.selector()));
    worker.env(worker::V2, if v2 { "1" } else { "0" });
    for name in CHECKS {
        worker.env_remove(name);
    }
    match driver {
        Driver::Opencl => worker
            .env("OCL_ICD_FILENAMES", built("librur_test_opencl.so")?)
            .env("RUR_TEST_OPENCL", "driver=none"),
        Driver::LevelZero => {
            let rig = std::env::var("RUR_ZE_SOFT").context("no rig: run `cargo xtask bench`")?;
            worker.env("RUR_ZE_SOFT", format!("{rig};work=off"))
        }
    };
    let output = worker.output().context("cannot start valgrind, which this benchmark needs")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{label}: {}: {complaint}", output.status);
    let program = program.file_name().unwrap_or_default().to_string_lossy();
    let cost = |(index, calls): (usize, &str)| {
        let counts = std::fs::read(callgrind::file(&folder, index))?;
        let Instructions { all, drivers } =
            Instructions::read(&String::from_utf8_lossy(&counts), &program);
        let calls: f64 = calls.parse()?;
        // Callgrind and the driver count apart, so each checks the other.
        let is_sound = all > drivers && (drivers > 0 || calls == 0.0);
        ensure!(is_sound, "{label}: {all} instructions, {drivers} in {calls} driver calls");
        let runs = RUNS as f64;
        Ok(Cost { own: (all - drivers) as f64 / runs, all: all as f64 / runs, calls: calls / runs })
    };
    let lines = String::from_utf8_lossy(&output.stdout);
    let costs = lines.lines().enumerate().map(cost).collect::<Result<Vec<_>>>()?;
    ensure!(costs.len() == CASES.len(), "{label} ran {} cases", costs.len());
    Ok(costs)
}
