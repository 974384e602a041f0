//! Finds the kernels of a program without compiling it: runtimes ask for their names and for how
//! many arguments they take.

use std::collections::HashMap;

use spirv::{MAGIC_NUMBER, Op};
use ur_api::spirv::{Module, string};

use crate::query::text_of;

/// Each kernel's name and number of arguments. `code` is OpenCL C, or SPIR-V modules end to end.
pub fn kernels(code: &[u8]) -> Vec<(String, u32)> {
    if is_spirv(code) { in_spirv(code) } else { in_source(&String::from_utf8_lossy(code)) }
}

pub fn is_spirv(code: &[u8]) -> bool {
    code.starts_with(&MAGIC_NUMBER.to_ne_bytes())
}

fn in_spirv(code: &[u8]) -> Vec<(String, u32)> {
    let modules = code.as_chunks::<4>().0.chunk_by(|_, next| !is_spirv(next));
    modules.flat_map(|it| Module::parse(it.as_flattened())).flat_map(|it| in_module(&it)).collect()
}

fn in_module(module: &Module) -> Vec<(String, u32)> {
    let mut kernels = Vec::new();
    let mut by_function = HashMap::new();
    let mut current = None;
    for instruction in module.instructions() {
        match (instruction.op, instruction.operands) {
            (Some(Op::EntryPoint), [_, function, name @ ..]) => {
                by_function.insert(function, kernels.len());
                kernels.push((text_of(&Vec::from_iter(string(name))), 0));
            }
            (Some(Op::Function), [_, id, ..]) => current = by_function.get(id).copied(),
            (Some(Op::FunctionParameter), _) => current.iter().for_each(|&at| kernels[at].1 += 1),
            _ => {}
        }
    }
    kernels
}

/// Knows the plain form only: `kernel void name(arguments)`.
fn in_source(source: &str) -> Vec<(String, u32)> {
    let kernel = |(at, keyword): (usize, &str)| {
        let rest = source[at + keyword.len()..].trim_start().strip_prefix("void")?;
        let (name, rest) = rest.split_once('(')?;
        let arguments = rest.split_once(')')?.0.split(',');
        let count = arguments.filter(|argument| !matches!(argument.trim(), "" | "void")).count();
        Some((name.trim().into(), count as u32))
    };
    source.match_indices("kernel").filter_map(kernel).collect()
}
