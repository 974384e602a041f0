//! Values as C expressions, and operations on vectors lane by lane.

use super::function::Body;
use super::types::{scalar_name, signed, unsigned};
use crate::error::{Result, invalid, mismatch, unsupported};
use crate::ir::{Id, Instruction, Kind, Scalar, Type};
use std::fmt;

/// An expression that has just the C type of its scalar, and needs no parentheses after a cast or
/// beside a binary operator.
#[derive(Clone)]
pub struct Operand {
    pub text: String,
    pub scalar: Scalar,
}

impl fmt::Display for Operand {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl Operand {
    pub fn named(name: &str, scalar: Scalar) -> Self {
        Self { text: name.into(), scalar }
    }

    /// Converts any expression, and wraps it to the scalar's width.
    pub fn wrap(expression: &str, scalar: Scalar) -> Self {
        let name = scalar_name(scalar);
        let text = match scalar.is_odd() {
            true => format!("({name})(({expression}) & {:#x}ul)", scalar.mask()),
            false => format!("({name})({expression})"),
        };
        Self { text, scalar }
    }

    pub fn literal(bits: u64, scalar: Scalar) -> Self {
        let text = match (scalar, scalar.size()) {
            (Scalar::Float, _) => format!("as_float({bits:#x}u)"),
            (Scalar::Double, _) => format!("as_double({bits:#x}ul)"),
            (_, 8) => format!("{bits}ul"),
            (_, 4) => format!("{bits}u"),
            (_, size) => format!("({}){bits}", unsigned(size)),
        };
        Self { text, scalar }
    }

    /// With at least 32 bits, because C would promote a narrower one to `int`, which can overflow.
    pub fn wide(&self) -> String {
        if self.scalar.size() < 4 { format!("(uint){self}") } else { self.text.clone() }
    }

    pub fn signed(&self) -> String {
        if self.scalar.is_odd() || self.scalar == Scalar::Bool {
            let unused = 64 - self.scalar.bits();
            return format!("((long)((ulong){self} << {unused}) >> {unused})");
        }
        format!("({}){self}", signed(self.scalar.size()))
    }

    /// Its bits, as an unsigned integer.
    pub fn bits(&self) -> String {
        match self.scalar {
            Scalar::Float => format!("as_uint({self})"),
            Scalar::Double => format!("as_ulong({self})"),
            _ => self.text.clone(),
        }
    }

    pub fn from_bits(bits: &str, scalar: Scalar) -> Self {
        match scalar {
            Scalar::Float => Self { text: format!("as_float((uint)({bits}))"), scalar },
            Scalar::Double => Self { text: format!("as_double((ulong)({bits}))"), scalar },
            _ => Self::wrap(bits, scalar),
        }
    }
}

/// Calls `each` for every lane of `ty`, and joins the results.
pub fn build(ty: Type, mut each: impl FnMut(u32) -> Result<String>) -> Result<String> {
    let (scalar, lanes) = ty.lanes()?;
    let parts = (0..lanes).map(|lane| Ok(Operand::wrap(&each(lane)?, scalar).text));
    let parts = parts.collect::<Result<Vec<_>>>()?.join(", ");
    Ok(if lanes == 1 { parts } else { format!("({}{lanes})({parts})", scalar_name(scalar)) })
}

impl Body<'_> {
    pub fn ty(&self, id: Id) -> Result<Type> {
        self.module.type_of(id)
    }

    pub fn result_type(&self, instruction: &Instruction) -> Result<Type> {
        self.ty(instruction.result()?)
    }

    pub fn value(&self, id: Id) -> Result<String> {
        let value = self.module.value(id)?;
        match (&value.kind, value.ty) {
            (Kind::Literal(bits), Type::Scalar(scalar)) => {
                self.unit.type_name(value.ty)?;
                Ok(Operand::literal(*bits, scalar).text)
            }
            (Kind::Literal(_), ty) => Ok(format!("({})0", self.unit.type_name(ty)?)),
            (Kind::Unsupported(op), ty) => {
                ty.layout().and(Err(unsupported(format_args!("a constant from Op{op:?}"))))
            }
            (_, Type::Void) => Err(invalid(format_args!("id {id} has no value"))),
            (Kind::Local(owner), _) if *owner == self.id => Ok(format!("v{id}")),
            (Kind::Constant(_) | Kind::Variable { .. }, _) => Ok(format!("v{id}")),
            (Kind::Function, _) => Err(unsupported("the address of a function")),
            _ => Err(invalid(format_args!("id {id} belongs to another function"))),
        }
    }

    /// A value that must have the given type.
    pub fn value_like(&self, id: Id, ty: Type) -> Result<String> {
        let text = self.value(id)?;
        if self.ty(id)?.is_like(ty) { Ok(text) } else { Err(mismatch()) }
    }

    pub fn scalar(&self, id: Id) -> Result<Operand> {
        Ok(Operand { scalar: self.ty(id)?.scalar()?, text: self.value(id)? })
    }

    pub fn integer(&self, id: Id) -> Result<Operand> {
        Some(self.scalar(id)?).filter(|it| !it.scalar.is_float()).ok_or_else(mismatch)
    }

    /// A scalar has its value in every lane.
    pub fn lane(&self, id: Id, lane: u32) -> Result<Operand> {
        match self.ty(id)?.lanes()? {
            (_, 1) => self.scalar(id),
            (scalar, lanes) if lane < lanes => {
                Ok(Operand { text: format!("{}.s{lane:x}", self.value(id)?), scalar })
            }
            _ => Err(mismatch()),
        }
    }

    pub fn lanes(&self, id: Id) -> Result<Vec<Operand>> {
        (0..self.ty(id)?.lanes()?.1).map(|lane| self.lane(id, lane)).collect()
    }

    pub fn assign(&self, instruction: &Instruction, expression: &str) -> Result<String> {
        Ok(format!("{} = {expression};", self.value(instruction.result()?)?))
    }

    /// Assigns a result that must be a scalar.
    pub fn assign_scalar(&self, instruction: &Instruction, expression: &str) -> Result<String> {
        let scalar = self.result_type(instruction)?.scalar()?;
        self.assign(instruction, &Operand::wrap(expression, scalar).text)
    }

    /// Assigns each lane of the result what `each` makes of the same lane of the `values`. It also
    /// gets the result's scalar.
    pub fn lanewise(
        &self,
        instruction: &Instruction,
        values: &[Id],
        each: impl Fn(Scalar, &[Operand]) -> Result<String>,
    ) -> Result<String> {
        let ty = self.result_type(instruction)?;
        let scalar = ty.lanes()?.0;
        let expression = build(ty, |lane| {
            let operands = values.iter().map(|&id| self.lane(id, lane));
            each(scalar, &operands.collect::<Result<Vec<_>>>()?)
        })?;
        self.assign(instruction, &expression)
    }
}
