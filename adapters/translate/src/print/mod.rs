//! Prints the module as OpenCL C.
//!
//! The source relies as little as it can on the C compiler's own choices:
//! - Integers are unsigned, and an instruction casts to a signed type where it needs one.
//! - A pointer is a pointer to bytes. Offsets come from the module's layout, and each access goes
//!   through a `may_alias` type with the alignment that the instruction states.
//! - An array or a structure is an opaque block of bytes.
//! - Each result is a variable, each block a label, and each branch a `goto`.
//!
//! Every name is made of a letter and an id, or starts with `rur_`.

mod atomic;
mod atomic_helpers;
mod barrier;
mod built_in;
mod composite;
mod control;
mod conversion;
mod extended;
mod extended_integer;
mod extended_memory;
mod float;
mod function;
mod group;
mod integer;
mod kernel;
mod library;
mod lockstep;
mod memory;
mod non_uniform;
mod operand;
mod operator;
mod pointer;
mod printf;
mod shuffle;
mod types;
mod variable;

pub use library::supplies;

use crate::error::{Result, invalid};
use crate::ir::{Class, Id, Kind, Module};
use crate::passes::Walk;
use crate::{Dialect, Target, Translation};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

/// What a function and its callees need from the kernel that calls them.
#[derive(Default)]
struct Needs {
    /// Local and private variables of program scope. OpenCL C declares them in the kernel, so they
    /// are passed down as further parameters.
    variables: BTreeSet<Id>,
    /// Local memory for work-group operations, which is passed down likewise.
    scratch: bool,
    sub_groups: bool,
    barriers: bool,
}

/// The source in the making.
struct Unit<'m> {
    module: &'m Module,
    target: &'m Target,
    /// Types and helper functions, each after those that it uses.
    declarations: RefCell<String>,
    declared: RefCell<FxHashSet<String>>,
    code: String,
    needs: FxHashMap<Id, Needs>,
    /// The functions that are entry points.
    kernels: FxHashSet<Id>,
    budget: Cell<usize>,
    /// Kernels share functions, so one kernel's `ContractionOff` holds for all.
    contraction: bool,
    /// Whether sub-group operations may stand where only some work-items arrive.
    divergent_sub_groups: bool,
}

pub fn translation(module: &Module, target: &Target) -> Result<Translation> {
    let mut unit = Unit::new(module, target);
    let (mut walk, mut kernels) = (Walk::default(), Vec::new());
    for entry in &module.entry_points {
        let kernel = unit
            .definitions(&mut walk, entry.function)
            .and_then(|()| unit.kernel(entry, format!("rur_k{}", kernels.len())));
        kernels.push(kernel.map_err(|error| error.in_kernel(&entry.name))?);
    }
    let variables = unit.variables(&mut walk)?;
    let address_kernel = (!variables.is_empty()).then(|| unit.address_kernel(&variables));
    // Warnings about generated source would tell a user nothing.
    let options = match target.dialect {
        Dialect::Nvidia => "-w -cl-std=CL2.0 -cl-fp32-correctly-rounded-divide-sqrt",
        Dialect::SubGroups => "-w -cl-std=CL2.0",
        Dialect::Plain => "-w -cl-std=CL1.2",
    };
    Ok(Translation {
        source: unit.into_source(),
        options: options.into(),
        kernels,
        variables: variables.into_iter().map(|(_, variable)| variable).collect(),
        address_kernel,
    })
}

impl<'m> Unit<'m> {
    fn new(module: &'m Module, target: &'m Target) -> Self {
        let mut instructions = module.functions.values().flat_map(|it| it.instructions());
        Self {
            module,
            target,
            declarations: RefCell::default(),
            declared: RefCell::default(),
            code: String::new(),
            needs: FxHashMap::default(),
            kernels: module.entry_points.iter().map(|entry| entry.function).collect(),
            budget: Cell::new(module.budget()),
            contraction: !module.modes.values().any(|modes| modes.contraction_off),
            divergent_sub_groups: instructions
                .any(|it| it.class == Class::NonUniform && it.op != Op::GroupNonUniformBallot),
        }
    }

    /// Prints what `root` reaches and has not been printed.
    fn definitions(&mut self, walk: &mut Walk, root: Id) -> Result<()> {
        for id in walk.reach(self.module, root)? {
            match self.module.value(id)?.kind {
                Kind::Function => self.function(id)?,
                Kind::Variable { .. } => self.program_variable(id)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn spend(&self, bytes: usize) -> Result<()> {
        let left = self.budget.get().checked_sub(bytes);
        self.budget.set(left.ok_or_else(|| {
            invalid("its translation grows beyond the limit for a module of its size")
        })?);
        Ok(())
    }

    /// Declares `name` with the text that `declaration` gives, unless that has been done.
    fn declare(&self, name: String, declaration: impl FnOnce(&str) -> String) -> String {
        if !self.declared.borrow().contains(&name) {
            let text = declaration(&name);
            self.declarations.borrow_mut().extend([&text, "\n"]);
            self.declared.borrow_mut().insert(name.clone());
        }
        name
    }

    /// Declares a function, and returns its name.
    fn helper(&self, result: &str, name: &str, parameters: &str, body: &str) -> String {
        self.declare(format!("rur_{name}"), |name| {
            format!("RUR_INLINE {result} {name}({parameters}) {{\n  {body}\n}}")
        })
    }

    /// Declares the functions for work-items' ids and for sub-groups.
    fn use_prelude(&self) {
        let dialect = match self.target.dialect {
            Dialect::Nvidia => include_str!("prelude/nvidia.cl"),
            Dialect::SubGroups => include_str!("prelude/sub_groups.cl"),
            Dialect::Plain => include_str!("prelude/plain.cl"),
        };
        self.declare("prelude".into(), |_| {
            [include_str!("prelude/work_group.cl"), dialect, include_str!("prelude/shuffle.cl")]
                .concat()
        });
    }

    fn into_source(self) -> String {
        let mut source = String::from(include_str!("prelude/start.cl"));
        if self.target.double {
            source += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
        }
        if !self.contraction {
            source += "#pragma OPENCL FP_CONTRACT OFF\n";
        }
        source + &self.declarations.into_inner() + &self.code
    }
}
