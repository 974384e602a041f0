//! The answers about a translated program. `None` leaves one to the driver's empty program.

use super::{Origin, Program, binary};
use crate::driver::{Error, Result, Value};
use opencl_sys::*;

impl Program {
    pub fn info(&self, name: cl_program_info) -> Result<Option<Value>> {
        Ok(Some(match name {
            CL_PROGRAM_SOURCE => Value::string(""),
            CL_PROGRAM_IL if self.origin == Origin::Il => {
                Value::list(&self.state.lock().contents.modules[0].spirv)
            }
            CL_PROGRAM_IL => Value(Vec::new()),
            CL_PROGRAM_BINARY_SIZES => {
                Value::list(&vec![self.binary()?.len(); self.context.devices()?.iter().count()])
            }
            CL_PROGRAM_NUM_KERNELS => Value::of(self.kernel_names()?.len()),
            CL_PROGRAM_KERNEL_NAMES => Value::string(&self.kernel_names()?.join(";")),
            _ => return Ok(None),
        }))
    }

    /// A build is for all devices of the context, so they have the same answers.
    pub fn build_info(&self, name: cl_program_build_info) -> Result<Value> {
        let state = self.state.lock();
        Ok(match name {
            CL_PROGRAM_BUILD_STATUS => Value::of(state.status),
            CL_PROGRAM_BUILD_OPTIONS => Value::string(&state.options),
            CL_PROGRAM_BUILD_LOG => Value::string(&state.log),
            CL_PROGRAM_BINARY_TYPE => Value::of(state.contents.kind),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                let variables = state.executable.iter().flat_map(|it| &it.translation.variables);
                Value::of(variables.map(|variable| variable.size).sum::<u64>())
            }
            _ => return Err(Error(CL_INVALID_VALUE)),
        })
    }

    /// Empty until the program is compiled.
    pub fn binary(&self) -> Result<Vec<u8>> {
        match &self.state.lock().contents {
            contents if contents.kind == CL_PROGRAM_BINARY_TYPE_NONE => Ok(Vec::new()),
            contents => binary::encode(contents).ok_or(Error(CL_OUT_OF_HOST_MEMORY)),
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(self.executable()?.translation.kernels.iter().map(|it| it.name.clone()).collect())
    }
}
