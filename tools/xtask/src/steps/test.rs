//! `cargo xtask test`
//!
//! To add a step, add a row and a function here. The steps that run cargo come first. The others
//! run two at a time, each with a folder in `target/tmp`, and are killed at their time limit.
//! `.cargo/config.toml` switches the cache of built programs off for those that do not ask for it.

use super::{
    Report, Run, Step, conformance, cpp, faults, layers, level_zero, level_zero_adapter,
    level_zero_clients, packages,
};
use crate::clients;
use crate::prerequisite::{FOR_TESTS, require_all};
use crate::rigs::{Rig, intel_cpu};
use crate::workspace::Workspace;
use anyhow::{Context, Result};
use std::process::Command;

/// Always runs first, so that no step tests stale libraries.
const BUILD: Step = Step { name: "build", minutes: 30, run: build };

const STEPS: &[Step] = &[
    Step { name: "cargo", minutes: 40, run: cargo },
    Step { name: "loom", minutes: 10, run: loom },
    Step { name: "translator", minutes: 10, run: super::translator::proofs },
    Step { name: "faces", minutes: 10, run: super::releases::layouts },
    Step { name: "ze-sys", minutes: 5, run: level_zero::bindings },
    Step { name: "ze-soft", minutes: 10, run: level_zero::driver },
    Step { name: "ze-soft-peer", minutes: 10, run: level_zero::intels_adapters },
    Step { name: "ze-commands", minutes: 10, run: level_zero::commands },
    Step { name: "conformance", minutes: 20, run: conformance::on_real_drivers },
    Step { name: "random", minutes: 10, run: super::random::briefly },
    Step { name: "disguises", minutes: 30, run: conformance::in_disguise },
    Step { name: "selectors", minutes: 15, run: selectors },
    Step { name: "program-cache", minutes: 10, run: program_cache },
    Step { name: "cache-states", minutes: 60, run: super::cache::suites },
    Step { name: "ze-conformance", minutes: 20, run: level_zero_adapter::conformance },
    Step { name: "ze-sim", minutes: 10, run: level_zero_adapter::simulated },
    Step { name: "cpp", minutes: 15, run: cpp::clients },
    Step { name: "kernel-checks", minutes: 15, run: cpp::kernel_checks },
    Step { name: "ze-calls", minutes: 15, run: cpp::driver_calls },
    Step { name: "packages", minutes: 10, run: packages::install },
    Step { name: "manual", minutes: 10, run: super::manual::examples },
    Step { name: "trace", minutes: 10, run: trace },
    Step { name: "report", minutes: 15, run: cpp::report },
    Step { name: "faults", minutes: 25, run: faults::abi },
    Step { name: "dpnp-endings", minutes: 10, run: faults::dpnp },
    Step { name: "dpnp-memory", minutes: 10, run: dpnp_memory },
    Step { name: "proof", minutes: 5, run: proof },
    Step { name: "dpctl", minutes: 20, run: dpctl },
    Step { name: "dpnp", minutes: 30, run: dpnp },
    Step { name: "pocl", minutes: 20, run: super::pocl::clients },
    Step { name: "opencl-compat", minutes: 10, run: super::opencl_compat::kernels },
    Step { name: "translated", minutes: 30, run: super::opencl_compat::forced_on_clients },
    Step { name: "ze-dpctl", minutes: 20, run: level_zero_clients::dpctl },
    Step { name: "ze-dpnp", minutes: 30, run: level_zero_clients::dpnp },
    Step { name: "releases", minutes: 45, run: super::releases::clients },
    Step { name: "layers", minutes: 60, run: layers::clients },
    Step { name: "pool-off", minutes: 60, run: super::pool::switched_off },
];

/// They run only when they are named, since other steps cover the same ground.
const ON_REQUEST: &[Step] = &[
    Step { name: "ze-profiles", minutes: 60, run: level_zero_clients::on_each_profile },
    Step { name: "manual-slow", minutes: 300, run: super::manual::slow_examples },
];

/// The steps that may replace files of the release build, so that no other can run meanwhile.
const BUILDING: &[&str] =
    &["cargo", "translator", "faces", "ze-soft", "ze-commands", "packages", "manual-slow"];

/// How many tests pass on a CPU. More do where the system has further devices.
const DPCTL_PASSES: u64 = 1424;
const DPNP_PASSES: [(&str, u64); 4] =
    [("test_copy", 14), ("test_fill", 12), ("test_memory", 12), ("test_sycl_queue", 750)];

pub fn names() -> Vec<&'static str> {
    [&BUILD].into_iter().chain(STEPS).chain(ON_REQUEST).map(|step| step.name).collect()
}

/// Runs the `chosen` steps, or all if there are none, and returns whether they passed.
pub fn run(workspace: &Workspace, chosen: &[String]) -> Result<bool> {
    // A step that is chosen asks for what it needs itself.
    if chosen.is_empty() {
        require_all(FOR_TESTS)?;
    }
    let is_chosen = |step: &&Step| {
        chosen.is_empty() || chosen.iter().any(|name| name.eq_ignore_ascii_case(step.name))
    };
    let mut report = Report::default();
    if report.run(workspace, &BUILD) {
        let on_request = if chosen.is_empty() { &[] } else { ON_REQUEST };
        let steps = STEPS.iter().chain(on_request).filter(is_chosen);
        let (alone, mut rest): (Vec<_>, Vec<_>) =
            steps.partition(|step| BUILDING.contains(&step.name));
        for step in alone {
            report.run(workspace, step);
        }
        // The longest first, so that none is left to run by itself at the end.
        rest.sort_by_key(|step| std::cmp::Reverse(step.minutes));
        report.run_side_by_side(workspace, &rest);
    }
    report.print();
    println!("{} passed, {} failed", report.total.passed, report.total.failed);
    Ok(report.total.failed == 0)
}

fn build(run: &mut Run) -> Result<()> {
    run.check(&mut run.workspace.release_build()?)
}

fn cargo(run: &mut Run) -> Result<()> {
    let mut cargo = run.workspace.cargo(&["test", "--release", "--workspace", "--no-fail-fast"]);
    let mut outcome = run.tests(cargo.envs(Rig::IntelCpu.fetch()?), 1);
    for rig in [Rig::Pocl, Rig::PoclSvm] {
        let arguments = ["test", "--release", "--workspace", "--lib", "quirks::"];
        outcome = outcome.and(run.tests(run.workspace.cargo(&arguments).envs(rig.fetch()?), 20));
    }
    outcome
}

fn loom(run: &mut Run) -> Result<()> {
    let manifest = "--manifest-path=adapters/common/loom/Cargo.toml";
    let mut cargo = run.workspace.cargo(&["test", "--locked", manifest, "--target-dir"]);
    run.tests(cargo.arg(run.workspace.release().with_file_name("loom")), 8)
}

fn selectors(run: &mut Run) -> Result<()> {
    on_the_build(run, "test_selectors.py", Rig::ZeSoft)
}

fn program_cache(run: &mut Run) -> Result<()> {
    let rurs = on_the_build(run, "test_program_cache.py", Rig::ZeSoft);
    rurs.and(on_the_build(run, "test_libsycl_cache.py", Rig::ZeSoft))
}

fn dpnp_memory(run: &mut Run) -> Result<()> {
    on_the_build(run, "test_resident_memory.py", Rig::ZeSoft)
}

fn trace(run: &mut Run) -> Result<()> {
    on_the_build(run, "test_trace.py", Rig::IntelCpu)
}

/// Runs a file of tests that start the built command themselves.
fn on_the_build(run: &mut Run, file: &str, rig: Rig) -> Result<()> {
    let mut pytest = Command::new(intel_cpu::python()?);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", file]);
    pytest
        .current_dir(clients::folder(run.workspace))
        .env("RUR_TEST_BUILD", run.workspace.release());
    run.tests(pytest.envs(rig.fetch()?), 1)
}

/// Shows, on Intel's runtime, that the check which the client steps rely on can fail.
fn proof(run: &mut Run) -> Result<()> {
    let mut pytest = Command::new(intel_cpu::python()?);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider", "test_served_by_rur.py"]);
    pytest.current_dir(clients::folder(run.workspace)).env_remove("LD_PRELOAD");
    run.tests(pytest.envs(Rig::IntelCpu.fetch()?), 1)
}

pub(super) fn dpctl(run: &mut Run) -> Result<()> {
    let mut pytest = clients::pytest(run.workspace, "dpctl")?;
    run.tests(pytest.args(["-k", "not test_cython_api"]), DPCTL_PASSES)
}

pub(super) fn dpnp(run: &mut Run) -> Result<()> {
    let mut outcome = Ok(());
    for (file, passes) in DPNP_PASSES {
        let mut pytest = clients::pytest(run.workspace, &format!("dpnp.tests.{file}"))?;
        outcome = outcome.and(run.tests(&mut pytest, passes).context(file));
    }
    outcome
}
