//! Every module in the wheels of dpnp and oneMKL translates, and a sample of the source compiles.
//! `RUR_TEST_SAMPLE` sets the size of the sample.

mod compile;

use rur_translate::{Target, translate};
use spirv::Op;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

const TARGETS: [Target; 3] = [Target::NVIDIA, Target::INTEL_CPU, Target::POCL_3];

fn libraries(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, kind) = (entry.path(), entry.file_type().unwrap());
        let name = entry.file_name().to_string_lossy().into_owned();
        let in_dpnp = path.components().any(|part| part.as_os_str() == "dpnp");
        if kind.is_dir() {
            libraries(&path, found);
        } else if kind.is_file()
            && (name.starts_with("libmkl_sycl_") || in_dpnp && name.ends_with(".so"))
        {
            found.push(path);
        }
    }
}

/// A module does not state its length. It ends with its last function, or without one, its preamble.
fn module_at(bytes: &[u8]) -> Option<&[u8]> {
    let words = bytes.as_chunks::<4>().0;
    let instruction = |at: usize| {
        let word = u32::from_le_bytes(*words.get(at)?);
        Some((Op::from_u32(word & 0xffff)?, word as usize >> 16)).filter(|(_, length)| *length > 0)
    };
    instruction(5).filter(|first| *first == (Op::Capability, 2))?;
    let (mut at, mut end, mut previous) = (5, 5, Op::Nop);
    while let Some((op, length)) = instruction(at) {
        if previous == Op::FunctionEnd && op != Op::Function {
            break;
        }
        (at, previous) = (at + length, op);
        if matches!(op, Op::FunctionEnd | Op::MemoryModel) {
            end = at;
        }
    }
    bytes.get(..end * 4)
}

fn modules() -> Vec<(String, Vec<u8>)> {
    let python = PathBuf::from(std::env::var_os("RUR_TEST_PYTHON").expect("the rig is intel-cpu"));
    let mut paths = Vec::new();
    libraries(&python.parent().unwrap().with_file_name("lib"), &mut paths);
    paths.sort();
    let mut modules = Vec::new();
    for path in paths {
        let bytes = fs::read(&path).unwrap();
        let name = path.file_name().unwrap().to_string_lossy();
        for start in memchr::memmem::find_iter(&bytes, &spirv::MAGIC_NUMBER.to_le_bytes()) {
            modules.extend(
                module_at(&bytes[start..]).map(|it| (format!("{name} at {start}"), it.to_vec())),
            );
        }
    }
    assert!(modules.len() > 23_000, "only {} modules were found", modules.len());
    modules
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn every_module_translates() {
    let (mut failures, mut kernels) = (BTreeMap::new(), 0);
    for (name, module) in modules() {
        match translate(&[&module], &[], &Target::NVIDIA) {
            Ok(translation) => kernels += translation.kernels.len(),
            Err(error) => _ = failures.insert(error.to_string(), name),
        }
    }
    assert!(
        failures.is_empty(),
        "{} fail: {:#?}",
        failures.len(),
        Vec::from_iter(failures.iter().take(10))
    );
    assert!(kernels > 23_000, "only {kernels} kernels");
}

#[test]
#[ignore = "needs the intel-cpu rig and clang-15"]
fn a_sample_compiles_in_each_dialect() {
    let size = std::env::var("RUR_TEST_SAMPLE").map_or(90, |it| it.parse().unwrap());
    let mut modules = modules();
    // Most of oneMKL's modules are an empty kernel.
    modules.retain(|(_, module)| module.len() > 1000);
    fastrand::Rng::with_seed(1).shuffle(&mut modules);
    for ((name, module), target) in modules.iter().zip(TARGETS.iter().cycle()).take(size) {
        // Some of oneMKL's kernels require sub-groups that the plain dialect lacks.
        let (target, translation) = match translate(&[module], &[], target) {
            Err(error) if error.to_string().contains("sub-groups of") => {
                (&Target::NVIDIA, translate(&[module], &[], &Target::NVIDIA).unwrap())
            }
            outcome => (target, outcome.unwrap_or_else(|error| panic!("{name}: {error}"))),
        };
        compile::with_clang(&translation, target)
            .unwrap_or_else(|log| panic!("{name}, {target:?}: {log}"));
    }
}
