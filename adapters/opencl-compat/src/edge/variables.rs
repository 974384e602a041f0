//! Intel's functions for program-scope variables, which SYCL's `device_global` uses.

use super::arguments::string;
use super::{status, usm};
use crate::driver::{
    Buffer, Device, Error, Event, Handle, Owned, Program, Queue, Result, check, require,
};
use crate::program::PROGRAMS;
use crate::usm::Allocation;
use crate::usm::transfer::Side;
use opencl_sys::*;
use std::ffi::{c_char, c_void};
use std::ptr::{null, null_mut};

type Locate = unsafe extern "C" fn(
    cl_device_id,
    cl_program,
    *const c_char,
    *mut usize,
    *mut *mut c_void,
) -> cl_int;

pub fn function(name: &str) -> Option<*mut c_void> {
    Some(match name {
        "clGetDeviceGlobalVariablePointerINTEL" => clGetDeviceGlobalVariablePointerINTEL as _,
        "clEnqueueReadGlobalVariableINTEL" => transfer::<false> as _,
        "clEnqueueWriteGlobalVariableINTEL" => transfer::<true> as _,
        _ => return None,
    })
}

unsafe extern "C" fn clGetDeviceGlobalVariablePointerINTEL(
    device: cl_device_id,
    program: cl_program,
    name: *const c_char,
    size: *mut usize,
    address: *mut *mut c_void,
) -> cl_int {
    // SAFETY: the caller's arguments, and the driver's function of that name has this type.
    status(|| unsafe {
        require(!name.is_null() && !address.is_null(), CL_INVALID_VALUE)?;
        let Some(translated) = PROGRAMS.get(program as usize) else {
            Program::borrow(&program).context()?;
            let platform = Device::borrow(&device).platform()?;
            let own = platform.function(c"clGetDeviceGlobalVariablePointerINTEL")?;
            let own = std::mem::transmute::<*mut c_void, Option<Locate>>(own);
            return check(own.ok_or(Error(CL_INVALID_OPERATION))?(
                device, program, name, size, address,
            ));
        };
        let found = translated.executable()?.variable(Device::borrow(&device), &string(name))?;
        address.write(found.0 as _);
        if !size.is_null() {
            size.write(found.1);
        }
        Ok(())
    })
}

unsafe extern "C" fn transfer<const WRITES: bool>(
    queue: cl_command_queue,
    program: cl_program,
    name: *const c_char,
    blocking: cl_bool,
    size: usize,
    offset: usize,
    memory: *mut c_void,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: the caller's arguments, and the range is inside the variable.
    status(|| unsafe {
        let device = Queue::borrow(&queue).device()?.first()?.raw();
        let (mut whole, mut start) = (0, null_mut());
        check(clGetDeviceGlobalVariablePointerINTEL(
            device, program, name, &mut whole, &mut start,
        ))?;
        require(offset.checked_add(size).is_some_and(|end| end <= whole), CL_INVALID_VALUE)?;
        let variable = start.wrapping_byte_add(offset);
        let (to, from) = if WRITES { (variable, memory) } else { (memory, variable) };
        check(usm::clEnqueueMemcpyINTEL(queue, blocking, to, from, size, count, after, event))
    })
}

/// A copy with `variable` on one side. Ordinary memory on the other side goes through a buffer.
///
/// # Safety
/// Both addresses must be valid for `size` bytes until the copy ends.
pub unsafe fn copy(
    variable: &Allocation,
    queue: &Queue,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    after: &[Event],
) -> Result<Owned<Event>> {
    let (target, source) = (Side::address(to as usize), Side::address(from as usize));
    let is_ordinary = [to as usize, from as usize].map(|it| Allocation::at(it).is_none());
    if is_ordinary == [false; 2] {
        return variable.copy(queue, [target, source], [size, 1, 1], after);
    }
    let staging = Buffer::new(&*queue.context()?, size)?;
    let (staged, on, buffer) = (Side::buffer(&staging, 0), queue.raw(), staging.raw());
    let mut event = null_mut();
    // SAFETY: the caller's promise, and each command's event is ours.
    unsafe {
        if is_ordinary[0] {
            let first = variable.copy(queue, [staged, source], [size, 1, 1], after)?;
            let read = next!(clEnqueueReadBuffer);
            check(read(on, buffer, CL_FALSE, 0, size, to, 1, &first.raw(), &mut event))?;
            return Owned::create(|_| event);
        }
        let list = if after.is_empty() { null() } else { after.as_ptr().cast() };
        let (write, count) = (next!(clEnqueueWriteBuffer), after.len() as u32);
        check(write(on, buffer, CL_FALSE, 0, size, from, count, list, &mut event))?;
        let first = Owned::<Event>::create(|_| event)?;
        let second =
            variable.copy(queue, [target, staged], [size, 1, 1], std::slice::from_ref(&first));
        // After a failure the caller may free its memory at once.
        second.inspect_err(|_| _ = first.wait())
    }
}
