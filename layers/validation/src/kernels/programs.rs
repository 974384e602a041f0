//! How each program was made, so that its kernels' twins can be made the same way.

#![deny(unsafe_code)]

use super::twin::Twins;
use dashmap::DashMap;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, LazyLock};

/// One module with what it was given before it was compiled.
#[derive(Clone)]
pub struct Source {
    pub spirv: Arc<[u8]>,
    pub constants: BTreeMap<u32, Vec<u8>>,
    pub options: CString,
}

/// A program as it was built, compiled or linked.
pub struct Recipe {
    pub sources: Vec<Source>,
    /// Present if it was linked.
    pub link_options: Option<CString>,
    pub twins: Twins,
}

#[derive(Default)]
struct Program {
    /// Absent if it was linked.
    source: Option<Source>,
    recipe: Option<Arc<Recipe>>,
}

/// Only those that come from SPIR-V.
static PROGRAMS: LazyLock<DashMap<usize, Program>> = LazyLock::new(DashMap::new);

pub fn created(program: usize, spirv: &[u8]) {
    let (constants, options) = Default::default();
    let source = Some(Source { spirv: spirv.into(), constants, options });
    PROGRAMS.insert(program, Program { source, recipe: None });
}

pub fn specialized(program: usize, id: u32, value: &[u8]) {
    if let Some(source) = PROGRAMS.get_mut(&program).as_mut().and_then(|it| it.source.as_mut()) {
        source.constants.insert(id, value.into());
    }
}

/// For a build or a compilation.
pub fn built(program: usize, options: &CStr) {
    // The old recipe releases its twins, which must not happen under the map's lock.
    let _old = PROGRAMS.get_mut(&program).and_then(|mut it| {
        let sources = vec![Source { options: options.into(), ..it.source.clone()? }];
        it.recipe.replace(Arc::new(Recipe { sources, link_options: None, twins: Twins::default() }))
    });
}

/// An input that is not from SPIR-V is left out. A twin that needs it then fails to link.
pub fn linked(program: usize, inputs: impl Iterator<Item = usize>, options: &CStr) {
    let sources = Vec::from_iter(inputs.filter_map(recipe).flat_map(|it| it.sources.clone()));
    if !sources.is_empty() {
        let recipe =
            Recipe { sources, link_options: Some(options.into()), twins: Twins::default() };
        PROGRAMS.insert(program, Program { source: None, recipe: Some(Arc::new(recipe)) });
    }
}

pub fn recipe(program: usize) -> Option<Arc<Recipe>> {
    PROGRAMS.get(&program)?.recipe.clone()
}

pub fn forget(program: usize) {
    PROGRAMS.remove(&program);
}
