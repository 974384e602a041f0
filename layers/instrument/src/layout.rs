//! The sizes of types and the offsets of their members, by OpenCL's rules.

use crate::module::{Id, Module, Operands};
use rustc_hash::FxHashMap;
use spirv::{Decoration, Op};
use ur_api::spirv::Instruction;

#[derive(Clone, Copy)]
pub struct Layout {
    pub size: u64,
    pub alignment: u64,
}

/// A type is missing if its size is not known, as when a specialization constant gives it.
#[derive(Default)]
pub struct Layouts {
    types: FxHashMap<Id, Layout>,
    /// Of each structure's members.
    offsets: FxHashMap<Id, Vec<u64>>,
}

impl Layouts {
    pub fn of(module: &Module) -> Self {
        let mut all = Self::default();
        for it in &module.declarations {
            if let Some(layout) = all.declare(module, *it) {
                all.types.insert(it.at(0), layout);
            }
        }
        all
    }

    fn declare(&mut self, module: &Module, it: Instruction) -> Option<Layout> {
        let scalar = |size: u64| Some(Layout { size, alignment: size });
        match it.op? {
            Op::TypeBool => scalar(1),
            Op::TypeInt | Op::TypeFloat => {
                scalar(u64::from(it.at(1).div_ceil(8)).next_power_of_two())
            }
            Op::TypePointer | Op::TypeForwardPointer => scalar(8),
            Op::TypeVector => {
                scalar(self.size(it.at(1))?.checked_mul(u64::from(it.at(2)).next_power_of_two())?)
            }
            Op::TypeArray => {
                let (element, length) = (self.get(it.at(1))?, module.constant(it.at(2))?);
                Some(Layout { size: element.size.checked_mul(length.try_into().ok()?)?, ..element })
            }
            Op::TypeStruct => {
                let is_packed = module.has(it.at(0), Decoration::CPacked);
                let (mut offsets, mut end, mut alignment) = (Vec::new(), 0u64, 1);
                for member in it.rest(1) {
                    let member = self.get(*member)?;
                    let needs = if is_packed { 1 } else { member.alignment };
                    end = end.checked_next_multiple_of(needs)?;
                    offsets.push(end);
                    (end, alignment) = (end.checked_add(member.size)?, alignment.max(needs));
                }
                self.offsets.insert(it.at(0), offsets);
                Some(Layout { size: end.checked_next_multiple_of(alignment)?, alignment })
            }
            _ => None,
        }
    }

    pub fn get(&self, ty: Id) -> Option<Layout> {
        self.types.get(&ty).copied()
    }

    pub fn size(&self, ty: Id) -> Option<u64> {
        self.get(ty).map(|it| it.size)
    }
}

impl Module<'_> {
    /// The bytes that an access to the type touches: a vector of three leaves its padding alone.
    pub fn accessed_size(&self, ty: Id) -> Option<u64> {
        match self.ty(ty)? {
            it if it.op == Some(Op::TypeVector) => {
                self.layouts.size(it.at(1))?.checked_mul(it.at(2).into())
            }
            _ => self.layouts.size(ty),
        }
    }

    /// The type and the offset of a composite's member.
    pub fn member(&self, ty: Id, index: i64) -> Option<(Id, i64)> {
        let it = self.ty(ty)?;
        match it.op? {
            Op::TypeStruct => {
                let index = usize::try_from(index).ok()?;
                Some((*it.rest(1).get(index)?, *self.layouts.offsets.get(&ty)?.get(index)? as i64))
            }
            Op::TypeArray | Op::TypeVector => {
                Some((it.at(1), index.checked_mul(self.layouts.size(it.at(1))? as i64)?))
            }
            _ => None,
        }
    }

    /// The bytes by which an access chain moves its base, if they are constant.
    pub fn chain_offset(&self, chain: Instruction) -> Option<i64> {
        let (mut ty, mut offset) = (self.pointer(chain.at(2))?.1, 0i64);
        let mut indices = chain.rest(3).iter().map(|id| self.constant(*id));
        if let Some(Op::PtrAccessChain | Op::InBoundsPtrAccessChain) = chain.op {
            offset = indices.next()??.checked_mul(self.layouts.size(ty)? as i64)?;
        }
        for index in indices {
            let (member, step) = self.member(ty, index?)?;
            (ty, offset) = (member, offset.checked_add(step)?);
        }
        Some(offset)
    }
}
