//! Floating-point instructions.
//!
//! A half or a bfloat16 is widened to float, and the result is rounded back. Float has over twice
//! their precision, so a sum, a product, a quotient and a root still round correctly.

use super::Unit;
use super::function::Body;
use super::operand::Operand;
use crate::Dialect;
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Instruction, Rounding, Scalar};
use spirv::Op::{self, *};
use std::string::String;

pub fn suffix(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::Nearest => "_rte",
        Rounding::Zero => "_rtz",
        Rounding::Up => "_rtp",
        Rounding::Down => "_rtn",
    }
}

/// The scalar in which one computes with `scalar`.
pub fn computed(scalar: Scalar) -> Scalar {
    if scalar == Scalar::Double { scalar } else { Scalar::Float }
}

impl Unit<'_> {
    /// The value as a float or a double.
    pub fn widen(&self, value: &Operand) -> Result<Operand> {
        let text = match value.scalar {
            Scalar::Float | Scalar::Double => return Ok(value.clone()),
            Scalar::BFloat => format!("as_float((uint){value} << 16)"),
            Scalar::Half => {
                let body = match self.target.dialect {
                    Dialect::Nvidia => {
                        r#"float y; __asm__("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y;"#
                    }
                    _ => {
                        "ushort __attribute__((may_alias)) y = x; return vload_half(0, (__private half *)&y);"
                    }
                };
                format!("{}({value})", self.helper("float", "from_half", "ushort x", body))
            }
            _ => return Err(mismatch()),
        };
        Ok(Operand { text, scalar: Scalar::Float })
    }

    /// Rounds the result of a computation with widened values.
    pub fn narrow(&self, expression: &str, to: Scalar) -> Result<String> {
        self.round(&Operand::wrap(expression, computed(to)), to, Rounding::Nearest)
    }

    /// Converts a float or a double to any floating-point type.
    pub fn round(&self, value: &Operand, to: Scalar, rounding: Rounding) -> Result<String> {
        Ok(match (value.scalar, to, rounding) {
            (_, Scalar::Half, _) => format!("{}({value})", self.to_half(value.scalar, rounding)),
            (Scalar::Float, Scalar::BFloat, Rounding::Nearest) => {
                let body = "uint y = as_uint(x);
  return isnan(x) ? y >> 16 | 0x40 : (y + 0x7fff + (y >> 16 & 1)) >> 16;";
                format!("{}({value})", self.helper("ushort", "to_bfloat", "float x", body))
            }
            (_, Scalar::BFloat, _) => return Err(unsupported("such a conversion to bfloat16")),
            (Scalar::Double, Scalar::Float, Rounding::Zero | Rounding::Up | Rounding::Down) => {
                format!("convert_float{}({value})", suffix(rounding))
            }
            (_, Scalar::Float | Scalar::Double, _) => value.text.clone(),
            _ => return Err(mismatch()),
        })
    }

    fn to_half(&self, from: Scalar, rounding: Rounding) -> String {
        let (name, register) =
            if from == Scalar::Double { ("double", 'd') } else { ("float", 'f') };
        let (mode, suffix) = (["rn", "rz", "rp", "rm"][rounding as usize], suffix(rounding));
        let body = match self.target.dialect {
            Dialect::Nvidia => format!(
                r#"ushort y; __asm__("cvt.{mode}.f16.f{} %0, %1;" : "=h"(y) : "{register}"(x)); return y;"#,
                from.bits()
            ),
            _ => format!(
                "ushort y; vstore_half{suffix}(x, 0, (__private half *)&y); return *(__private {} *)&y;",
                self.alias_name("ushort", 2)
            ),
        };
        self.helper("ushort", &format!("{name}_to_half{suffix}"), &format!("{name} x"), &body)
    }

    /// NVIDIA's assembler fuses a product with a sum unless the product names its rounding.
    fn product(&self, a: &Operand, b: &Operand, may_fuse: bool) -> String {
        if may_fuse || self.target.dialect != Dialect::Nvidia {
            return format!("{a} * {b}");
        }
        let (name, r) = if a.scalar == Scalar::Double { ("double", 'd') } else { ("float", 'f') };
        let body = format!(
            r#"{name} z; __asm__("mul.rn.f{} %0, %1, %2;" : "={r}"(z) : "{r}"(x), "{r}"(y)); return z;"#,
            a.scalar.bits()
        );
        let parameters = format!("{name} x, {name} y");
        format!("{}({a}, {b})", self.helper(name, &format!("multiply_{name}"), &parameters, &body))
    }

    /// Rounds once. For a half that takes more precision than float has.
    pub fn fused_multiply_add(&self, operands: &[Operand]) -> Result<String> {
        let [x, y, z] = operands else { return Err(mismatch()) };
        let (a, b, c) = (self.widen(x)?, self.widen(y)?, self.widen(z)?);
        match x.scalar {
            _ if x.scalar != y.scalar || x.scalar != z.scalar => Err(mismatch()),
            Scalar::Half if self.target.dialect == Dialect::Nvidia => {
                let body = r#"ushort r; __asm__("fma.rn.f16 %0, %1, %2, %3;" : "=h"(r) : "h"(x), "h"(y), "h"(z)); return r;"#;
                let fma = self.helper("ushort", "fma_half", "ushort x, ushort y, ushort z", body);
                Ok(format!("{fma}({x}, {y}, {z})"))
            }
            Scalar::Half | Scalar::BFloat => {
                // The product is exact. An inexact sum is made odd, so that it rounds as the true one.
                let body = "float p = x * y, s = p + z, t = s - p, e = (p - (s - t)) + (z - t);
  int inexact = isfinite(s) && e != 0 && !(as_uint(s) & 1);
  return inexact ? as_float(as_uint(s) + ((e > 0) == (s > 0) ? 1 : -1)) : s;";
                let fma = self.helper("float", "fma_odd", "float x, float y, float z", body);
                self.narrow(&format!("{fma}({a}, {b}, {c})"), x.scalar)
            }
            _ => Ok(format!("fma({a}, {b}, {c})")),
        }
    }
}

impl Body<'_> {
    pub fn float_operation(&self, instruction: &Instruction) -> Result<String> {
        let (op, unit) = (instruction.op, self.unit);
        let own = self.module.decorations(instruction.result()?).contraction;
        let may_fuse = own.unwrap_or(unit.contraction);
        if op == Dot {
            let [a, b] = instruction.operands()?;
            let products = self.lanes(a)?.into_iter().zip(self.lanes(b)?);
            let products = products
                .map(|(a, b)| Ok(unit.product(&unit.widen(&a)?, &unit.widen(&b)?, may_fuse)));
            let sum = products.collect::<Result<Vec<_>>>()?.join(" + ");
            let scalar = self.result_type(instruction)?.scalar()?;
            return self.assign_scalar(instruction, &unit.narrow(&sum, scalar)?);
        }
        self.lanewise(instruction, &instruction.values, |result, operands| {
            let wide = operands.iter().map(|it| unit.widen(it)).collect::<Result<Vec<_>>>()?;
            let expression = match (op, operands, &wide[..]) {
                (_, [a, b], _) if a.scalar != b.scalar => return Err(mismatch()),
                (FmaKHR, ..) => return unit.fused_multiply_add(operands),
                (FNegate, [a], _) if a.scalar.bits() == 16 => return Ok(format!("{a} ^ 0x8000")),
                (SignBitSet, [a], _) => {
                    return Ok(format!("{} >> {}", a.bits(), a.scalar.bits() - 1));
                }
                (IsNormal, [a], [x]) if a.scalar == Scalar::Half => {
                    format!("isfinite({x}) && fabs({x}) >= 0x1p-14f")
                }
                (FMul | VectorTimesScalar, _, [a, b]) => unit.product(a, b, may_fuse),
                _ => expression(op, &wide)?,
            };
            if result == Scalar::Bool { Ok(expression) } else { unit.narrow(&expression, result) }
        })
    }
}

fn expression(op: Op, operands: &[Operand]) -> Result<String> {
    Ok(match (op, operands) {
        (FNegate, [a]) => format!("-{a}"),
        (IsNan, [a]) => format!("isnan({a}) != 0"),
        (IsInf, [a]) => format!("isinf({a}) != 0"),
        (IsFinite, [a]) => format!("isfinite({a}) != 0"),
        (IsNormal, [a]) => format!("isnormal({a}) != 0"),
        (FAdd, [a, b]) => format!("{a} + {b}"),
        (FSub, [a, b]) => format!("{a} - {b}"),
        (FDiv, [a, b]) => format!("{a} / {b}"),
        (FRem, [a, b]) => format!("fmod({a}, {b})"),
        (FMod, [a, b]) => {
            let rest = format!("fmod({a}, {b})");
            format!("copysign({rest} != 0 && ({a} < 0) != ({b} < 0) ? {rest} + {b} : {rest}, {b})")
        }
        (Ordered, [a, b]) => format!("({a} == {a}) & ({b} == {b})"),
        (Unordered, [a, b]) => format!("({a} != {a}) | ({b} != {b})"),
        (FOrdEqual, [a, b]) => format!("{a} == {b}"),
        (FUnordNotEqual, [a, b]) => format!("{a} != {b}"),
        (FOrdNotEqual | LessOrGreater, [a, b]) => format!("({a} < {b}) | ({a} > {b})"),
        (FUnordEqual, [a, b]) => format!("!(({a} < {b}) | ({a} > {b}))"),
        (FOrdLessThan, [a, b]) => format!("{a} < {b}"),
        (FOrdGreaterThan, [a, b]) => format!("{a} > {b}"),
        (FOrdLessThanEqual, [a, b]) => format!("{a} <= {b}"),
        (FOrdGreaterThanEqual, [a, b]) => format!("{a} >= {b}"),
        (FUnordLessThan, [a, b]) => format!("!({a} >= {b})"),
        (FUnordGreaterThan, [a, b]) => format!("!({a} <= {b})"),
        (FUnordLessThanEqual, [a, b]) => format!("!({a} > {b})"),
        (FUnordGreaterThanEqual, [a, b]) => format!("!({a} < {b})"),
        _ => return Err(mismatch()),
    })
}
