//! What a module offers and needs, for a caller that compiles and links in separate steps.

use crate::ir::Linkage;
use crate::{Error, print, read};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub kernels: Vec<String>,
    pub constants: Vec<SpecializationConstant>,
    /// Without built-in variables, and without the functions that the translator supplies.
    pub imports: Vec<String>,
    pub exports: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecializationConstant {
    pub id: u32,
    /// In bytes; 1 for a bool.
    pub size: usize,
}

/// Reads a module without translating it.
pub fn inspect(module: &[u8]) -> Result<Summary, Error> {
    let module = read::modules(&[module], &[])?;
    let mut summary = Summary::default();
    for (id, name, linkage) in module.symbols() {
        if linkage != Linkage::Import {
            summary.exports.push(name.into());
        } else if module.decorations(id).built_in.is_none() && !print::supplies(name) {
            summary.imports.push(name.into());
        }
    }
    summary.kernels = module.entry_points.into_iter().map(|entry| entry.name).collect();
    summary.constants = module.specialization_constants;
    Ok(summary)
}
