//! Instructions that build values, choose between them, or take them apart.

use super::function::Body;
use super::memory::Access;
use super::operand::{Operand, build};
use crate::error::{Result, mismatch};
use crate::ir::{Id, Instruction, Type};
use spirv::Op::*;
use std::string::String;

impl Body<'_> {
    pub fn composite(&self, instruction: &Instruction) -> Result<String> {
        let (id, ty) = (instruction.result()?, self.result_type(instruction)?);
        let expression = match (instruction.op, &instruction.values[..]) {
            (Undef | ConstantNull, []) => self.zero(ty)?,
            (CopyObject | CopyLogical | ExpectKHR, &[value, ..]) => self.value_like(value, ty)?,
            // What has been through volatile memory cannot be fused with what follows.
            (ArithmeticFenceEXT, &[value]) => {
                self.declare_local(&format!("volatile {} t{id}", self.unit.type_name(ty)?));
                format!("(t{id} = {}, t{id})", self.value_like(value, ty)?)
            }
            (Select, &[condition, a, b]) => {
                let (a_text, b_text) = (self.value_like(a, ty)?, self.value_like(b, ty)?);
                if let Type::Vector(..) = self.ty(condition)? {
                    return self.lanewise(instruction, &[condition, a, b], |_, it| {
                        Ok(format!("{} ? {} : {}", it[0], it[1], it[2]))
                    });
                }
                format!("{} ? {a_text} : {b_text}", self.integer(condition)?)
            }
            (CompositeConstruct, parts) if matches!(ty, Type::Vector(..)) => {
                let lanes = self.concatenation(parts)?;
                build(ty, |lane| pick(&lanes, lane))?
            }
            (CompositeConstruct, parts) => {
                let stores =
                    parts.iter().zip(0..).map(|(&part, index)| self.insert(id, &[index], part));
                return Ok(stores.collect::<Result<Vec<_>>>()?.join(" "));
            }
            (CompositeExtract, &[whole]) => match (self.ty(whole)?, &instruction.literals[..]) {
                (Type::Vector(scalar, _), &[lane]) if ty == Type::Scalar(scalar) => {
                    self.lane(whole, lane)?.text
                }
                (_, indices) => {
                    let (member, access) = self.part(whole, indices)?;
                    return if member.is_like(ty) {
                        self.load(id, &access)
                    } else {
                        Err(mismatch())
                    };
                }
            },
            (CompositeInsert, &[part, whole]) => {
                let copy = self.assign(instruction, &self.value_like(whole, ty)?)?;
                return Ok(format!("{copy} {}", self.insert(id, &instruction.literals, part)?));
            }
            (VectorShuffle, both @ [_, _]) => {
                let lanes = self.concatenation(both)?;
                build(ty, |lane| match instruction.literal(lane as usize)? {
                    u32::MAX => Ok("0".into()),
                    chosen => pick(&lanes, chosen),
                })?
            }
            (VectorExtractDynamic, &[vector, index]) => {
                let chosen = choose(&self.lanes(vector)?, &self.integer(index)?.text);
                return self.assign_scalar(instruction, &chosen);
            }
            (VectorInsertDynamic, &[vector, part, index]) => {
                let (part, index) = (self.scalar(part)?, self.integer(index)?);
                build(ty, |lane| {
                    Ok(format!("{index} == {lane} ? {part} : {}", self.lane(vector, lane)?))
                })?
            }
            _ => return Err(mismatch()),
        };
        self.assign(instruction, &expression)
    }

    pub fn zero(&self, ty: Type) -> Result<String> {
        let name = self.unit.type_name(ty)?;
        Ok(match ty {
            // A compound literal is filled by a loop, on which NVIDIA's compiler can hang.
            Type::Aggregate(..) => {
                let body = format!("{name} zero = {{{{0}}}}; return zero;");
                format!("{}()", self.unit.helper(&name, &format!("zero_{name}"), "void", &body))
            }
            _ => format!("({name})(0)"),
        })
    }

    /// The lanes of several scalars and vectors in a row.
    pub fn concatenation(&self, parts: &[Id]) -> Result<Vec<Operand>> {
        Ok(parts.iter().map(|&part| self.lanes(part)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The type of a part of the value `whole`, and where it lies in that variable.
    pub fn part(&self, whole: Id, indices: &[u32]) -> Result<(Type, Access)> {
        let whole_type = self.ty(whole)?;
        let (mut ty, mut offset) = (whole_type, 0);
        for &index in indices {
            let (member, start) = self.module.member(ty, index.into())?;
            (ty, offset) = (member, offset + start);
        }
        if indices.is_empty() {
            return Err(mismatch());
        }
        let start = format!("(rur_private)&{}", self.value(whole)?);
        Ok((ty, Access::private(start, whole_type.layout()?.alignment).at(offset)))
    }

    fn insert(&self, whole: Id, indices: &[u32], part: Id) -> Result<String> {
        let (ty, access) = self.part(whole, indices)?;
        let value = self.value_like(part, ty)?;
        match self.ty(whole)? {
            Type::Vector(..) => Ok(format!("{} = {value};", self.lane(whole, indices[0])?)),
            _ => self.store(&access, ty, &value),
        }
    }
}

fn pick(lanes: &[Operand], index: u32) -> Result<String> {
    lanes.get(index as usize).map(|lane| lane.text.clone()).ok_or_else(mismatch)
}

/// The one of `lanes` that `index` names at run time.
pub fn choose(lanes: &[Operand], index: &str) -> String {
    let choices = lanes.iter().enumerate().map(|(at, lane)| format!("{index} == {at} ? {lane} : "));
    choices.chain(["0".into()]).collect()
}
