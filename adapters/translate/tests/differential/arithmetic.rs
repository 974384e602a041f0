//! Instructions on numbers and vectors whose results are exactly defined.

use crate::generator::{BOOL, Generator, NUMBERS, Scalar, Type, U32};
use spirv::Op::{self, *};
use spirv::{Decoration, OpenclStd100Op as Function};

const INTEGERS: &[Scalar] = NUMBERS.split_at(4).0;
const FLOATS: &[Scalar] = NUMBERS.split_at(4).1;

impl Generator {
    pub fn arithmetic(&mut self) {
        match self.rng.u32(..13) {
            ..4 => self.integer(),
            4..7 => self.float(),
            7..10 => self.conversion(),
            10 => self.logic(),
            _ => self.vector(),
        }
    }

    pub fn observe_function(&mut self, function: Function, ty: Type, operands: &[u32]) {
        let id = self.ty(ty);
        let value = self.code.extended(function, id, operands);
        self.observe(function, ty, value);
    }

    #[rustfmt::skip]
    fn integer(&mut self) {
        use Function::*;
        let ty = self.some_type(INTEGERS);
        let [a, mut b, c] = [(); 3].map(|()| self.value(ty));
        match self.rng.u32(..9) {
            0 => {
                let op = self.pick(&[IAdd, ISub, IMul, IMul, BitwiseAnd, BitwiseOr, BitwiseXor]);
                self.observe_op(op, ty, &[a, b]);
            }
            1 => {
                // Neither 0 nor -1.
                b = self.with_constant(BitwiseOr, ty, b, 2);
                b = self.with_constant(BitwiseAnd, ty, b, !4);
                let op = self.pick(&[UDiv, SDiv, UMod, SRem, SMod]);
                self.observe_op(op, ty, &[a, b]);
            }
            2 => {
                b = self.with_constant(BitwiseAnd, ty, b, u64::from(ty.bits() - 1));
                let op = self.pick(&[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic]);
                self.observe_op(op, ty, &[a, b]);
            }
            3 | 4 => {
                let op = self.pick(&[IEqual, INotEqual, ULessThan, SLessThan, UGreaterThan,
                    SGreaterThan, ULessThanEqual, SLessThanEqual, UGreaterThanEqual, SGreaterThanEqual]);
                self.observe_op(op, ty.of(Scalar::Bool), &[a, b]);
            }
            5 => {
                let op = self.pick(&[SNegate, Not, BitCount]);
                self.observe_op(op, ty, &[a]);
            }
            _ => {
                let (function, count) = self.pick(&[(s_abs, 1), (clz, 1), (ctz, 1), (popcount, 1),
                    (s_max, 2), (u_max, 2), (s_min, 2), (u_min, 2), (s_add_sat, 2), (u_add_sat, 2),
                    (s_sub_sat, 2), (u_sub_sat, 2), (s_hadd, 2), (u_rhadd, 2), (s_mul_hi, 2),
                    (u_mul_hi, 2), (s_abs_diff, 2), (u_abs_diff, 2), (rotate, 2), (u_mad_hi, 3),
                    (bitselect, 3), (select, 3)]);
                self.observe_function(function, ty, &[a, b, c][..count]);
            }
        }
    }

    #[rustfmt::skip]
    fn float(&mut self) {
        use Function::*;
        let ty = self.some_type(FLOATS);
        let [a, b, c] = [(); 3].map(|()| self.value(ty));
        match self.rng.u32(..9) {
            0 | 1 => {
                let op = self.pick(&[FAdd, FSub, FMul, FDiv]);
                self.observe_op(op, ty, &[a, b]);
            }
            2 => {
                let product = self.op(FMul, ty, &[a, b]);
                let negated = self.op(FNegate, ty, &[c]);
                let sum = self.op(FAdd, ty, &[product, negated]);
                self.observe("a sum that must not be fused", ty, sum);
            }
            3 | 4 => {
                let op = self.pick(&[FOrdEqual, FUnordEqual, FOrdNotEqual, FUnordNotEqual,
                    FOrdLessThan, FUnordLessThan, FOrdGreaterThan, FUnordGreaterThan,
                    FOrdLessThanEqual, FUnordLessThanEqual, FOrdGreaterThanEqual,
                    FUnordGreaterThanEqual, Ordered, Unordered]);
                self.observe_op(op, ty.of(Scalar::Bool), &[a, b]);
            }
            5 => {
                let op = self.pick(&[IsNan, IsInf, IsFinite, IsNormal, SignBitSet]);
                self.observe_op(op, ty.of(Scalar::Bool), &[a]);
            }
            6 => {
                let (function, second) = self.pick(&[(frexp, ty.of(U32.0)), (modf, ty)]);
                let pointer = self.private_variable(second);
                self.observe_function(function, ty, &[a, pointer]);
                self.observe_op(Load, second, &[pointer]);
            }
            _ => {
                let (function, count) = self.pick(&[(fabs, 1), (floor, 1), (ceil, 1), (trunc, 1),
                    (rint, 1), (round, 1), (logb, 1), (copysign, 2), (fmod, 2), (nextafter, 2),
                    (nextafter, 2), (fdim, 2), (fma, 3), (fma, 3)]);
                self.observe_function(function, ty, &[a, b, c][..count]);
            }
        }
    }

    fn conversion(&mut self) {
        let from = self.some_type(&NUMBERS);
        let (to, mut value) = (from.of(self.pick(&NUMBERS)), self.value(from));
        let mut op = match (from.is_float(), to.is_float()) {
            _ if from == to => return,
            (false, false) => self.pick(&[UConvert, SConvert, SatConvertSToU, SatConvertUToS]),
            (false, true) => self.pick(&[ConvertUToF, ConvertSToF]),
            (true, false) => self.pick(&[ConvertFToU, ConvertFToS]),
            (true, true) => FConvert,
        };
        if from.bits() == to.bits() && self.rng.bool() {
            op = Bitcast;
        }
        let saturates =
            matches!(op, UConvert | SConvert | ConvertFToU | ConvertFToS) && self.rng.bool();
        if matches!(op, ConvertFToU | ConvertFToS) && !saturates {
            value = self.small_float(from, op == ConvertFToS);
        } else if saturates && from.is_float() {
            // A NaN must become 0, which Intel's driver does not always do with SPIR-V.
            let (is_nan, zero) =
                (self.op(IsNan, from.of(Scalar::Bool), &[value]), self.constant(from, 0));
            value = self.op(Select, from, &[is_nan, zero, value]);
        }
        let result = self.op(op, to, &[value]);
        let rounding = (op != Bitcast && (from.is_float() || to.is_float()) && self.rng.bool())
            .then(|| self.rng.u32(..4));
        if let Some(mode) = rounding {
            self.code.decorate(result, Decoration::FPRoundingMode, &[mode]);
        }
        if saturates {
            self.code.decorate(result, Decoration::SaturatedConversion, &[]);
        }
        self.observe((op, from, rounding, saturates), to, result);
    }

    /// A multiple of 1/4 that fits any integer.
    pub fn small_float(&mut self, ty: Type, signed: bool) -> u32 {
        let byte = self.load(ty.of(Scalar::Int(8)));
        let whole = self.op(if signed { ConvertSToF } else { ConvertUToF }, ty, &[byte]);
        let quarter =
            [0x3400, 0.25f32.to_bits().into(), 0.25f64.to_bits()][ty.bits() as usize / 32];
        self.with_constant(FMul, ty, whole, quarter)
    }

    fn logic(&mut self) {
        let ty = self.some_type(&[Scalar::Bool]);
        let [a, b] = [(); 2].map(|()| self.value(ty));
        match self.pick(&[
            LogicalAnd,
            LogicalOr,
            LogicalEqual,
            LogicalNotEqual,
            LogicalNot,
            Select,
            Select,
            Any,
            All,
        ]) {
            op @ (Any | All) if ty.1 > 1 => self.observe_op(op, BOOL, &[a]),
            LogicalNot | Any | All => self.observe_op(LogicalNot, ty, &[a]),
            Select => {
                let chosen = ty.of(self.pick(&NUMBERS));
                let [yes, no] = [(); 2].map(|()| self.value(chosen));
                self.observe_op(Select, chosen, &[a, yes, no]);
            }
            op => self.observe_op(op, ty, &[a, b]),
        }
    }

    fn vector(&mut self) {
        let ty = Type(self.pick(&NUMBERS), self.pick(&[2, 3, 4, 8, 16]));
        let scalar = Type(ty.0, 1);
        let (a, b, part, lane) =
            (self.value(ty), self.value(ty), self.value(scalar), self.rng.u32(..ty.1));
        let index = self.value(U32);
        let index = self.with_constant(UMod, U32, index, ty.1.into());
        let op: Op = self.pick(&[
            VectorShuffle,
            CompositeInsert,
            VectorExtractDynamic,
            VectorInsertDynamic,
            Bitcast,
        ]);
        match op {
            VectorShuffle => {
                let lanes = [(); 3].map(|()| self.rng.u32(..2 * ty.1));
                self.observe_op(op, Type(ty.0, 3), &[&[a, b], &lanes[..]].concat());
            }
            CompositeInsert => self.observe_op(op, ty, &[part, a, lane]),
            VectorInsertDynamic => self.observe_op(op, ty, &[a, part, index]),
            Bitcast if ty.1 != 3 && ty.bits() < 64 => {
                self.observe_op(op, Type(Scalar::Int(ty.bits() * 2), ty.1 / 2), &[a]);
            }
            _ => self.observe_op(VectorExtractDynamic, scalar, &[a, index]),
        }
    }
}
