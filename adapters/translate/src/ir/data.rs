//! What is known before a kernel runs: the offsets of access chains, and the bytes of constants.

use super::{Id, Instruction, Kind, Module, Type};
use crate::error::{Result, invalid, mismatch, unsupported};
use spirv::Op;

/// How many casts and access chains are followed back from a pointer.
const MAX_DERIVATIONS: usize = 16;

/// What an access chain adds to its base, in bytes. It wraps.
#[derive(Default)]
pub struct Offset {
    pub constant: u64,
    /// Signed indices, each with its stride.
    pub scaled: Vec<(Id, u64)>,
}

/// A place in a program-scope variable.
#[derive(Clone, Copy)]
pub struct Address {
    pub variable: Id,
    pub offset: u64,
}

/// A part of a constant that is not zero.
pub enum Datum {
    Byte(u8),
    Address(Address),
}

impl Module {
    pub fn offset(&self, chain: &Instruction) -> Result<Offset> {
        let mut ty = self.pointee(chain.value(0)?)?;
        let mut steps_over_base =
            matches!(chain.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
        let mut offset = Offset::default();
        for &index in &chain.values[1..] {
            let scalar = self.type_of(index)?.scalar()?;
            let known = self.literal(index).map(|bits| scalar.sign_extend(bits) as u64);
            if !std::mem::take(&mut steps_over_base) {
                let Some((element, _)) = self.elements(ty) else {
                    let (member, start) = self.member(ty, known.ok_or_else(mismatch)?)?;
                    (ty, offset.constant) = (member, offset.constant.wrapping_add(start));
                    continue;
                };
                ty = element;
            }
            let stride = ty.layout()?.size;
            match known {
                Some(count) => {
                    offset.constant = offset.constant.wrapping_add(count.wrapping_mul(stride));
                }
                None => offset.scaled.push((index, stride)),
            }
        }
        Ok(offset)
    }

    /// Where a pointer points, if that is fixed. `local` finds the instruction of a function's value.
    pub fn address<'a>(
        &'a self,
        mut pointer: Id,
        local: impl Fn(Id) -> Option<&'a Instruction>,
    ) -> Option<Address> {
        let mut offset = 0u64;
        for _ in 0..MAX_DERIVATIONS {
            let instruction = match &self.values.get(&pointer)?.kind {
                Kind::Variable { .. } => return Some(Address { variable: pointer, offset }),
                Kind::Constant(instruction) => instruction,
                _ => local(pointer)?,
            };
            if instruction.is_access_chain() && instruction.values.len() <= MAX_DERIVATIONS {
                let step = self.offset(instruction).ok().filter(|step| step.scaled.is_empty())?;
                offset = offset.wrapping_add(step.constant);
            } else if !instruction.is_pointer_cast() && instruction.op != Op::ConvertPtrToU {
                return None;
            }
            pointer = *instruction.values.first()?;
        }
        None
    }

    /// The contents of a constant, by rising offset. Each step is taken from `budget`.
    pub fn data(&self, constant: Id, budget: &mut usize) -> Result<Vec<(u64, Datum)>> {
        let mut data = Vec::new();
        let mut pending = vec![(constant, 0)];
        while let Some((id, start)) = pending.pop() {
            let value = self.value(id)?;
            let mut steps = 8;
            match &value.kind {
                Kind::Literal(bits) => {
                    let bytes = (start..).zip(bits.to_le_bytes()).filter(|(_, byte)| *byte != 0);
                    data.extend(bytes.map(|(offset, byte)| (offset, Datum::Byte(byte))));
                }
                Kind::Constant(instruction) if instruction.op == Op::ConstantNull => {}
                Kind::Constant(instruction) if instruction.op == Op::CompositeConstruct => {
                    steps += instruction.values.len();
                    for (index, &part) in instruction.values.iter().enumerate().rev() {
                        let (ty, offset) = self.member(value.ty, index as u64)?;
                        if !ty.is_like(self.type_of(part)?) {
                            return Err(mismatch().within("OpConstantComposite"));
                        }
                        pending.push((part, start + offset));
                    }
                }
                _ => {
                    steps += MAX_DERIVATIONS;
                    data.push((start, Datum::Address(self.constant_address(id, value.ty)?)));
                }
            }
            *budget = budget.checked_sub(steps).ok_or_else(|| {
                invalid("its constants expand beyond the limit for a module of its size")
            })?;
        }
        Ok(data)
    }

    fn constant_address(&self, id: Id, ty: Type) -> Result<Address> {
        let address =
            self.address(id, |_| None).filter(|_| ty.layout().is_ok_and(|it| it.size == 8));
        address
            .ok_or_else(|| unsupported("an OpSpecConstantOp in the initializer of an OpVariable"))
    }
}
