//! Follows the pointers of one function back to their roots.

use crate::module::{Function, Id, Module, Operands};
use rustc_hash::FxHashMap;
use spirv::{Op, StorageClass};
use ur_api::spirv::Instruction;

/// Ends a walk through a damaged module, whose values may define each other.
const MOST_STEPS: usize = 1 << 12;

/// Whether accesses to this storage class are checked.
pub fn is_checked(class: StorageClass) -> bool {
    use StorageClass::*;
    matches!(class, CrossWorkgroup | DeviceOnlyALTERA | HostOnlyALTERA | Workgroup | Generic)
}

pub fn is_chain(op: Op) -> bool {
    use Op::*;
    matches!(op, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain)
}

/// Whether it keeps the address, if its operand is a pointer.
pub fn is_cast(op: Op) -> bool {
    use Op::*;
    matches!(op, Bitcast | CopyObject | PtrCastToGeneric | GenericCastToPtr)
        || matches!(op, GenericCastToPtrExplicit)
        || matches!(op, PtrCastToCrossWorkgroupALTERA | CrossWorkgroupCastToPtrALTERA)
}

/// The pointers among which a phi or a selection chooses.
pub fn choices(it: Instruction) -> Option<impl Iterator<Item = Id>> {
    match it.op? {
        Op::Phi => Some(it.rest(2).iter().copied().step_by(2)),
        Op::Select => Some(it.rest(3).iter().copied().step_by(1)),
        _ => None,
    }
}

/// The pointer that `pointer` is computed from. `None` if its memory is not checked.
fn base(module: &Module, mut pointer: Id) -> Option<Id> {
    for _ in 0..MOST_STEPS {
        let (class, pointee) = module.pointer(pointer).filter(|it| is_checked(it.0))?;
        let it = module.value(pointer)?;
        let (op, operand) = match it.op {
            Some(Op::SpecConstantOp) => (Op::from_u32(it.at(2))?, it.at(3)),
            Some(op) => (op, it.at(2)),
            None => return Some(pointer),
        };
        let integer = module.value(operand).filter(|it| it.op == Some(Op::ConvertPtrToU));
        pointer = match (op, integer) {
            (Op::Undef, _) => return None,
            (Op::Variable, _) => {
                let is_sized = module.layouts.size(pointee).is_some();
                return (class == StorageClass::Workgroup && is_sized).then_some(pointer);
            }
            (Op::ConvertUToPtr, Some(integer)) => integer.at(2),
            _ if (is_chain(op) || is_cast(op)) && module.pointer(operand).is_some() => operand,
            _ if it.op == Some(Op::SpecConstantOp) => return None,
            _ => return Some(pointer),
        };
    }
    None
}

/// The root of each phi and selection. One whose choices have several roots is a root itself.
#[derive(Default)]
pub struct Origins(FxHashMap<Id, Option<Id>>);

impl Origins {
    pub fn of(module: &Module, function: &Function) -> Self {
        let is_merge =
            |it: &Instruction| choices(*it).is_some() && base(module, it.at(1)).is_some();
        let merges = Vec::from_iter(function.instructions().filter(is_merge));
        let mut roots = FxHashMap::<Id, Option<Id>>::default();
        // Each goes from unknown to one root to itself, so this ends.
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for merge in &merges {
                let id = merge.at(1);
                for choice in choices(*merge).into_iter().flatten() {
                    let base = base(module, choice);
                    let root =
                        match base.filter(|it| module.value(*it).is_some_and(|it| is_merge(&it))) {
                            Some(other) => roots.get(&other).copied(),
                            None => Some(base),
                        };
                    let new = match (roots.get(&id), root) {
                        (None, Some(root)) => root,
                        (Some(old), Some(root)) if *old != root && *old != Some(id) => Some(id),
                        _ => continue,
                    };
                    roots.insert(id, new);
                    has_changed = true;
                }
            }
        }
        Self(roots)
    }

    /// `None` if the pointer's memory is not checked.
    pub fn root(&self, module: &Module, pointer: Id) -> Option<Id> {
        let base = base(module, pointer)?;
        self.0.get(&base).copied().unwrap_or(Some(base))
    }
}
