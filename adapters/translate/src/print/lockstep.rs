//! Kernels that take a sub-group's work-items to run in lockstep, as they do on Intel's GPUs.
//!
//! oneMKL's Cholesky factorization passes values between lanes through local memory with no
//! barrier. In a warp, a lane that skips a branch runs ahead into the next turn of the loop. So the
//! lanes of such a kernel meet at the start of each turn of its outermost loops. The kernel has no
//! other place to wait at, so every lane reaches such a meeting or ends. This is not full lockstep.

use super::function::Body;
use crate::Dialect;
use crate::ir::{Class, Function, Id, Instruction, Space, Type};
use crate::passes::outermost_loop_headers;
use rustc_hash::FxHashSet;
use spirv::Op;

impl Body<'_> {
    /// The blocks that start with a sub-group barrier which the module does not have. The
    /// function's built-in variables must have been printed.
    pub fn meeting_points(&self, function: &Function) -> FxHashSet<Id> {
        let modes = self.module.modes.get(&self.id);
        let applies = self.unit.target.dialect == Dialect::Nvidia
            && modes.is_some_and(|modes| modes.sub_group_size.is_some())
            && self.needs.borrow().sub_groups
            && function.instructions().any(|it| self.reads_local_memory(it))
            && !function.instructions().any(|it| self.may_wait(it));
        if applies { outermost_loop_headers(function) } else { FxHashSet::default() }
    }

    fn reads_local_memory(&self, instruction: &Instruction) -> bool {
        let pointer = instruction.value(0).and_then(|id| self.ty(id));
        instruction.op == Op::Load && matches!(pointer, Ok(Type::Pointer(Space::Local, _)))
    }

    /// An atomic may be part of a lock.
    fn may_wait(&self, instruction: &Instruction) -> bool {
        use Class::*;
        match instruction.class {
            Call => !instruction.value(0).is_ok_and(|callee| self.unit.is_check(callee)),
            class => matches!(class, Barrier | Group | Shuffle | NonUniform | Atomic),
        }
    }
}
