//! Puts the new module together: the declarations that still apply, the added ones, and the code.

use crate::Interface;
use crate::function::{self, Unit};
use crate::helpers::Helpers;
use crate::module::{Id, Module, Operands};
use crate::plan::Plan;
use crate::writer::{Writer, write};
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op};
use ur_api::spirv::{Instruction, string};

/// The parts of a module that get additions, in their order.
#[derive(Clone, Copy)]
enum Part {
    Preamble,
    Names,
    Annotations,
    Declarations,
}

pub fn module(module: &Module, plan: &Plan) -> (Vec<u32>, Interface) {
    let w = Writer::new(module);
    let (sites, renamed) = Default::default();
    let mut unit = Unit { plan, helpers: Helpers::new(&w), sites, renamed };
    let (imported, defined): (Vec<Id>, Vec<Id>) =
        plan.order.iter().partition(|id| module.functions[id].blocks.is_empty());
    imported.iter().chain(&defined).for_each(|id| function::rewrite(&w, &mut unit, *id));
    unit.helpers.write(plan.roots.len() + plan.local_variables.len(), unit.sites.len());

    let mut added = w.sections.take();
    let mut parts: [Vec<u32>; 4] = Default::default();
    let (dropped, mut part) = (dropped(module, plan), Part::Preamble);
    for it in &module.declarations {
        part = part_of(*it, part);
        if it.op == Some(Op::Capability) {
            added.capabilities.remove(&it.at(0));
        }
        let operands = match it.op {
            Some(Op::EntryPoint) if it.operands != plan.entry_point.operands => None,
            Some(Op::EntryPoint) => Some(entry_point(plan, &added.interface)),
            Some(Op::ExecutionMode | Op::ExecutionModeId) => {
                (it.at(0) == plan.entry_point.at(1)).then(|| [&[plan.kernel], it.rest(1)].concat())
            }
            _ => annotation(module, plan, *it, &dropped, &unit.renamed),
        };
        operands.inspect(|operands| write(&mut parts[part as usize], it.opcode, operands));
    }
    let mut words = module.header.to_vec();
    words[3] = w.bound.get();
    added.capabilities.iter().for_each(|it| write(&mut words, Op::Capability as u32, &[*it]));
    let [preamble, names, annotations, declarations] = parts;
    let code = w.code.take();
    words.extend([preamble, added.names, names, annotations, added.annotations].concat());
    words.extend([declarations, added.declarations, code].concat());
    let interface = Interface {
        parameters: module.functions[&plan.kernel].parameters.len() as u32,
        roots: plan.roots.clone(),
        sites: unit.sites,
        local_variables: plan.local_variables.iter().map(|it| it.1).collect(),
        looks_up: plan.has_frame,
        has_constants: plan.has_constants,
        imports: !imported.is_empty(),
        granule: plan.granule,
    };
    (words, interface)
}

/// What has no part of its own stays in that of the instruction before it.
fn part_of(it: Instruction, before: Part) -> Part {
    match it.op {
        Some(Op::Name | Op::MemberName | Op::ModuleProcessed) => Part::Names,
        Some(op) if op.is_annotation() => Part::Annotations,
        Some(op) if op.is_type() || op == Op::TypeForwardPointer => Part::Declarations,
        _ => before,
    }
}

fn entry_point(plan: &Plan, added: &[Id]) -> Vec<u32> {
    let mut operands = plan.entry_point.operands.to_vec();
    operands[1] = plan.kernel;
    let interface = (3 + string(plan.entry_point.rest(2)).count() / 4).min(operands.len());
    for variable in added {
        if !operands[interface..].contains(variable) {
            operands.push(*variable);
        }
    }
    operands
}

/// The ids of the functions that the kernel does not reach, and all that they define.
fn dropped(module: &Module, plan: &Plan) -> FxHashSet<Id> {
    let mut ids = FxHashSet::default();
    for (id, function) in module.functions.iter().filter(|it| !plan.functions.contains_key(it.0)) {
        ids.extend(function.parameters.iter().chain([id]));
        ids.extend(function.blocks.iter().map(|block| block.label));
        ids.extend(function.instructions().filter_map(|it| module.result(it)));
    }
    ids
}

/// The operands of a declaration, unless it is about what is gone.
fn annotation(
    module: &Module,
    plan: &Plan,
    it: Instruction,
    dropped: &FxHashSet<Id>,
    renamed: &FxHashMap<Id, Id>,
) -> Option<Vec<u32>> {
    let target = |id: &Id| {
        (!dropped.contains(id) && !module.is_debug(*id)).then(|| *renamed.get(id).unwrap_or(id))
    };
    let is_linkage =
        it.op == Some(Op::Decorate) && it.at(1) == Decoration::LinkageAttributes as u32;
    match it.op {
        // Other modules know the function as it was.
        _ if is_linkage && plan.is_changed(it.at(0)) => None,
        Some(Op::Name | Op::Decorate | Op::DecorateId | Op::DecorateString) => {
            Some([&[target(&it.at(0))?], it.rest(1)].concat())
        }
        Some(Op::GroupDecorate) => Some(it.operands.iter().filter_map(target).collect()),
        _ => Some(it.operands.to_vec()),
    }
}
