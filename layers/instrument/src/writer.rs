//! Writes new declarations and code. All its arithmetic is on 64-bit integers.
//!
//! It never writes `OpIEqual`: the translator finds a kernel's own first one to mend it.

use crate::module::{Id, Module, Operands};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, Decoration, LinkageType, Op, StorageClass};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

pub fn write(section: &mut Vec<u32>, opcode: u32, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | opcode);
    section.extend(operands);
}

pub fn literal(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

/// What is added to each part of the module.
#[derive(Default)]
pub struct Sections {
    pub capabilities: BTreeSet<u32>,
    /// The built-in variables that the new code reads.
    pub interface: Vec<Id>,
    pub names: Vec<u32>,
    pub annotations: Vec<u32>,
    pub declarations: Vec<u32>,
}

pub struct Writer<'a> {
    pub module: &'a Module<'a>,
    pub sections: RefCell<Sections>,
    pub code: RefCell<Vec<u32>>,
    pub bound: Cell<u32>,
    /// Of the open block.
    pub label: Cell<Id>,
    /// Types and constants, by their opcode and their operands but the result.
    declared: RefCell<FxHashMap<Vec<u32>, Id>>,
    built_ins: RefCell<FxHashMap<u32, (Id, Id)>>,
}

impl<'a> Writer<'a> {
    pub fn new(module: &'a Module) -> Self {
        let (mut declared, mut built_ins) = (FxHashMap::default(), FxHashMap::default());
        for it in &module.declarations {
            if it.op.is_some_and(|op| op.is_type()) {
                declared.insert([&[it.opcode], it.rest(1)].concat(), it.at(0));
            } else if it.op == Some(Op::Variable)
                && let Some(&[which]) = module.decorations(it.at(1), Decoration::BuiltIn).next()
                && let Some((_, ty)) = module.pointer(it.at(1))
            {
                built_ins.insert(which, (it.at(1), ty));
            }
        }
        Self {
            module,
            sections: RefCell::default(),
            code: RefCell::default(),
            bound: module.header[3].into(),
            label: 0.into(),
            declared: declared.into(),
            built_ins: built_ins.into(),
        }
    }

    pub fn id(&self) -> Id {
        self.bound.replace(self.bound.get().wrapping_add(1))
    }

    pub fn require(&self, capability: Capability) {
        self.sections.borrow_mut().capabilities.insert(capability as u32);
    }

    /// `before` and `after` are the operands on each side of the result.
    fn declare(&self, op: Op, before: &[u32], after: &[u32]) -> Id {
        *self.declared.borrow_mut().entry([&[op as u32], before, after].concat()).or_insert_with(
            || {
                let id = self.id();
                let operands = [before, &[id], after].concat();
                write(&mut self.sections.borrow_mut().declarations, op as u32, &operands);
                id
            },
        )
    }

    pub fn ty(&self, op: Op, operands: &[u32]) -> Id {
        self.declare(op, &[], operands)
    }

    pub fn void(&self) -> Id {
        self.ty(Op::TypeVoid, &[])
    }

    pub fn bool(&self) -> Id {
        self.ty(Op::TypeBool, &[])
    }

    pub fn int(&self, bits: u32) -> Id {
        match bits {
            8 => self.require(Capability::Int8),
            64 => self.require(Capability::Int64),
            _ => {}
        }
        self.ty(Op::TypeInt, &[bits, 0])
    }

    pub fn pointer(&self, class: StorageClass, pointee: Id) -> Id {
        if class == StorageClass::Generic {
            self.require(Capability::GenericPointer);
        }
        self.ty(Op::TypePointer, &[class as u32, pointee])
    }

    pub fn long(&self, value: u64) -> Id {
        self.declare(Op::Constant, &[self.int(64)], &[value as u32, (value >> 32) as u32])
    }

    /// A constant of up to 32 bits.
    pub fn small(&self, bits: u32, value: u32) -> Id {
        self.declare(Op::Constant, &[self.int(bits)], &[value])
    }

    pub fn null(&self, ty: Id) -> Id {
        self.declare(Op::ConstantNull, &[ty], &[])
    }

    pub fn truth(&self, value: bool) -> Id {
        self.declare(if value { Op::ConstantTrue } else { Op::ConstantFalse }, &[self.bool()], &[])
    }

    pub fn sub_group_size(&self) -> Id {
        let (size, ty) = self.built_in(BuiltIn::SubgroupMaxSize, self.int(32));
        self.widen(size, ty)
    }

    /// As [`Fault::item`](crate::abi::Fault::item). OpenCL 1.2 has no linear id of its own.
    pub fn work_item(&self) -> Id {
        let vector = self.ty(Op::TypeVector, &[self.int(64), 3]);
        let [id, size] = [BuiltIn::GlobalInvocationId, BuiltIn::GlobalSize]
            .map(|it| self.built_in(it, vector).0);
        let axis = |vector, axis| self.value(Op::CompositeExtract, self.int(64), &[vector, axis]);
        let step =
            |outer, at| self.add(axis(id, at), self.compute(Op::IMul, outer, axis(size, at)));
        step(step(axis(id, 2), 1), 0)
    }

    /// Reads a built-in variable, and gives its type too. That is `ty` unless the module has its own.
    fn built_in(&self, which: BuiltIn, ty: Id) -> (Id, Id) {
        let (variable, ty) =
            *self.built_ins.borrow_mut().entry(which as u32).or_insert_with(|| {
                let (id, input) = (self.id(), StorageClass::Input);
                let variable = [self.pointer(input, ty), id, input as u32];
                let name = literal(&format!("__spirv_BuiltIn{which:?}"));
                let (linkage, import) = (Decoration::LinkageAttributes, LinkageType::Import);
                self.require(Capability::Linkage);
                let sections = &mut *self.sections.borrow_mut();
                write(&mut sections.declarations, Op::Variable as u32, &variable);
                for decoration in [
                    &[id, Decoration::BuiltIn as u32, which as u32][..],
                    &[id, Decoration::Constant as u32],
                    &[&[id, linkage as u32], &name[..], &[import as u32]].concat(),
                ] {
                    write(&mut sections.annotations, Op::Decorate as u32, decoration);
                }
                (id, ty)
            });
        self.sections.borrow_mut().interface.push(variable);
        (self.value(Op::Load, ty, &[variable]), ty)
    }

    pub fn emit(&self, op: Op, operands: &[u32]) {
        write(&mut self.code.borrow_mut(), op as u32, operands);
    }

    pub fn value(&self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.emit(op, &[&[ty, id], operands].concat());
        id
    }

    /// Has `write` add its code to `code`, and not to the open block.
    pub fn aside<T>(&self, code: &RefCell<Vec<u32>>, write: impl FnOnce() -> T) -> T {
        self.code.swap(code);
        let result = write();
        self.code.swap(code);
        result
    }

    pub fn begin(&self, label: Id) {
        self.emit(Op::Label, &[label]);
        self.label.set(label);
    }

    /// Ends the open block, and begins `then`.
    pub fn branch(&self, condition: Id, then: Id, otherwise: Id) {
        self.emit(Op::BranchConditional, &[condition, then, otherwise]);
        self.begin(then);
    }

    /// Has `write` write code that runs only if `condition` holds.
    pub fn when(&self, condition: Id, write: impl FnOnce()) {
        let after = self.id();
        self.branch(condition, self.id(), after);
        write();
        self.emit(Op::Branch, &[after]);
        self.begin(after);
    }

    pub fn widen(&self, value: Id, ty: Id) -> Id {
        if ty == self.int(64) { value } else { self.value(Op::UConvert, self.int(64), &[value]) }
    }

    pub fn compute(&self, op: Op, left: Id, right: Id) -> Id {
        self.value(op, self.int(64), &[left, right])
    }

    pub fn add(&self, left: Id, right: Id) -> Id {
        self.compute(Op::IAdd, left, right)
    }

    pub fn subtract(&self, left: Id, right: Id) -> Id {
        self.compute(Op::ISub, left, right)
    }

    pub fn test(&self, op: Op, left: Id, right: Id) -> Id {
        self.value(op, self.bool(), &[left, right])
    }

    pub fn is_set(&self, value: Id) -> Id {
        self.test(Op::INotEqual, value, self.long(0))
    }

    pub fn select(&self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.value(Op::Select, self.int(64), &[condition, then, otherwise])
    }

    /// Whether `size` bytes at `offset` lie within `length`.
    pub fn fits(&self, offset: Id, size: Id, length: Id) -> Id {
        let has_room = self.test(Op::ULessThanEqual, size, self.subtract(length, offset));
        self.test(Op::LogicalAnd, self.test(Op::ULessThanEqual, offset, length), has_room)
    }

    pub fn address(&self, pointer: Id) -> Id {
        self.value(Op::ConvertPtrToU, self.int(64), &[pointer])
    }

    /// A pointer to the integer of `bits` that lies `offset` bytes after a global address.
    pub fn global(&self, bits: u32, address: Id, offset: usize) -> Id {
        let address =
            if offset > 0 { self.add(address, self.long(offset as u64)) } else { address };
        let ty = self.pointer(StorageClass::CrossWorkgroup, self.int(bits));
        self.value(Op::ConvertUToPtr, ty, &[address])
    }

    pub fn load(&self, pointer: Id) -> Id {
        self.value(Op::Load, self.int(64), &[pointer])
    }

    pub fn store(&self, pointer: Id, value: Id) {
        self.emit(Op::Store, &[pointer, value]);
    }
}
