//! Kernels and their arguments.

use super::large;
use super::prelude::*;
use super::program::CODE;
use crate::idle::{SUB_GROUP_SIZE, code};

fn idle_kernels(program: Program) -> Vec<(String, u32)> {
    program.fact(CODE).map(|code| code::kernels(code)).unwrap_or_default()
}

fn new_idle_kernel(program: Program, (name, arguments): &(String, u32)) -> Raw {
    let facts = [(CL_KERNEL_FUNCTION_NAME, string(name)), (CL_KERNEL_NUM_ARGS, scalar(*arguments))];
    program.child(Kind::Kernel, null_mut()).idle_facts(|| facts).publish()
}

creators! {
    fn clCreateKernel(program: Program, name: Text) {
        if program.is_idle() {
            let name = crate::text(name).ok_or(CL_INVALID_VALUE)?;
            let kernel = idle_kernels(program).into_iter().find(|(known, _)| known == name);
            return Ok(new_idle_kernel(program, &kernel.ok_or(CL_INVALID_KERNEL_NAME)?));
        }
        Ok(program.child(Kind::Kernel, create!(program, clCreateKernel(program, name))).publish())
    }

    fn clCloneKernel(kernel: Kernel) {
        let program = kernel.parent.as_ref().ok_or(CL_INVALID_KERNEL)?;
        let clone = program.child(Kind::Kernel, create!(kernel, clCloneKernel(kernel)));
        Ok(clone.idle_facts(|| kernel.facts.clone()).publish())
    }
}

forwarded! {
    clSetKernelArgSVMPointer(kernel: Kernel, index: cl_uint, pointer: In);
}

calls! {
    fn clSetKernelArgMemPointerINTEL(kernel: Kernel, index: cl_uint, pointer: In) {
        large::note_argument(&kernel, index, pointer.addr());
        check(forward!(kernel, clSetKernelArgMemPointerINTEL(kernel, index, pointer)))
    }

    fn clSetKernelExecInfo(kernel: Kernel, name: cl_uint, size: usize, value: In) {
        let is_list = name == CL_KERNEL_EXEC_INFO_SVM_PTRS;
        require(!is_list || size > 0, CL_INVALID_VALUE)?;
        check(forward!(kernel, clSetKernelExecInfo(kernel, name, size, value)))?;
        if is_list {
            let list = words_of(slice(value.cast(), size));
            *kernel.svm_list.get_or_init(Default::default).lock().unwrap() = list;
        }
        Ok(())
    }

    fn clCreateKernelsInProgram(program: Program, capacity: cl_uint, kernels: *mut Raw,
        count: *mut cl_uint)
    {
        let idle = idle_kernels(program);
        let mut made = idle.len() as cl_uint;
        check(forward!(program, clCreateKernelsInProgram(
            program, capacity, kernels, &raw mut made
        )))?;
        if !kernels.is_null() {
            require(made <= capacity, CL_INVALID_VALUE)?;
            for index in 0..made as usize {
                *kernels.add(index) = match idle.get(index) {
                    Some(kernel) => new_idle_kernel(program, kernel),
                    None => program.child(Kind::Kernel, *kernels.add(index)).publish(),
                };
            }
        }
        write(count, made);
        Ok(())
    }

    fn clSetKernelArg(kernel: Kernel, index: cl_uint, size: usize, value: In) {
        let is_word = size == size_of::<Raw>() && !value.is_null();
        let word = if is_word { value.cast::<usize>().read_unaligned() } else { 0 };
        large::note_argument(&kernel, index, word);
        let may_be_handle = !kernel.is_idle() && is_word;
        let real = match may_be_handle {
            true => Object::real_argument(value.cast::<Raw>().read_unaligned())?,
            false => None,
        };
        let value = real.as_ref().map_or(value, |real| std::ptr::from_ref(real).cast());
        check(forward!(kernel, clSetKernelArg(kernel, index, size, value)))
    }

    fn clGetKernelSuggestedLocalWorkSizeKHR(queue: Queue, kernel: Kernel, dimensions: cl_uint,
        offset: Sizes, global: Sizes, local: *mut usize)
    {
        if queue.is_idle() {
            require((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION)?;
            let first = *global.as_ref().ok_or(CL_INVALID_GLOBAL_WORK_SIZE)?;
            write_list(&[1 << first.trailing_zeros().min(8), 1, 1], dimensions, local, null_mut());
        }
        check(forward!(queue, clGetKernelSuggestedLocalWorkSizeKHR(
            queue, kernel, dimensions, offset, global, local
        )))
    }
}

macro_rules! sub_group_queries {
    ($($function:ident)*) => {
        calls! {$(
            fn $function(kernel: Kernel, device: Nullable<Device>, name: cl_uint, input_size: usize,
                input: In, size: usize, value: Raw, size_ret: *mut usize)
            {
                let is_count = name == CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE;
                let own = || Ok((is_count && kernel.is_idle()).then(|| {
                    let local = words_of(slice(input.cast(), input_size));
                    let items = local.into_iter().fold(1, usize::saturating_mul);
                    scalar(items.div_ceil(SUB_GROUP_SIZE))
                }));
                Query { name, size, value, size_ret }.answer(&kernel, own, |size, to, ret| {
                    Ok(forward!(kernel, $function(
                        kernel, device, name, input_size, input, size, to, ret
                    )))
                })
            }
        )*}
    };
}
sub_group_queries!(clGetKernelSubGroupInfo clGetKernelSubGroupInfoKHR);
