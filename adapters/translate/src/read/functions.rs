//! Functions, their blocks and their instructions.

use super::grammar::{self, Form};
use super::{InstructionSet, Operands, Reader, name};
use crate::error::{Result, invalid};
use crate::ir::{Block, Class, Function, Id, Instruction, Kind, Type, Unrolling};
use spirv::{LoopControl, Op, OpenclStd100Op};

/// Of a loop's body. It is only a hint, and must not keep the compiler busy for ever.
const MOST_COPIES: u32 = 1024;

impl Reader<'_> {
    /// Reads up to and including `OpFunctionEnd`.
    pub(super) fn function(&mut self, mut header: Operands) -> Result<()> {
        let (ty, id) = (self.module.ty(header.id()?)?, header.id()?);
        self.define(id, ty, Kind::Function)?;
        self.keep_name(id)?;
        let mut function = Function::default();
        loop {
            let next = self.stream.next()?;
            let (opcode, operands) = next.ok_or_else(|| invalid("it ends inside a function"))?;
            match Op::from_u32(opcode) {
                Some(Op::FunctionEnd) => break,
                // The rest may use the result of what could not be read.
                _ if function.unsupported.is_some() => {}
                Some(op) => self
                    .extend(id, &mut function, op, operands)
                    .map_err(|error| error.within(name(opcode)))?,
                None => function.unsupported = Some(name(opcode)),
            }
        }
        if function.unsupported.is_some() {
            function.blocks.clear();
        } else if !function.blocks.iter().all(is_closed) {
            return Err(invalid("a block does not end with a branch or a return"));
        }
        self.module.globals.push(id);
        self.module.functions.insert(id, function);
        Ok(())
    }

    fn extend(
        &mut self,
        owner: Id,
        function: &mut Function,
        op: Op,
        mut operands: Operands,
    ) -> Result<()> {
        if op == Op::FunctionParameter {
            let (ty, id) = (self.module.ty(operands.id()?)?, operands.id()?);
            function.parameters.push(id);
            return self.define(id, ty, Kind::Local(owner));
        }
        if op == Op::Label {
            let label = operands.id()?;
            function.blocks.push(Block { label, instructions: Vec::new(), unrolling: None });
            return self.define(label, Type::Void, Kind::Label(owner));
        }
        if let Op::LoopMerge | Op::LoopControlINTEL = op {
            let header = function.blocks.last_mut().ok_or_else(|| invalid("no block is open"))?;
            header.unrolling = unrolling(op, operands)?;
            return Ok(());
        }
        if grammar::is_hint(op) {
            return Ok(());
        }
        let Some((class, form)) = grammar::describe(op) else {
            function.unsupported = Some(name(op as u32));
            return Ok(());
        };
        let mut result = None;
        if grammar::has_result(op, class) {
            let (ty, id) = (self.module.ty(operands.id()?)?, operands.id()?);
            self.define(id, ty, Kind::Local(owner))?;
            result = Some(id);
        }
        let instruction = if class == Class::Extended {
            match self.instruction_sets.get(&operands.id()?) {
                Some(InstructionSet::OpenCl) => self.extended(result, operands)?,
                Some(InstructionSet::NonSemantic) => return Ok(()),
                Some(InstructionSet::Other) => {
                    function.unsupported = Some("OpExtInst of a set other than OpenCL.std".into());
                    return Ok(());
                }
                None => return Err(invalid("the instruction set is not imported")),
            }
        } else {
            self.instruction(op, (class, form), result, operands)?
        };
        let block = function.blocks.last_mut().filter(|block| !is_closed(block));
        block.ok_or_else(|| invalid("no block is open"))?.instructions.push(instruction);
        Ok(())
    }

    fn extended(&self, result: Option<Id>, mut operands: Operands) -> Result<Instruction> {
        use OpenclStd100Op::*;
        let number = operands.word()?;
        let form = match OpenclStd100Op::from_u32(number) {
            Some(vloadn | vload_halfn | vloada_halfn) => Form::Leading(2),
            Some(vstore_half_r | vstore_halfn_r | vstorea_halfn_r) => Form::Leading(3),
            _ => Form::Values,
        };
        let mut instruction =
            self.instruction(Op::ExtInst, (Class::Extended, form), result, operands)?;
        instruction.literals.insert(0, number);
        Ok(instruction)
    }

    pub(super) fn instruction(
        &self,
        op: Op,
        (class, form): (Class, Form),
        result: Option<Id>,
        mut operands: Operands,
    ) -> Result<Instruction> {
        let (values, literals) = Default::default();
        let mut instruction = Instruction { op, class, result, values, literals };
        let Instruction { values, literals, .. } = &mut instruction;
        for position in 0.. {
            match (form, position) {
                _ if operands.is_empty() => break,
                (Form::Leading(count), _) if position >= count => literals.push(operands.word()?),
                (Form::Collective, 1) | (Form::Allocation, 0) => literals.push(operands.word()?),
                (Form::Cases, 2..) => {
                    let selector = self.module.type_of(values[0])?.scalar()?;
                    let case = operands.number(selector.bits())? & selector.mask();
                    literals.extend([case as u32, (case >> 32) as u32]);
                    values.push(operands.id()?);
                }
                _ => values.push(operands.id()?),
            }
        }
        Ok(instruction)
    }
}

fn unrolling(op: Op, mut operands: Operands) -> Result<Option<Unrolling>> {
    if op == Op::LoopMerge {
        let _merge_and_continue = (operands.id()?, operands.id()?);
    }
    let control = LoopControl::from_bits_retain(operands.word()?);
    if control.contains(LoopControl::DONT_UNROLL) {
        return Ok(Some(Unrolling::By(1)));
    }
    if !control.contains(LoopControl::PARTIAL_COUNT) {
        return Ok(control.contains(LoopControl::UNROLL).then_some(Unrolling::Full));
    }
    // Each of these has a number that comes before the count.
    let earlier = LoopControl::DEPENDENCY_LENGTH
        | LoopControl::MIN_ITERATIONS
        | LoopControl::MAX_ITERATIONS
        | LoopControl::ITERATION_MULTIPLE
        | LoopControl::PEEL_COUNT;
    (control & earlier).iter().try_for_each(|_| operands.word().map(drop))?;
    Ok(Some(Unrolling::By(operands.word()?.clamp(1, MOST_COPIES))))
}

fn is_closed(block: &Block) -> bool {
    block.instructions.last().is_some_and(|last| last.class == Class::Terminator)
}
