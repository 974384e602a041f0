//! Atomics and group operations, with results that do not depend on the order of work-items.

use crate::generator::{BOOL, Generator, LOCAL_SIZE, NUMBERS, Scalar, Type, U32, U64};
use spirv::Op::*;
use spirv::{BuiltIn, GroupOperation, MemorySemantics, Scope, StorageClass};

const WORDS: [Scalar; 4] = [Scalar::Int(32), Scalar::Int(64), Scalar::Float(32), Scalar::Float(64)];

impl Generator {
    /// Floats are small, so that their sums are exact.
    fn addend(&mut self, ty: Type) -> u32 {
        if ty.is_float() { self.small_float(ty, true) } else { self.value(ty) }
    }

    pub fn scope(&mut self, scope: Scope) -> u32 {
        self.constant(U32, scope as u64)
    }

    fn barrier(&mut self) {
        let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let (scope, semantics) =
            (self.scope(Scope::Workgroup), self.constant(U32, semantics.bits().into()));
        self.code.emit(ControlBarrier, &[scope, scope, semantics]);
    }

    #[rustfmt::skip]
    pub fn atomic(&mut self) {
        let ty = Type(self.pick(&WORDS), 1);
        let op = match ty.is_float() {
            true => self.pick(&[AtomicFAddEXT, AtomicFMinEXT, AtomicFMaxEXT, AtomicExchange]),
            false => self.pick(&[AtomicIAdd, AtomicISub, AtomicSMin, AtomicUMin, AtomicSMax, AtomicUMax,
                AtomicAnd, AtomicOr, AtomicXor, AtomicIDecrement, AtomicExchange, AtomicCompareExchange]),
        };
        let order = self.pick(&[MemorySemantics::RELAXED, MemorySemantics::ACQUIRE_RELEASE]);
        let (order, relaxed) = (self.constant(U32, order.bits().into()), self.constant(U32, 0));
        let [first, value, other] = [(); 3].map(|()| self.addend(ty));
        let is_shared = !matches!(op, AtomicExchange | AtomicCompareExchange) && self.rng.bool();
        let scope = self.pick(&[Scope::Device, Scope::CrossDevice]);
        let scope = self.scope(if is_shared { Scope::Workgroup } else { scope });
        let mut cell = match is_shared {
            true => {
                let id = self.ty(ty);
                self.code.variable(StorageClass::Workgroup, id, &[])
            }
            false => self.cell(format!("the cell of {op:?} of {ty:?}"), ty, self.global_id),
        };
        if self.rng.bool() {
            let generic = self.pointer(StorageClass::Generic, ty);
            cell = self.code.op(PtrCastToGeneric, generic, &[cell]);
        }
        let start = if is_shared { self.constant(ty, 0) } else { first };
        self.code.emit(AtomicStore, &[cell, scope, relaxed, start]);
        self.barrier();
        let operands = match op {
            AtomicIDecrement => vec![],
            AtomicCompareExchange => vec![relaxed, value, self.pick(&[first, other])],
            _ => vec![value],
        };
        let old = self.op(op, ty, &[vec![cell, scope, order], operands].concat());
        self.barrier();
        let seen = if is_shared { self.op(AtomicLoad, ty, &[cell, scope, relaxed]) } else { old };
        self.observe((op, is_shared), ty, seen);
    }

    #[rustfmt::skip]
    pub fn collective(&mut self, group: Scope) {
        use GroupOperation::*;
        let ty = Type(self.pick(&WORDS), 1);
        let (scope, value) = (self.scope(group), self.addend(ty));
        match self.rng.u32(..6) {
            0 => {
                // True for nearly all, or for nearly none.
                let (byte, rare) = (self.load(Type(Scalar::Int(8), 1)), self.constant(Type(Scalar::Int(8), 1), 3));
                let (op, compare) = self.pick(&[(GroupAll, INotEqual), (GroupAny, IEqual)]);
                let vote = self.op(compare, BOOL, &[byte, rare]);
                self.observe_op(op, BOOL, &[scope, vote]);
            }
            1 => {
                let source = match group {
                    Scope::Workgroup => (U64, self.rng.u64(..LOCAL_SIZE as u64)),
                    _ => (U32, self.rng.u64(..4)),
                };
                let source = self.constant(source.0, source.1);
                self.observe_op(GroupBroadcast, ty, &[scope, value, source]);
            }
            _ => {
                let op = match ty.is_float() {
                    true => self.pick(&[GroupFAdd, GroupFMin, GroupFMax]),
                    false => self.pick(&[GroupIAdd, GroupIAdd, GroupUMin, GroupSMin, GroupUMax, GroupSMax]),
                };
                let operation = self.pick(&[Reduce, InclusiveScan, ExclusiveScan]);
                let result = self.op(op, ty, &[scope, operation as u32, value]);
                self.observe((op, group, operation), ty, result);
            }
        }
    }

    /// The last sub-group has at least 4 work-items, so the lanes that are read exist.
    pub fn shuffle(&mut self) {
        let ty = Type(self.pick(&NUMBERS), 1);
        let (scope, value, index) = (self.scope(Scope::Subgroup), self.value(ty), self.value(U32));
        let index = self.with_constant(BitwiseAnd, U32, index, 3);
        let votes = Type(U32.0, 4);
        match self.rng.u32(..8) {
            0 => self.observe_op(GroupNonUniformShuffle, ty, &[scope, value, index]),
            1 => self.observe_op(GroupNonUniformShuffleXor, ty, &[scope, value, index]),
            2 => {
                let op = self.pick(&[SubgroupShuffleINTEL, SubgroupShuffleXorINTEL]);
                self.observe_op(op, ty, &[value, index]);
            }
            3 | 4 => {
                let (op, other) = (
                    self.pick(&[SubgroupShuffleUpINTEL, SubgroupShuffleDownINTEL]),
                    self.value(ty),
                );
                let moved = self.op(op, ty, &[value, other, index]);
                let [size, full] = [BuiltIn::SubgroupSize, BuiltIn::SubgroupMaxSize]
                    .map(|it| self.built_in(it, U32));
                let is_full = self.op(IEqual, BOOL, &[size, full]);
                let defined = self.op(Select, ty, &[is_full, moved, value]);
                self.observe(op, ty, defined);
            }
            5 => {
                let vote = self.value(BOOL);
                self.observe_op(GroupNonUniformBallot, votes, &[scope, vote]);
            }
            _ => {
                use BuiltIn::*;
                let built_in =
                    self.pick(&[SubgroupId, NumSubgroups, SubgroupSize, SubgroupLocalInvocationId]);
                let value = self.built_in(built_in, U32);
                self.observe(built_in, U32, value);
            }
        }
    }

    /// An operation among the work-items that take a branch.
    #[rustfmt::skip]
    pub fn divergent(&mut self) {
        use GroupOperation::*;
        let ty = Type(self.pick(&WORDS[..2]), 1);
        let (scope, value, vote, taken) = (self.scope(Scope::Subgroup), self.value(ty), self.value(BOOL), self.value(BOOL));
        let operation = self.pick(&[Reduce, InclusiveScan, ExclusiveScan]) as u32;
        let ([then, join], visible) = ([(); 2].map(|()| self.code.id()), self.pool.len());
        self.code.emit(BranchConditional, &[taken, then, join]);
        self.code.label(then);
        match self.pick(&[GroupNonUniformElect, GroupNonUniformAll, GroupNonUniformAny,
            GroupNonUniformBroadcastFirst, GroupNonUniformBallotBitCount, GroupNonUniformIAdd,
            GroupNonUniformSMin, GroupNonUniformUMax, GroupNonUniformBitwiseXor]) {
            op @ GroupNonUniformElect => self.observe_op(op, BOOL, &[scope]),
            op @ (GroupNonUniformAll | GroupNonUniformAny) => self.observe_op(op, BOOL, &[scope, vote]),
            op @ GroupNonUniformBroadcastFirst => self.observe_op(op, ty, &[scope, value]),
            op @ GroupNonUniformBallotBitCount => {
                let votes = self.op(GroupNonUniformBallot, Type(U32.0, 4), &[scope, vote]);
                self.observe_op(op, U32, &[scope, operation, votes]);
            }
            op => self.observe_op(op, ty, &[scope, operation, value]),
        }
        self.pool.truncate(visible);
        self.code.emit(Branch, &[join]);
        self.code.label(join);
        self.barrier();
    }
}
