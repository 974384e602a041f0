//! Assembles modules for tests. Ids and literals are plain words.
#![allow(dead_code, reason = "each test uses a part")]

use spirv::{Capability, Decoration, Op, StorageClass};
use std::collections::HashMap;

const OPENCL_STD: u32 = 1;

#[derive(Default)]
pub struct Assembler {
    last_id: u32,
    entry_points: Vec<u32>,
    modes: Vec<u32>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    /// The functions that have ended, and then those that are open, the innermost last.
    functions: Vec<u32>,
    open: Vec<Vec<u32>>,
    known: HashMap<(Op, Vec<u32>), u32>,
    /// The label of the latest block.
    pub block: u32,
}

fn encode(words: &mut Vec<u32>, op: Op, parts: &[&[u32]]) {
    let operands = parts.concat();
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}

pub fn string(text: &str) -> Vec<u32> {
    let bytes = [text.as_bytes(), &[0; 4]].concat();
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

impl Assembler {
    pub fn id(&mut self) -> u32 {
        self.last_id = self.last_id.max(OPENCL_STD) + 1;
        self.last_id
    }

    /// A declaration whose id stands after `before`.
    pub fn declare(&mut self, op: Op, before: &[u32], after: &[u32]) -> u32 {
        let id = self.id();
        encode(&mut self.globals, op, &[before, &[id], after]);
        id
    }

    fn once(&mut self, op: Op, before: &[u32], after: &[u32]) -> u32 {
        let key = (op, [before, after].concat());
        let id = self.known.get(&key).copied().unwrap_or_else(|| self.declare(op, before, after));
        self.known.insert(key, id);
        id
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> u32 {
        self.once(op, &[], operands)
    }

    pub fn int(&mut self, bits: u32) -> u32 {
        self.ty(Op::TypeInt, &[bits, 0])
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: u32) -> u32 {
        self.ty(Op::TypePointer, &[class as u32, pointee])
    }

    pub fn constant(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        self.once(op, &[ty], operands)
    }

    /// A constant of the type `ty`, which has so many bits.
    pub fn bits(&mut self, ty: u32, bits: u32, value: u64) -> u32 {
        let value = value & u64::MAX >> (64 - bits);
        let words = [value as u32, (value >> 32) as u32];
        self.constant(Op::Constant, ty, &words[..bits.div_ceil(32) as usize])
    }

    pub fn number(&mut self, bits: u32, value: u64) -> u32 {
        let ty = self.int(bits);
        self.bits(ty, bits, value)
    }

    pub fn array(&mut self, element: u32, length: u64) -> u32 {
        let length = self.number(64, length);
        self.ty(Op::TypeArray, &[element, length])
    }

    pub fn variable(&mut self, class: StorageClass, ty: u32, initializer: &[u32]) -> u32 {
        let pointer = self.pointer(class, ty);
        self.declare(Op::Variable, &[pointer], &[&[class as u32], initializer].concat())
    }

    pub fn built_in(&mut self, built_in: spirv::BuiltIn, ty: u32) -> u32 {
        let key = (Op::Variable, vec![built_in as u32]);
        if !self.known.contains_key(&key) {
            let variable = self.variable(StorageClass::Input, ty, &[]);
            self.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
            self.known.insert(key.clone(), variable);
        }
        self.known[&key]
    }

    /// A constant variable that holds `text`.
    pub fn text(&mut self, text: &[u8]) -> u32 {
        let bytes: Vec<_> = text.iter().chain(&[0]).map(|&it| self.number(8, it.into())).collect();
        let byte = self.int(8);
        let ty = self.array(byte, bytes.len() as u64);
        let contents = self.constant(Op::ConstantComposite, ty, &bytes);
        self.variable(StorageClass::UniformConstant, ty, &[contents])
    }

    pub fn decorate(&mut self, id: u32, decoration: Decoration, operands: &[u32]) {
        encode(&mut self.decorations, Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    pub fn link(&mut self, id: u32, name: &str, linkage: spirv::LinkageType) {
        self.decorate(
            id,
            Decoration::LinkageAttributes,
            &[string(name), vec![linkage as u32]].concat(),
        );
    }

    pub fn entry_point(&mut self, function: u32, name: &str) {
        let model = spirv::ExecutionModel::Kernel as u32;
        encode(&mut self.entry_points, Op::EntryPoint, &[&[model, function], &string(name)]);
    }

    pub fn mode(&mut self, function: u32, mode: spirv::ExecutionMode, operands: &[u32]) {
        encode(&mut self.modes, Op::ExecutionMode, &[&[function, mode as u32], operands]);
    }

    /// Opens a function, and returns it and its parameters.
    pub fn function<const N: usize>(&mut self, result: u32, types: [u32; N]) -> (u32, [u32; N]) {
        let signature = self.ty(Op::TypeFunction, &[&[result], &types[..]].concat());
        self.open.push(Vec::new());
        let function = self.op(Op::Function, result, &[0, signature]);
        (function, types.map(|ty| self.op(Op::FunctionParameter, ty, &[])))
    }

    /// Opens a kernel and its first block.
    pub fn kernel<const N: usize>(&mut self, name: &str, types: [u32; N]) -> (u32, [u32; N]) {
        let void = self.ty(Op::TypeVoid, &[]);
        let opened = self.function(void, types);
        self.entry_point(opened.0, name);
        self.first_block();
        opened
    }

    pub fn first_block(&mut self) {
        let label = self.id();
        self.label(label);
    }

    pub fn label(&mut self, label: u32) {
        self.emit(Op::Label, &[label]);
        self.block = label;
    }

    pub fn end_function(&mut self) {
        self.emit(Op::FunctionEnd, &[]);
        self.functions.extend(self.open.pop().unwrap());
    }

    pub fn emit(&mut self, op: Op, operands: &[u32]) {
        encode(self.open.last_mut().unwrap(), op, &[operands]);
    }

    pub fn op(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.emit(op, &[&[ty, id], operands].concat());
        id
    }

    pub fn extended(&mut self, function: spirv::OpenclStd100Op, ty: u32, operands: &[u32]) -> u32 {
        self.op(Op::ExtInst, ty, &[&[OPENCL_STD, function as u32], operands].concat())
    }

    /// Returns from a function that is still open, and gives the module.
    #[rustfmt::skip]
    pub fn finish(mut self) -> Vec<u8> {
        use Capability::*;
        if !self.open.is_empty() {
            self.emit(Op::Return, &[]);
            self.end_function();
        }
        let mut words = vec![spirv::MAGIC_NUMBER, 0x10400, 0, self.id(), 0];
        for capability in [
            Addresses, Linkage, Kernel, Vector16, Float16, Float64, Int64, Int64Atomics, Groups,
            Int16, GenericPointer, Int8, SubgroupDispatch, GroupNonUniform, GroupNonUniformVote,
            GroupNonUniformArithmetic, GroupNonUniformBallot, GroupNonUniformShuffle,
            GroupNonUniformShuffleRelative, GroupNonUniformClustered, SubgroupShuffleINTEL,
            SubgroupBufferBlockIOINTEL, AtomicFloat32AddEXT, AtomicFloat64AddEXT,
            AtomicFloat32MinMaxEXT, AtomicFloat64MinMaxEXT, GroupUniformArithmeticKHR,
            BitInstructions,
        ] {
            encode(&mut words, Op::Capability, &[&[capability as u32]]);
        }
        for extension in [
            "SPV_INTEL_subgroups", "SPV_EXT_shader_atomic_float_add",
            "SPV_EXT_shader_atomic_float_min_max", "SPV_KHR_uniform_group_instructions",
            "SPV_KHR_bit_instructions",
        ] {
            encode(&mut words, Op::Extension, &[&string(extension)]);
        }
        encode(&mut words, Op::ExtInstImport, &[&[OPENCL_STD], &string("OpenCL.std")]);
        let models = [spirv::AddressingModel::Physical64 as u32, spirv::MemoryModel::OpenCL as u32];
        encode(&mut words, Op::MemoryModel, &[&models]);
        // Intel's driver chooses its library of atomics by the language.
        encode(&mut self.modes, Op::Source, &[&[spirv::SourceLanguage::OpenCL_CPP as u32, 100_000]]);
        let sections = [words, self.entry_points, self.modes, self.decorations, self.globals, self.functions];
        sections.concat().into_iter().flat_map(u32::to_le_bytes).collect()
    }
}
