//! The steps that run the conformance suite on OpenCL: on real drivers, and on one in disguise.
//!
//! The test driver poses as OpenCL 1.2, 2.1 and 3.0, as a GPU, and as drivers without images or
//! SPIR-V, and it hides each extension in turn.

use super::Run;
use crate::rigs::Rig;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::Command;

/// `rur conformance`, as a user runs it.
pub fn suite(run: &Run) -> Result<Command> {
    let mut suite = Command::new(run.workspace.release().join("rur"));
    suite.arg("conformance").current_dir(run.workspace.scratch()?);
    Ok(suite)
}

/// A rig, the suite's flags, and how many cases must pass.
type Driver = (Rig, &'static [&'static str], u64);

const DRIVERS: [Driver; 3] = [
    // Only Intel's driver has every capability.
    (Rig::IntelCpu, &["--require-coverage"], 500),
    (Rig::PoclSvm, &[], 480),
    (Rig::Pocl, &[], 490),
];

pub fn on_real_drivers(run: &mut Run) -> Result<()> {
    on(run, &DRIVERS)
}

/// On one driver with USM, and one with only SVM.
pub fn on_each_kind_of_memory(run: &mut Run) -> Result<()> {
    on(run, &DRIVERS[..2])
}

fn on(run: &mut Run, drivers: &[Driver]) -> Result<()> {
    let mut outcome = Ok(());
    for &(rig, flags, passes) in drivers {
        let mut suite = suite(run)?;
        suite.args(flags).envs(rig.fetch()?).envs([super::opencl_compat::OFF]);
        outcome = outcome.and(run.tests(&mut suite, passes));
    }
    outcome
}

pub fn in_disguise(run: &mut Run) -> Result<()> {
    let source = text_under(&run.workspace.root.join("adapters/opencl/src"))?;
    let (read, unread): (Vec<_>, Vec<_>) =
        extensions(run)?.into_iter().partition(|name| source.contains(name));
    ensure!(!read.is_empty(), "the adapter reads none of the driver's extensions");

    let hide = |name: &String| format!("hide={name}");
    let versions = ["1.2", "2.1", "3.0"].map(|version| format!("version={version}"));
    // An extension that the adapter never names can change only a device's answers. To be sure of
    // that, the whole suite runs once without all of them.
    let others = [hide(&unread.join(",")), NO_IMAGES.into(), COARSE_SVM.into(), GPU.into()];
    let others = others.into_iter().chain([format!("{COARSE_SVM};vendor=NVIDIA;{GPU}")]);
    let whole = versions.into_iter().chain(read.iter().map(hide)).chain(others);
    let whole = whole.map(|settings| (settings, "", 370));
    let brief = unread.iter().map(|name| (hide(name), "query::a_devices", 1));
    let brief = brief.chain([("device=First;device=Second".into(), "between_two_roots", 2)]);

    let mut outcome = Ok(());
    for (settings, filter, passes) in whole.chain(brief) {
        let mut suite = suite(run)?;
        disguise(run, suite.args(["--no-layers", filter]), &settings)?;
        outcome = outcome.and(run.tests(&mut suite, passes).context(settings));
    }
    outcome
}

/// `CL_DEVICE_IMAGE_SUPPORT` is false, and such a driver refuses samplers with `CL_INVALID_OPERATION`.
const NO_IMAGES: &str = "answer.0x1016=u32:0;fail=clCreateSampler:-59";
/// Fills and 2D copies take other routes on a device that is no CPU.
const GPU: &str = "device=GPU;type=gpu";
/// As NVIDIA's driver: no SPIR-V, and only coarse-grained SVM, which the host must not touch.
const COARSE_SVM: &str = "version=2.0;hide=cl_khr_il_program,cl_intel_unified_shared_memory;\
                          answer.0x1053=u64:1";

/// Puts the test driver between `command` and Intel's CPU driver.
pub(super) fn disguise(run: &Run, command: &mut Command, settings: &str) -> Result<()> {
    for (name, value) in Rig::IntelCpu.fetch()? {
        if name == "OCL_ICD_FILENAMES" {
            // The suite prints the platform's name, which tells the runs apart.
            let (driver, label) = (value.display(), settings.replace(';', ", "));
            command.env("RUR_TEST_OPENCL", format!("driver={driver};platform={label};{settings}"));
            command.env(name, run.workspace.release().join("librur_test_opencl.so"));
        } else {
            command.env(name, value);
        }
    }
    command.env("ONEAPI_DEVICE_SELECTOR", "opencl:*");
    Ok(())
}

fn extensions(run: &Run) -> Result<Vec<String>> {
    let mut list = Command::new(run.workspace.release().join("rur"));
    disguise(run, list.args(["ls", "--json"]), "version=3.0")?;
    let listing: Value = serde_json::from_slice(&list.output()?.stdout)?;
    let names = listing["devices"][0]["queries"]["UR_DEVICE_INFO_EXTENSIONS"].as_str();
    let names = names.context("`rur ls` gives no extensions")?.split_whitespace();
    // No loader lists a platform without cl_khr_icd.
    Ok(names.filter(|it| it.starts_with("cl_") && *it != "cl_khr_icd").map(From::from).collect())
}

fn text_under(path: &Path) -> Result<String> {
    if path.is_file() {
        return Ok(fs::read_to_string(path)?);
    }
    fs::read_dir(path)?.map(|entry| text_under(&entry?.path())).collect()
}
