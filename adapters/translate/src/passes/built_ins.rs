//! Moves built-in variables to private memory, where each function fills its own copy.
//!
//! Compilers declare them in various address spaces and read them through casts and access chains.
//! Every pointer that derives from one becomes private. It may be read from, and nothing else.

use crate::ir::{Id, Instruction, Kind, Module, Space, Type};
use rustc_hash::FxHashSet;
use spirv::Op;

pub fn localize_built_ins(module: &mut Module) {
    let mut derived = FxHashSet::default();
    for &id in &module.globals {
        match module.values.get(&id).map(|value| &value.kind) {
            Some(Kind::Variable { .. }) if module.decorations(id).built_in.is_some() => {
                derived.insert(id);
            }
            Some(Kind::Constant(instruction)) => _ = follow(instruction, &mut derived),
            _ => {}
        }
    }
    for function in module.functions.values_mut() {
        // First all derivations, because a phi may use a pointer that is derived further down.
        function.instructions().for_each(|instruction| _ = follow(instruction, &mut derived));
        let escape = function.instructions().find(|instruction| !follow(instruction, &mut derived));
        if let Some(what) = escape.map(|it| format!("the address of a built-in variable in {it}")) {
            function.unsupported = Some(what);
        }
    }
    for id in derived {
        if let Some(Type::Pointer(space, _)) = module.values.get_mut(&id).map(|it| &mut it.ty) {
            *space = Space::Private;
        }
    }
}

/// Returns whether the instruction uses such pointers only as it may.
fn follow(instruction: &Instruction, derived: &mut FxHashSet<Id>) -> bool {
    let Some(position) = instruction.values.iter().position(|id| derived.contains(id)) else {
        return true;
    };
    if position == 0 && (instruction.is_access_chain() || instruction.is_pointer_cast()) {
        derived.extend(instruction.result);
        return true;
    }
    matches!((instruction.op, position), (Op::Load, 0) | (Op::CopyMemory | Op::CopyMemorySized, 1))
}
