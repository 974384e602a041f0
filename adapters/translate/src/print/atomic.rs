//! Atomic instructions. Each is a relaxed operation, between the fences that its order needs.

use super::atomic_helpers::{Location, Update};
use super::function::Body;
use super::operand::Operand;
use super::operator::Operator;
use crate::error::{Result, invalid, mismatch, unsupported};
use crate::ir::{Instruction, Scalar, Space};
use spirv::Op::*;
use std::string::String;

impl Body<'_> {
    pub fn atomic(&self, instruction: &Instruction) -> Result<String> {
        let (op, unit) = (instruction.op, self.unit);
        let &[pointer, scope, order, ref rest @ ..] = &instruction.values[..] else {
            return Err(mismatch());
        };
        let scalar = self.module.pointee(pointer)?.scalar()?;
        if scalar.is_odd() || scalar == Scalar::Bool {
            return Err(unsupported("an integer of an odd width"));
        }
        // An instruction for one address space is faster than one that must find out.
        let stated = self.ty(pointer)?.pointer()?.0;
        let space = unit.c_space(self.origin(pointer).unwrap_or(stated));
        if space == Space::Constant {
            return Err(invalid("an atomic is in constant memory"));
        }
        let address = unit.cast_pointer(&self.value(pointer)?, stated, space)?;
        let location = Location { scalar, space, scope: self.memory_scope(scope) };
        let operand = |id| self.value_like(id, self.module.pointee(pointer)?);
        let number = |bits| Operand::literal(bits & scalar.mask(), scalar).text;
        let (mut before, mut after) = self.ordering(order);
        let add = Update::Combine(Operator::Add);
        let (update, arguments) = match (op, rest) {
            (AtomicLoad, []) => (Update::Load, vec![]),
            (AtomicStore, &[value]) => (Update::Store, vec![operand(value)?]),
            (AtomicFlagClear, []) => (Update::Store, vec![number(0)]),
            (AtomicExchange, &[value]) => (Update::Exchange, vec![operand(value)?]),
            (AtomicFlagTestAndSet, []) => (Update::Exchange, vec![number(1)]),
            (AtomicCompareExchange | AtomicCompareExchangeWeak, &[otherwise, value, expected]) => {
                let failure = self.ordering(otherwise);
                (before, after) = (before || failure.0, after || failure.1);
                (Update::CompareExchange, vec![operand(value)?, operand(expected)?])
            }
            (AtomicIIncrement, []) => (add, vec![number(1)]),
            (AtomicIDecrement, []) => (add, vec![number(u64::MAX)]),
            (AtomicISub, &[value]) => (add, vec![format!("0u - {}", operand(value)?)]),
            (_, &[value]) => (Update::Combine(Operator::of(op)?), vec![operand(value)?]),
            _ => return Err(mismatch()),
        };
        let arguments = [vec![address], arguments].concat().join(", ");
        let call = format!("{}({arguments})", unit.atomic_helper(update, location)?);
        let statement = match op {
            AtomicStore | AtomicFlagClear => call + ";",
            AtomicFlagTestAndSet => self.assign_scalar(instruction, &format!("{call} != 0"))?,
            _ => self.assign_scalar(instruction, &call)?,
        };
        let fence = |wanted| self.fence(location.scope, wanted);
        Ok([fence(before), statement, fence(after)].concat())
    }
}
