//! Decodes modules into one typed module, with the specialization constants' values put in.
//!
//! Damage is refused here. What is merely unsupported is recorded, and becomes an error only if a
//! kernel reaches it.

mod annotations;
mod constants;
mod functions;
mod grammar;
mod modes;
mod types;
mod words;

use crate::error::{Result, invalid, unsupported};
use crate::ir::{self, Id, Kind, Module, Type, Value};
use crate::{MAX_MODULE_BYTES, Specialization};
use rustc_hash::FxHashMap;
use spirv::{AddressingModel, ExecutionModel, Op};
use words::{Operands, Stream};

#[derive(Clone, Copy, PartialEq)]
enum InstructionSet {
    OpenCl,
    /// Debug information, and whatever else changes no result.
    NonSemantic,
    Other,
}

struct Reader<'a> {
    module: &'a mut Module,
    stream: Stream<'a>,
    specializations: FxHashMap<u32, &'a [u8]>,
    instruction_sets: FxHashMap<Id, InstructionSet>,
    names: FxHashMap<Id, Operands<'a>>,
    /// The decorations of each id, in case it is a group.
    decorations: FxHashMap<Id, Vec<Operands<'a>>>,
    /// These wait for the end, because they may name constants.
    modes: Vec<(Op, Operands<'a>)>,
    has_memory_model: bool,
}

pub fn modules(modules: &[&[u8]], constants: &[Specialization]) -> Result<Module> {
    let bytes = modules.iter().fold(0usize, |sum, module| sum.saturating_add(module.len()));
    if bytes > MAX_MODULE_BYTES {
        return Err(invalid(format_args!(
            "{bytes} bytes are over the limit of {MAX_MODULE_BYTES}"
        )));
    }
    let mut specializations = vec![FxHashMap::default(); modules.len()];
    for constant in constants {
        if let Some(values) = specializations.get_mut(constant.module) {
            values.insert(constant.id, &constant.value[..]);
        }
    }
    let mut module = Module { bytes, ..Module::default() };
    let mut first_id = 0;
    for (bytes, specializations) in modules.iter().zip(specializations) {
        let words = words::of(bytes)?;
        let stream = Stream::new(&words, first_id)?;
        first_id = stream.end_of_ids();
        Reader {
            module: &mut module,
            stream,
            specializations,
            instruction_sets: FxHashMap::default(),
            names: FxHashMap::default(),
            decorations: FxHashMap::default(),
            modes: Vec::new(),
            has_memory_model: false,
        }
        .read()?;
    }
    Ok(module)
}

impl<'a> Reader<'a> {
    fn read(mut self) -> Result<()> {
        while let Some((opcode, operands)) = self.stream.next()? {
            let op = Op::from_u32(opcode).ok_or_else(|| unsupported(name(opcode)))?;
            match op {
                Op::Function => self.function(operands)?,
                _ => self.global(op, operands).map_err(|error| error.within(name(opcode)))?,
            }
        }
        if !self.has_memory_model {
            return Err(invalid("it has no OpMemoryModel"));
        }
        for (op, operands) in std::mem::take(&mut self.modes) {
            self.mode(op, operands).map_err(|error| error.within(name(op as u32)))?;
        }
        Ok(())
    }

    fn global(&mut self, op: Op, mut operands: Operands<'a>) -> Result<()> {
        use Op::*;
        match op {
            MemoryModel => {
                if operands.word()? != AddressingModel::Physical64 as u32 {
                    return Err(unsupported("an addressing model other than Physical64"));
                }
                self.has_memory_model = true;
            }
            EntryPoint => {
                if operands.word()? != ExecutionModel::Kernel as u32 {
                    return Err(unsupported("an execution model other than Kernel"));
                }
                self.modes.push((op, operands));
                let (function, name) = (operands.id()?, operands.string()?);
                self.module.entry_points.push(ir::EntryPoint { name, function });
            }
            ExecutionMode | ExecutionModeId => self.modes.push((op, operands)),
            ExtInstImport => {
                let (id, name) = (operands.id()?, operands.string()?);
                self.instruction_sets.insert(id, instruction_set(&name));
            }
            Name => _ = self.names.insert(operands.id()?, operands),
            Variable => self.variable(operands)?,
            // A use of these is refused where it stands.
            AsmTargetINTEL | AsmINTEL | ExtInst | ExtInstWithForwardRefsKHR => {}
            Capability | Extension => {}
            _ if grammar::is_hint(op) => {}
            _ if op.is_annotation() => self.annotation(op, operands)?,
            _ if op.is_type() || op == TypeForwardPointer => self.declare_type(op, operands)?,
            Undef | ConstantFunctionPointerINTEL | UntypedVariableKHR => {
                self.constant(op, operands)?
            }
            _ if op.is_constant() => self.constant(op, operands)?,
            _ => return Err(unsupported("a declaration")),
        }
        Ok(())
    }

    fn variable(&mut self, mut operands: Operands) -> Result<()> {
        let (ty, id) = (self.module.ty(operands.id()?)?, operands.id()?);
        let _storage_class = operands.word()?;
        let initializer = (!operands.is_empty()).then(|| operands.id()).transpose()?;
        self.keep_name(id)?;
        self.module.globals.push(id);
        self.define(id, ty, Kind::Variable { initializer })
    }

    fn keep_name(&mut self, id: Id) -> Result<()> {
        if let Some(mut name) = self.names.remove(&id) {
            self.module.decorations.entry(id).or_default().name = Some(name.string()?);
        }
        Ok(())
    }

    fn define(&mut self, id: Id, ty: Type, kind: Kind) -> Result<()> {
        match self.module.values.insert(id, Value { ty, kind }) {
            None => Ok(()),
            Some(_) => Err(invalid(format_args!("id {id} is defined twice"))),
        }
    }
}

fn instruction_set(name: &str) -> InstructionSet {
    match name {
        "OpenCL.std" => InstructionSet::OpenCl,
        "OpenCL.DebugInfo.100" | "DebugInfo" | "SPIRV.debug" => InstructionSet::NonSemantic,
        _ if name.starts_with("NonSemantic.") => InstructionSet::NonSemantic,
        _ => InstructionSet::Other,
    }
}

fn name(opcode: u32) -> String {
    match Op::from_u32(opcode) {
        Some(op) => format!("Op{op:?}"),
        None => format!("an unknown instruction with opcode {opcode}"),
    }
}
