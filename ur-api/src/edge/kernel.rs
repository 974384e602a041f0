use super::adapter::counted;
use super::args::{self, Releasing};
use super::outputs::{Out, Reply};
use crate::adapter::{Adapter, Arg, ExecInfo, Kernel};
use crate::query::Decode;
use crate::sys::{
    Bool, KernelArgLocalProperties, KernelArgMemObjProperties, KernelArgPointerProperties,
    KernelArgSamplerProperties, KernelArgValueProperties, KernelCacheConfig, KernelExecInfo,
    KernelExecInfoProperties, KernelGroupInfo, KernelHandle, KernelInfo, KernelNativeProperties,
    KernelSubGroupInfo, MemFlags,
};
use crate::{Object, Result, ensure, error};
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

counted!(kernel_retain, kernel_release, A::Kernel);

pub fn kernel_create<A: Adapter>(
    program: &Object<A::Program>,
    name: &CStr,
    out: Out<KernelHandle>,
) -> Result<()> {
    out.give(A::Kernel::create(program, name)?)
}

pub fn kernel_get_info<A: Adapter>(
    kernel: &Object<A::Kernel>,
    query: KernelInfo,
    reply: Reply,
) -> Result<()> {
    let answer = match query {
        KernelInfo::REFERENCE_COUNT => kernel.reference_count().into(),
        _ => kernel.info(query)?,
    };
    reply.send(query, &answer)
}

pub fn kernel_get_group_info<A: Adapter>(
    kernel: &Object<A::Kernel>,
    device: &Object<A::Device>,
    query: KernelGroupInfo,
    reply: Reply,
) -> Result<()> {
    reply.send(query, &kernel.group_info(device, query)?)
}

pub fn kernel_get_sub_group_info<A: Adapter>(
    kernel: &Object<A::Kernel>,
    device: &Object<A::Device>,
    query: KernelSubGroupInfo,
    reply: Reply,
) -> Result<()> {
    reply.send(query, &kernel.sub_group_info(device, query)?)
}

pub unsafe fn kernel_set_exec_info<A: Adapter>(
    kernel: &Object<A::Kernel>,
    key: KernelExecInfo,
    size: usize,
    _: Option<&KernelExecInfoProperties>,
    value: NonNull<c_void>,
) -> Result<()> {
    // SAFETY: the ABI has `size` bytes there.
    let bytes = unsafe { args::bytes(value, size, "pPropValue") }?;
    let wrong_size = || error!(INVALID_SIZE, "a value of {key:?} cannot have {size} bytes");
    match key {
        KernelExecInfo::USM_INDIRECT_ACCESS => {
            let allowed = Bool::decode(bytes).ok_or_else(wrong_size)?;
            kernel.set_exec_info(ExecInfo::IndirectAccess(allowed.get()))
        }
        KernelExecInfo::USM_PTRS => {
            let pointers = <[*mut c_void]>::decode(bytes).ok_or_else(wrong_size)?;
            kernel.set_exec_info(ExecInfo::Pointers(&pointers))
        }
        _ => {
            let config = KernelCacheConfig::decode(bytes).ok_or_else(wrong_size)?;
            kernel.set_exec_info(ExecInfo::Cache(args::known(config, "pPropValue")?))
        }
    }
}

pub fn kernel_get_native_handle<A: Adapter>(
    kernel: &Object<A::Kernel>,
    out: Out<usize>,
) -> Result<()> {
    out.lend(kernel.native())
}

pub unsafe fn kernel_create_with_native_handle<A: Adapter>(
    native: usize,
    context: &Object<A::Context>,
    program: Option<&Object<A::Program>>,
    properties: Option<&KernelNativeProperties>,
    out: Out<KernelHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    // SAFETY: the ABI asks for a live kernel of the context and the program.
    out.give(unsafe { A::Kernel::import(native, context, program) }?)
}

pub unsafe fn kernel_set_arg_value<A: Adapter>(
    kernel: &Object<A::Kernel>,
    index: u32,
    size: usize,
    _: Option<&KernelArgValueProperties>,
    value: NonNull<c_void>,
) -> Result<()> {
    // SAFETY: the ABI has `size` bytes there.
    kernel.set_arg(index, Arg::Value(unsafe { args::bytes(value, size, "pArgValue") }?))
}

pub fn kernel_set_arg_local<A: Adapter>(
    kernel: &Object<A::Kernel>,
    index: u32,
    size: usize,
    _: Option<&KernelArgLocalProperties>,
) -> Result<()> {
    ensure!(size > 0, INVALID_KERNEL_ARGUMENT_SIZE, "argument {index} is local memory of no bytes");
    kernel.set_arg(index, Arg::Local(size))
}

pub fn kernel_set_arg_pointer<A: Adapter>(
    kernel: &Object<A::Kernel>,
    index: u32,
    _: Option<&KernelArgPointerProperties>,
    pointer: *const c_void,
) -> Result<()> {
    kernel.set_arg(index, Arg::Pointer(pointer))
}

pub fn kernel_set_arg_sampler<A: Adapter>(
    kernel: &Object<A::Kernel>,
    index: u32,
    _: Option<&KernelArgSamplerProperties>,
    sampler: &Object<A::Sampler>,
) -> Result<()> {
    kernel.set_arg(index, Arg::Sampler(sampler))
}

pub fn kernel_set_arg_mem_obj<A: Adapter>(
    kernel: &Object<A::Kernel>,
    index: u32,
    properties: Option<&KernelArgMemObjProperties>,
    mem: Option<&Object<A::Mem>>,
) -> Result<()> {
    let access = properties.map_or(MemFlags::READ_WRITE, |it| it.memoryAccess);
    kernel.set_arg(index, Arg::Mem(mem, args::known(access, "pProperties->memoryAccess")?))
}
