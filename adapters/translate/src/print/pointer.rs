//! Pointer arithmetic, and casts between address spaces.

use super::Unit;
use super::function::Body;
use super::operand::Operand;
use crate::Dialect;
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Id, Instruction, Scalar, Space};
use spirv::MemorySemantics;
use spirv::Op::*;
use std::string::String;

/// How many instructions are followed back in search of a generic pointer's address space.
const MAX_STEPS: usize = 32;

/// A type of that size. NVIDIA's compiler needs fewer registers for a loop over an array's elements
/// than for one over its bytes.
fn element_of(stride: u64) -> Option<&'static str> {
    [(2, "ushort"), (4, "uint"), (8, "ulong"), (16, "uint4")]
        .into_iter()
        .find_map(|(size, name)| (size == stride).then_some(name))
}

impl Unit<'_> {
    /// NVIDIA's compiler can loop forever on a pointer into a named address space that it sees
    /// loaded from memory and then made generic. So such a pointer is loaded as an integer, and
    /// passes through an instruction that the compiler cannot look into.
    pub fn hides_origin(&self, space: Space) -> bool {
        self.target.dialect == Dialect::Nvidia && space != Space::Generic
    }

    /// The pointer with the bits of a `ulong`.
    pub fn pointer_from(&self, bits: &str, space: Space) -> String {
        let name = self.pointer_name(space);
        if !self.hides_origin(space) {
            return format!("({name})({bits})");
        }
        let body = r#"ulong y; __asm__("mov.b64 %0, %1;" : "=l"(y) : "l"(x)); return y;"#;
        format!("({name}){}({bits})", self.helper("ulong", "hide", "ulong x", body))
    }

    pub fn cast_pointer(&self, pointer: &str, from: Space, to: Space) -> Result<String> {
        let name = self.pointer_name(to);
        Ok(match (self.c_space(from), self.c_space(to), self.target.dialect) {
            (from, to, _) if from == to => pointer.into(),
            (.., Dialect::Plain) | (Space::Constant, Space::Generic, Dialect::SubGroups) => {
                format!("({name})(ulong)({pointer})")
            }
            (Space::Constant, Space::Generic, Dialect::Nvidia) => {
                let body = r#"ulong y; __asm__("cvta.const.u64 %0, %1;" : "=l"(y) : "l"((ulong)x));
  return (rur_generic)y;"#;
                format!("{}({pointer})", self.helper(name, "from_constant", "rur_constant x", body))
            }
            (_, Space::Generic, _)
            | (Space::Generic, Space::Private | Space::Global | Space::Local, _) => {
                format!("({name})({pointer})")
            }
            _ => return Err(unsupported(format_args!("a cast from {from:?} to {to:?} memory"))),
        })
    }
}

impl Body<'_> {
    pub fn pointer_operation(&self, instruction: &Instruction) -> Result<String> {
        let (first, ty) = (instruction.value(0)?, self.result_type(instruction)?);
        if instruction.op == ConvertUToPtr {
            let bits = format!("(ulong){}", self.integer(first)?);
            return self.assign(instruction, &self.unit.pointer_from(&bits, ty.pointer()?.0));
        }
        let (pointer, space) = (self.value(first)?, self.ty(first)?.pointer()?.0);
        let other = || self.value_like(instruction.value(1)?, self.ty(first)?);
        let number = match instruction.op {
            ConvertPtrToU => format!("(ulong){pointer}"),
            PtrEqual => format!("{pointer} == {}", other()?),
            PtrNotEqual => format!("{pointer} != {}", other()?),
            PtrDiff => {
                let size = self.module.pointee(first)?.layout()?.size.max(1);
                format!("(long)((ulong){pointer} - (ulong){}) / {size}", other()?)
            }
            SizeOf => self.module.pointee(first)?.layout()?.size.to_string(),
            GenericPtrMemSemantics => format!(
                "({} ? {} : 0) | ({} ? {} : 0)",
                self.points_into(first, Space::Global)?,
                MemorySemantics::CROSS_WORKGROUP_MEMORY.bits(),
                self.points_into(first, Space::Local)?,
                MemorySemantics::WORKGROUP_MEMORY.bits()
            ),
            _ => {
                return self
                    .assign(instruction, &self.derive(instruction, space, ty.pointer()?.0)?);
            }
        };
        self.assign_scalar(instruction, &number)
    }

    fn derive(&self, instruction: &Instruction, from: Space, to: Space) -> Result<String> {
        let base = instruction.value(0)?;
        let (pointer, name) = (self.value(base)?, self.unit.pointer_name(to));
        let is_null = self.module.literal(base).is_some();
        if instruction.is_access_chain() {
            let offset = self.module.offset(instruction)?;
            if from != to {
                return Err(mismatch());
            }
            let (mut pointer, mut terms) = (pointer.to_string(), Vec::new());
            // A step forth before a step back could leave the object, which C forbids.
            let may_step_first = !is_null && offset.constant as i64 >= 0;
            for (index, stride) in offset.scaled {
                let index = format!("(long){}", self.integer(index)?.signed());
                match element_of(stride).filter(|_| may_step_first) {
                    Some(element) => {
                        let array = format!("({}{element} *)({pointer})", self.unit.qualifier(to));
                        pointer = format!("({name})({array} + {index})");
                    }
                    None => terms.push(format!("{index} * {stride}")),
                }
            }
            if offset.constant != 0 || terms.is_empty() {
                terms.push(Operand::literal(offset.constant, Scalar::Int(64)).signed());
            }
            let offset = terms.join(" + ");
            // In C, any step from null is undefined.
            return Ok(if is_null {
                format!("({name})({offset})")
            } else {
                format!("{pointer} + ({offset})")
            });
        }
        let cast = self.unit.cast_pointer(&pointer, from, to)?;
        Ok(match instruction.op {
            _ if is_null => format!("({name})0"),
            GenericCastToPtrExplicit => {
                format!("{} ? {cast} : ({name})0", self.points_into(base, to)?)
            }
            _ => cast,
        })
    }

    /// The condition that a generic pointer points into `space`.
    fn points_into(&self, pointer: Id, space: Space) -> Result<String> {
        if let Some(origin) = self.origin(pointer) {
            return Ok(u8::from(origin == space).to_string());
        }
        let (opencl, ptx) = match space {
            Space::Global => ("global", "global"),
            Space::Local => ("local", "shared"),
            Space::Private => ("private", "local"),
            _ => return Err(mismatch()),
        };
        let body = match self.unit.target.dialect {
            Dialect::Plain => return Ok("1".into()),
            Dialect::SubGroups => format!("return to_{opencl}(x) != 0;"),
            Dialect::Nvidia => format!(
                r#"uint y; __asm__("{{ .reg .pred p; isspacep.{ptx} p, %1; selp.u32 %0, 1, 0, p; }}" : "=r"(y) : "l"((ulong)x));
  return y;"#
            ),
        };
        let parameter = format!("{} x", self.unit.pointer_name(Space::Generic));
        let test = self.unit.helper("uint", &format!("is_{opencl}"), &parameter, &body);
        Ok(format!("{test}({})", self.value(pointer)?))
    }

    /// The address space that a pointer was cast from, if that can be seen.
    pub fn origin(&self, mut pointer: Id) -> Option<Space> {
        for _ in 0..MAX_STEPS {
            match self.ty(pointer).ok()?.pointer().ok()?.0 {
                Space::Generic => {}
                space => return Some(space),
            }
            let step = self.definitions.get(&pointer)?;
            pointer = *step
                .values
                .first()
                .filter(|_| step.is_access_chain() || step.is_pointer_cast())?;
        }
        None
    }
}
