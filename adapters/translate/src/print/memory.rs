//! Loads, stores, copies and a function's own variables.

use super::function::Body;
use super::types::scalar_name;
use crate::error::{Result, invalid, mismatch, unsupported};
use crate::ir::{Id, Instruction, Layout, Scalar, Space, Type};
use spirv::{MemoryAccess, Op};

/// No compiler gains from knowing of more.
const MAX_ALIGNMENT: u64 = 128;

/// A place in memory.
#[derive(Clone)]
pub struct Access {
    /// A pointer to bytes.
    pub address: String,
    pub space: Space,
    pub alignment: u64,
    pub volatile: bool,
}

impl Access {
    pub fn private(address: String, alignment: u64) -> Self {
        Self { address, space: Space::Private, alignment, volatile: false }
    }

    /// The place that lies so many bytes further on.
    pub fn at(&self, offset: u64) -> Self {
        if offset == 0 {
            return self.clone();
        }
        let alignment = self.alignment.min(1 << offset.trailing_zeros());
        Self { address: format!("{} + {offset}", self.address), alignment, ..*self }
    }

    /// Element `index` of an array here, whose elements have `size` bytes.
    pub fn element(&self, index: &str, size: u64) -> Self {
        let alignment = self.alignment.min(1 << (size | MAX_ALIGNMENT).trailing_zeros());
        Self { address: format!("{} + (long)({index}) * {size}", self.address), alignment, ..*self }
    }
}

impl Body<'_> {
    pub fn memory_operation(&self, instruction: &Instruction) -> Result<String> {
        let mut operands = &instruction.literals[..];
        match (instruction.op, &instruction.values[..]) {
            (Op::Variable, initializer) => {
                let id = instruction.result()?;
                if self.ty(id)?.pointer()?.0 != Space::Private {
                    return Err(unsupported("a function's variable outside private memory"));
                }
                let ty = self.module.pointee(id)?;
                let mut text = self.assign(instruction, &self.storage(id, ty.layout()?))?;
                if let &[value] = initializer {
                    text +=
                        &self.store(&self.access(id, None)?, ty, &self.value_like(value, ty)?)?;
                }
                Ok(text)
            }
            (Op::Load, &[pointer]) => {
                self.load(instruction.result()?, &self.stated_access(pointer, &mut operands)?)
            }
            (Op::Store, &[pointer, value]) => {
                let access = self.stated_access(pointer, &mut operands)?;
                self.store(&access, self.ty(value)?, &self.value(value)?)
            }
            (Op::CopyMemory | Op::CopyMemorySized, &[target, source, ref size @ ..]) => {
                let to = self.stated_access(target, &mut operands)?;
                // One set of operands holds for both.
                let mut operands =
                    if operands.is_empty() { &instruction.literals } else { operands };
                let from = self.stated_access(source, &mut operands)?;
                Ok(match size.first().map(|&size| (size, self.module.literal(size))) {
                    None => self.copy(&to, &from, self.module.pointee(target)?.layout()?.size),
                    Some((_, Some(size))) => self.copy(&to, &from, size),
                    Some((size, None)) => format!(
                        "for (ulong i = 0; i < {}; ++i) {} = {};",
                        self.integer(size)?,
                        self.place("uchar", &to.element("i", 1)),
                        self.place("uchar", &from.element("i", 1))
                    ),
                })
            }
            _ => Err(mismatch()),
        }
    }

    /// Where a pointer points. Without an `alignment`, it has that of its pointee.
    pub fn access(&self, pointer: Id, alignment: Option<u64>) -> Result<Access> {
        let space = self.ty(pointer)?.pointer()?.0;
        let alignment = match (alignment, self.module.pointee(pointer)?) {
            (Some(alignment), _) => alignment,
            (None, Type::Void) => 1,
            (None, pointee) => pointee.layout()?.alignment,
        };
        let volatile = self.module.decorations(pointer).volatile;
        Ok(Access { address: self.value(pointer)?, space, alignment, volatile })
    }

    /// Takes one set of memory operands from the start of `operands`.
    fn stated_access(&self, pointer: Id, operands: &mut &[u32]) -> Result<Access> {
        let mask = MemoryAccess::from_bits_retain(operands.split_off_first().copied().unwrap_or(0));
        let with_ids = MemoryAccess::ALIAS_SCOPE_INTEL_MASK | MemoryAccess::NO_ALIAS_INTEL_MASK;
        let plain = MemoryAccess::VOLATILE | MemoryAccess::ALIGNED | MemoryAccess::NONTEMPORAL;
        if !(plain | with_ids).contains(mask) {
            return Err(unsupported(format_args!("the memory operands {:#x}", mask.bits())));
        }
        let mut alignment = None;
        if mask.contains(MemoryAccess::ALIGNED) {
            alignment = match *operands.split_off_first().ok_or_else(mismatch)? {
                0 => None,
                bytes if bytes.is_power_of_two() => Some(MAX_ALIGNMENT.min(bytes.into())),
                _ => return Err(invalid("an alignment is no power of two")),
            };
        }
        operands
            .split_off(..(mask & with_ids).bits().count_ones() as usize)
            .ok_or_else(mismatch)?;
        let mut access = self.access(pointer, alignment)?;
        access.volatile |= mask.contains(MemoryAccess::VOLATILE);
        Ok(access)
    }

    /// The object there, as one of the C type `name`.
    pub fn place(&self, name: &str, access: &Access) -> String {
        self.dereference(&self.unit.alias_name(name, access.alignment), access)
    }

    fn dereference(&self, name: &str, access: &Access) -> String {
        let volatile = if access.volatile { "volatile " } else { "" };
        format!("*({volatile}{}{name} *)({})", self.unit.qualifier(access.space), access.address)
    }

    pub fn copy(&self, to: &Access, from: &Access, size: u64) -> String {
        if size == 0 {
            return String::new();
        }
        let alignment = to.alignment.min(from.alignment).min(1 << size.trailing_zeros());
        let block = self.unit.block_name(Layout { size, alignment });
        format!("{} = {};", self.dereference(&block, to), self.dereference(&block, from))
    }

    /// Loads the variable of the value `id`.
    pub fn load(&self, id: Id, access: &Access) -> Result<String> {
        let (ty, variable) = (self.ty(id)?, self.value(id)?);
        if let Type::Aggregate(_, Layout { size, alignment }) = ty {
            let own = Access::private(format!("&{variable}"), alignment);
            return Ok(self.copy(&own, access, size));
        }
        if let Type::Pointer(space, _) = ty
            && self.unit.hides_origin(space)
        {
            let pointer = self.unit.pointer_from(&self.place("ulong", access), space);
            return Ok(format!("{variable} = {pointer};"));
        }
        let parts = self.parts(ty, access)?.into_iter().map(|(lane, place)| match ty {
            Type::Scalar(Scalar::Bool) | Type::Vector(Scalar::Bool, _) => {
                format!("{variable}{lane} = {place} & (uchar)1;")
            }
            Type::Scalar(odd) if odd.is_odd() => {
                format!("{variable} = {place} & {:#x};", odd.mask())
            }
            _ => format!("{variable}{lane} = {place};"),
        });
        Ok(parts.collect())
    }

    /// An aggregate or a vector must be given as a variable.
    pub fn store(&self, access: &Access, ty: Type, value: &str) -> Result<String> {
        if access.space == Space::Constant {
            return Err(invalid("constant memory is written"));
        }
        if let Type::Aggregate(_, Layout { size, alignment }) = ty {
            return Ok(self.copy(access, &Access::private(format!("&{value}"), alignment), size));
        }
        let parts = self.parts(ty, access)?.into_iter();
        Ok(parts.map(|(lane, place)| format!("{place} = {value}{lane};")).collect())
    }

    /// The accesses that move a value: for each, what selects its part of the value, and its place.
    fn parts(&self, ty: Type, access: &Access) -> Result<Vec<(String, String)>> {
        ty.layout()?;
        match ty {
            // C would touch a fourth lane, which may be something else's.
            Type::Vector(scalar, 3) => {
                let place =
                    |lane| self.place(scalar_name(scalar), &access.at(lane * scalar.size()));
                Ok((0..3).map(|lane| (format!(".s{lane}"), place(lane))).collect())
            }
            Type::Scalar(scalar) if u64::from(scalar.bits().div_ceil(8)) != scalar.size() => {
                Err(unsupported(format_args!("an integer of {} bits in memory", scalar.bits())))
            }
            _ => Ok(vec![(String::new(), self.place(&self.unit.type_name(ty)?, access))]),
        }
    }
}
