//! Conversions between numbers, and bit casts.

use super::float::{computed, suffix};
use super::function::Body;
use super::operand::Operand;
use super::types::{scalar_name, signed, unsigned};
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Instruction, Rounding, Scalar, Type};
use spirv::Op::*;
use std::string::String;

impl Body<'_> {
    pub fn conversion(&self, instruction: &Instruction) -> Result<String> {
        let [source] = instruction.operands()?;
        if instruction.op == Bitcast {
            return self.bit_cast(instruction);
        }
        self.lanewise(instruction, &[source], |to, operands| {
            self.convert(instruction, &operands[0], to)
        })
    }

    fn convert(&self, instruction: &Instruction, value: &Operand, to: Scalar) -> Result<String> {
        let (op, unit) = (instruction.op, self.unit);
        let decorations = self.module.decorations(instruction.result()?);
        let rounding = decorations.rounding;
        let saturated = decorations.saturated || matches!(op, SatConvertSToU | SatConvertUToS);
        let from_float = matches!(op, ConvertFToU | ConvertFToS | FConvert | ConvertFToBF16INTEL);
        let to_float = matches!(op, ConvertSToF | ConvertUToF | FConvert | ConvertBF16ToFINTEL);
        if (from_float, to_float) != (value.scalar.is_float(), to.is_float()) {
            return Err(mismatch());
        }
        let source = match op {
            _ if from_float => unit.widen(value)?.text,
            SConvert | ConvertSToF | SatConvertSToU => value.signed(),
            _ => value.text.clone(),
        };
        let nearest = rounding.unwrap_or(Rounding::Nearest);
        match op {
            FConvert => unit.round(&unit.widen(value)?, to, nearest),
            ConvertFToBF16INTEL => unit.round(&unit.widen(value)?, Scalar::BFloat, nearest),
            ConvertBF16ToFINTEL => Ok(unit.widen(&Operand::named(&source, Scalar::BFloat))?.text),
            // Rounding twice would be wrong. For half it is not: what float rounds overflows it.
            _ if to == Scalar::BFloat && value.scalar.bits() > 24 => {
                Err(unsupported("such a conversion to bfloat16"))
            }
            ConvertSToF | ConvertUToF => {
                let wide = match nearest {
                    Rounding::Nearest => source,
                    _ => format!(
                        "convert_{}{}({source})",
                        scalar_name(computed(to)),
                        suffix(nearest)
                    ),
                };
                unit.round(&Operand::wrap(&wide, computed(to)), to, nearest)
            }
            _ if saturated && to.is_odd() => Err(unsupported("saturation to an odd width")),
            _ => {
                let is_signed = matches!(op, ConvertFToS | SConvert | SatConvertUToS);
                let name = if is_signed { signed(to.size()) } else { unsigned(to.size()) };
                let rounding = rounding.filter(|it| from_float && *it != Rounding::Zero);
                Ok(match (saturated, rounding.map_or("", suffix)) {
                    (true, mode) => format!("convert_{name}_sat{mode}({source})"),
                    (false, "") => format!("({name}){source}"),
                    (false, mode) => format!("convert_{name}{mode}({source})"),
                })
            }
        }
    }

    fn bit_cast(&self, instruction: &Instruction) -> Result<String> {
        let source = instruction.value(0)?;
        let (from, to, value) =
            (self.ty(source)?, self.result_type(instruction)?, self.value(source)?);
        if from.is_like(to) {
            return self.assign(instruction, &value);
        }
        if bits(from)? != bits(to)? {
            return Err(mismatch());
        }
        let name = self.unit.type_name(to)?;
        let expression = match (from, to) {
            (Type::Pointer(from, _), Type::Pointer(to, _)) => {
                self.unit.cast_pointer(&value, from, to)?
            }
            _ if from.layout()? != to.layout()? => return Err(unsupported("types of such sizes")),
            (Type::Pointer(..), _) => format!("as_{name}((ulong){value})"),
            (_, Type::Pointer(space, _)) => {
                self.unit.pointer_from(&format!("as_ulong({value})"), space)
            }
            _ => format!("as_{name}({value})"),
        };
        self.assign(instruction, &expression)
    }
}

fn bits(ty: Type) -> Result<u32> {
    match ty {
        Type::Pointer(..) => Ok(64),
        _ => match ty.lanes()? {
            (Scalar::Bool, _) => Err(unsupported("the bits of a bool")),
            (scalar, lanes) => Ok(scalar.bits() * lanes),
        },
    }
}
