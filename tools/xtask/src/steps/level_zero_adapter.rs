//! The steps that prove the Level Zero adapter.

use super::Run;
use crate::clients;
use crate::rigs::{Rig, intel_cpu};
use anyhow::{Context, Result, ensure};
use std::path::PathBuf;
use std::process::Command;

/// ze-soft's settings, the suite's flags, and how many cases must pass.
type Driver = (&'static str, &'static [&'static str], u64);

const DRIVERS: [Driver; 7] = [
    ("tiles=2;slices=2", &["--require-coverage"], 590),
    // In-order lists, but plain events.
    ("api=1.9;without=ZE_experimental_event_pool_counter_based;slices=2", &["--no-layers"], 520),
    ("api=1.3;extensions=ZE_experimental_global_offset;tiles=2", &["--no-layers"], 520),
    ("profile=a770-25.13", &["--no-layers"], 500),
    ("profile=a770-26.14", &["--no-layers"], 500),
    ("profile=b580", &["--no-layers"], 500),
    ("profile=lnl", &["--no-layers"], 500),
];
const SIMULATED_PASSES: u64 = 300;

/// rur's cache serves only a driver that is too old to have its own.
const KEEPS_NO_PROGRAMS: &str = ";driver_version=0x01037000";

/// Puts `command` on ze-soft alone, and returns the file where each process leaves its counters.
pub(super) fn on_ze_soft(run: &Run, command: &mut Command, settings: &str) -> Result<PathBuf> {
    let report = run.workspace.scratch()?.join("ze-soft-report");
    std::fs::write(&report, "")?;
    let wants_cache = run.variables.iter().any(|(name, _)| *name == "RUR_CACHE");
    let version = if wants_cache { KEEPS_NO_PROGRAMS } else { "" };
    for (name, mut value) in Rig::ZeSoft.fetch()? {
        if name == "RUR_ZE_SOFT" {
            value.push(format!("{version};{settings};report={}", report.display()));
        }
        command.env(name, value);
    }
    command.env("ONEAPI_DEVICE_SELECTOR", "level_zero:*");
    Ok(report)
}

/// Some process must have used the driver, and each must have left `counters` at zero.
pub(super) fn check_report(report: &str, counters: &[&str]) -> Result<()> {
    ensure!(!report.is_empty(), "no process has used ze-soft");
    for line in report.lines() {
        let is_zero =
            |name: &&str| line.split(' ').any(|word| word.strip_suffix("=0") == Some(name));
        ensure!(counters.iter().all(is_zero), "{counters:?} should be zero at exit: {line}");
    }
    Ok(())
}

fn suite(run: &Run) -> Result<Command> {
    let mut suite = super::conformance::suite(run)?;
    suite.args(["--backend", "level_zero"]);
    Ok(suite)
}

pub fn conformance(run: &mut Run) -> Result<()> {
    conformance_on(run, &DRIVERS)
}

/// As one driver, and without the layers.
pub fn conformance_once(run: &mut Run) -> Result<()> {
    conformance_on(run, &DRIVERS[1..2])
}

fn conformance_on(run: &mut Run, drivers: &[Driver]) -> Result<()> {
    let mut outcome = Ok(());
    for &(settings, flags, passes) in drivers {
        let mut suite = suite(run)?;
        let report = on_ze_soft(run, suite.args(flags), settings)?;
        let passed = run.tests(&mut suite, passes);
        let is_clean = check_report(&std::fs::read_to_string(report)?, &["violations", "live"]);
        outcome = outcome.and(passed.and(is_clean).context(settings));
    }
    outcome
}

pub fn simulated_conformance(run: &mut Run) -> Result<()> {
    run.tests(suite(run)?.envs(Rig::ZeSim.fetch()?), SIMULATED_PASSES)
}

pub fn simulated(run: &mut Run) -> Result<()> {
    let passed = simulated_conformance(run);
    let mut pytest = Command::new(intel_cpu::python()?);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", "test_queries_on_ze_sim.py"]);
    pytest.current_dir(clients::folder(run.workspace)).env_remove("LD_PRELOAD");
    pytest.envs(Rig::ZeSim.fetch()?).env("RUR_FOLDER", run.workspace.release());
    passed.and(run.tests(&mut pytest, 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_fails_with_a_leak_in_any_process_or_with_no_process() {
        let check = |report| check_report(report, &["violations", "live"]).is_ok();
        assert!(check("ze-soft: calls=9 live=0 violations=0\n"));
        assert!(!check("ze-soft: live=0 violations=0\nze-soft: live=10 violations=0\n"));
        assert!(!check(""));
    }
}
