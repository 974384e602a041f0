//! Constants. Specialization constants get their values here, and integer expressions of them are
//! folded, because the lengths of arrays may depend on them.

use super::{Operands, Reader, grammar};
use crate::SpecializationConstant;
use crate::error::{Result, invalid, unsupported};
use crate::ir::{Class, Id, Instruction, Kind, Scalar, Type};
use spirv::Op::{self, *};

impl Reader<'_> {
    pub(super) fn constant(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        if matches!(op, ConstantCompositeContinuedINTEL | SpecConstantCompositeContinuedINTEL) {
            return self.continue_composite(operands);
        }
        let (ty, id) = (self.module.ty(operands.id()?)?, operands.id()?);
        let kind = match (op, ty) {
            (_, Type::Unsupported(_)) => Kind::Unsupported(op),
            (ConstantTrue | ConstantFalse, _) => Kind::Literal((op == ConstantTrue).into()),
            (Constant, _) => Kind::Literal(number(ty.scalar()?, operands)?),
            (SpecConstantTrue | SpecConstantFalse, _) => {
                self.specialize(id, ty.scalar()?, (op == SpecConstantTrue).into())?
            }
            (SpecConstant, _) => {
                self.specialize(id, ty.scalar()?, number(ty.scalar()?, operands)?)?
            }
            (ConstantNull | Undef, Type::Scalar(_) | Type::Pointer(..)) => Kind::Literal(0),
            (ConstantNull | Undef, _) => self.computed(ConstantNull, id, ty, operands)?,
            (ConstantComposite | SpecConstantComposite, _) => {
                self.computed(CompositeConstruct, id, ty, operands)?
            }
            (SpecConstantOp, _) => match Op::from_u32(operands.word()?) {
                Some(inner) => self.computed(inner, id, ty, operands)?,
                None => Kind::Unsupported(op),
            },
            _ => Kind::Unsupported(op),
        };
        match (&kind, ty) {
            (Kind::Constant(_), _) => self.module.globals.push(id),
            (Kind::Literal(_), Type::Scalar(_)) | (Kind::Literal(0), Type::Pointer(..)) => {}
            (Kind::Literal(_), _) => return Err(invalid("the type is no scalar")),
            _ => {}
        }
        self.define(id, ty, kind)
    }

    /// A composite of more than 65,532 parts goes on in further instructions.
    fn continue_composite(&mut self, mut operands: Operands) -> Result<()> {
        let last = self.module.globals.last().and_then(|id| self.module.values.get_mut(id));
        let Some(Kind::Constant(composite)) = last.map(|value| &mut value.kind) else {
            return Err(unsupported("a continuation of no composite"));
        };
        while !operands.is_empty() {
            composite.values.push(operands.id()?);
        }
        Ok(())
    }

    fn specialize(&mut self, id: Id, scalar: Scalar, default: u64) -> Result<Kind> {
        let Some(number) = self.module.decorations(id).specialization else {
            return Ok(Kind::Literal(default));
        };
        let size = scalar.size() as usize;
        self.module.specialization_constants.push(SpecializationConstant { id: number, size });
        let Some(given) = self.specializations.get(&number) else {
            return Ok(Kind::Literal(default));
        };
        if given.len() != size {
            return Err(invalid(format_args!(
                "specialization constant {number} has {size} bytes, but {} were given",
                given.len()
            )));
        }
        let bits = given.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Ok(Kind::Literal(match scalar {
            Scalar::Bool => (bits != 0).into(),
            _ => bits & scalar.mask(),
        }))
    }

    fn computed(&self, op: Op, id: Id, ty: Type, operands: Operands) -> Result<Kind> {
        use Class::*;
        let Some(form @ (Integer | Float | Conversion | Composite | Pointer, _)) =
            grammar::describe(op)
        else {
            return Ok(Kind::Unsupported(SpecConstantOp));
        };
        let instruction = self.instruction(op, form, Some(id), operands)?;
        Ok(match (ty, self.fold(&instruction)) {
            (Type::Scalar(scalar), Some(bits)) => Kind::Literal(bits & scalar.mask()),
            _ => Kind::Constant(Box::new(instruction)),
        })
    }

    fn fold(&self, instruction: &Instruction) -> Option<u64> {
        let decorations = self.module.decorations(instruction.result?);
        let unsigned = |index: usize| self.module.literal(*instruction.values.get(index)?);
        let signed = |index: usize| {
            let scalar =
                self.module.type_of(*instruction.values.get(index)?).ok()?.scalar().ok()?;
            Some(scalar.sign_extend(unsigned(index)?))
        };
        let first = unsigned(0).filter(|_| !decorations.saturated)?;
        Some(match instruction.op {
            UConvert | Bitcast => first,
            SConvert => signed(0)? as u64,
            SNegate => first.wrapping_neg(),
            Not | LogicalNot => !first,
            IAdd => first.wrapping_add(unsigned(1)?),
            ISub => first.wrapping_sub(unsigned(1)?),
            IMul => first.wrapping_mul(unsigned(1)?),
            UDiv => first.checked_div(unsigned(1)?)?,
            UMod => first.checked_rem(unsigned(1)?)?,
            SDiv => signed(0)?.checked_div(signed(1)?)? as u64,
            SRem => signed(0)?.checked_rem(signed(1)?)? as u64,
            ShiftLeftLogical => first.checked_shl(unsigned(1)?.try_into().ok()?)?,
            ShiftRightLogical => first.checked_shr(unsigned(1)?.try_into().ok()?)?,
            BitwiseAnd | LogicalAnd => first & unsigned(1)?,
            BitwiseOr | LogicalOr => first | unsigned(1)?,
            BitwiseXor | LogicalNotEqual => first ^ unsigned(1)?,
            IEqual => (first == unsigned(1)?).into(),
            INotEqual => (first != unsigned(1)?).into(),
            ULessThan => (first < unsigned(1)?).into(),
            UGreaterThan => (first > unsigned(1)?).into(),
            SLessThan => (signed(0)? < signed(1)?).into(),
            SGreaterThan => (signed(0)? > signed(1)?).into(),
            Select => unsigned(if first != 0 { 1 } else { 2 })?,
            _ => return None,
        })
    }
}

fn number(scalar: Scalar, mut operands: Operands) -> Result<u64> {
    Ok(operands.number(scalar.bits())? & scalar.mask())
}
