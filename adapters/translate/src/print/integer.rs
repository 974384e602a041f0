//! Integer and logical instructions. They wrap, unless the module says that they do not overflow.

use super::function::Body;
use super::operand::{Operand, build};
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Instruction, Scalar, Type};
use spirv::Op::{self, *};
use std::string::String;

impl Body<'_> {
    pub fn integer_operation(&self, instruction: &Instruction) -> Result<String> {
        let op = instruction.op;
        for &id in instruction.values.iter().take(4) {
            if self.ty(id)?.lanes()?.0.is_float() {
                return Err(mismatch());
            }
        }
        match op {
            Any | All => {
                let lanes = self.lanes(instruction.value(0)?)?;
                let lanes: Vec<_> = lanes.into_iter().map(|lane| lane.text).collect();
                self.assign_scalar(instruction, &lanes.join(if op == Any { " | " } else { " & " }))
            }
            AssumeTrueKHR => Ok(self.narrow_by_assumption(instruction).unwrap_or_default()),
            IAddCarry | ISubBorrow | UMulExtended | SMulExtended => self.two_results(instruction),
            _ => {
                let no_wrap = self.module.decorations(instruction.result()?).no_signed_wrap;
                self.lanewise(instruction, &instruction.values, |result, operands| {
                    // C's signed arithmetic passes the promise on, which helps with indices.
                    let signed = no_wrap && matches!(result.bits(), 32 | 64);
                    match (op, operands) {
                        _ if result.is_float() => Err(mismatch()),
                        (IAdd, [a, b]) if signed => Ok(format!("{} + {}", a.signed(), b.signed())),
                        (ISub, [a, b]) if signed => Ok(format!("{} - {}", a.signed(), b.signed())),
                        (IMul, [a, b]) if signed => Ok(format!("{} * {}", a.signed(), b.signed())),
                        (BitReverse, [a]) => Ok(self.reverse_bits(a)),
                        _ => expression(op, operands),
                    }
                })
            }
        }
    }

    /// SYCL says that its ids fit an `int`, which spares a GPU the arithmetic of 64 bits.
    fn narrow_by_assumption(&self, assumption: &Instruction) -> Option<String> {
        let condition = self.definitions.get(assumption.values.first()?)?;
        let (ULessThan, &[value, limit]) = (condition.op, &condition.values[..]) else {
            return None;
        };
        let is_narrow = self.definitions.contains_key(&value)
            && self.ty(value).ok()? == Type::Scalar(Scalar::Int(64))
            && self.module.literal(limit)? <= 1 << 32;
        is_narrow.then(|| format!("v{value} = (uint)v{value};"))
    }

    pub fn reverse_bits(&self, value: &Operand) -> String {
        let reverse = self.unit.helper(
            "ulong",
            "reverse_bits",
            "ulong x",
            "x = (x & 0x5555555555555555ul) << 1 | (x >> 1 & 0x5555555555555555ul);
  x = (x & 0x3333333333333333ul) << 2 | (x >> 2 & 0x3333333333333333ul);
  x = (x & 0x0f0f0f0f0f0f0f0ful) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0ful);
  return as_ulong(as_uchar8(x).s76543210);",
        );
        format!("{reverse}({value}) >> {}", 64 - value.scalar.bits())
    }

    /// The result is a structure of the low part, and the high part or the carry.
    fn two_results(&self, instruction: &Instruction) -> Result<String> {
        let [a, b] = instruction.operands()?;
        let (id, ty) = (instruction.result()?, self.ty(a)?);
        if ty.lanes()?.0.is_odd() {
            return Err(unsupported("an integer of an odd width"));
        }
        self.declare_local(&format!("{} t{id}", self.unit.type_name(ty)?));
        let mut text = String::new();
        for index in 0..2 {
            let part = build(ty, |lane| {
                let (a, b) = (self.lane(a, lane)?, self.lane(b, lane)?);
                Ok(match (instruction.op, index) {
                    (IAddCarry, 0) => expression(IAdd, &[a, b])?,
                    (ISubBorrow, 0) => expression(ISub, &[a, b])?,
                    (_, 0) => expression(IMul, &[a, b])?,
                    (IAddCarry, _) => {
                        format!("{a} > {}", Operand::wrap(&format!("~{b}"), b.scalar))
                    }
                    (ISubBorrow, _) => format!("{a} < {b}"),
                    (UMulExtended, _) => format!("mul_hi({a}, {b})"),
                    _ => format!("mul_hi({}, {})", a.signed(), b.signed()),
                })
            })?;
            let (member, access) = self.part(id, &[index])?;
            if member != ty {
                return Err(mismatch());
            }
            text += &format!("t{id} = {part}; {} ", self.store(&access, ty, &format!("t{id}"))?);
        }
        Ok(text)
    }
}

pub fn expression(op: Op, operands: &[Operand]) -> Result<String> {
    Ok(match (op, operands) {
        (SNegate, [a]) => format!("0u - {}", a.wide()),
        (Not, [a]) if a.scalar.bits() > 1 => format!("~{}", a.wide()),
        (Not | LogicalNot, [a]) => format!("!{a}"),
        (BitCount, [a]) => format!("popcount({a})"),
        // OpenCL C takes a count modulo the width, and SPIR-V leaves such a result open.
        (ShiftLeftLogical, [a, b]) => format!("{} << {b}", a.wide()),
        (ShiftRightLogical, [a, b]) => format!("{} >> {b}", a.wide()),
        (ShiftRightArithmetic, [a, b]) => format!("{} >> {b}", a.signed()),
        (_, [a, b]) if a.scalar != b.scalar => return Err(mismatch()),
        (SMod, [a, b]) => {
            let (rest, b) = (format!("({} % {})", a.signed(), b.signed()), b.signed());
            format!("{rest} != 0 && ({rest} ^ {b}) < 0 ? {rest} + {b} : {rest}")
        }
        (_, [a, b]) => match binary(op).ok_or_else(mismatch)? {
            (symbol, true) => format!("{} {symbol} {}", a.signed(), b.signed()),
            (symbol, false) => format!("{} {symbol} {}", a.wide(), b.wide()),
        },
        (BitFieldInsert, [base, insert, offset, count]) => {
            let field = format!("({} << {offset})", ones(count));
            format!("({base} & ~{field}) | ((ulong){insert} << {offset} & {field})")
        }
        (BitFieldUExtract, [base, offset, count]) => {
            format!("(ulong){base} >> {offset} & {}", ones(count))
        }
        (BitFieldSExtract, [base, offset, count]) => format!(
            "{count} ? (long)((ulong){base} << (64 - {offset} - {count})) >> (64 - {count}) : 0"
        ),
        _ => return Err(mismatch()),
    })
}

fn ones(count: &Operand) -> String {
    format!("({count} ? ~0ul >> (64 - {count}) : 0ul)")
}

/// C's operator, and whether the operands are signed.
fn binary(op: Op) -> Option<(&'static str, bool)> {
    let symbol = match op {
        IAdd => "+",
        ISub => "-",
        IMul => "*",
        UDiv | SDiv => "/",
        UMod | SRem => "%",
        BitwiseOr | LogicalOr => "|",
        BitwiseXor => "^",
        BitwiseAnd | LogicalAnd => "&",
        IEqual | LogicalEqual => "==",
        INotEqual | LogicalNotEqual => "!=",
        UGreaterThan | SGreaterThan => ">",
        UGreaterThanEqual | SGreaterThanEqual => ">=",
        ULessThan | SLessThan => "<",
        ULessThanEqual | SLessThanEqual => "<=",
        _ => return None,
    };
    let signed =
        matches!(op, SDiv | SRem | SGreaterThan | SGreaterThanEqual | SLessThan | SLessThanEqual);
    Some((symbol, signed))
}
