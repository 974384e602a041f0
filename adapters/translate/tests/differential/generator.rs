//! Generates a kernel with no undefined behaviour, which writes each value that it computes to a
//! row of its output. The files beside this one add the families of instructions.

use crate::assemble::Assembler;
use fastrand::Rng;
use spirv::{BuiltIn, ExecutionMode, MemoryAccess, Op, StorageClass};

/// The last sub-group of a work-group is not full, for each of the sizes.
pub const LOCAL_SIZE: usize = 76;
pub const GLOBAL_SIZE: usize = 2 * LOCAL_SIZE;
/// The input has so many bytes for each scalar type.
const REGION: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Bool,
    Int(u32),
    Float(u32),
}

pub const NUMBERS: [Scalar; 7] = {
    use Scalar::*;
    [Int(8), Int(16), Int(32), Int(64), Float(16), Float(32), Float(64)]
};

/// A scalar and its lanes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Type(pub Scalar, pub u32);

pub const BOOL: Type = Type(Scalar::Bool, 1);
pub const U32: Type = Type(Scalar::Int(32), 1);
pub const U64: Type = Type(Scalar::Int(64), 1);

impl Type {
    pub fn bits(self) -> u32 {
        match self.0 {
            Scalar::Bool => 1,
            Scalar::Int(bits) | Scalar::Float(bits) => bits,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self.0, Scalar::Float(_))
    }

    pub fn of(self, scalar: Scalar) -> Self {
        Self(scalar, self.1)
    }
}

/// Bits that are often at the edges of their type.
fn sample(rng: &mut Rng, scalar: Scalar) -> u64 {
    let bits = Type(scalar, 1).bits();
    let (sign, random) = (1u64 << (bits - 1), rng.u64(..));
    let Scalar::Float(_) = scalar else {
        let edges = [0, 1, u64::MAX, sign, sign - 1, random % 9, (random % 9).wrapping_neg()];
        return edges.get(rng.usize(..12)).copied().unwrap_or(random);
    };
    let fraction = [10, 23, 52][bits as usize / 32];
    let infinity = (sign - 1) >> fraction << fraction;
    let one = infinity >> 1 & infinity;
    let near_one = one - (2 << fraction) + random % (12 << fraction);
    let short = near_one >> (fraction - 4) << (fraction - 4);
    let edges = [
        0,
        1,
        one,
        infinity,
        infinity - 1,
        infinity | (sign - 1),
        random & (sign - 1),
        short,
        short,
    ];
    edges.get(rng.usize(..16)).copied().unwrap_or(near_one) | rng.u64(..) & sign
}

pub struct Case {
    pub module: Vec<u8>,
    pub input: Vec<u8>,
    /// What each row of the output shows. A row has 8 bytes for each work-item.
    pub rows: Vec<String>,
    /// The kernel's last argument, a structure.
    pub by_value: Vec<u8>,
}

pub struct Generator {
    pub rng: Rng,
    pub code: Assembler,
    /// The values that the current block may use.
    pub pool: Vec<(Type, u32)>,
    pub rows: Vec<String>,
    pub global_id: u32,
    pub input: u32,
    output: u32,
}

pub fn generate(seed: u64, sub_group_size: Option<u32>, body: impl FnOnce(&mut Generator)) -> Case {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        code: Assembler::default(),
        pool: Vec::new(),
        rows: Vec::new(),
        global_id: 0,
        input: 0,
        output: 0,
    };
    let it = &mut generator;
    let (shape, word) = (it.flat_shape(), it.ty(U64));
    let global = it.code.pointer(StorageClass::CrossWorkgroup, word);
    let private = it.code.pointer(StorageClass::Function, shape.id);
    let (kernel, [input, output, structure]) =
        it.code.kernel("generated", [global, global, private]);
    it.by_value(structure);
    it.code.mode(kernel, ExecutionMode::ContractionOff, &[]);
    if let Some(size) = sub_group_size {
        it.code.mode(kernel, ExecutionMode::SubgroupSize, &[size]);
    }
    (it.input, it.output, it.global_id) =
        (input, output, it.first_dimension(BuiltIn::GlobalInvocationId));
    let by_value = it.observe_argument(structure, &shape);
    body(it);
    let mut input = Vec::new();
    for scalar in NUMBERS {
        let size = Type(scalar, 1).bits() as usize / 8;
        (0..REGION / size)
            .for_each(|_| input.extend(&sample(&mut it.rng, scalar).to_le_bytes()[..size]));
    }
    Case { module: generator.code.finish(), input, rows: generator.rows, by_value }
}

impl Generator {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn some_type(&mut self, scalars: &[Scalar]) -> Type {
        Type(self.pick(scalars), self.pick(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3, 3, 4, 8]))
    }

    pub fn ty(&mut self, Type(scalar, lanes): Type) -> u32 {
        let id = match scalar {
            Scalar::Bool => self.code.ty(Op::TypeBool, &[]),
            Scalar::Int(bits) => self.code.int(bits),
            Scalar::Float(bits) => self.code.ty(Op::TypeFloat, &[bits]),
        };
        if lanes == 1 { id } else { self.code.ty(Op::TypeVector, &[id, lanes]) }
    }

    pub fn op(&mut self, op: Op, ty: Type, operands: &[u32]) -> u32 {
        let ty = self.ty(ty);
        self.code.op(op, ty, operands)
    }

    /// The same bits in each lane.
    pub fn constant(&mut self, ty: Type, bits: u64) -> u32 {
        let (scalar, whole) = (self.ty(Type(ty.0, 1)), self.ty(ty));
        let lane = self.code.bits(scalar, ty.bits(), bits);
        let lanes = vec![lane; ty.1 as usize];
        if ty.1 == 1 { lane } else { self.code.constant(Op::ConstantComposite, whole, &lanes) }
    }

    pub fn with_constant(&mut self, op: Op, ty: Type, value: u32, bits: u64) -> u32 {
        let constant = self.constant(ty, bits);
        self.op(op, ty, &[value, constant])
    }

    pub fn built_in(&mut self, built_in: BuiltIn, ty: Type) -> u32 {
        let id = self.ty(ty);
        let variable = self.code.built_in(built_in, id);
        self.op(Op::Load, ty, &[variable])
    }

    pub fn first_dimension(&mut self, built_in: BuiltIn) -> u32 {
        let all = self.built_in(built_in, Type(U64.0, 3));
        self.op(Op::CompositeExtract, U64, &[all, 0])
    }

    /// An earlier result, a constant, or something new from the input.
    pub fn value(&mut self, ty: Type) -> u32 {
        let earlier: Vec<_> = self.pool.iter().filter(|it| it.0 == ty).map(|it| it.1).collect();
        match self.rng.u32(..10) {
            ..4 if !earlier.is_empty() => self.pick(&earlier),
            _ if ty.0 == Scalar::Bool => {
                let [a, b] = [(); 2].map(|()| self.load(ty.of(Scalar::Int(8))));
                self.op(Op::SLessThan, ty, &[a, b])
            }
            4 => {
                let bits = sample(&mut self.rng, ty.0);
                self.constant(ty, bits)
            }
            _ => self.load(ty),
        }
    }

    /// Reads the input with the alignment of one lane.
    pub fn load(&mut self, ty: Type) -> u32 {
        let size = ty.bits() as usize / 8;
        let region = NUMBERS.iter().position(|it| *it == ty.0).unwrap() * REGION / size;
        let start = region + self.rng.usize(..REGION / 8 - GLOBAL_SIZE - 16);
        let index = self.with_constant(Op::IAdd, U64, self.global_id, start as u64);
        let [lane, whole] =
            [Type(ty.0, 1), ty].map(|ty| self.pointer(StorageClass::CrossWorkgroup, ty));
        let lanes = self.code.op(Op::Bitcast, lane, &[self.input]);
        let first = self.code.op(Op::InBoundsPtrAccessChain, lane, &[lanes, index]);
        let pointer = self.code.op(Op::Bitcast, whole, &[first]);
        self.op(Op::Load, ty, &[pointer, MemoryAccess::ALIGNED.bits(), size as u32])
    }

    pub fn pointer(&mut self, class: StorageClass, ty: Type) -> u32 {
        let pointee = self.ty(ty);
        self.code.pointer(class, pointee)
    }

    /// Starts a row, and gives a pointer to a `ty` in its cell `column`.
    pub fn cell(&mut self, what: String, ty: Type, column: u32) -> u32 {
        let index =
            self.with_constant(Op::IAdd, U64, column, (self.rows.len() * GLOBAL_SIZE) as u64);
        self.rows.push(what);
        let [word, typed] = [U64, ty].map(|ty| self.pointer(StorageClass::CrossWorkgroup, ty));
        let cell = self.code.op(Op::PtrAccessChain, word, &[self.output, index]);
        self.code.op(Op::Bitcast, typed, &[cell])
    }

    /// Writes a result to the output, and offers it to later instructions.
    pub fn observe(&mut self, what: impl std::fmt::Debug, ty: Type, mut value: u32) {
        if ty.is_float() {
            // The bits of a NaN are the device's choice.
            let is_nan = self.op(Op::IsNan, ty.of(Scalar::Bool), &[value]);
            let nan = self.constant(ty, u64::MAX >> (65 - ty.bits()));
            value = self.op(Op::Select, ty, &[is_nan, nan, value]);
        }
        self.pool.push((ty, value));
        for lane in 0..ty.1 {
            let mut scalar = Type(ty.0, 1);
            let mut part = if ty.1 == 1 {
                value
            } else {
                self.op(Op::CompositeExtract, scalar, &[value, lane])
            };
            if scalar == BOOL {
                let [yes, no] = [2, 1].map(|bits| self.constant(U32, bits));
                (scalar, part) = (U32, self.op(Op::Select, U32, &[part, yes, no]));
            }
            let cell = self.cell(
                format!("{what:?} of {ty:?}, lane {lane} of %{value}"),
                scalar,
                self.global_id,
            );
            self.code.emit(Op::Store, &[cell, part]);
        }
    }

    pub fn observe_op(&mut self, op: Op, ty: Type, operands: &[u32]) {
        let value = self.op(op, ty, operands);
        self.observe(op, ty, value);
    }
}
