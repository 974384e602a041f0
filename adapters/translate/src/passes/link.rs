//! Makes each use of an import, or of a repeated definition, a use of the one definition.
//!
//! An import that nothing exports stays. It is an error only if a kernel reaches it.

use crate::error::{Error, Result};
use crate::ir::{Class, Id, Instruction, Kind, Linkage, Module};
use rustc_hash::FxHashMap;

/// A module's own definition only notes the failure in a variable, and drivers replace it.
pub const ASSERTION_FAILURE: &str = "__devicelib_assert_fail";

pub fn link(module: &mut Module) -> Result<()> {
    for (id, function) in &mut module.functions {
        if module
            .decorations
            .get(id)
            .is_some_and(|it| it.name.as_deref() == Some(ASSERTION_FAILURE))
        {
            function.blocks.clear();
        }
    }
    let replacements = resolve(module)?;
    if !replacements.is_empty() {
        replace(module, &replacements);
    }
    let mut kernels = FxHashMap::default();
    let mut clash = None;
    module.entry_points.retain(|entry| {
        let function = replacements.get(&entry.function).copied().unwrap_or(entry.function);
        let earlier = kernels.insert(entry.name.clone(), function);
        if earlier.is_some_and(|earlier| earlier != function) {
            clash = Some(Error::Link(format!("there are two kernels named {:?}", entry.name)));
        }
        earlier.is_none()
    });
    clash.map_or(Ok(()), Err)
}

fn resolve(module: &Module) -> Result<FxHashMap<Id, Id>> {
    let mut definitions = FxHashMap::default();
    for (id, name, linkage) in module.symbols().filter(|symbol| symbol.2 != Linkage::Import) {
        match (definitions.get(name), linkage) {
            (Some((_, Linkage::Export)), Linkage::Export) => {
                return Err(Error::Link(format!("{name:?} is defined twice")));
            }
            (Some(_), Linkage::LinkOnce) => {}
            _ => _ = definitions.insert(name, (id, linkage)),
        }
    }
    let mut replacements = FxHashMap::default();
    for (id, name, _) in module.symbols() {
        let Some(&(definition, _)) = definitions.get(name).filter(|found| found.0 != id) else {
            continue;
        };
        let same_kind =
            module.functions.contains_key(&id) == module.functions.contains_key(&definition);
        if !same_kind || !module.type_of(id)?.is_like(module.type_of(definition)?) {
            return Err(Error::Link(format!("{name:?} has two different types")));
        }
        replacements.insert(id, definition);
    }
    Ok(replacements)
}

/// An access chain takes its strides from the type of its base, and a variable may be declared
/// with another type than it is defined with. So a replaced variable becomes a cast.
fn replace(module: &mut Module, replacements: &FxHashMap<Id, Id>) {
    for (id, &definition) in replacements {
        let Some(value) = module.values.get_mut(id) else { continue };
        if let Kind::Variable { .. } = value.kind {
            value.kind = Kind::Constant(Box::new(Instruction {
                op: spirv::Op::Bitcast,
                class: Class::Conversion,
                result: Some(*id),
                values: [definition].into_iter().collect(),
                literals: Default::default(),
            }));
        }
    }
    let blocks = module.functions.values_mut().flat_map(|function| &mut function.blocks);
    for call in blocks.flat_map(|block| &mut block.instructions) {
        if let (Class::Call, Some(callee)) = (call.class, call.values.first_mut()) {
            *callee = replacements.get(callee).copied().unwrap_or(*callee);
        }
    }
}
