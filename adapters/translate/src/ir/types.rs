//! Types, and their layout in memory by OpenCL's rules.

use super::{Id, Module};
use crate::error::{Result, invalid, mismatch, unsupported};
use spirv::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    /// Of 1 to 64 bits. Instructions have a signedness; types do not.
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(bits) => bits,
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
        }
    }

    pub fn size(self) -> u64 {
        self.bits().div_ceil(8).next_power_of_two().into()
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Bool | Self::Int(_))
    }

    /// Whether it is an integer of a width that C lacks.
    pub fn is_odd(self) -> bool {
        matches!(self, Self::Int(bits) if u64::from(bits) != self.size() * 8)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// A multiple of the alignment.
    pub size: u64,
    pub alignment: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Void,
    Scalar(Scalar),
    Vector(Scalar, u32),
    /// With the id of the type that it points to, which may be defined later.
    Pointer(Space, Id),
    /// An array or a structure, with the id of its [`Members`].
    Aggregate(Id, Layout),
    /// With the instruction that declares it, or that declares a part of it.
    Unsupported(Op),
}

pub enum Members {
    Array {
        element: Type,
        length: u64,
    },
    /// Each with its offset.
    Structure(Vec<(Type, u64)>),
}

impl Type {
    pub fn layout(self) -> Result<Layout> {
        let size = match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Vector(scalar, lanes) => scalar.size() * u64::from(lanes.next_power_of_two()),
            Self::Pointer(..) => 8,
            Self::Aggregate(_, layout) => return Ok(layout),
            Self::Void => return Err(invalid("void has no size")),
            Self::Unsupported(op) => return Err(unsupported(format_args!("a type from Op{op:?}"))),
        };
        Ok(Layout { size, alignment: size })
    }

    /// The scalar and the number of lanes of a scalar or a vector.
    pub fn lanes(self) -> Result<(Scalar, u32)> {
        match self {
            Self::Scalar(scalar) => Ok((scalar, 1)),
            Self::Vector(scalar, lanes) => Ok((scalar, lanes)),
            _ => self.layout().and(Err(mismatch())),
        }
    }

    pub fn scalar(self) -> Result<Scalar> {
        match self.lanes()? {
            (scalar, 1) => Ok(scalar),
            _ => Err(mismatch()),
        }
    }

    pub fn pointer(self) -> Result<(Space, Id)> {
        match self {
            Self::Pointer(space, pointee) => Ok((space, pointee)),
            _ => self.layout().and(Err(mismatch())),
        }
    }

    /// Whether a value of one type can stand for one of the other, as across linked modules.
    pub fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Pointer(one, _), Self::Pointer(other, _)) => one == other,
            (Self::Aggregate(_, one), Self::Aggregate(_, other)) => one == other,
            _ => self == other,
        }
    }
}

impl Module {
    /// The type of the elements of an array or a vector, and their number.
    pub fn elements(&self, ty: Type) -> Option<(Type, u64)> {
        match ty {
            Type::Vector(scalar, lanes) => Some((Type::Scalar(scalar), lanes.into())),
            Type::Aggregate(id, _) => match self.members.get(&id)? {
                Members::Array { element, length } => Some((*element, *length)),
                Members::Structure(_) => None,
            },
            _ => None,
        }
    }

    /// The type and the offset of a composite's member.
    pub fn member(&self, ty: Type, index: u64) -> Result<(Type, u64)> {
        ty.layout()?;
        let found = match (self.elements(ty), ty) {
            (Some((element, length)), _) if index < length => {
                Some((element, index * element.layout()?.size))
            }
            (None, Type::Aggregate(id, _)) => match self.members.get(&id) {
                Some(Members::Structure(members)) => members.get(index as usize).copied(),
                _ => None,
            },
            _ => None,
        };
        found.ok_or_else(|| invalid(format_args!("there is no member {index}")))
    }
}
