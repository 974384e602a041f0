//! Kernels: their lives, arguments, queries and launches.

use super::arguments::{deliver, list, reply, string, wait_list};
use super::{object, status};
use crate::driver::{
    self, Argument, Device, Error, Handle, Owned, Queue, Range, Value, check, require,
};
use crate::kernel::{KERNELS, Kernel, sub_group_info};
use crate::platform::Profile;
use crate::program::PROGRAMS;
use crate::usm::Allocation;
use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::*;
use std::ffi::{c_char, c_void};

pub fn install(table: &mut cl_icd_dispatch) {
    table.clCreateKernel = Some(clCreateKernel);
    table.clCreateKernelsInProgram = Some(clCreateKernelsInProgram);
    table.clCloneKernel = Some(clCloneKernel);
    table.clRetainKernel = Some(clRetainKernel);
    table.clReleaseKernel = Some(clReleaseKernel);
    table.clSetKernelArg = Some(clSetKernelArg);
    table.clSetKernelArgSVMPointer = Some(clSetKernelArgSVMPointer);
    table.clSetKernelExecInfo = Some(clSetKernelExecInfo);
    table.clGetKernelInfo = Some(clGetKernelInfo);
    table.clGetKernelArgInfo = Some(clGetKernelArgInfo);
    table.clGetKernelWorkGroupInfo = Some(clGetKernelWorkGroupInfo);
    table.clGetKernelSubGroupInfo = Some(clGetKernelSubGroupInfo);
    table.clEnqueueNDRangeKernel = Some(clEnqueueNDRangeKernel);
    table.clEnqueueTask = Some(clEnqueueTask);
}

unsafe extern "C" fn clCreateKernel(
    program: cl_program,
    name: *const c_char,
    error: *mut cl_int,
) -> cl_kernel {
    // SAFETY: the caller's arguments, and a new kernel is ours until we return it.
    unsafe {
        object(error.as_mut(), || {
            if let Some(translated) = PROGRAMS.get(program as usize) {
                require(!name.is_null(), CL_INVALID_VALUE)?;
                let handle = driver::Program::borrow(&program);
                return Kernel::create(handle, &translated, &string(name)).map(Owned::into_raw);
            }
            let create = next!(clCreateKernel);
            let kernel = Owned::<driver::Kernel>::create(|error| create(program, name, error))?;
            Kernel::adopt(&kernel).map(|()| kernel.into_raw())
        })
    }
}

unsafe extern "C" fn clCreateKernelsInProgram(
    program: cl_program,
    room: cl_uint,
    kernels: *mut cl_kernel,
    count: *mut cl_uint,
) -> cl_int {
    // SAFETY: the caller's arguments. No more kernels are touched than there is room for.
    status(|| unsafe {
        let mut total = 0;
        if let Some(translated) = PROGRAMS.get(program as usize) {
            let names = translated.kernel_names()?;
            total = names.len() as u32;
            require(kernels.is_null() || room >= total, CL_INVALID_VALUE)?;
            for (at, name) in names.iter().enumerate().filter(|_| !kernels.is_null()) {
                let kernel = Kernel::create(driver::Program::borrow(&program), &translated, name);
                let undo = |_: &Error| (0..at).for_each(|at| _ = clReleaseKernel(*kernels.add(at)));
                kernels.add(at).write(kernel.inspect_err(undo)?.into_raw());
            }
        } else {
            check(next!(clCreateKernelsInProgram)(program, room, kernels, &mut total))?;
            for at in (0..total.min(room) as usize).filter(|_| !kernels.is_null()) {
                Kernel::adopt(driver::Kernel::borrow(&*kernels.add(at)))?;
            }
        }
        if !count.is_null() {
            count.write(total);
        }
        Ok(())
    })
}

unsafe extern "C" fn clCloneKernel(kernel: cl_kernel, error: *mut cl_int) -> cl_kernel {
    // SAFETY: the caller's arguments, and the clone is ours until we return it.
    unsafe {
        object(error.as_mut(), || {
            let create = next!(clCloneKernel);
            let clone = Owned::<driver::Kernel>::create(|error| create(kernel, error))?;
            KERNELS.get(kernel as usize).map_or(Ok(()), |it| it.adopt_clone(&clone))?;
            Ok(clone.into_raw())
        })
    }
}

unsafe extern "C" fn clRetainKernel(kernel: cl_kernel) -> cl_int {
    status(|| {
        // SAFETY: the caller's argument.
        check(unsafe { next!(clRetainKernel)(kernel) })?;
        KERNELS.retain(kernel as usize);
        Ok(())
    })
}

unsafe extern "C" fn clReleaseKernel(kernel: cl_kernel) -> cl_int {
    status(|| {
        KERNELS.release(kernel as usize);
        // SAFETY: the caller's argument.
        check(unsafe { next!(clReleaseKernel)(kernel) })
    })
}

unsafe extern "C" fn clSetKernelArg(
    kernel: cl_kernel,
    index: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        let Some(known) = KERNELS.get(kernel as usize) else {
            return check(next!(clSetKernelArg)(kernel, index, size, value));
        };
        let argument = match value.is_null() {
            true => Argument::Size(size),
            false => Argument::Bytes(list(value.cast(), size, CL_INVALID_ARG_SIZE)?.into()),
        };
        known.set(driver::Kernel::borrow(&kernel), index, argument)
    })
}

/// Also `clSetKernelArgMemPointerINTEL`.
pub unsafe extern "C" fn clSetKernelArgSVMPointer(
    kernel: cl_kernel,
    index: cl_uint,
    address: *const c_void,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        // Given null as SVM, NVIDIA's driver keeps the parameter's earlier pointer.
        let argument = match address as usize {
            0 => Argument::of(0usize),
            address => Argument::Svm(address),
        };
        match KERNELS.get(kernel as usize) {
            Some(known) => known.set(driver::Kernel::borrow(&kernel), index, argument),
            None => check(next!(clSetKernelArgSVMPointer)(kernel, index, address)),
        }
    })
}

unsafe extern "C" fn clSetKernelExecInfo(
    kernel: cl_kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        let about_usm =
            CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL..=CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL;
        if about_usm.contains(&name) {
            let context = driver::Kernel::borrow(&kernel).program()?.context()?;
            // Every kernel reaches all of the layer's USM as it is.
            if Profile::of_context(&context).is_some_and(|it| it.usm.is_some()) {
                return require(!value.is_null() || size == 0, CL_INVALID_VALUE);
            }
        }
        if name == CL_KERNEL_EXEC_INFO_SVM_PTRS && size > 0 {
            // The driver must not be told of addresses that are not its SVM.
            let mut svm =
                list(value.cast::<usize>(), size / size_of::<usize>(), CL_INVALID_VALUE)?.to_vec();
            svm.retain(|address| Allocation::at(*address).is_none_or(|it| it.is_svm()));
            let (set, size) = (next!(clSetKernelExecInfo), size_of_val(&*svm));
            return if size == 0 {
                Ok(())
            } else {
                check(set(kernel, name, size, svm.as_ptr().cast()))
            };
        }
        check(next!(clSetKernelExecInfo)(kernel, name, size, value))
    })
}

unsafe extern "C" fn clGetKernelInfo(
    kernel: cl_kernel,
    name: cl_kernel_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        match KERNELS.get(kernel as usize).and_then(|it| it.info(name)) {
            Some(answer) => reply(answer, room, value, size),
            None => check(next!(clGetKernelInfo)(kernel, name, room, value, size)),
        }
    })
}

unsafe extern "C" fn clGetKernelArgInfo(
    kernel: cl_kernel,
    index: cl_uint,
    name: cl_kernel_arg_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    status(|| {
        // The driver would describe the translation's names and types.
        let is_translated = KERNELS.get(kernel as usize).is_some_and(|it| it.is_translated());
        require(!is_translated, CL_KERNEL_ARG_INFO_NOT_AVAILABLE)?;
        // SAFETY: the caller's arguments.
        check(unsafe { next!(clGetKernelArgInfo)(kernel, index, name, room, value, size) })
    })
}

unsafe extern "C" fn clGetKernelWorkGroupInfo(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_work_group_info,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        match KERNELS.get(kernel as usize).filter(|_| name == CL_KERNEL_WORK_GROUP_SIZE) {
            Some(known) => {
                let limit = known.group_limit(Handle::borrow(&kernel), Device::borrow(&device))?;
                reply(Value::of(limit), room, value, size)
            }
            None => check(next!(clGetKernelWorkGroupInfo)(kernel, device, name, room, value, size)),
        }
    })
}

pub unsafe extern "C" fn clGetKernelSubGroupInfo(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_sub_group_info,
    input_size: usize,
    input: *const c_void,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> cl_int {
    // SAFETY: the caller's arguments.
    status(|| unsafe {
        let count = input_size / size_of::<usize>();
        let sizes = list(input.cast(), count, CL_INVALID_VALUE).unwrap_or_default();
        match sub_group_info(Handle::borrow(&kernel), Device::borrow(&device), name, sizes, room)? {
            Some(answer) => reply(answer, room, value, size),
            None => {
                let ask = next!(clGetKernelSubGroupInfo);
                check(ask(kernel, device, name, input_size, input, room, value, size))
            }
        }
    })
}

unsafe extern "C" fn clEnqueueNDRangeKernel(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: the caller's arguments. Each list of sizes is null or has `dimensions` entries.
    status(|| unsafe {
        let is_usual = (1..=3).contains(&dimensions) && !global.is_null();
        let Some(known) = KERNELS.get(kernel as usize).filter(|_| is_usual) else {
            let launch = next!(clEnqueueNDRangeKernel);
            return check(launch(
                queue, kernel, dimensions, offset, global, local, count, after, event,
            ));
        };
        let sizes = |first| list(first, dimensions as usize, CL_INVALID_VALUE);
        let range =
            Range { offset: sizes(offset).ok(), global: sizes(global)?, local: sizes(local).ok() };
        let (handle, queue) = (driver::Kernel::borrow(&kernel), Queue::borrow(&queue));
        let made =
            known.launch(handle, queue, range, wait_list(count, after)?, !event.is_null())?;
        made.map_or(Ok(()), |made| deliver(made, CL_FALSE, event))
    })
}

unsafe extern "C" fn clEnqueueTask(
    queue: cl_command_queue,
    kernel: cl_kernel,
    count: cl_uint,
    after: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: the caller's arguments, and a range of one work-item.
    status(|| unsafe {
        check(match KERNELS.get(kernel as usize) {
            Some(_) => clEnqueueNDRangeKernel(
                queue,
                kernel,
                1,
                std::ptr::null(),
                &1,
                &1,
                count,
                after,
                event,
            ),
            None => next!(clEnqueueTask)(queue, kernel, count, after, event),
        })
    })
}
