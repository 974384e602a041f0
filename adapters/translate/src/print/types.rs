//! The C types of values, and the types through which memory is accessed.

use super::Unit;
use crate::Dialect;
use crate::error::{Result, unsupported};
use crate::ir::{Layout, Scalar, Space, Type};

pub fn unsigned(size: u64) -> &'static str {
    match size {
        1 => "uchar",
        2 => "ushort",
        4 => "uint",
        _ => "ulong",
    }
}

pub fn signed(size: u64) -> &'static str {
    &unsigned(size)[1..]
}

/// A bool is 0 or 1, and a float of 16 bits is kept as its bits.
pub fn scalar_name(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::Float => "float",
        Scalar::Double => "double",
        _ => unsigned(scalar.size()),
    }
}

/// The name of `lanes` of the scalar type `name`.
pub fn vector_name(name: &str, lanes: u32) -> String {
    if lanes == 1 { name.into() } else { format!("{name}{lanes}") }
}

impl Unit<'_> {
    pub fn type_name(&self, ty: Type) -> Result<String> {
        Ok(match ty {
            Type::Void => "void".into(),
            Type::Pointer(space, _) => self.pointer_name(space).into(),
            Type::Aggregate(_, layout) => self.block_name(layout),
            _ => {
                let (scalar, lanes) = ty.lanes()?;
                if scalar == Scalar::Double && !self.target.double {
                    return Err(unsupported("double, which the device lacks,"));
                }
                vector_name(scalar_name(scalar), lanes)
            }
        })
    }

    /// The address space that stands for `space` in the source.
    pub fn c_space(&self, space: Space) -> Space {
        match (space, self.target.dialect) {
            (Space::Generic, Dialect::Plain) => Space::Global,
            _ => space,
        }
    }

    /// It ends with a space, unless it is empty.
    pub fn qualifier(&self, space: Space) -> &'static str {
        match self.c_space(space) {
            Space::Private => "__private ",
            Space::Global => "__global ",
            Space::Constant => "__constant ",
            Space::Local => "__local ",
            Space::Generic => "",
        }
    }

    pub fn pointer_name(&self, space: Space) -> &'static str {
        match self.c_space(space) {
            Space::Private => "rur_private",
            Space::Global => "rur_global",
            Space::Constant => "rur_constant",
            Space::Local => "rur_local",
            Space::Generic => {
                self.declare("rur_generic".into(), |name| format!("typedef uchar *{name};"));
                "rur_generic"
            }
        }
    }

    /// A structure that is only bytes. C has none of size 0, so that one is larger.
    pub fn block_name(&self, Layout { size, alignment }: Layout) -> String {
        self.declare(format!("rur_bytes_{size}_{alignment}"), |name| {
            let word = alignment.min(8);
            format!(
                "typedef struct __attribute__((may_alias, aligned({alignment}))) {{ {} words[{}]; }} {name};",
                unsigned(word),
                (size / word).max(1)
            )
        })
    }

    /// The type `name` with that alignment, through which any object may be accessed.
    pub fn alias_name(&self, name: &str, alignment: u64) -> String {
        self.declare(format!("rur_{}_{alignment}", name.trim_start_matches("rur_")), |alias| {
            format!("typedef {name} __attribute__((may_alias, aligned({alignment}))) {alias};")
        })
    }
}
