//! An instruction, with the operands that are ids apart from those that are numbers.

use super::Id;
use crate::error::{Result, mismatch};
use smallvec::SmallVec;
use spirv::{Op, OpenclStd100Op};
use std::fmt;

/// A family of instructions that one part of the printer translates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
    Conversion,
    Composite,
    Pointer,
    Memory,
    Atomic,
    Barrier,
    /// Every work-item of the group takes part.
    Group,
    /// Moves values between the work-items of a sub-group.
    Shuffle,
    /// The active work-items of a sub-group take part.
    NonUniform,
    /// A function of `OpenCL.std`, whose number is the first literal.
    Extended,
    Call,
    Phi,
    Terminator,
}

pub struct Instruction {
    pub op: Op,
    pub class: Class,
    pub result: Option<Id>,
    pub values: SmallVec<[Id; 4]>,
    /// A switch has two for each case: the low and the high word.
    pub literals: SmallVec<[u32; 4]>,
}

impl Instruction {
    pub fn result(&self) -> Result<Id> {
        self.result.ok_or_else(mismatch)
    }

    /// Its `N` values, if it has just so many.
    pub fn operands<const N: usize>(&self) -> Result<[Id; N]> {
        self.values[..].try_into().map_err(|_| mismatch())
    }

    pub fn value(&self, index: usize) -> Result<Id> {
        self.values.get(index).copied().ok_or_else(mismatch)
    }

    pub fn literal(&self, index: usize) -> Result<u32> {
        self.literals.get(index).copied().ok_or_else(mismatch)
    }

    pub fn extended(&self) -> Option<OpenclStd100Op> {
        let number = self.literals.first().filter(|_| self.class == Class::Extended)?;
        OpenclStd100Op::from_u32(*number)
    }

    pub fn is_access_chain(&self) -> bool {
        use Op::*;
        matches!(
            self.op,
            AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain
        )
    }

    /// Whether a pointer that it gives is its first operand under another type.
    pub fn is_pointer_cast(&self) -> bool {
        use Op::*;
        matches!(
            self.op,
            Bitcast
                | CopyObject
                | PtrCastToGeneric
                | GenericCastToPtr
                | PtrCastToCrossWorkgroupALTERA
                | CrossWorkgroupCastToPtrALTERA
        )
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Op{:?}", self.op)?;
        self.extended().map_or(Ok(()), |function| write!(formatter, " {function:?}"))
    }
}
