//! Which memory each instruction touches.

use crate::Action;
use crate::module::{Id, Module, Operands};
use spirv::{MemoryAccess, Op, OpenclStd100Op, Scope, StorageClass};
use ur_api::spirv::Instruction;

#[derive(Clone, Copy)]
pub struct Access {
    pub pointer: Id,
    /// An integer, and the bytes by which each of its units moves the pointer.
    pub index: Option<(Id, u64)>,
    pub size: Size,
    pub action: Action,
    /// What its address is a multiple of. `None` for an atomic load or store, or a collective
    /// access, which leave
    /// no mark in a footprint.
    pub alignment: Option<u64>,
}

#[derive(Clone, Copy)]
pub enum Size {
    Bytes(u64),
    /// So many bytes for each work-item of the sub-group.
    PerLane(u64),
    /// `count` elements of `bytes`, each `stride` elements after the one before.
    Elements {
        count: Id,
        stride: Option<Id>,
        bytes: u64,
    },
}

/// None, for an instruction that is not known or whose type has no known size.
pub fn of(module: &Module, it: Instruction) -> Vec<Access> {
    known(module, it).unwrap_or_default()
}

fn known(module: &Module, it: Instruction) -> Option<Vec<Access>> {
    use Action::*;
    use Op::*;
    let whole = |pointer, action, operands: &[u32]| plain(module, pointer, action, operands);
    let atomic = |pointer, action| Some(Access { alignment: None, ..whole(pointer, action, &[])? });
    let block = |pointer, action, ty| {
        let size = Size::PerLane(module.accessed_size(ty)?);
        Some(Access { pointer, index: None, size, action, alignment: None })
    };
    Some(match it.op? {
        Load => vec![whole(it.at(2), Read, it.rest(3))?],
        Store => vec![whole(it.at(0), Write, it.rest(2))?],
        CopyMemory | CopyMemorySized => copy(module, it)?,
        AtomicLoad => vec![atomic(it.at(2), Read)?],
        AtomicStore | AtomicFlagClear => vec![atomic(it.at(0), Write)?],
        AtomicExchange
        | AtomicCompareExchange
        | AtomicCompareExchangeWeak
        | AtomicIIncrement
        | AtomicIDecrement
        | AtomicIAdd
        | AtomicISub
        | AtomicSMin
        | AtomicUMin
        | AtomicSMax
        | AtomicUMax
        | AtomicAnd
        | AtomicOr
        | AtomicXor
        | AtomicFAddEXT
        | AtomicFMinEXT
        | AtomicFMaxEXT
        | AtomicFlagTestAndSet => vec![whole(it.at(2), Update, &[])?],
        // All work-items of these have the same operands, so they all pass or all fail.
        SubgroupBlockReadINTEL => vec![block(it.at(2), Read, it.at(0))?],
        SubgroupBlockWriteINTEL => vec![block(it.at(0), Write, module.type_of(it.at(1)))?],
        GroupAsyncCopy if module.constant(it.at(2)) == Some(Scope::Workgroup as i64) => {
            let side = |pointer, action| {
                let (class, element) = module.pointer(pointer)?;
                let stride = (class != StorageClass::Workgroup).then(|| it.at(6));
                let bytes = module.layouts.size(element)?;
                let size = Size::Elements { count: it.at(5), stride, bytes };
                Some(Access { pointer, index: None, size, action, alignment: None })
            };
            vec![side(it.at(4), Read)?, side(it.at(3), Write)?]
        }
        ExtInst if it.at(2) == module.opencl => vec![extended(module, it)?],
        _ => return None,
    })
}

fn stated_alignment(operands: &[u32]) -> Option<u64> {
    let mask = MemoryAccess::from_bits_retain(*operands.first()?);
    let bytes = operands.get(1).filter(|it| mask.contains(MemoryAccess::ALIGNED) && **it > 0)?;
    Some((*bytes).into())
}

/// An access to the pointer's own type, with these memory operands.
fn plain(module: &Module, pointer: Id, action: Action, operands: &[u32]) -> Option<Access> {
    let ty = module.pointer(pointer)?.1;
    let alignment = stated_alignment(operands).or(Some(module.layouts.get(ty)?.alignment));
    let size = Size::Bytes(module.accessed_size(ty).filter(|size| *size > 0)?);
    Some(Access { pointer, index: None, size, action, alignment })
}

fn copy(module: &Module, it: Instruction) -> Option<Vec<Access>> {
    let (size, operands) = match it.op? {
        Op::CopyMemory => (plain(module, it.at(0), Action::Write, &[])?.size, it.rest(2)),
        _ => match module.constant(it.at(2)) {
            Some(bytes @ 1..) => (Size::Bytes(bytes as u64), it.rest(3)),
            _ => (Size::Elements { count: it.at(2), stride: None, bytes: 1 }, it.rest(3)),
        },
    };
    // The source may have operands of its own, after the target's.
    let to = stated_alignment(operands).unwrap_or(1);
    let from = operands.get(2..).filter(|it| !it.is_empty()).map_or(Some(to), stated_alignment);
    let alignment = Some(to.min(from.unwrap_or(1)));
    let side = |pointer, action| Access { pointer, index: None, size, action, alignment };
    Some(vec![side(it.at(1), Action::Read), side(it.at(0), Action::Write)])
}

fn extended(module: &Module, it: Instruction) -> Option<Access> {
    use OpenclStd100Op::*;
    let function = OpenclStd100Op::from_u32(it.at(3))?;
    let (action, ty, index, pointer) = match function {
        fract | frexp | lgamma_r | modf | sincos => {
            return plain(module, it.at(5), Action::Write, &[]);
        }
        remquo => return plain(module, it.at(6), Action::Write, &[]),
        vloadn | vload_half | vload_halfn | vloada_halfn => {
            (Action::Read, it.at(0), it.at(4), it.at(5))
        }
        vstoren | vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r | vstorea_halfn
        | vstorea_halfn_r => (Action::Write, module.type_of(it.at(4)), it.at(5), it.at(6)),
        _ => return None,
    };
    let vector = module.ty(ty).filter(|it| it.op == Some(Op::TypeVector));
    let lanes = u64::from(vector.map_or(1, |it| it.at(2)).clamp(1, 16));
    let lane = module.layouts.size(module.pointer(pointer)?.1).filter(|it| (1..=8).contains(it))?;
    let is_padded = matches!(function, vloada_halfn | vstorea_halfn | vstorea_halfn_r);
    let index = Some((index, lane * if is_padded { lanes.next_power_of_two() } else { lanes }));
    Some(Access { pointer, index, size: Size::Bytes(lane * lanes), action, alignment: Some(lane) })
}
