//! The typed module. It holds all the modules of a translation, whose ids are made distinct.
//!
//! An operand may name an id that nothing defines, so every lookup can fail.

mod data;
mod decorations;
mod instruction;
mod types;

pub use data::{Address, Datum};
pub use decorations::{Decorations, Linkage, Rounding};
pub use instruction::{Class, Instruction};
pub use types::{Layout, Members, Scalar, Space, Type};

use crate::SpecializationConstant;
use crate::error::{Result, invalid};
use rustc_hash::FxHashMap;
use spirv::Op;
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

pub struct Value {
    /// A function has the type of its result.
    pub ty: Type,
    pub kind: Kind,
}

pub enum Kind {
    /// The bits of a scalar, or a null pointer.
    Literal(u64),
    /// Any other constant, as the instruction that computes it.
    Constant(Box<Instruction>),
    /// A variable outside any function. It has the type of a pointer to its contents.
    Variable {
        initializer: Option<Id>,
    },
    Function,
    /// A parameter or a result in the given function.
    Local(Id),
    /// A block of the given function.
    Label(Id),
    Unsupported(Op),
}

#[derive(Default)]
pub struct Function {
    pub parameters: Vec<Id>,
    /// An imported function has none.
    pub blocks: Vec<Block>,
    /// The first thing in it that cannot be translated.
    pub unsupported: Option<String>,
}

pub struct Block {
    pub label: Id,
    /// The last one leaves the block.
    pub instructions: Vec<Instruction>,
    /// What the module asks for the loop that starts here.
    pub unrolling: Option<Unrolling>,
}

#[derive(Clone, Copy)]
pub enum Unrolling {
    Full,
    By(u32),
}

impl Function {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }
}

pub struct EntryPoint {
    pub name: String,
    pub function: Id,
}

/// A kernel's execution modes.
#[derive(Clone, Default)]
pub struct Modes {
    pub work_group_size: Option<[u32; 3]>,
    pub max_work_group_size: Option<[u32; 3]>,
    pub sub_group_size: Option<u32>,
    pub contraction_off: bool,
    pub unsupported: Option<String>,
}

#[derive(Default)]
pub struct Module {
    /// The size of the input.
    pub bytes: usize,
    pub types: FxHashMap<Id, Type>,
    pub members: FxHashMap<Id, Members>,
    pub values: FxHashMap<Id, Value>,
    pub functions: FxHashMap<Id, Function>,
    pub decorations: FxHashMap<Id, Decorations>,
    /// The variables, functions and computed constants, in the order of their definitions.
    pub globals: Vec<Id>,
    pub entry_points: Vec<EntryPoint>,
    pub modes: FxHashMap<Id, Modes>,
    pub specialization_constants: Vec<SpecializationConstant>,
}

impl Module {
    pub fn ty(&self, id: Id) -> Result<Type> {
        self.types.get(&id).copied().ok_or_else(|| invalid(format_args!("id {id} is no type")))
    }

    pub fn value(&self, id: Id) -> Result<&Value> {
        self.values.get(&id).ok_or_else(|| invalid(format_args!("id {id} is no value")))
    }

    pub fn type_of(&self, id: Id) -> Result<Type> {
        Ok(self.value(id)?.ty)
    }

    /// What the pointer `id` points to.
    pub fn pointee(&self, id: Id) -> Result<Type> {
        self.ty(self.type_of(id)?.pointer()?.1)
    }

    pub fn literal(&self, id: Id) -> Option<u64> {
        match self.values.get(&id)?.kind {
            Kind::Literal(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn decorations(&self, id: Id) -> &Decorations {
        self.decorations.get(&id).unwrap_or(&decorations::NONE)
    }

    /// The variables and functions that have linkage.
    pub fn symbols(&self) -> impl Iterator<Item = (Id, &str, Linkage)> {
        self.globals.iter().filter_map(|&id| {
            let (name, linkage) = self.decorations(id).linkage.as_ref()?;
            Some((id, name.as_str(), *linkage))
        })
    }

    /// How many steps or bytes of output a translation may take. Constants that share their parts
    /// can describe far more data than a module holds.
    pub fn budget(&self) -> usize {
        (1 << 20) + 64 * self.bytes
    }
}
