//! The functions of `OpenCL.std`, and here those for floats. Most have the same name in OpenCL C.

use super::composite::choose;
use super::extended_integer;
use super::float::computed;
use super::function::Body;
use super::operand::{Operand, build};
use super::types::{scalar_name, vector_name};
use crate::Dialect;
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Id, Instruction, Scalar, Type};
use spirv::OpenclStd100Op::{self as Function, *};

impl Body<'_> {
    pub fn extended(&self, instruction: &Instruction) -> Result<String> {
        let number = instruction.literal(0)?;
        let unknown = || unsupported(format_args!("function {number} of OpenCL.std"));
        let (function, values) =
            (instruction.extended().ok_or_else(unknown)?, &instruction.values[..]);
        match function {
            printf => self.print_formatted(instruction),
            prefetch => Ok(String::new()),
            fract | frexp | lgamma_r | modf | remquo | sincos => {
                self.with_output(instruction, function)
            }
            cross | distance | length | normalize | fast_distance | fast_length
            | fast_normalize => self.geometric(instruction, function),
            shuffle | shuffle2 => {
                let (&mask, sources) = values.split_last().ok_or_else(mismatch)?;
                let lanes = self.concatenation(sources.get(..2).unwrap_or(sources))?;
                self.lanewise(instruction, &[mask], |_, it| {
                    Ok(choose(&lanes, &format!("{} % {}", it[0].bits(), lanes.len())))
                })
            }
            select => {
                let is_vector = matches!(self.result_type(instruction)?, Type::Vector(..));
                self.lanewise(instruction, values, |_, operands| match operands {
                    [a, b, c] if is_vector => Ok(format!("{} < 0 ? {b} : {a}", c.signed())),
                    [a, b, c] => Ok(format!("{c} ? {b} : {a}")),
                    _ => Err(mismatch()),
                })
            }
            bitselect => self.lanewise(instruction, values, |_, operands| match operands {
                [a, b, c] => Ok(format!("bitselect({a}, {b}, {c})")),
                _ => Err(mismatch()),
            }),
            _ if (vloadn as u32..=vstorea_halfn_r as u32).contains(&number) => {
                self.vector_access(instruction, function)
            }
            _ if number >= s_abs as u32 => self.lanewise(instruction, values, |_, operands| {
                extended_integer::expression(function, operands)
            }),
            _ => self.lanewise(instruction, values, |result, it| {
                self.mathematical(function, result, it)
            }),
        }
    }

    fn mathematical(
        &self,
        function: Function,
        result: Scalar,
        operands: &[Operand],
    ) -> Result<String> {
        let unit = self.unit;
        let is_short = result.bits() == 16;
        let name = match (function, operands) {
            _ if operands.len() != arity(function) => return Err(mismatch()),
            (fma, _) => return unit.fused_multiply_add(operands),
            // A GPU has it at no cost, and a CPU's own compiler fuses it too.
            (mad, _) if !is_short || unit.target.dialect == Dialect::Nvidia => {
                return unit.fused_multiply_add(operands);
            }
            (nan, [code]) if is_short => return Ok(format!("0x7fc0 | ({} & 0x3f)", code.bits())),
            (nan, [code]) => return Ok(format!("nan({code})")),
            (nextafter, [from, to]) if is_short => {
                let (a, b) = (unit.widen(from)?, unit.widen(to)?);
                return Ok(format!(
                    "{a} != {a} ? {from} : !({a} < {b} || {a} > {b}) ? {to} : {a} == 0 ? ({to} & 0x8000) | 1 \
                     : ({a} < {b}) == ({a} > 0) ? {from} + 1 : {from} - 1"
                ));
            }
            (ilogb, [x]) => return Ok(format!("ilogb({})", unit.widen(x)?)),
            (erfc, _) if result == Scalar::Double && unit.target.dialect == Dialect::Nvidia => {
                unit.declare("rur_erfc".into(), |_| include_str!("prelude/erfc.cl").into())
            }
            (fclamp, _) => "clamp".into(),
            (fmax_common, _) => "fmax".into(),
            (fmin_common, _) => "fmin".into(),
            // The fast forms exist only for float.
            (half_divide | native_divide, [a, b]) if result == Scalar::Double => {
                return Ok(format!("{a} / {b}"));
            }
            (half_recip | native_recip, [a]) if result == Scalar::Double => {
                return Ok(format!("1 / {a}"));
            }
            _ if result == Scalar::Double => {
                format!("{function:?}").replace("native_", "").replace("half_", "")
            }
            _ => format!("{function:?}"),
        };
        let arguments =
            operands.iter().enumerate().map(|(position, operand)| match (function, position) {
                (ldexp | pown | rootn, 1) => Ok(format!("(int){}", operand.signed())),
                _ if operand.scalar != result => Err(mismatch()),
                _ => Ok(unit.widen(operand)?.text),
            });
        unit.narrow(
            &format!("{name}({})", arguments.collect::<Result<Vec<_>>>()?.join(", ")),
            result,
        )
    }

    /// A function that writes a second result through its last operand.
    fn with_output(&self, instruction: &Instruction, function: Function) -> Result<String> {
        let (&pointer, inputs) = instruction.values.split_last().ok_or_else(mismatch)?;
        let (id, (scalar, lanes)) =
            (instruction.result()?, self.result_type(instruction)?.lanes()?);
        if inputs.len() != if function == remquo { 2 } else { 1 } {
            return Err(mismatch());
        }
        let gives_integer = matches!(function, frexp | lgamma_r | remquo);
        let (stored, wide) = match gives_integer {
            true => (Scalar::Int(32), "int"),
            false => (scalar, scalar_name(computed(scalar))),
        };
        let output = self.access(pointer, Some(stored.size()))?;
        let mut text = String::new();
        for lane in 0..lanes {
            let arguments = inputs
                .iter()
                .map(|&it| Ok(format!("{}, ", self.unit.widen(&self.lane(it, lane)?)?)));
            let mut call =
                format!("{function:?}({}&second)", arguments.collect::<Result<String>>()?);
            if function == fract && scalar == Scalar::Half {
                // The fraction must stay below 1 after rounding. A NaN stays.
                call = format!("(first = {call}, first > 0x1.ffcp-1f ? 0x1.ffcp-1f : first)");
            }
            let second =
                if gives_integer { "second".into() } else { self.unit.narrow("second", scalar)? };
            let place = output.at(u64::from(lane) * stored.size());
            text += &format!(
                "{{ float first; {wide} second; {} = {}; {} }} ",
                self.lane(id, lane)?,
                self.unit.narrow(&call, scalar)?,
                self.store(&place, Type::Scalar(stored), &second)?
            );
        }
        Ok(text)
    }

    fn geometric(&self, instruction: &Instruction, function: Function) -> Result<String> {
        let ty = self.result_type(instruction)?;
        let (scalar, lanes) = ty.lanes()?;
        let widened = |&id: &Id| {
            let wide = match self.ty(id)?.lanes()? {
                (_, 1) => Type::Scalar(computed(scalar)),
                (_, lanes @ ..=4) => Type::Vector(computed(scalar), lanes),
                _ => return Err(mismatch()),
            };
            build(wide, |lane| Ok(self.unit.widen(&self.lane(id, lane)?)?.text))
        };
        let arguments =
            instruction.values.iter().map(widened).collect::<Result<Vec<_>>>()?.join(", ");
        let rounded = build(ty, |lane| match lanes {
            1 => self.unit.narrow("wide", scalar),
            _ => self.unit.narrow(&format!("wide.s{lane:x}"), scalar),
        })?;
        let name = vector_name(scalar_name(computed(scalar)), lanes);
        Ok(format!(
            "{{ {name} wide = {function:?}({arguments}); {} }}",
            self.assign(instruction, &rounded)?
        ))
    }
}

#[rustfmt::skip]
fn arity(function: Function) -> usize {
    match function {
        fma | mad | fclamp | mix | smoothstep => 3,
        atan2 | atan2pi | copysign | fdim | fmax | fmin | fmod | hypot | ldexp | maxmag | minmag
        | nextafter | pow | pown | powr | remainder | rootn | half_divide | half_powr
        | native_divide | native_powr | fmax_common | fmin_common | step => 2,
        _ => 1,
    }
}
