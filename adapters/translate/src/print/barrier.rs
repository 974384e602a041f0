//! Barriers and fences. A scope or an order that is not a constant counts as the strongest.

use super::function::Body;
use crate::Dialect;
use crate::error::{Result, mismatch, unsupported};
use crate::ir::{Id, Instruction};
use spirv::{MemorySemantics, Op, Scope};

/// Whose accesses an atomic or a fence is ordered with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemoryScope {
    WorkGroup,
    Device,
    System,
}

impl MemoryScope {
    pub fn opencl(self) -> &'static str {
        match self {
            Self::WorkGroup => "memory_scope_work_group",
            Self::Device => "memory_scope_device",
            Self::System => "memory_scope_all_svm_devices",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Group {
    WorkGroup,
    SubGroup,
}

impl Body<'_> {
    pub fn barrier(&self, instruction: &Instruction) -> Result<String> {
        match (instruction.op, &instruction.values[..]) {
            (Op::MemoryBarrier, &[scope, order]) => {
                Ok(self.fence(self.memory_scope(scope), self.ordering(order) != (false, false)))
            }
            // The copies have been made; the work-items only have to see each other's.
            (Op::GroupWaitEvents, &[group, _, _]) => Ok(self.meet(self.group(group)?).into()),
            (_, &[group, scope, order]) => {
                let scope = self.memory_scope(scope);
                let is_wider =
                    scope > MemoryScope::WorkGroup && self.ordering(order) != (false, false);
                let fence = self.fence(scope, is_wider);
                Ok([&fence, self.meet(self.group(group)?), &fence].concat())
            }
            _ => Err(mismatch()),
        }
    }

    /// A barrier, which also orders the group's accesses.
    pub fn meet(&self, group: Group) -> &'static str {
        self.needs.borrow_mut().barriers = true;
        if group == Group::SubGroup {
            self.use_sub_groups();
            return "rur_sub_group_barrier(w);";
        }
        "barrier(RUR_FENCES);"
    }

    pub fn group(&self, scope: Id) -> Result<Group> {
        match self.scope(scope) {
            Some(Scope::Workgroup) => Ok(Group::WorkGroup),
            Some(Scope::Subgroup) => Ok(Group::SubGroup),
            Some(other) => Err(unsupported(format_args!("the scope {other:?}"))),
            None => Err(unsupported("a scope that is not a constant")),
        }
    }

    fn scope(&self, id: Id) -> Option<Scope> {
        Scope::from_u32(self.module.literal(id)? as u32)
    }

    pub fn memory_scope(&self, id: Id) -> MemoryScope {
        match self.scope(id) {
            Some(Scope::Invocation | Scope::Subgroup | Scope::Workgroup) => MemoryScope::WorkGroup,
            Some(Scope::Device) => MemoryScope::Device,
            _ => MemoryScope::System,
        }
    }

    /// Whether an operation with these semantics needs a fence before it, and one after it.
    pub fn ordering(&self, semantics: Id) -> (bool, bool) {
        let bits = self.module.literal(semantics).map_or(u32::MAX, |bits| bits as u32);
        let semantics = MemorySemantics::from_bits_retain(bits);
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        (
            semantics.intersects(both | MemorySemantics::RELEASE),
            semantics.intersects(both | MemorySemantics::ACQUIRE),
        )
    }

    /// A sequentially consistent fence, if it is `wanted`.
    pub fn fence(&self, scope: MemoryScope, wanted: bool) -> String {
        match self.unit.target.dialect {
            _ if !wanted => String::new(),
            Dialect::Nvidia => {
                let level = ["cta", "gl", "sys"][scope as usize];
                format!(r#"__asm__ volatile("membar.{level};" : : : "memory");"#)
            }
            Dialect::SubGroups => {
                format!(
                    "atomic_work_item_fence(RUR_FENCES, memory_order_seq_cst, {});",
                    scope.opencl()
                )
            }
            Dialect::Plain => "__sync_synchronize();".into(),
        }
    }
}
