//! The remedy for [`Quirk::NoRequiredSubGroupSize`](super::Quirk::NoRequiredSubGroupSize).

use crate::Program;
use crate::driver::{ClKernel, api};
use opencl_sys::*;
use ur_api::spirv;

/// The sub-group size that the kernel's code asks for, or 0. `None` if only the driver could
/// tell: for a binary, a linked program, and OpenCL C that may have the attribute.
pub fn required_sub_group_size(kernel: &ClKernel, program: &Program) -> Option<u32> {
    let of_program = |name| ask!(api(), clGetProgramInfo(program.raw(), name)).ok();
    if let Some(module) = of_program(CL_PROGRAM_IL).filter(|it| spirv::is_module(&it.0)) {
        let name = ask!(api(), clGetKernelInfo(kernel.raw(), CL_KERNEL_FUNCTION_NAME)).ok()?;
        return spirv::required_sub_group_size(&module.0, &name.text());
    }
    let source = of_program(CL_PROGRAM_SOURCE)?.text();
    let may_have_it = ["reqd_sub_group_size", "include"].iter().any(|word| source.contains(word));
    (!source.is_empty() && !may_have_it).then_some(0)
}
