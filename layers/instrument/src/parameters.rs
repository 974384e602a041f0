//! Finds the pointers among a kernel's arguments. SYCL passes most inside a structure.

use crate::Root;
use crate::module::{Function, Id, Module, Operands};
use crate::origin::{is_cast, is_chain, is_checked};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Op, StorageClass};

/// How many members of a structure are looked at in search of pointers.
const MOST_MEMBERS: usize = 1024;

fn is_by_value(module: &Module, parameter: Id) -> bool {
    module.pointer(parameter).is_some_and(|it| it.0 == StorageClass::Function)
}

/// The kernel's values that are sure to be a pointer among its arguments.
pub fn pointers(module: &Module, kernel: &Function) -> FxHashMap<Id, Root> {
    let mut roots = FxHashMap::default();
    // The parameter that a pointer leads into, and the offset if that is constant.
    let mut places = FxHashMap::<Id, (u32, Option<i64>)>::default();
    let is_word = |id| module.layouts.size(module.type_of(id)) == Some(8);
    for (index, &id) in (0..).zip(&kernel.parameters) {
        match module.pointer(id) {
            _ if is_by_value(module, id) => _ = places.insert(id, (index, Some(0))),
            Some((StorageClass::Workgroup, _)) => _ = roots.insert(id, Root::Local(index)),
            Some((class, _)) if is_checked(class) => _ = roots.insert(id, Root::Global(index)),
            None if is_word(id) => {
                _ = roots.insert(id, Root::Member { parameter: index, offset: 0 })
            }
            _ => {}
        }
    }
    let is_step = |op| is_chain(op) || is_cast(op);
    for it in kernel.instructions() {
        let (Some(op), id) = (it.op, it.at(1)) else { continue };
        match (op, places.get(&it.at(2)).copied()) {
            (Op::Load, Some((parameter, Some(offset @ 0..)))) if is_word(id) => {
                roots.insert(id, Root::Member { parameter, offset: offset as u64 });
            }
            (_, Some((parameter, offset))) if is_step(op) && module.pointer(id).is_some() => {
                let step = if is_chain(op) { module.chain_offset(it) } else { Some(0) };
                places
                    .insert(id, (parameter, offset.zip(step).and_then(|(a, b)| a.checked_add(b))));
            }
            (Op::ConvertUToPtr | Op::Bitcast, None) if module.pointer(it.at(2)).is_none() => {
                roots.extend(roots.get(&it.at(2)).map(|root| (id, *root)));
            }
            _ => {}
        }
    }
    // A structure that the kernel may write no longer holds what the host has put there.
    let mut written = FxHashSet::default();
    for it in kernel.instructions() {
        let uses = match it.op {
            Some(Op::Load) => &[],
            Some(Op::CopyMemory | Op::CopyMemorySized) => it.operands.get(..1).unwrap_or_default(),
            Some(op) if is_step(op) && places.contains_key(&it.at(1)) => &[],
            _ => module.uses(it),
        };
        written.extend(uses.iter().filter_map(|id| Some(places.get(id)?.0)));
    }
    roots.retain(|id, root| match root {
        Root::Member { parameter, .. } => {
            !written.contains(parameter) && module.pointer(*id).is_some()
        }
        _ => true,
    });
    roots
}

/// The members of the kernel's structures whose type is a pointer.
pub fn members(module: &Module, kernel: &Function) -> Vec<Root> {
    let mut found = Vec::new();
    for (parameter, &id) in (0..).zip(&kernel.parameters).filter(|it| is_by_value(module, *it.1)) {
        let mut pending = Vec::from_iter(module.pointer(id).map(|(_, ty)| (ty, 0i64)));
        for _ in 0..MOST_MEMBERS {
            let Some((ty, offset)) = pending.pop() else { break };
            let Some(it) = module.ty(ty) else { continue };
            let count = match it.op {
                Some(Op::TypeStruct) => it.rest(1).len() as i64,
                Some(Op::TypeArray) => module.constant(it.at(2)).unwrap_or(0).min(16),
                _ => 0,
            };
            let inner = (0..count).rev().filter_map(|index| module.member(ty, index));
            pending.extend(inner.map(|(ty, step)| (ty, offset.wrapping_add(step))));
            if module.pointer_type(ty).is_some_and(|it| is_checked(it.0)) {
                found.push(Root::Member { parameter, offset: offset as u64 });
            }
        }
    }
    found
}
