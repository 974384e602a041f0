//! Dynamic linking, which not every backend has.

use super::{Adapter, LinkFailure};
use crate::{Object, Ref, Result};
use std::ffi::CStr;

pub trait DynamicLinker<A: Adapter>: Sync {
    /// As [`super::Program::build`], but symbols may stay unresolved.
    fn build(
        &self,
        program: &A::Program,
        devices: &[&Object<A::Device>],
        options: &CStr,
    ) -> Result<()>;
    /// As [`super::Program::link`], but symbols may stay unresolved.
    fn link(
        &self,
        context: &Object<A::Context>,
        devices: &[&Object<A::Device>],
        programs: &[&Object<A::Program>],
        options: &CStr,
    ) -> Result<Ref<A::Program>, LinkFailure<A::Program>>;
    /// Resolves the symbols of each among all, in place. `programs` is not empty.
    fn resolve(&self, context: &A::Context, programs: &[&Object<A::Program>]) -> Result<()>;
}
