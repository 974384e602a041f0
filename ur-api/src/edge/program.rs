use super::adapter::counted;
use super::args::{self, List, Releasing, Required};
use super::outputs::{Events, Out, Reply};
use crate::adapter::{Adapter, Global, Program, Work};
use crate::sys::{
    Command, ProgramBuildInfo, ProgramHandle, ProgramInfo, ProgramNativeProperties,
    ProgramProperties, SpecializationConstantInfo,
};
use crate::{Answer, Object, Result, ensure};
use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

counted!(program_retain, program_release, A::Program);

// The metadata in a program's properties is for CUDA and HIP, whose binaries lack it.

pub unsafe fn program_create_with_il<A: Adapter>(
    context: &Object<A::Context>,
    il: NonNull<c_void>,
    length: usize,
    _: Option<&ProgramProperties>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    ensure!(length > 0, INVALID_SIZE, "the SPIR-V is empty");
    // SAFETY: the ABI has `length` bytes there.
    out.give(A::Program::from_il(context, unsafe { args::bytes(il, length, "pIL") }?)?)
}

pub unsafe fn program_create_with_binary<A: Adapter>(
    context: &Object<A::Context>,
    Required(devices): Required<&[&Object<A::Device>]>,
    List(lengths): List<usize>,
    List(starts): List<*const u8>,
    _: Option<&ProgramProperties>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    ensure!(!devices.is_empty(), INVALID_SIZE, "numDevices is zero");
    let mut binaries = Vec::new();
    for ((device, length), start) in devices.iter().zip(lengths).zip(starts) {
        ensure!(*length > 0, INVALID_SIZE, "binary {} is empty", binaries.len());
        // SAFETY: the ABI has that many bytes there.
        binaries.push((*device, unsafe { args::slice(*start, *length, "an item of ppBinaries") }?));
    }
    out.give(A::Program::from_binaries(context, &binaries)?)
}

pub fn program_get_function_pointer<A: Adapter>(
    device: &Object<A::Device>,
    program: &Object<A::Program>,
    name: &CStr,
    out: Out<*mut c_void>,
) -> Result<()> {
    out.set(program.function_pointer(device, name)?)
}

pub fn program_get_global_variable_pointer<A: Adapter>(
    device: &Object<A::Device>,
    program: &Object<A::Program>,
    name: &CStr,
    size_out: Option<Out<usize>>,
    out: Out<*mut c_void>,
) -> Result<()> {
    let (address, size) = program.global(device, name)?;
    size_out.map_or(Ok(()), |out| out.set(size))?;
    out.set(address)
}

pub unsafe fn program_get_info<A: Adapter>(
    program: &Object<A::Program>,
    query: ProgramInfo,
    reply: Reply,
) -> Result<()> {
    let answer = match query {
        ProgramInfo::REFERENCE_COUNT => program.reference_count().into(),
        // Other empty answers need no output, for libsycl's sake. It never asks for this one.
        ProgramInfo::IL if reply.has_no_output() => return Err(args::null_pointer("pPropValue")),
        ProgramInfo::BINARY_SIZES => Answer::list(&program.binary_sizes()?),
        // SAFETY: the ABI's rule for this query.
        ProgramInfo::BINARIES => return unsafe { send_binaries(program.binaries()?, reply) },
        _ => program.info(query)?,
    };
    reply.send(query, &answer)
}

/// # Safety
/// The reply's buffer must hold, for each binary, null or the address of room for it.
unsafe fn send_binaries(binaries: Vec<Vec<u8>>, reply: Reply) -> Result<()> {
    let size = binaries.len() * size_of::<*mut u8>();
    let Some(addresses) = reply.reserve(ProgramInfo::BINARIES, size)? else { return Ok(()) };
    for (index, binary) in binaries.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe {
            let room = addresses.cast::<*mut u8>().add(index).read_unaligned();
            if !room.is_null() {
                room.copy_from_nonoverlapping(binary.as_ptr(), binary.len());
            }
        }
    }
    Ok(())
}

pub fn program_get_build_info<A: Adapter>(
    program: &Object<A::Program>,
    device: &Object<A::Device>,
    query: ProgramBuildInfo,
    reply: Reply,
) -> Result<()> {
    reply.send(query, &program.build_info(device, query)?)
}

pub unsafe fn program_set_specialization_constants<A: Adapter>(
    program: &Object<A::Program>,
    List(constants): List<SpecializationConstantInfo>,
) -> Result<()> {
    ensure!(!constants.is_empty(), INVALID_SIZE, "count is zero");
    constants.iter().try_for_each(|&SpecializationConstantInfo { id, size, pValue: value }| {
        ensure!(!value.is_null() && size > 0, INVALID_VALUE, "constant {id} has no value");
        // SAFETY: the ABI has `size` bytes there.
        program.specialize(id, unsafe { args::slice(value.cast(), size, "pValue") }?)
    })
}

pub fn program_get_native_handle<A: Adapter>(
    program: &Object<A::Program>,
    out: Out<usize>,
) -> Result<()> {
    out.lend(program.native()?)
}

pub unsafe fn program_create_with_native_handle<A: Adapter>(
    native: usize,
    context: &Object<A::Context>,
    properties: Option<&ProgramNativeProperties>,
    out: Out<ProgramHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    // SAFETY: the ABI asks for a live program of the context.
    out.give(unsafe { A::Program::import(native, context) }?)
}

pub unsafe fn enqueue_device_global_variable_write<A: Adapter>(
    queue: &Object<A::Queue>,
    program: &Object<A::Program>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    src: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    ensure!(size > 0, INVALID_SIZE, "count is zero");
    let work = Work::GlobalWrite { src: src.as_ptr(), dst: Global { program, name, offset }, size };
    // SAFETY: the ABI keeps the host memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::DEVICE_GLOBAL_VARIABLE_WRITE, blocking, work) }
}

pub unsafe fn enqueue_device_global_variable_read<A: Adapter>(
    queue: &Object<A::Queue>,
    program: &Object<A::Program>,
    name: &CStr,
    blocking: bool,
    size: usize,
    offset: usize,
    dst: NonNull<c_void>,
    events: Events<A>,
) -> Result<()> {
    ensure!(size > 0, INVALID_SIZE, "count is zero");
    let work = Work::GlobalRead { src: Global { program, name, offset }, dst: dst.as_ptr(), size };
    // SAFETY: the ABI keeps the host memory valid until the work ends.
    unsafe { events.enqueue(queue, Command::DEVICE_GLOBAL_VARIABLE_READ, blocking, work) }
}
