//! Programs from SPIR-V. The application holds an empty program of the driver's as their handle,
//! and each build makes another one from the translation.

mod binary;
mod executable;
mod info;
pub mod source;

pub use binary::is_binary;
pub use executable::Executable;

use crate::driver::{self, Context, Counted, Error, Handle, Owned, Result, require};
use crate::platform::Profile;
use crate::registry::Registry;
use opencl_sys::*;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;

pub static PROGRAMS: Registry<Program> = Registry::new();

pub struct Program {
    pub context: Owned<Context>,
    pub profile: Arc<Profile>,
    origin: Origin,
    state: Mutex<State>,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Il,
    Binary,
    Link,
}

#[derive(Clone, Serialize, Deserialize)]
struct Module {
    spirv: Vec<u8>,
    constants: BTreeMap<u32, Vec<u8>>,
}

/// All that a program's binary holds.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Contents {
    kind: cl_program_binary_type,
    modules: Vec<Module>,
    /// Those of every step so far, since the driver compiles only at the last.
    options: String,
}

struct State {
    contents: Contents,
    /// For the next build.
    constants: BTreeMap<u32, Vec<u8>>,
    status: cl_build_status,
    options: String,
    log: String,
    executable: Option<Arc<Executable>>,
}

/// A reference to a program's handle that counts as the application's do.
pub struct Reference(pub Owned<driver::Program>);

impl Reference {
    pub fn new(handle: &driver::Program) -> Result<Self> {
        let shared = handle.share()?;
        PROGRAMS.retain(handle.id());
        Ok(Self(shared))
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        PROGRAMS.release(self.0.id());
    }
}

impl Program {
    fn new(context: &Context, origin: Origin, contents: Contents) -> Result<Self> {
        let profile = Profile::of_context(context).ok_or(Error(CL_INVALID_CONTEXT))?;
        let (constants, options, log, executable) = Default::default();
        let state = State { contents, constants, status: CL_BUILD_NONE, options, log, executable };
        Ok(Self { context: context.share()?, profile, origin, state: Mutex::new(state) })
    }

    pub fn from_il(context: &Context, spirv: &[u8]) -> Result<Self> {
        if let Err(error) = rur_translate::inspect(spirv) {
            // There is no program yet, and so no log.
            crate::warn(error);
            return Err(Error(CL_INVALID_VALUE));
        }
        let modules = vec![Module { spirv: spirv.to_vec(), constants: BTreeMap::new() }];
        Self::new(context, Origin::Il, Contents { modules, ..Contents::default() })
    }

    pub fn from_binary(context: &Context, bytes: &[u8]) -> Result<Self> {
        Self::new(context, Origin::Binary, binary::decode(bytes).ok_or(Error(CL_INVALID_BINARY))?)
    }

    /// A link that fails still gives a program, for its log.
    pub fn link(context: &Context, inputs: &[Arc<Self>], options: &str) -> Result<(Self, Result)> {
        let mut all = Contents::default();
        for input in inputs {
            require(input.context.id() == context.id(), CL_INVALID_PROGRAM)?;
            let Contents { kind, modules, options } = input.state.lock().contents.clone();
            let kinds = [CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, CL_PROGRAM_BINARY_TYPE_LIBRARY];
            require(kinds.contains(&kind), CL_INVALID_OPERATION)?;
            all.modules.extend(modules);
            all.options = format!("{} {options}", all.options);
        }
        let kind = match options.split_whitespace().any(|it| it == "-create-library") {
            true => CL_PROGRAM_BINARY_TYPE_LIBRARY,
            false => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
        };
        let program = Self::new(context, Origin::Link, all)?;
        let outcome = program.make(kind, options, CL_LINK_PROGRAM_FAILURE);
        Ok((program, outcome))
    }

    /// Gives it a handle for the application.
    pub fn register(self) -> Result<Owned<driver::Program>> {
        let handle = driver::Program::from_source(&self.context, "/* SPIR-V */\n")?;
        PROGRAMS.insert(handle.id(), Arc::new(self));
        Ok(handle)
    }

    pub fn specialize(&self, id: u32, value: &[u8]) -> Result {
        require(self.origin == Origin::Il, CL_INVALID_PROGRAM)?;
        let mut state = self.state.lock();
        let summary = rur_translate::inspect(&state.contents.modules[0].spirv);
        let constants = summary.map_err(|_| Error(CL_INVALID_PROGRAM))?.constants;
        let constant = constants.iter().find(|it| it.id == id).ok_or(Error(CL_INVALID_SPEC_ID))?;
        require(constant.size == value.len(), CL_INVALID_VALUE)?;
        state.constants.insert(id, value.to_vec());
        Ok(())
    }

    pub fn build(&self, options: &str) -> Result {
        require(self.origin != Origin::Link, CL_INVALID_OPERATION)?;
        self.make(CL_PROGRAM_BINARY_TYPE_EXECUTABLE, options, CL_BUILD_PROGRAM_FAILURE)
    }

    pub fn compile(&self, options: &str) -> Result {
        require(self.origin != Origin::Link, CL_INVALID_OPERATION)?;
        self.make(CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, options, CL_COMPILE_PROGRAM_FAILURE)
    }

    /// Only an executable is translated. The other kinds are their modules.
    fn make(&self, kind: cl_program_binary_type, options: &str, failure: cl_int) -> Result {
        let state = &mut *self.state.lock();
        let has_kernels = state.executable.as_ref().is_some_and(|it| Arc::strong_count(it) > 1);
        require(!has_kernels, CL_INVALID_OPERATION)?;
        let contents = &mut state.contents;
        if self.origin == Origin::Il {
            contents.modules[0].constants = state.constants.clone();
            contents.options.clear();
        }
        contents.options = format!("{} {options}", contents.options);
        let built = (kind == CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
            .then(|| Executable::build(&self.context, &self.profile, contents).map(Arc::new));
        (state.status, contents.kind, state.log, state.executable) = match built.transpose() {
            Ok(executable) => (CL_BUILD_SUCCESS, kind, String::new(), executable),
            Err(log) => (CL_BUILD_ERROR, CL_PROGRAM_BINARY_TYPE_NONE, log, None),
        };
        state.options = options.to_owned();
        require(state.status == CL_BUILD_SUCCESS, failure)
    }

    pub fn executable(&self) -> Result<Arc<Executable>> {
        self.state.lock().executable.clone().ok_or(Error(CL_INVALID_PROGRAM_EXECUTABLE))
    }
}
