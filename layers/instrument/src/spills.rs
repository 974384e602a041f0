//! Finds the private variables that only hold a pointer. Unoptimised code keeps each pointer and
//! reference in one, and its bounds must get through too.

use crate::module::{Function, Id, Module, Operands};
use crate::origin::{is_cast, is_checked};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

/// The variable of each pointer to one.
pub fn slots(module: &Module, function: &Function) -> FxHashMap<Id, Id> {
    let is_pointer = |ty| module.pointer_type(ty).is_some_and(|it| is_checked(it.0));
    let mut slots = FxHashMap::default();
    for it in function.instructions() {
        let holds_pointer = || module.pointer(it.at(1)).is_some_and(|it| is_pointer(it.1));
        let variable = match it.op {
            Some(Op::Variable) if it.rest(3).is_empty() && holds_pointer() => Some(it.at(1)),
            Some(op) if is_cast(op) && holds_pointer() => slots.get(&it.at(2)).copied(),
            _ => None,
        };
        slots.extend(variable.map(|variable| (it.at(1), variable)));
    }
    let mut escaped = FxHashSet::<Id>::default();
    for it in function.instructions() {
        let uses = match it.op {
            Some(Op::Load) => &[],
            Some(Op::Store) => it.rest(1).get(..1).unwrap_or_default(),
            Some(op) if is_cast(op) && slots.contains_key(&it.at(1)) => &[],
            _ => module.uses(it),
        };
        escaped.extend(uses.iter().filter_map(|id| slots.get(id)));
    }
    slots.retain(|_, variable| !escaped.contains(variable));
    slots
}
