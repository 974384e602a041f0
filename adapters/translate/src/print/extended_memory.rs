//! The loads and stores of `OpenCL.std`: vectors at the alignment of a lane, and halves.

use super::function::Body;
use super::operand::{Operand, build};
use super::types::scalar_name;
use crate::error::{Result, mismatch};
use crate::ir::{Instruction, Rounding, Scalar, Type};
use spirv::OpenclStd100Op::{self as Function, *};

impl Body<'_> {
    pub fn vector_access(&self, instruction: &Instruction, function: Function) -> Result<String> {
        let loads = matches!(function, vloadn | vload_half | vload_halfn | vloada_halfn);
        let (value, index, pointer) = match instruction.values[..] {
            [index, pointer] if loads => (instruction.result()?, index, pointer),
            [value, index, pointer] if !loads => (value, index, pointer),
            _ => return Err(mismatch()),
        };
        let ty = self.ty(value)?;
        let (scalar, lanes) = ty.lanes()?;
        let converts = !matches!(function, vloadn | vstoren);
        let size = if converts { 2 } else { scalar.size() };
        let padded = matches!(function, vloada_halfn | vstorea_halfn | vstorea_halfn_r);
        let stride = size * u64::from(if padded { lanes.next_power_of_two() } else { lanes });
        let start = self.access(pointer, Some(size))?.element(&self.integer(index)?.text, stride);
        let at = |lane| start.at(u64::from(lane) * size);
        if !converts {
            return if loads {
                self.load(value, &start)
            } else {
                self.store(&start, ty, &self.value(value)?)
            };
        }
        if loads {
            let half = |lane| {
                Operand::wrap(&self.place(scalar_name(Scalar::Half), &at(lane)), Scalar::Half)
            };
            return self
                .assign(instruction, &build(ty, |lane| Ok(self.unit.widen(&half(lane))?.text))?);
        }
        let rounding = match instruction.literals.get(1) {
            Some(&word) => Rounding::from_word(word).ok_or_else(mismatch)?,
            None => Rounding::Nearest,
        };
        let store = |lane| {
            let wide = self.unit.widen(&self.lane(value, lane)?)?;
            self.store(
                &at(lane),
                Type::Scalar(Scalar::Half),
                &self.unit.round(&wide, Scalar::Half, rounding)?,
            )
        };
        (0..lanes).map(store).collect()
    }
}
