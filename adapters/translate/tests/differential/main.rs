//! Generated kernels give the same bits natively and translated, on Intel's CPU driver.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `RUR_TEST_SEEDS=10..20` | The seeds for each family of kernels |
//! | `RUR_TEST_RECORD=FOLDER` | Keeps each module and its native output there |
//! | `RUR_TEST_REPLAY=FOLDER` | Compares such a record with NVIDIA's dialect on the first GPU, or with the plain one on the `pocl-svm` rig |

mod arithmetic;
#[path = "../assemble/mod.rs"]
mod assemble;
mod control;
mod driver;
mod generator;
mod known_answers;
mod library;
mod memory;
mod together;

use driver::{Argument, Code, Driver};
use generator::{Case, GLOBAL_SIZE, Generator, LOCAL_SIZE};
use rur_translate::{Dialect, Target, translate};
use spirv::Scope;
use std::collections::BTreeMap;
use std::env::{var, var_os};
use std::path::Path;
use std::sync::{Mutex, MutexGuard};

/// The driver, and the targets whose source it takes. The guard keeps the tests from starting the
/// OpenCL loader at the same time.
fn device() -> (Driver, Vec<Target>, MutexGuard<'static, ()>) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    match var_os("RUR_TEST_REPLAY") {
        Some(_) if var("RUR_TEST_RIG").is_ok_and(|rig| rig == "pocl-svm") => {
            (Driver::open(driver::CPU), vec![Target::POCL_3], turn)
        }
        Some(_) => (Driver::open(driver::GPU), vec![Target::NVIDIA], turn),
        None => (Driver::open(driver::CPU), vec![Target::INTEL_CPU, Target::POCL_3], turn),
    }
}

fn output(driver: &Driver, code: Code, kernel: &str, case: &Case) -> Vec<u8> {
    let program = driver.build(code).unwrap_or_else(|log| panic!("{kernel} does not build: {log}"));
    let (mut input, mut output) = (case.input.clone(), vec![0; case.rows.len() * GLOBAL_SIZE * 8]);
    let mut arguments = [
        Argument::Buffer(&mut input),
        Argument::Buffer(&mut output),
        Argument::Value(&case.by_value),
    ];
    driver.run(program, kernel, [GLOBAL_SIZE, LOCAL_SIZE], &mut arguments);
    output
}

fn native_output(driver: &Driver, name: &str, case: &Case) -> Vec<u8> {
    if let Some(folder) = var_os("RUR_TEST_REPLAY") {
        return std::fs::read(Path::new(&folder).join(name)).unwrap();
    }
    let record = |name: &str, bytes: &[u8]| {
        var_os("RUR_TEST_RECORD")
            .inspect(|it| std::fs::write(Path::new(it).join(name), bytes).unwrap());
    };
    record(&format!("{name}.spv"), &case.module);
    let native = output(driver, Code::SpirV(&case.module), "generated", case);
    record(name, &native);
    native
}

/// The first wrong cell of the first wrong rows. Later rows may only follow from them.
fn differences(case: &Case, native: &[u8], translated: &[u8]) -> Vec<String> {
    let cells =
        |bytes: &[u8]| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes));
    let mut rows = BTreeMap::new();
    for (at, (right, found)) in cells(native).into_iter().zip(cells(translated)).enumerate() {
        let (row, item) = (at / GLOBAL_SIZE, at % GLOBAL_SIZE);
        if right != found {
            rows.entry(row).or_insert_with(|| {
                format!("{}: work-item {item} has {found:#x}, not {right:#x}", case.rows[row])
            });
        }
    }
    rows.into_values().take(4).collect()
}

fn compare(family: &str, steps: usize, sub_groups: bool, step: fn(&mut Generator)) {
    // With sub-groups, there is a seed for each of their sizes.
    let seeds = var("RUR_TEST_SEEDS").unwrap_or(if sub_groups { "0..3" } else { "0..2" }.into());
    let (first, end) = seeds.split_once("..").expect("the seeds are a range");
    let (driver, mut targets, _turn) = device();
    targets.retain(|target| !sub_groups || target.dialect != Dialect::Plain);
    let mut faults = Vec::new();
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let name = format!("{family}-{seed}");
        let size = sub_groups.then_some(8 << (seed % 3));
        let case = generator::generate(seed, size, |it| (0..steps).for_each(|_| step(it)));
        let native = native_output(&driver, &name, &case);
        assert!(
            native.iter().filter(|byte| **byte != 0).count() > native.len() / 50,
            "{name} shows little"
        );
        for target in &targets {
            let translation = translate(&[&case.module], &[], target)
                .unwrap_or_else(|error| panic!("{name}: {error}"));
            let code = Code::Source { text: &translation.source, options: &translation.options };
            let translated = output(&driver, code, &translation.kernels[0].source_name, &case);
            let found = differences(&case, &native, &translated);
            faults
                .extend(found.iter().map(|fault| format!("{name}, {:?}: {fault}", target.dialect)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn numbers_and_vectors() {
    compare("arithmetic", 100, false, Generator::arithmetic);
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn branches_and_loops() {
    compare("control", 4, false, |it| it.control(2));
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn structures_and_address_spaces() {
    compare("memory", 2, false, Generator::memory);
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn atomics() {
    compare("atomics", 16, false, Generator::atomic);
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn work_group_operations() {
    compare("work-group", 8, false, |it| it.collective(Scope::Workgroup));
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn sub_group_operations() {
    compare("sub-group", 12, true, |it| {
        it.collective(Scope::Subgroup);
        it.shuffle();
    });
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn divergent_sub_group_operations() {
    compare("divergent", 10, true, Generator::divergent);
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn rare_instructions() {
    compare("rare", 1, true, Generator::rare_instructions);
}

/// A replay on another driver differs in the last bits, so it takes `--skip inexact`.
#[test]
#[ignore = "needs the intel-cpu rig"]
fn inexact_functions() {
    compare("inexact", 1, false, Generator::inexact_functions);
}
