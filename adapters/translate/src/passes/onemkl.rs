//! Mends a kernel of oneMKL's LAPACK that leaves memory unset.
//!
//! Its `laset` sets a triangle to alpha, and the diagonal to beta only if that differs from alpha. So
//! `orgqr` keeps a diagonal of whatever its scratchpad held, and is right only in new memory, which is
//! zero. Here the triangle includes the diagonal. The same work-item writes beta after that.

use crate::ir::{Function, Id, Module};
use spirv::Op;

const NAMESPACE: &str = "_ZTSZZN6oneapi3mkl6lapack8internal3usm";
const FUNCTION: &str = "L5lasetI";

pub fn set_lasets_diagonal(module: &mut Module) {
    // Each of oneMKL's modules has one kernel.
    if let [kernel] = &module.entry_points[..]
        && kernel.name.starts_with(NAMESPACE)
        && kernel.name.contains(FUNCTION)
    {
        module.functions.values_mut().for_each(include_diagonal);
    }
}

fn include_diagonal(function: &mut Function) {
    let on_diagonal = function.instructions().find(|it| it.op == Op::IEqual);
    let Some(row_and_column) = on_diagonal.map(|it| Vec::<Id>::from(&it.values[..])) else {
        return;
    };
    for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        instruction.op = match instruction.op {
            other if instruction.values[..] != row_and_column => other,
            Op::UGreaterThan => Op::UGreaterThanEqual,
            Op::ULessThan => Op::ULessThanEqual,
            other => other,
        };
    }
}
