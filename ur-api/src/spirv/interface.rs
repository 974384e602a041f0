//! What a module says of its kernels and constants, for drivers that do not tell or do not check.
//! Each function gives `None` if the module is damaged or lacks what is asked for.

use super::{Module, string};
use spirv::{Decoration, ExecutionMode, Op, StorageClass};
use std::collections::{HashMap, HashSet};

/// The sub-group size that a kernel requires, or 0.
pub fn required_sub_group_size(module: &[u8], kernel: &str) -> Option<u32> {
    let module = Module::parse(module).ok()?;
    let wanted = [entry_point(&module, kernel.as_bytes())?, ExecutionMode::SubgroupSize as u32];
    let size = module.declarations().find_map(|it| match (it.op?, it.operands) {
        (Op::ExecutionMode, &[id, mode, size]) if [id, mode] == wanted => Some(size),
        _ => None,
    });
    Some(size.unwrap_or(0))
}

/// The bytes of a specialization constant.
pub fn constant_size(module: &[u8], spec_id: u32) -> Option<usize> {
    let module = Module::parse(module).ok()?;
    let wanted = [Decoration::SpecId as u32, spec_id];
    let constant = module.declarations().find_map(|it| match (it.op?, it.operands) {
        (Op::Decorate, [id, decoration @ ..]) if *decoration == wanted => Some(id),
        _ => None,
    })?;
    let type_id = module.declarations().find_map(|it| match (it.op?, it.operands) {
        (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, [type_id, id, ..]) => {
            (id == constant).then_some(type_id)
        }
        _ => None,
    })?;
    scalar_sizes(&module).remove(type_id)
}

/// For each parameter of a kernel, its bytes if it is a number.
pub fn scalar_parameters(module: &[u8], kernel: &[u8]) -> Option<Vec<Option<usize>>> {
    let module = Module::parse(module).ok()?;
    let (function, sizes) = (entry_point(&module, kernel)?, scalar_sizes(&module));
    let mut rest = module.instructions();
    rest.find(|it| it.op == Some(Op::Function) && it.operands.get(1) == Some(&function))?;
    let header = rest.take_while(|it| !matches!(it.op, Some(Op::Label | Op::FunctionEnd)));
    let parameters = header.filter(|it| it.op == Some(Op::FunctionParameter));
    Some(parameters.map(|it| sizes.get(it.operands.first()?).copied()).collect())
}

/// Whether kernels can keep values in the module from one launch to the next.
pub fn has_global_variables(module: &[u8]) -> Option<bool> {
    const FIXED: [u32; 2] = [Decoration::Constant as u32, Decoration::BuiltIn as u32];
    let module = Module::parse(module).ok()?;
    let fixed = HashSet::<&u32>::from_iter(module.declarations().filter_map(|it| {
        match (it.op?, it.operands) {
            (Op::Decorate, [id, decoration, ..]) if FIXED.contains(decoration) => Some(id),
            _ => None,
        }
    }));
    let is_variable = |it: super::Instruction| match (it.op, it.operands) {
        (Some(Op::Variable), [_, id, class, ..]) => {
            *class == StorageClass::CrossWorkgroup as u32 && !fixed.contains(id)
        }
        _ => false,
    };
    Some(module.declarations().any(is_variable))
}

/// The id of a kernel's function.
fn entry_point(module: &Module, kernel: &[u8]) -> Option<u32> {
    module.declarations().find_map(|it| match (it.op?, it.operands) {
        (Op::EntryPoint, [_, id, name @ ..]) if string(name).eq(kernel.iter().copied()) => {
            Some(*id)
        }
        _ => None,
    })
}

/// The bytes of each scalar type, by its id.
fn scalar_sizes(module: &Module) -> HashMap<u32, usize> {
    let sizes = module.declarations().filter_map(|it| match (it.op?, it.operands) {
        (Op::TypeBool, &[id]) => Some((id, 1)),
        (Op::TypeInt | Op::TypeFloat, &[id, bits, ..]) => Some((id, bits as usize / 8)),
        _ => None,
    });
    sizes.collect()
}
