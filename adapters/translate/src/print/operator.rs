//! The operators by which atomics and group operations combine two values.

use super::Unit;
use super::operand::Operand;
use crate::error::{Result, mismatch};
use crate::ir::{Scalar, Type};
use spirv::Op::{self, *};
use std::string::String;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Multiply,
    /// Of unsigned integers, or of floats.
    Min,
    Max,
    SignedMin,
    SignedMax,
    And,
    Or,
    Xor,
}

impl Operator {
    #[rustfmt::skip]
    pub fn of(op: Op) -> Result<Self> {
        Ok(match op {
            GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd | AtomicIAdd
            | AtomicFAddEXT => Self::Add,
            GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => Self::Multiply,
            GroupUMin | GroupFMin | GroupNonUniformUMin | GroupNonUniformFMin | AtomicUMin
            | AtomicFMinEXT => Self::Min,
            GroupUMax | GroupFMax | GroupNonUniformUMax | GroupNonUniformFMax | AtomicUMax
            | AtomicFMaxEXT => Self::Max,
            GroupSMin | GroupNonUniformSMin | AtomicSMin => Self::SignedMin,
            GroupSMax | GroupNonUniformSMax | AtomicSMax => Self::SignedMax,
            GroupAll | GroupBitwiseAndKHR | GroupLogicalAndKHR | GroupNonUniformBitwiseAnd
            | GroupNonUniformLogicalAnd | AtomicAnd => Self::And,
            GroupAny | GroupBitwiseOrKHR | GroupLogicalOrKHR | GroupNonUniformBitwiseOr
            | GroupNonUniformLogicalOr | AtomicOr => Self::Or,
            GroupBitwiseXorKHR | GroupLogicalXorKHR | GroupNonUniformBitwiseXor
            | GroupNonUniformLogicalXor | AtomicXor => Self::Xor,
            _ => return Err(mismatch()),
        })
    }

    /// What an exclusive scan gives the first work-item.
    pub fn identity(self, scalar: Scalar) -> Operand {
        let sign = 1 << (scalar.bits() - 1);
        let (one, greatest) = match scalar {
            Scalar::Half => (0x3c00, 0x7c00),
            Scalar::BFloat => (0x3f80, 0x7f80),
            Scalar::Float => (1f32.to_bits().into(), f32::INFINITY.to_bits().into()),
            Scalar::Double => (1f64.to_bits(), f64::INFINITY.to_bits()),
            _ => (1, scalar.mask()),
        };
        let bits = match self {
            Self::Multiply => one,
            Self::Min | Self::And => greatest,
            Self::Max if scalar.is_float() => greatest | sign,
            Self::SignedMin => sign - 1,
            Self::SignedMax => sign,
            Self::Add | Self::Max | Self::Or | Self::Xor => 0,
        };
        Operand::literal(bits, scalar)
    }
}

/// A word for the scalar, in the names of helper functions.
pub fn tag(scalar: Scalar) -> String {
    match scalar {
        Scalar::Int(bits) => format!("i{bits}"),
        _ => format!("{scalar:?}").to_lowercase(),
    }
}

impl Unit<'_> {
    /// Declares the function of two values, and returns its name.
    pub fn operator(&self, operator: Operator, scalar: Scalar) -> Result<String> {
        use Operator::*;
        let (a, b) = (Operand::named("a", scalar), Operand::named("b", scalar));
        let expression = if scalar.is_float() {
            let (a, b) = (self.widen(&a)?, self.widen(&b)?);
            let wide = match operator {
                Add => format!("{a} + {b}"),
                Multiply => format!("{a} * {b}"),
                Min => format!("fmin({a}, {b})"),
                Max => format!("fmax({a}, {b})"),
                _ => return Err(mismatch()),
            };
            self.narrow(&wide, scalar)?
        } else {
            match operator {
                Add => format!("{} + b", a.wide()),
                Multiply => format!("{} * b", a.wide()),
                Min => "min(a, b)".into(),
                Max => "max(a, b)".into(),
                SignedMin => format!("min({}, {})", a.signed(), b.signed()),
                SignedMax => format!("max({}, {})", a.signed(), b.signed()),
                And => "a & b".into(),
                Or => "a | b".into(),
                Xor => "a ^ b".into(),
            }
        };
        let ty = self.type_name(Type::Scalar(scalar))?;
        let name = format!("{operator:?}_{}", tag(scalar)).to_lowercase();
        let body = format!("return {};", Operand::wrap(&expression, scalar));
        Ok(self.helper(&ty, &name, &format!("{ty} a, {ty} b"), &body))
    }
}
