//! The instructions that can be translated inside a function, and the forms of their operands.

use crate::ir::Class;
use spirv::Op::{self, *};

/// What follows an instruction's type and result.
#[derive(Clone, Copy)]
pub enum Form {
    Values,
    /// So many values, and then literals.
    Leading(usize),
    /// A scope, a group operation, and values.
    Collective,
    /// A storage class, and perhaps an initializer.
    Allocation,
    /// A selector, a label, and pairs of a number and a label.
    Cases,
}

/// Whether an instruction changes no result, so that it can be dropped.
#[rustfmt::skip]
pub fn is_hint(op: Op) -> bool {
    op.is_debug() || matches!(op,
        Nop | Line | NoLine | ModuleProcessed | SelectionMerge
        | LifetimeStart | LifetimeStop | SubgroupBlockPrefetchINTEL
        | AliasDomainDeclINTEL | AliasScopeDeclINTEL | AliasScopeListDeclINTEL
        // The work-items meet at the wait that follows.
        | ControlBarrierArriveINTEL)
}

#[rustfmt::skip]
pub fn has_result(op: Op, class: Class) -> bool {
    !matches!(class, Class::Terminator | Class::Barrier) && !matches!(op,
        Store | CopyMemory | CopyMemorySized | AtomicStore | AtomicFlagClear
        | SubgroupBlockWriteINTEL | AssumeTrueKHR)
}

#[rustfmt::skip]
pub fn describe(op: Op) -> Option<(Class, Form)> {
    use Form::*;
    Some(match op {
        AssumeTrueKHR |
        SNegate | IAdd | ISub | IMul | UDiv | SDiv | UMod | SRem | SMod | ShiftRightLogical
        | ShiftRightArithmetic | ShiftLeftLogical | BitwiseOr | BitwiseXor | BitwiseAnd | Not
        | BitFieldInsert | BitFieldSExtract | BitFieldUExtract | BitReverse | BitCount
        | IEqual | INotEqual | UGreaterThan | SGreaterThan | UGreaterThanEqual | SGreaterThanEqual
        | ULessThan | SLessThan | ULessThanEqual | SLessThanEqual
        | LogicalEqual | LogicalNotEqual | LogicalOr | LogicalAnd | LogicalNot | Any | All
        | IAddCarry | ISubBorrow | UMulExtended | SMulExtended => (Class::Integer, Values),

        FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod | FmaKHR | VectorTimesScalar | Dot
        | IsNan | IsInf | IsFinite | IsNormal | SignBitSet | LessOrGreater | Ordered | Unordered
        | FOrdEqual | FUnordEqual | FOrdNotEqual | FUnordNotEqual | FOrdLessThan | FUnordLessThan
        | FOrdGreaterThan | FUnordGreaterThan | FOrdLessThanEqual | FUnordLessThanEqual
        | FOrdGreaterThanEqual | FUnordGreaterThanEqual => (Class::Float, Values),

        ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert | SConvert | FConvert
        | SatConvertSToU | SatConvertUToS | ConvertFToBF16INTEL | ConvertBF16ToFINTEL
        | Bitcast => (Class::Conversion, Values),

        Undef | ConstantNull | CopyObject | CopyLogical | ExpectKHR | ArithmeticFenceEXT | Select
        | CompositeConstruct | VectorExtractDynamic | VectorInsertDynamic => (Class::Composite, Values),
        CompositeExtract => (Class::Composite, Leading(1)),
        CompositeInsert | VectorShuffle => (Class::Composite, Leading(2)),

        AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain
        | ConvertPtrToU | ConvertUToPtr | PtrCastToGeneric | GenericCastToPtr
        | PtrCastToCrossWorkgroupALTERA | CrossWorkgroupCastToPtrALTERA | GenericPtrMemSemantics
        | PtrEqual | PtrNotEqual | PtrDiff | SizeOf => (Class::Pointer, Values),
        GenericCastToPtrExplicit => (Class::Pointer, Leading(1)),

        Variable => (Class::Memory, Allocation),
        Load => (Class::Memory, Leading(1)),
        Store | CopyMemory => (Class::Memory, Leading(2)),
        CopyMemorySized => (Class::Memory, Leading(3)),

        AtomicLoad | AtomicStore | AtomicExchange | AtomicCompareExchange
        | AtomicCompareExchangeWeak | AtomicIIncrement | AtomicIDecrement | AtomicIAdd | AtomicISub
        | AtomicSMin | AtomicUMin | AtomicSMax | AtomicUMax | AtomicAnd | AtomicOr | AtomicXor
        | AtomicFAddEXT | AtomicFMinEXT | AtomicFMaxEXT | AtomicFlagTestAndSet
        | AtomicFlagClear => (Class::Atomic, Values),

        ControlBarrier | ControlBarrierWaitINTEL | MemoryBarrier
        | GroupWaitEvents => (Class::Barrier, Values),

        GroupAll | GroupAny | GroupBroadcast | GroupAsyncCopy => (Class::Group, Values),
        GroupIAdd | GroupFAdd | GroupFMin | GroupUMin | GroupSMin | GroupFMax | GroupUMax | GroupSMax
        | GroupIMulKHR | GroupFMulKHR | GroupBitwiseAndKHR | GroupBitwiseOrKHR | GroupBitwiseXorKHR
        | GroupLogicalAndKHR | GroupLogicalOrKHR | GroupLogicalXorKHR => (Class::Group, Collective),

        SubgroupShuffleINTEL | SubgroupShuffleDownINTEL | SubgroupShuffleUpINTEL
        | SubgroupShuffleXorINTEL | SubgroupBlockReadINTEL | SubgroupBlockWriteINTEL
        | GroupNonUniformShuffle | GroupNonUniformShuffleXor | GroupNonUniformShuffleUp
        | GroupNonUniformShuffleDown | GroupNonUniformBroadcast
        | GroupNonUniformRotateKHR => (Class::Shuffle, Values),

        GroupNonUniformElect | GroupNonUniformAll | GroupNonUniformAny | GroupNonUniformAllEqual
        | GroupNonUniformBroadcastFirst | GroupNonUniformBallot | GroupNonUniformInverseBallot
        | GroupNonUniformBallotBitExtract | GroupNonUniformBallotFindLSB
        | GroupNonUniformBallotFindMSB => (Class::NonUniform, Values),
        GroupNonUniformBallotBitCount | GroupNonUniformIAdd | GroupNonUniformFAdd
        | GroupNonUniformIMul | GroupNonUniformFMul | GroupNonUniformSMin | GroupNonUniformUMin
        | GroupNonUniformFMin | GroupNonUniformSMax | GroupNonUniformUMax | GroupNonUniformFMax
        | GroupNonUniformBitwiseAnd | GroupNonUniformBitwiseOr | GroupNonUniformBitwiseXor
        | GroupNonUniformLogicalAnd | GroupNonUniformLogicalOr
        | GroupNonUniformLogicalXor => (Class::NonUniform, Collective),

        ExtInst => (Class::Extended, Values),
        FunctionCall => (Class::Call, Values),
        Phi => (Class::Phi, Values),
        Branch | Return | ReturnValue | Unreachable => (Class::Terminator, Values),
        BranchConditional => (Class::Terminator, Leading(3)),
        Switch => (Class::Terminator, Cases),
        _ => return None,
    })
}
