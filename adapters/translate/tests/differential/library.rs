//! Each function of `OpenCL.std`, and each rare instruction, that the random kernels leave out.

use crate::generator::{Generator, LOCAL_SIZE, Scalar, Type, U32, U64};
use spirv::Op::*;
use spirv::OpenclStd100Op::{self as Function, *};
use spirv::{BuiltIn, GroupOperation, Scope, StorageClass};

impl Generator {
    /// Their last bits are the driver's choice, but one driver makes the same choice twice.
    #[rustfmt::skip]
    pub fn inexact_functions(&mut self) {
        let ty = Type(Scalar::Float(self.pick(&[32, 64])), 1);
        let (a, b, c, whole) = (self.load(ty), self.load(ty), self.load(ty), self.load(U32));
        let small = self.with_constant(SRem, U32, whole, 9);
        for function in (acos as u32..=trunc as u32).chain([degrees as u32, radians as u32, sign as u32]) {
            let function = Function::from_u32(function).unwrap();
            let output = match function {
                fract | modf | sincos => Some(ty),
                frexp | lgamma_r | remquo => Some(U32),
                _ => None,
            };
            let pointer = output.map(|ty| self.private_variable(ty));
            let mut operands = match function {
                // Either zero may be the greater, and a product may or may not be rounded.
                fmax | fmin | maxmag | minmag | mad | nan => continue,
                fma => vec![a, b, c],
                ldexp | pown | rootn => vec![a, small],
                atan2 | atan2pi | copysign | fdim | fmod | hypot | nextafter | pow | powr | remainder
                | remquo => vec![a, b],
                _ => vec![a],
            };
            operands.extend(pointer);
            self.observe_function(function, if function == ilogb { U32 } else { ty }, &operands);
            if let Some((ty, pointer)) = output.zip(pointer) {
                self.observe_op(Load, ty, &[pointer]);
            }
        }
        let vector = Type(ty.0, 3);
        let [u, v] = [(); 2].map(|()| self.small_float(vector, true));
        self.observe_op(Dot, ty, &[u, v]);
        self.observe_function(cross, vector, &[u, v]);
        self.observe_function(distance, ty, &[u, v]);
        self.observe_function(normalize, vector, &[u]);
    }

    pub fn rare_instructions(&mut self) {
        let bits = self.pick(&[8, 16, 32]);
        let (ty, wide) = (Type(Scalar::Int(bits), 1), Type(Scalar::Int(bits * 2), 1));
        let [a, b, c] = [(); 3].map(|()| self.load(ty));
        self.observe_function(s_upsample, wide, &[a, b]);
        self.observe_function(u_mad_sat, ty, &[a, b, c]);
        self.observe_op(BitReverse, ty, &[a]);
        let (vector, mask) = (Type(ty.0, 4), Type(ty.0, 2));
        let operands = [vector, vector, mask].map(|ty| self.load(ty));
        self.observe_function(shuffle2, mask, &operands);
        self.halves_in_memory();
        self.blocks_and_copies();
    }

    fn halves_in_memory(&mut self) {
        let (void, half) = (self.code.ty(TypeVoid, &[]), Type(Scalar::Float(16), 1));
        let (floats, zero) = (Type(Scalar::Float(32), 3), self.constant(U64, 0));
        for mode in 0..4 {
            let (exact, cell) =
                (self.small_float(floats, true), self.cell("halves".into(), half, self.global_id));
            let value = self.with_constant(FMul, floats, exact, 1.37f32.to_bits().into());
            self.code.extended(vstore_halfn_r, void, &[value, zero, cell, mode]);
            self.observe_function(vloada_halfn, floats, &[zero, cell, 3]);
            let (one, cell) =
                (self.constant(U64, 1), self.pointer_as(cell, Type(Scalar::Int(8), 1)));
            self.observe_function(vloadn, Type(Scalar::Int(8), 3), &[one, cell, 3]);
        }
    }

    fn pointer_as(&mut self, pointer: u32, ty: Type) -> u32 {
        let ty = self.pointer(StorageClass::CrossWorkgroup, ty);
        self.code.op(Bitcast, ty, &[pointer])
    }

    fn blocks_and_copies(&mut self) {
        let [group, sub_group] = [Scope::Workgroup, Scope::Subgroup].map(|it| self.scope(it));
        let (value, zero) = (self.load(U64), self.constant(U64, 0));
        for operation in [GroupOperation::Reduce, GroupOperation::ExclusiveScan] {
            let odd = self.with_constant(BitwiseOr, U64, value, 1);
            self.observe_op(GroupIMulKHR, U64, &[group, operation as u32, odd]);
            self.observe_op(GroupBitwiseXorKHR, U64, &[sub_group, operation as u32, value]);
        }
        let four = self.constant(U32, 4);
        let operands = [sub_group, GroupOperation::ClusteredReduce as u32, value, four];
        self.observe_op(GroupNonUniformIAdd, U64, &operands);

        let words = self.pointer_as(self.input, U32);
        self.observe_op(SubgroupBlockReadINTEL, Type(U32.0, 2), &[words]);

        let (word, event) = (self.ty(U64), self.code.ty(TypeEvent, &[]));
        let array = self.code.array(word, LOCAL_SIZE as u64);
        let shared = self.code.variable(StorageClass::Workgroup, array, &[]);
        let (local, own) = (
            self.pointer(StorageClass::Workgroup, U64),
            self.first_dimension(BuiltIn::LocalInvocationId),
        );
        let [start, slot] =
            [zero, own].map(|it| self.code.op(InBoundsPtrAccessChain, local, &[shared, zero, it]));
        let [count, stride] = [LOCAL_SIZE as u64, 3].map(|it| self.constant(U64, it));
        let (none, one) = (self.code.constant(ConstantNull, event, &[]), self.constant(U32, 1));
        let copy =
            self.code.op(GroupAsyncCopy, event, &[group, start, self.input, count, stride, none]);
        let [private, generic] =
            [StorageClass::Function, StorageClass::Generic].map(|it| self.code.pointer(it, event));
        let list = self.code.op(Variable, private, &[StorageClass::Function as u32]);
        self.code.emit(Store, &[list, copy]);
        let list = self.code.op(PtrCastToGeneric, generic, &[list]);
        self.code.emit(GroupWaitEvents, &[group, one, list]);
        self.observe_op(Load, U64, &[slot]);
    }
}
