//! Translates SPIR-V kernels to OpenCL C, for drivers that take only source. Modules go in and
//! text comes out; the crate calls no driver.
//!
//! `read` decodes the modules into one typed module (`ir`), `passes` link and prepare it, and
//! `print` writes the source in the [`Dialect`] of the target.
//!
//! # Promises
//! - What cannot be translated is an [`Error`] that names the instruction and the kernel.
//!   Functions that no kernel reaches are left out, and may hold anything.
//! - No input makes it panic. Time and memory are linear in the size of the modules.
//! - No name from a module appears in the source. Strings for `printf` appear only as escaped
//!   literals.
//!
//! It checks a module's structure and the types that it relies on. It is not a full validator.
//!
//! # Covered
//! SPIR-V 1.0 to 1.6 with the `Kernel` model and 64-bit addresses:
//! - any control flow; calls; linking; specialization constants
//! - integers of up to 64 bits, half, bfloat16, float and double; vectors, arrays and structures
//! - all address spaces, generic pointers and program-scope variables
//! - atomics of 8 to 64 bits on integers and floats; barriers and fences
//! - work-group and sub-group operations, with Intel's shuffles and block reads and writes
//! - `OpenCL.std` with `printf`; `assert`; rounding and saturation of conversions; `ContractionOff`
//!
//! # Not covered
//! Images, samplers, pipes, device-side enqueue, recursion, function pointers, untyped pointers,
//! arrays of variable length, inline assembly, cooperative matrices, and modes that change a whole
//! kernel's rounding or flush its denormals. Aliasing scopes are dropped, and so are all hints for
//! loops but unrolling.
//! [`Dialect`] states the limits of each dialect.
#![forbid(unsafe_code)]

mod error;
mod ir;
mod passes;
mod print;
mod read;
mod summary;
mod target;
mod translation;

pub use error::Error;
pub use summary::{SpecializationConstant, Summary, inspect};
pub use target::{Dialect, Target};
pub use translation::{Kernel, Parameter, ParameterKind, Translation, Variable};

/// The limit for the modules of one call together.
pub const MAX_MODULE_BYTES: usize = 64 << 20;

/// A value for a specialization constant. One that the module does not have is ignored, and of two
/// for the same constant the later counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Specialization {
    /// The index of the module among those that are translated.
    pub module: usize,
    pub id: u32,
    /// Little-endian, and as long as the constant.
    pub value: Vec<u8>,
}

/// Links the modules, and translates every kernel in them.
pub fn translate(
    modules: &[&[u8]],
    constants: &[Specialization],
    target: &Target,
) -> Result<Translation, Error> {
    let mut module = read::modules(modules, constants)?;
    passes::link(&mut module)?;
    passes::localize_built_ins(&mut module);
    passes::set_lasets_diagonal(&mut module);
    print::translation(&module, target)
}
