//! Structures and arrays, in values and in each address space; and accesses under two types.

use crate::generator::{BOOL, Generator, LOCAL_SIZE, NUMBERS, Scalar, Type, U32, U64};
use spirv::Op::*;
use spirv::{BuiltIn, Decoration, FunctionParameterAttribute, MemoryAccess, StorageClass};

/// Members of packed structures have no alignment.
const UNALIGNED: [u32; 2] = [MemoryAccess::ALIGNED.bits(), 1];

pub struct Shape {
    pub id: u32,
    /// Each number or vector in it, with the indices that lead there.
    leaves: Vec<(Type, Vec<u32>)>,
}

impl Generator {
    fn shape(&mut self, depth: u32) -> Shape {
        if depth == 0 {
            let ty = self.some_type(&NUMBERS);
            return Shape { id: self.ty(ty), leaves: vec![(ty, Vec::new())] };
        }
        if self.rng.u32(..3) == 0 {
            let element = self.shape(depth - 1);
            return nest(self.code.array(element.id, 2), [&element, &element]);
        }
        let members = [depth - 1, 0, 0].map(|depth| self.shape(depth));
        let id = self.code.declare(TypeStruct, &[], &members.each_ref().map(|it| it.id));
        if self.rng.u32(..3) == 0 {
            self.code.decorate(id, Decoration::CPacked, &[]);
        }
        nest(id, members.each_ref())
    }

    /// A structure of integers, whose size the host can tell.
    pub fn flat_shape(&mut self) -> Shape {
        let members = [(); 4].map(|()| {
            let ty = Type(self.pick(&NUMBERS[..4]), 1);
            Shape { id: self.ty(ty), leaves: vec![(ty, Vec::new())] }
        });
        nest(
            self.code.declare(TypeStruct, &[], &members.each_ref().map(|it| it.id)),
            members.each_ref(),
        )
    }

    pub fn by_value(&mut self, parameter: u32) {
        let attribute = FunctionParameterAttribute::ByVal as u32;
        self.code.decorate(parameter, Decoration::FuncParamAttr, &[attribute]);
    }

    /// Observes the members of a flat structure, and gives bytes for it.
    pub fn observe_argument(&mut self, pointer: u32, shape: &Shape) -> Vec<u8> {
        self.observe_leaves("an argument", pointer, StorageClass::Function, shape);
        let sizes = shape.leaves.iter().map(|(ty, _)| ty.bits() as usize / 8);
        let end = sizes.clone().fold(0usize, |end, size| end.next_multiple_of(size) + size);
        (0..end.next_multiple_of(sizes.max().unwrap())).map(|_| self.rng.u8(..)).collect()
    }

    pub fn private_variable(&mut self, ty: Type) -> u32 {
        let pointer = self.pointer(StorageClass::Function, ty);
        self.code.op(Variable, pointer, &[StorageClass::Function as u32])
    }

    fn leaf(&mut self, base: u32, class: StorageClass, (ty, path): &(Type, Vec<u32>)) -> u32 {
        let indices =
            [&[0], &path[..]].concat().into_iter().map(|it| self.constant(U32, it.into()));
        let operands: Vec<_> = [base].into_iter().chain(indices).collect();
        let pointer = self.pointer(class, *ty);
        self.code.op(InBoundsPtrAccessChain, pointer, &operands)
    }

    fn observe_leaves(&mut self, what: &str, base: u32, class: StorageClass, shape: &Shape) {
        for leaf in &shape.leaves {
            let pointer = self.leaf(base, class, leaf);
            let value = self.op(Load, leaf.0, &[&[pointer], &UNALIGNED[..]].concat());
            self.observe((what, class, &leaf.1), leaf.0, value);
        }
    }

    pub fn memory(&mut self) {
        self.punning();
        let shape = self.shape(2);
        let mut whole = self.code.constant(ConstantNull, shape.id, &[]);
        for (ty, path) in &shape.leaves[1..] {
            let part = self.value(*ty);
            whole = self.code.op(CompositeInsert, shape.id, &[&[part, whole], &path[..]].concat());
        }
        let private = self.code.pointer(StorageClass::Function, shape.id);
        let variable = self.code.op(Variable, private, &[StorageClass::Function as u32]);
        self.code.emit(Store, &[variable, whole]);
        self.observe_layout(variable, &shape);
        let returned = self.call_with_copy(variable, &shape);
        for (ty, path) in &shape.leaves[..2] {
            self.observe_op(CompositeExtract, *ty, &[&[returned], &path[..]].concat());
        }
        let array = self.code.array(shape.id, LOCAL_SIZE as u64);
        let shared = self.code.variable(StorageClass::Workgroup, array, &[]);
        let (zero, own) = (self.constant(U64, 0), self.first_dimension(BuiltIn::LocalInvocationId));
        let [local, generic] = [StorageClass::Workgroup, StorageClass::Generic]
            .map(|it| self.code.pointer(it, shape.id));
        let slot = self.code.op(InBoundsPtrAccessChain, local, &[shared, zero, own]);
        self.code.emit(CopyMemory, &[slot, variable]);
        let [slot, variable] =
            [slot, variable].map(|it| self.code.op(PtrCastToGeneric, generic, &[it]));
        let condition = self.value(BOOL);
        let either = self.code.op(Select, generic, &[condition, slot, variable]);
        self.observe_leaves("a copy", either, StorageClass::Generic, &shape);
    }

    /// The offset of the last member, and the size.
    fn observe_layout(&mut self, variable: u32, shape: &Shape) {
        let last = self.leaf(variable, StorageClass::Function, shape.leaves.last().unwrap());
        let (pointer, one) =
            (self.code.pointer(StorageClass::Function, shape.id), self.constant(U32, 1));
        let end = self.code.op(PtrAccessChain, pointer, &[variable, one]);
        let [start, last, end] = [variable, last, end].map(|it| self.op(ConvertPtrToU, U64, &[it]));
        self.observe_op(ISub, U64, &[last, start]);
        self.observe_op(ISub, U64, &[end, start]);
    }

    /// The callee changes its copy, and returns it.
    fn call_with_copy(&mut self, variable: u32, shape: &Shape) -> u32 {
        let (block, leaf) = (self.code.block, &shape.leaves[1]);
        let (pointer, part) =
            (self.code.pointer(StorageClass::Function, shape.id), self.ty(leaf.0));
        let (callee, [copy, value]) = self.code.function(shape.id, [pointer, part]);
        self.by_value(copy);
        self.code.first_block();
        let target = self.leaf(copy, StorageClass::Function, leaf);
        self.code.emit(Store, &[&[target, value], &UNALIGNED[..]].concat());
        let changed = self.code.op(Load, shape.id, &[copy]);
        self.code.emit(ReturnValue, &[changed]);
        self.code.end_function();
        self.code.block = block;
        let value = self.value(leaf.0);
        self.code.op(FunctionCall, shape.id, &[callee, variable, value])
    }

    /// A store of one type must be seen by a load of another, where the compiler cannot tell
    /// whether the addresses are the same.
    fn punning(&mut self) {
        let (word, other) =
            (self.value(U64), Type(self.pick(&[Scalar::Int(16), Scalar::Float(32)]), 1));
        let cell = self.cell("a cell with two types".into(), U64, self.global_id);
        let pointer = self.pointer(StorageClass::CrossWorkgroup, other);
        let (index, value) = (self.load(U32), self.load(other));
        let index = self.with_constant(BitwiseAnd, U32, index, 1);
        let parts = self.code.op(Bitcast, pointer, &[cell]);
        let part = self.code.op(PtrAccessChain, pointer, &[parts, index]);
        self.code.emit(Store, &[cell, word]);
        self.code.emit(Store, &[part, value]);
        self.observe_op(Load, U64, &[cell]);
    }
}

fn nest<const N: usize>(id: u32, members: [&Shape; N]) -> Shape {
    let leaves = members.into_iter().zip(0..).flat_map(|(member, index)| {
        member.leaves.iter().map(move |(ty, path)| (*ty, [&[index], &path[..]].concat()))
    });
    Shape { id, leaves: leaves.collect() }
}
