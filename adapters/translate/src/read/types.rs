//! Type declarations.

use super::{Operands, Reader};
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::{Id, Layout, Members, Scalar, Space, Type};
use spirv::{FPEncoding, Op, StorageClass};

/// Far beyond any memory, and small enough that sums of sizes cannot overflow.
const MAX_SIZE: u64 = 1 << 44;

impl Reader<'_> {
    pub(super) fn declare_type(&mut self, op: Op, mut operands: Operands) -> Result<()> {
        let id = operands.id()?;
        let declared = match op {
            Op::TypeVoid => Some(Type::Void),
            Op::TypeBool => Some(Type::Scalar(Scalar::Bool)),
            // Asynchronous copies end at once, so an event holds nothing.
            Op::TypeEvent => Some(Type::Scalar(Scalar::Int(64))),
            Op::TypeInt => match operands.word()? {
                bits @ 1..=64 => Some(Type::Scalar(Scalar::Int(bits))),
                _ => None,
            },
            Op::TypeFloat => float(operands.word()?, operands.word().ok()).map(Type::Scalar),
            Op::TypeVector => match (self.module.ty(operands.id()?)?, operands.word()?) {
                (Type::Scalar(scalar), lanes @ (2 | 3 | 4 | 8 | 16)) if !scalar.is_odd() => {
                    Some(Type::Vector(scalar, lanes))
                }
                _ => None,
            },
            Op::TypePointer => {
                let (class, pointee) = (operands.word()?, operands.id()?);
                space(class).map(|space| Type::Pointer(space, pointee))
            }
            Op::TypeForwardPointer => space(operands.word()?).map(|space| Type::Pointer(space, id)),
            Op::TypeArray => Some(self.array(id, operands)?),
            Op::TypeStruct => Some(self.structure(id, operands)?),
            Op::TypeStructContinuedINTEL => return Err(unsupported("a declaration")),
            _ => None,
        };
        let declared = declared.filter(|_| self.module.decorations(id).unsupported.is_none());
        match self.module.types.insert(id, declared.unwrap_or(Type::Unsupported(op))) {
            None => Ok(()),
            Some(Type::Pointer(_, pointee)) if pointee == id && op == Op::TypePointer => Ok(()),
            Some(Type::Unsupported(Op::TypeForwardPointer)) => Ok(()),
            Some(_) => Err(invalid(format_args!("id {id} is defined twice"))),
        }
    }

    fn array(&mut self, id: Id, mut operands: Operands) -> Result<Type> {
        let element = self.module.ty(operands.id()?)?;
        let length = operands.id()?;
        self.module.value(length)?;
        if let Type::Unsupported(_) = element {
            return Ok(element);
        }
        let Some(length) = self.module.literal(length) else {
            return Ok(Type::Unsupported(Op::TypeArray));
        };
        let Layout { size, alignment } = element.layout()?;
        let size =
            size.checked_mul(length).filter(|size| *size <= MAX_SIZE).ok_or_else(too_large)?;
        self.module.members.insert(id, Members::Array { element, length });
        Ok(Type::Aggregate(id, Layout { size, alignment }))
    }

    fn structure(&mut self, id: Id, mut operands: Operands) -> Result<Type> {
        let packed = self.module.decorations(id).packed;
        let (mut members, mut end, mut alignment) = (Vec::new(), 0u64, 1);
        while !operands.is_empty() {
            let member = self.module.ty(operands.id()?)?;
            if let Type::Unsupported(_) = member {
                return Ok(member);
            }
            let layout = member.layout()?;
            if !packed {
                end = end.next_multiple_of(layout.alignment);
                alignment = alignment.max(layout.alignment);
            }
            members.push((member, end));
            end = Some(end + layout.size).filter(|end| *end <= MAX_SIZE).ok_or_else(too_large)?;
        }
        self.module.members.insert(id, Members::Structure(members));
        Ok(Type::Aggregate(id, Layout { size: end.next_multiple_of(alignment), alignment }))
    }
}

fn too_large() -> Error {
    invalid(format_args!("a type is over the limit of {MAX_SIZE} bytes"))
}

fn float(bits: u32, encoding: Option<u32>) -> Option<Scalar> {
    match (bits, encoding.map(FPEncoding::from_u32)) {
        (16, None) => Some(Scalar::Half),
        (16, Some(Some(FPEncoding::BFloat16KHR))) => Some(Scalar::BFloat),
        (32, None) => Some(Scalar::Float),
        (64, None) => Some(Scalar::Double),
        _ => None,
    }
}

fn space(class: u32) -> Option<Space> {
    use StorageClass::*;
    match StorageClass::from_u32(class)? {
        Function | Input | Private => Some(Space::Private),
        CrossWorkgroup | DeviceOnlyALTERA | HostOnlyALTERA => Some(Space::Global),
        UniformConstant => Some(Space::Constant),
        Workgroup => Some(Space::Local),
        Generic => Some(Space::Generic),
        _ => None,
    }
}
