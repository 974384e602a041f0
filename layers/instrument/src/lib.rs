//! Rewrites a SPIR-V kernel so that it checks its own accesses to memory. A module goes in, and a
//! module with that one kernel comes out. The crate calls no driver; the validation layer runs what
//! it makes, and [`abi`] is the contract between the two.
//!
//! # How an access is checked
//! Each pointer is followed back to its *root*: a parameter, a pointer in a parameter's structure, a
//! local variable, or a value that came from memory (`origin`). A root has *bounds*. The host passes
//! those of the parameters, and the kernel looks the others up once, where it gets the pointer.
//! Bounds travel with their pointer through phis, selections, variables, calls and returns.
//!
//! An access within its root's bounds costs a subtraction and a comparison. Any other calls a helper
//! (`helpers`), which allows it if it lies wholly in some live allocation. So a pointer to an end, or
//! one with a bias, is no fault. A fault is written to the launch's report and is not carried out: a
//! read gives zero. Control flow joins again at once, so no barrier is skipped.
//!
//! # Not checked
//! Private and constant memory, images, and what imported functions access.
#![forbid(unsafe_code)]

pub mod abi;
mod access;
mod assemble;
mod bounds;
mod function;
mod guard;
mod helpers;
mod layout;
mod module;
mod origin;
mod parameters;
mod plan;
mod spills;
mod writer;

use module::Module;
use plan::Plan;

/// What a kernel does besides checking bounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// It marks what it reads and writes in the [footprints](abi::Footprint) that it is given.
    pub footprints: bool,
    /// It reports reads of [`abi::POISON`].
    pub unwritten: bool,
}

/// Why a kernel cannot be checked. Each reads as the end of "it is not checked, as ...".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its module is no SPIR-V that rur can read")]
    Unreadable,
    #[error("it is not in the module")]
    NoSuchKernel,
    #[error("it uses a device global")]
    Variables,
    #[error("it uses {0}")]
    Unsupported(&'static str),
}

/// What the host must know to launch a checked kernel, and to read its report.
#[derive(Debug)]
pub struct Interface {
    /// How many parameters the original has. [`abi`] lists those that follow.
    pub parameters: u32,
    pub roots: Vec<Root>,
    pub sites: Vec<Site>,
    /// The sizes of its variables in local memory.
    pub local_variables: Vec<u64>,
    /// It looks some pointers up by their address, so its local arrays should not touch.
    pub looks_up: bool,
    /// It has constants in global memory, whose addresses the host does not know.
    pub has_constants: bool,
    /// It calls functions of other modules.
    pub imports: bool,
    /// A byte of a footprint stands for so many bytes, if it marks any.
    pub granule: Option<u64>,
}

/// A pointer among the arguments, whose bounds the host passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// The parameter with this index, to global memory.
    Global(u32),
    Local(u32),
    /// Eight bytes of a parameter that is passed by value.
    Member {
        parameter: u32,
        offset: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    /// An atomic operation that does both.
    Update,
}

/// A check in the kernel's code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    pub action: Action,
    pub check: Check,
    /// An index into [`Interface::roots`], if the pointer can come from only one.
    pub root: Option<usize>,
    /// As in `main.cpp:12`, if the module has debug information.
    pub line: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Bounds,
    /// Of one local array. Its faults have an offset for an address.
    LocalBounds,
    Unwritten,
}

/// Makes a module that has only `kernel`, under the same name, with its checks and without debug
/// information.
pub fn instrument(
    module: &[u8],
    kernel: &[u8],
    options: Options,
) -> Result<(Vec<u8>, Interface), Error> {
    let words = ur_api::spirv::Module::parse(module).map_err(|_| Error::Unreadable)?;
    let module = Module::read(&words);
    let plan = Plan::new(&module, kernel, options)?;
    let (words, interface) = assemble::module(&module, &plan);
    Ok((bytemuck::cast_slice(&words).to_vec(), interface))
}
