//! The remedy for [`Quirk::NoRequiredSubGroupSize`](super::Quirk::NoRequiredSubGroupSize).

use crate::Program;
use crate::driver::ClKernel;
use opencl_sys::*;
use ur_api::spirv;

/// The sub-group size that the kernel's code asks for, or 0. `None` if only the driver could
/// tell: for a binary, a linked program, and OpenCL C that may have the attribute.
pub fn required_sub_group_size(kernel: &ClKernel, program: &Program) -> Option<u32> {
    let module = program.handle().info::<Vec<u8>>(CL_PROGRAM_IL).unwrap_or_default();
    if spirv::is_module(&module) {
        let name: String = kernel.info(CL_KERNEL_FUNCTION_NAME).ok()?;
        return spirv::required_sub_group_size(&module, &name);
    }
    let source: String = program.handle().info(CL_PROGRAM_SOURCE).ok()?;
    let may_have_it = ["reqd_sub_group_size", "include"].iter().any(|word| source.contains(word));
    (!source.is_empty() && !may_have_it).then_some(0)
}
