//! A function: its parameters, its variables and its statements; and calls.
//!
//! Its first parameter `w` is the kernel's sub-group size. What else it [`Needs`] follows.

use super::barrier::Group;
use super::memory::Access;
use super::{Needs, Unit};
use crate::error::{Result, invalid, mismatch, unsupported};
use crate::ir::{Class, Function, Id, Instruction, Kind, Layout, Module, Space, Type};
use crate::passes::constants_of;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::RefCell;

/// A function in the making. The methods for instructions return their statements.
pub struct Body<'a> {
    pub unit: &'a Unit<'a>,
    pub module: &'a Module,
    pub id: Id,
    pub(super) needs: RefCell<Needs>,
    pub definitions: FxHashMap<Id, &'a Instruction>,
    /// The headers that have been printed, of loops with a hint.
    pub(super) hinted_loops: FxHashSet<Id>,
    declarations: RefCell<String>,
    statements: String,
}

impl Unit<'_> {
    pub(super) fn function(&mut self, id: Id) -> Result<()> {
        let function = self.module.functions.get(&id).ok_or_else(mismatch)?;
        if let Some(what) = &function.unsupported {
            return Err(unsupported(what));
        }
        if function.blocks.is_empty() {
            return Ok(());
        }
        let body = Body {
            unit: self,
            module: self.module,
            id,
            needs: RefCell::default(),
            definitions: function.instructions().filter_map(|it| Some((it.result?, it))).collect(),
            hinted_loops: FxHashSet::default(),
            declarations: RefCell::default(),
            statements: String::new(),
        };
        let (text, needs) = body.print(function)?;
        self.code += &text;
        self.needs.insert(id, needs);
        Ok(())
    }

    /// Whether validation has added the function. It waits for nothing, and is called from so many
    /// places that it must not be inlined.
    pub(super) fn is_check(&self, function: Id) -> bool {
        self.module
            .decorations(function)
            .name
            .as_ref()
            .is_some_and(|it| it.starts_with("__rur_check_"))
    }

    /// What a parameter passes by value. Compilers often pack a structure, and state its true
    /// alignment on the parameter.
    pub(super) fn by_value_layout(&self, parameter: Id) -> Result<Layout> {
        let Layout { size, alignment } = self.module.pointee(parameter)?.layout()?;
        let stated = self.module.decorations(parameter).alignment.unwrap_or(alignment);
        Ok(Layout { size, alignment: stated.min(1 << (size | 128).trailing_zeros()) })
    }

    pub(super) fn check_decorations(&self, id: Id) -> Result<()> {
        let Some(number) = self.module.decorations(id).unsupported else { return Ok(()) };
        Err(match spirv::Decoration::from_u32(number) {
            Some(decoration) => unsupported(format_args!("the decoration {decoration:?}")),
            None => unsupported(format_args!("the decoration {number}")),
        })
    }
}

impl Needs {
    /// The arguments that come before a function's own.
    pub fn arguments(&self) -> Vec<String> {
        let fixed = ["w"].into_iter().chain(self.scratch.then_some("scratch")).map(String::from);
        fixed.chain(self.variables.iter().map(|id| format!("v{id}"))).collect()
    }
}

impl Body<'_> {
    fn print(mut self, function: &Function) -> Result<(String, Needs)> {
        self.unit.check_decorations(self.id).map_err(|error| error.within("OpFunction"))?;
        for &id in &function.parameters {
            let copy = self.copy_parameter(id).map_err(|error| error.within("OpFunctionParameter"));
            self.emit(&copy?)?;
        }
        for id in constants_of(self.module, function)? {
            let statement = match &self.module.value(id)?.kind {
                Kind::Constant(instruction) => self.statement(instruction)?,
                _ => self.name_variable(id).map_err(|error| error.within("OpVariable"))?,
            };
            self.emit(&statement)?;
        }
        let mut copies = self.phi_copies(function)?;
        let meeting_points = self.meeting_points(function);
        for block in &function.blocks {
            let start = self.begin_block(block);
            self.statements += &start;
            if meeting_points.contains(&block.label) {
                self.emit(self.meet(Group::SubGroup))?;
            }
            for instruction in &block.instructions {
                if instruction.class == Class::Terminator {
                    self.emit(&copies.remove(&block.label).unwrap_or_default())?;
                }
                self.emit(&self.statement(instruction)?)?;
            }
        }
        let head = self.head(function)?;
        let text = format!("{head} {{\n{}{}}}\n", self.declarations.borrow(), self.statements);
        Ok((text, self.needs.into_inner()))
    }

    fn head(&self, function: &Function) -> Result<String> {
        let needs = self.needs.borrow();
        let mut parameters = vec!["const uint w".to_owned()];
        parameters.extend(needs.scratch.then(|| "__local ulong *scratch".into()));
        for &id in &needs.variables {
            parameters.push(format!("{} v{id}", self.unit.type_name(self.ty(id)?)?));
        }
        for &id in &function.parameters {
            let (decorations, ty) = (self.module.decorations(id), self.ty(id)?);
            // Compilers take a barrier for a call that cannot change what a restricted pointer reaches.
            let is_alone = decorations.no_alias && !decorations.by_value && !needs.barriers;
            let restrict =
                if is_alone && matches!(ty, Type::Pointer(..)) { "restrict " } else { "" };
            parameters.push(format!("{} {restrict}{}", self.unit.type_name(ty)?, self.value(id)?));
        }
        // Compilers follow work-items that act together, and a kernel's arguments, only inline.
        let inline = needs.sub_groups || needs.barriers || self.unit.kernels.contains(&self.id);
        Ok(format!(
            "{} {} f{}({})",
            match inline {
                true => "RUR_INLINE",
                false if self.unit.is_check(self.id) => "static __attribute__((noinline))",
                false => "static",
            },
            self.unit.type_name(self.ty(self.id)?)?,
            self.id,
            parameters.join(", ")
        ))
    }

    /// The statement that copies what is passed by value, if it is.
    fn copy_parameter(&self, id: Id) -> Result<String> {
        self.unit.check_decorations(id)?;
        self.unit.type_name(self.ty(id)?)?;
        if !self.module.decorations(id).by_value {
            return Ok(String::new());
        }
        let layout = self.unit.by_value_layout(id)?;
        let copy = self.storage(id, layout);
        let source = self.access(id, Some(layout.alignment))?;
        let target = Access::private(copy.clone(), layout.alignment);
        let own = self.unit.cast_pointer(&copy, Space::Private, source.space)?;
        Ok(format!("{} {} = {own};", self.copy(&target, &source, layout.size), self.value(id)?))
    }

    fn emit(&mut self, statement: &str) -> Result<()> {
        if !statement.is_empty() {
            self.statements.extend(["  ", statement, "\n"]);
        }
        self.unit.spend(statement.len())
    }

    pub fn declare_local(&self, declaration: &str) {
        self.declarations.borrow_mut().extend(["  ", declaration, ";\n"]);
    }

    /// Declares private memory for the pointer `id`, and returns its address.
    pub fn storage(&self, id: Id, layout: Layout) -> String {
        let alignment = self.module.decorations(id).alignment.unwrap_or(1).max(layout.alignment);
        let layout = Layout { size: layout.size.next_multiple_of(alignment), alignment };
        self.declare_local(&format!("{} s{id}", self.unit.block_name(layout)));
        format!("(rur_private)&s{id}")
    }

    fn statement(&self, instruction: &Instruction) -> Result<String> {
        // A constant is printed in each function that uses it, and may be long for its text.
        self.unit.spend(16 * (instruction.values.len() + instruction.literals.len()))?;
        let statement = self.declare_result(instruction).and_then(|()| match instruction.class {
            Class::Integer => self.integer_operation(instruction),
            Class::Float => self.float_operation(instruction),
            Class::Conversion => self.conversion(instruction),
            Class::Composite => self.composite(instruction),
            Class::Pointer => self.pointer_operation(instruction),
            Class::Memory => self.memory_operation(instruction),
            Class::Atomic => self.atomic(instruction),
            Class::Barrier => self.barrier(instruction),
            Class::Group => self.group_operation(instruction),
            Class::Shuffle => self.shuffle_operation(instruction),
            Class::NonUniform => self.non_uniform(instruction),
            Class::Extended => self.extended(instruction),
            Class::Call => self.call(instruction),
            Class::Phi => self.phi(instruction),
            Class::Terminator => self.terminator(instruction),
        });
        statement.map_err(|error| error.within(instruction))
    }

    fn declare_result(&self, instruction: &Instruction) -> Result<()> {
        let Some(id) = instruction.result else { return Ok(()) };
        self.unit.check_decorations(id)?;
        let decorations = self.module.decorations(id);
        if (decorations.rounding.is_some() || decorations.saturated)
            && instruction.class != Class::Conversion
        {
            return Err(unsupported("a mode for rounding or saturation"));
        }
        let ty = self.ty(id)?;
        if ty != Type::Void {
            self.declare_local(&format!("{} v{id}", self.unit.type_name(ty)?));
        }
        Ok(())
    }

    fn call(&self, instruction: &Instruction) -> Result<String> {
        let callee = instruction.value(0)?;
        let function = self.module.functions.get(&callee);
        let function = function.ok_or_else(|| invalid("the callee is no function"))?;
        let Some(theirs) = self.unit.needs.get(&callee) else {
            return self.imported_call(instruction, callee);
        };
        let (given, ty) = (&instruction.values[1..], self.result_type(instruction)?);
        if given.len() != function.parameters.len() || !ty.is_like(self.ty(callee)?) {
            return Err(mismatch());
        }
        let mut arguments = theirs.arguments();
        for (&argument, &parameter) in given.iter().zip(&function.parameters) {
            arguments.push(self.value_like(argument, self.ty(parameter)?)?);
        }
        let mut ours = self.needs.borrow_mut();
        ours.variables.extend(&theirs.variables);
        ours.scratch |= theirs.scratch;
        ours.sub_groups |= theirs.sub_groups;
        ours.barriers |= theirs.barriers;
        let call = format!("f{callee}({})", arguments.join(", "));
        if ty == Type::Void { Ok(call + ";") } else { self.assign(instruction, &call) }
    }
}
