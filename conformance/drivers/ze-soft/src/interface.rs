//! What a SPIR-V module offers and needs: kernels with their parameters, constants, imports and exports.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::CString;

use spirv::{AccessQualifier, Decoration, ExecutionMode, LinkageType, Op, StorageClass};
use ur_api::spirv::{Instruction, Module, string};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parameter {
    Value { size: usize },
    Pointer,
    Local,
    Image { written: bool },
    Sampler,
}

#[derive(Clone, Debug, Default)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// Zeros where the kernel requires none.
    pub group_size: [u32; 3],
    pub sub_group_size: u32,
}

#[derive(Default)]
pub struct Interface {
    pub kernels: BTreeMap<CString, Signature>,
    /// The size of each specialization constant, by its id.
    pub constants: BTreeMap<u32, usize>,
    pub imports: BTreeSet<CString>,
    pub exports: BTreeSet<CString>,
}

#[derive(Clone, Copy)]
struct Type {
    size: usize,
    alignment: usize,
    as_parameter: Parameter,
}

impl Type {
    fn value(size: usize, alignment: usize) -> Self {
        Self { size, alignment: alignment.max(1), as_parameter: Parameter::Value { size } }
    }

    fn opaque(as_parameter: Parameter) -> Self {
        Self { size: 8, alignment: 8, as_parameter }
    }
}

#[derive(Default)]
struct Reader {
    interface: Interface,
    entry_points: HashMap<u32, CString>,
    types: HashMap<u32, Type>,
    integers: HashMap<u32, u32>,
    packed: BTreeSet<u32>,
    constant_ids: HashMap<u32, u32>,
    function: u32,
}

impl Interface {
    /// `None` if `module` is not well-formed SPIR-V.
    pub fn read(module: &[u8]) -> Option<Self> {
        let (mut reader, mut has_model) = (Reader::default(), false);
        for Instruction { op, operands, .. } in Module::parse(module).ok()?.instructions() {
            if let Some(op) = op {
                has_model |= op == Op::MemoryModel;
                reader.declare_type(op, operands);
                reader.instruction(op, operands)?;
            }
        }
        has_model.then_some(reader.interface)
    }
}

impl Reader {
    fn instruction(&mut self, op: Op, operands: &[u32]) -> Option<()> {
        match (op, operands) {
            (Op::EntryPoint, [_, function, name @ ..]) => {
                self.entry_points.insert(*function, text(name)?);
                self.interface.kernels.insert(text(name)?, Signature::default());
            }
            (Op::ExecutionMode, &[function, mode, ref values @ ..]) => {
                match (ExecutionMode::from_u32(mode), values) {
                    (Some(ExecutionMode::LocalSize), &[x, y, z]) => {
                        self.kernel(function)?.group_size = [x, y, z]
                    }
                    (Some(ExecutionMode::SubgroupSize), &[size]) => {
                        self.kernel(function)?.sub_group_size = size
                    }
                    _ => {}
                }
            }
            (Op::Decorate, &[target, decoration, ref values @ ..]) => {
                self.decorate(target, decoration, values)?
            }
            (Op::Constant, &[_, id, value, ..]) => drop(self.integers.insert(id, value)),
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, [kind, id, ..]) => {
                if let Some(constant) = self.constant_ids.get(id) {
                    self.interface.constants.insert(*constant, self.types.get(kind)?.size);
                }
            }
            (Op::Function, &[_, id, ..]) => self.function = id,
            (Op::FunctionParameter, [kind, _])
                if self.entry_points.contains_key(&self.function) =>
            {
                let parameter = self.type_of(kind).as_parameter;
                self.kernel(self.function)?.parameters.push(parameter);
            }
            _ => {}
        }
        Some(())
    }

    fn kernel(&mut self, function: u32) -> Option<&mut Signature> {
        self.interface.kernels.get_mut(self.entry_points.get(&function)?)
    }

    fn decorate(&mut self, target: u32, decoration: u32, values: &[u32]) -> Option<()> {
        match (Decoration::from_u32(decoration), values) {
            (Some(Decoration::SpecId), &[id]) => drop(self.constant_ids.insert(target, id)),
            (Some(Decoration::CPacked), _) => drop(self.packed.insert(target)),
            (Some(Decoration::LinkageAttributes), [name @ .., linkage]) => {
                let name = text(name)?;
                if *linkage != LinkageType::Import as u32 {
                    self.interface.exports.insert(name);
                } else if !name.to_string_lossy().contains("__spirv_") {
                    self.interface.imports.insert(name);
                }
            }
            _ => {}
        }
        Some(())
    }

    /// A type that is not declared yet is a pointer, since only those may be named ahead.
    fn type_of(&self, id: &u32) -> Type {
        self.types.get(id).copied().unwrap_or(Type::opaque(Parameter::Pointer))
    }

    fn declare_type(&mut self, op: Op, operands: &[u32]) {
        let Some((id, operands)) = operands.split_first() else { return };
        let natural = |size| Type::value(size, size);
        let declared = match (op, operands) {
            (Op::TypeBool, _) => natural(1),
            (Op::TypeInt | Op::TypeFloat, [bits, ..]) => natural(*bits as usize / 8),
            (Op::TypeVector, [element, count]) => natural(
                self.type_of(element).size.saturating_mul((*count as usize).next_power_of_two()),
            ),
            (Op::TypeArray, [element, length]) => {
                let (element, length) =
                    (self.type_of(element), self.integers.get(length).copied().unwrap_or(0));
                Type::value(element.size.saturating_mul(length as usize), element.alignment)
            }
            (Op::TypeStruct, members) => {
                let (mut size, mut alignment) = (0usize, 1);
                for member in members.iter().map(|member| self.type_of(member)) {
                    let step = if self.packed.contains(id) { 1 } else { member.alignment };
                    size = size.next_multiple_of(step) + member.size;
                    alignment = alignment.max(step);
                }
                Type::value(size.next_multiple_of(alignment), alignment)
            }
            (Op::TypePointer, [class, pointee]) => {
                Type::opaque(match StorageClass::from_u32(*class) {
                    Some(StorageClass::Workgroup) => Parameter::Local,
                    // A structure passed by value.
                    Some(StorageClass::Function) => {
                        Parameter::Value { size: self.type_of(pointee).size }
                    }
                    _ => Parameter::Pointer,
                })
            }
            (Op::TypeImage, _) => {
                let written = operands
                    .get(7)
                    .is_some_and(|access| *access != AccessQualifier::ReadOnly as u32);
                Type::opaque(Parameter::Image { written })
            }
            (Op::TypeSampler, _) => Type::opaque(Parameter::Sampler),
            _ => return,
        };
        self.types.insert(*id, declared);
    }
}

fn text(words: &[u32]) -> Option<CString> {
    CString::new(Vec::from_iter(string(words))).ok()
}
