//! Finds the kernels of a program without compiling it: runtimes ask for their names and for how
//! many arguments they take.

use std::collections::HashMap;

use spirv::{MAGIC_NUMBER, Op};

use crate::query::text_of;

/// Each kernel's name and number of arguments. `code` is OpenCL C, or SPIR-V modules end to end.
pub fn kernels(code: &[u8]) -> Vec<(String, u32)> {
    if is_spirv(code) { in_spirv(code) } else { in_source(&String::from_utf8_lossy(code)) }
}

pub fn is_spirv(code: &[u8]) -> bool {
    code.starts_with(&MAGIC_NUMBER.to_ne_bytes())
}

fn in_spirv(code: &[u8]) -> Vec<(String, u32)> {
    const HEADER_WORDS: usize = 5;
    let mut kernels = Vec::new();
    let mut by_function = HashMap::new();
    let mut current = None;
    let mut words = code.as_chunks::<4>().0;
    while let Some(first) = words.first().copied().map(u32::from_ne_bytes) {
        let length =
            if first == MAGIC_NUMBER { HEADER_WORDS } else { (first >> 16).max(1) as usize };
        let Some((instruction, rest)) = words.split_at_checked(length) else { break };
        match (Op::from_u32(first & 0xFFFF), instruction) {
            _ if first == MAGIC_NUMBER => by_function.clear(),
            (Some(Op::EntryPoint), [_, _, function, name @ ..]) => {
                by_function.insert(function, kernels.len());
                kernels.push((text_of(name.as_flattened()), 0));
            }
            (Some(Op::Function), [_, _, id, ..]) => current = by_function.get(id).copied(),
            (Some(Op::FunctionParameter), _) => current.iter().for_each(|&at| kernels[at].1 += 1),
            _ => {}
        }
        words = rest;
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
