//! Every module in the wheels of dpnp and oneMKL translates, and a sample of the source compiles.
//! `RUR_TEST_SAMPLE` sets the size of the sample.

mod compile;

use memchr::memmem::find_iter;
use rur_translate::{Error, Target, inspect, translate};
use ruzstd::decoding::StreamingDecoder;
use spirv::Op;
use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

const TARGETS: [Target; 3] = [Target::NVIDIA, Target::INTEL_CPU, Target::POCL_3];
const ZSTD_MAGIC: [u8; 4] = 0xFD2F_B528u32.to_le_bytes();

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

/// Each module of a library, with its place. Most of oneMKL's are compressed.
fn modules_in(library: &Path) -> Vec<(String, Vec<u8>)> {
    let (bytes, magic) = (fs::read(library).unwrap(), spirv::MAGIC_NUMBER.to_le_bytes());
    let name = library.file_name().unwrap().to_string_lossy();
    let plain =
        find_iter(&bytes, &magic).filter_map(|at| Some((at, module_at(&bytes[at..])?.to_vec())));
    let compressed = find_iter(&bytes, &ZSTD_MAGIC).filter_map(|at| {
        let (mut frame, mut module) = (StreamingDecoder::new(&bytes[at..]).ok()?, vec![0; 4]);
        frame.read_exact(&mut module).ok().filter(|()| module == magic)?;
        frame.read_to_end(&mut module).unwrap();
        Some((at, module))
    });
    plain.chain(compressed).map(|(at, module)| (format!("{name} at {at}"), module)).collect()
}

/// Calls `take` with each module, followed by those of its library from which it imports.
fn for_each_program(mut take: impl FnMut(&str, &[&[u8]])) {
    let python = PathBuf::from(std::env::var_os("RUR_TEST_PYTHON").expect("the rig is intel-cpu"));
    let mut paths = Vec::new();
    libraries(&python.parent().unwrap().with_file_name("lib"), &mut paths);
    paths.sort();
    for modules in paths.iter().map(|path| modules_in(path)) {
        let summaries = Vec::from_iter(modules.iter().map(|(_, it)| inspect(it).unwrap()));
        let mut exporters = BTreeMap::new();
        for (index, summary) in summaries.iter().enumerate() {
            exporters.extend(summary.exports.iter().map(|name| (name, index)));
        }
        for (index, (name, _)) in modules.iter().enumerate() {
            let (mut linked, mut next) = (vec![index], 0);
            while let Some(&importer) = linked.get(next) {
                for exporter in summaries[importer].imports.iter().flat_map(|it| exporters.get(it))
                {
                    if !linked.contains(exporter) {
                        linked.push(*exporter);
                    }
                }
                next += 1;
            }
            take(name, &Vec::from_iter(linked.iter().map(|index| &*modules[*index].1)));
        }
    }
}

/// Intel's explicit SIMD is code for the registers of its own GPUs, and oneMKL runs it only there.
fn is_explicit_simd(error: &Error) -> bool {
    ["VectorComputeFunctionINTEL", "GlobalVariableOffsetINTEL"]
        .iter()
        .any(|it| error.to_string().contains(it))
}

#[test]
#[ignore = "needs the intel-cpu rig"]
fn every_module_translates() {
    let (mut failures, mut translated, mut explicit_simd) = (BTreeMap::new(), 0, 0);
    for_each_program(|name, modules| match translate(modules, &[], &Target::NVIDIA) {
        Ok(_) => translated += 1,
        Err(error) if is_explicit_simd(&error) => explicit_simd += 1,
        Err(error) => _ = failures.insert(error.to_string(), name.to_owned()),
    });
    let some = Vec::from_iter(failures.iter().take(10));
    assert!(failures.is_empty(), "{} fail: {some:#?}", failures.len());
    assert_eq!((translated, explicit_simd), (35_296, 152));
}

#[test]
#[ignore = "needs the intel-cpu rig and clang-15"]
fn a_sample_compiles_in_each_dialect() {
    let size = std::env::var("RUR_TEST_SAMPLE").map_or(90, |it| it.parse().unwrap());
    let (mut random, mut sample) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    for_each_program(|name, modules| {
        // The others are an empty kernel.
        if modules[0].len() > 1000 {
            let modules = Vec::from_iter(modules.iter().map(|it| it.to_vec()));
            sample.insert(random.u64(..), (name.to_owned(), modules));
            _ = (sample.len() > size).then(|| sample.pop_last());
        }
    });
    assert_eq!(sample.len(), size);
    for ((name, modules), target) in sample.values().zip(TARGETS.iter().cycle()) {
        let modules = &Vec::from_iter(modules.iter().map(Vec::as_slice));
        // Some of oneMKL's kernels require sub-groups that the plain dialect lacks.
        let (target, translation) = match translate(modules, &[], target) {
            Err(error) if is_explicit_simd(&error) => continue,
            Err(error) if error.to_string().contains("sub-groups of") => {
                (&Target::NVIDIA, translate(modules, &[], &Target::NVIDIA).unwrap())
            }
            outcome => (target, outcome.unwrap_or_else(|error| panic!("{name}: {error}"))),
        };
        compile::with_clang(&translation, target)
            .unwrap_or_else(|log| panic!("{name}, {target:?}: {log}"));
    }
}
