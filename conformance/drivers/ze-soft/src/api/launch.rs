//! Commands that run a kernel.

use std::ptr::{from_ref, null, null_mut};

use super::prelude::*;
use super::{Access, Argument, Kernel, Settings, Signalled, Waits, append, check_same_context};
use super::{LARGEST_STATEFUL, MAX_LOCAL_MEMORY, containing, size_of_allocation};
use crate::cache;
use crate::convert::{FromC, find_in_chain, null_pointer};
use crate::interface::Parameter;
use crate::opencl::{self, OpenCl, check};

struct Launch {
    kernel: Ref<Kernel>,
    arguments: Vec<Argument>,
    offset: [usize; 3],
    global: [usize; 3],
    local: [usize; 3],
}

impl Launch {
    /// What the launch uses, if `list` may use all of it.
    fn uses(&self, list: &CommandList) -> Result<Vec<AnyRef>> {
        let mut uses: Vec<AnyRef> = vec![self.kernel.clone()];
        let mut local_memory = self.kernel.local_memory as usize;
        for argument in &self.arguments {
            match argument {
                Argument::Value(_) | Argument::Pointer(0) => {}
                Argument::Pointer(address) => {
                    let is_large = size_of_allocation(Address(*address)) > LARGEST_STATEFUL;
                    demand!(
                        !is_large || self.kernel.module.reaches_large_allocations(),
                        ZE_RESULT_ERROR_INVALID_ARGUMENT,
                        "the kernel was not built for an allocation of over 4 GB"
                    );
                    uses.extend(list.memory(Address(*address), 0, Access::Point)?)
                }
                Argument::Local(size) => local_memory = local_memory.saturating_add(*size),
                Argument::Image(image) => {
                    image.check_usable_by(list).map(|()| uses.push(image.clone()))?
                }
                Argument::Sampler(sampler) => {
                    check_same_context(&list.context, &sampler.context, "sampler")?;
                    uses.push(sampler.clone());
                }
            }
        }
        ensure!(
            local_memory <= MAX_LOCAL_MEMORY as usize,
            ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
            "the kernel needs {local_memory} bytes of local memory"
        );
        uses.iter().try_for_each(|object| object.check_alive())?;
        Ok(uses)
    }

    /// The bytes whose new values the host or a copy engine does not see before a flush.
    fn cached(&self, list: &CommandList) -> Vec<cache::Byte> {
        let (facts, mut bytes) = (list.device.facts(), Vec::new());
        for argument in &self.arguments {
            let Argument::Pointer(address) = *argument else { continue };
            // The caller's own memory may be gone by the time of a flush.
            let allocation = containing(Address(address)).filter(|it| !it.storage.is_callers());
            let Some(allocation) = allocation else { continue };
            let is_cached = match allocation.kind {
                ZE_MEMORY_TYPE_HOST => !facts.coherent_host,
                // The host's access to a card's shared memory brings it over.
                ZE_MEMORY_TYPE_SHARED => !facts.coherent_host && facts.integrated,
                ZE_MEMORY_TYPE_DEVICE => !facts.coherent_engines,
                _ => false,
            };
            if is_cached {
                bytes.push((address, allocation as AnyRef));
            }
        }
        bytes
    }

    fn run(&self, cl: &OpenCl) -> Result {
        if self.global.contains(&0) {
            return Ok(());
        }
        let kernel = self.kernel.compiled.raw();
        let dimensions = (0..3)
            .rposition(|axis| self.global[axis] > 1 || self.offset[axis] != 0)
            .map_or(1, |axis| axis as u32 + 1);
        // SAFETY: each argument has its parameter's kind and size, and only the engine sets them. What
        // the kernel does with memory is the caller's business.
        unsafe {
            for (index, argument) in (0..).zip(&self.arguments) {
                let set = |size, value| (cl.api.clSetKernelArg)(kernel, index, size, value);
                check(match argument {
                    Argument::Value(bytes) => set(bytes.len(), bytes.as_ptr().cast()),
                    Argument::Pointer(address) => (cl.api.clSetKernelArgMemPointerINTEL)(
                        kernel,
                        index,
                        *address as *const c_void,
                    ),
                    Argument::Local(size) => set((*size).max(1), null()),
                    Argument::Image(image) => set(8, from_ref(&image.memory.raw()).cast()),
                    Argument::Sampler(sampler) => set(8, from_ref(&sampler.sampler.raw()).cast()),
                })?;
            }
            let [offset, global, local] =
                [&self.offset, &self.global, &self.local].map(|sizes| sizes.as_ptr());
            check((cl.api.clEnqueueNDRangeKernel)(
                cl.queue,
                kernel,
                dimensions,
                offset,
                global,
                local,
                0,
                null_mut(),
                null_mut(),
            ))?;
            check((cl.api.clFinish)(cl.queue))
        }
    }
}

fn launch(
    list: &Ref<CommandList>,
    kernel: Ref<Kernel>,
    settings: Settings,
    groups: &ze_group_count_t,
    events: Events,
) -> Result {
    demand!(
        list.engines.computes,
        ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
        "a copy engine runs no kernel"
    );
    check_same_context(&list.context, &kernel.module.context, "kernel")?;
    demand!(
        kernel.module.device.contains(&list.device),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the kernel was built for another device"
    );
    let local = settings.group_size.or(kernel.required_group_size());
    let local = local.ok_or_else(|| {
        violation!(ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, "the group size is not set")
    })?;
    let set = |(index, argument): (usize, Option<_>)| {
        argument.ok_or_else(|| {
            refusal!(ZE_RESULT_ERROR_INVALID_ARGUMENT, "argument {index} is not set")
        })
    };
    let groups = [groups.groupCountX, groups.groupCountY, groups.groupCountZ];
    let launch = Launch {
        kernel,
        arguments: settings.arguments.into_iter().enumerate().map(set).collect::<Result<_>>()?,
        offset: settings.offset.map(|offset| offset as usize),
        global: std::array::from_fn(|axis| groups[axis] as usize * local[axis] as usize),
        local: local.map(|size| size as usize),
    };
    let (uses, cached) = (launch.uses(list)?, launch.cached(list));
    let reach = super::Reach::new(list, settings.indirect_access);
    let command = Command::work(events, uses, move || {
        reach.check(&launch.arguments);
        opencl::unless_exiting(|cl| launch.run(cl)).unwrap_or(Ok(()))
    });
    append(list, Command { indirect: settings.indirect_access != 0, cached, ..command })
}

fn check_cooperative(kernel: &Kernel, groups: &ze_group_count_t) -> Result {
    let total =
        groups.groupCountX.saturating_mul(groups.groupCountY).saturating_mul(groups.groupCountZ);
    ensure!(
        total <= kernel.module.device.facts().cooperative_groups,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "{total} groups cannot run at the same time"
    );
    Ok(())
}

pub fn zeCommandListAppendLaunchKernel(
    list: Ref<CommandList>,
    kernel: Ref<Kernel>,
    groups: &ze_group_count_t,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    launch(&list, kernel.clone(), kernel.settings()?, groups, Events::new(signal, count, waits)?)
}

pub fn zeCommandListAppendLaunchCooperativeKernel(
    list: Ref<CommandList>,
    kernel: Ref<Kernel>,
    groups: &ze_group_count_t,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    check_cooperative(&kernel, groups)?;
    zeCommandListAppendLaunchKernel(list, kernel, groups, signal, count, waits)
}

/// Sets the kernel's arguments and group size as the separate calls would.
pub fn zeCommandListAppendLaunchKernelWithArguments(
    list: Ref<CommandList>,
    kernel: Ref<Kernel>,
    groups: ze_group_count_t,
    size: ze_group_size_t,
    values: Array<*mut c_void>,
    next: *const c_void,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    // SAFETY: the chain is the caller's.
    let cooperative = unsafe {
        find_in_chain::<ze_command_list_append_launch_kernel_param_cooperative_desc_t>(next)
            .as_ref()
    };
    if cooperative.is_some_and(|desc| desc.isCooperative != 0) {
        check_cooperative(&kernel, &groups)?;
    }
    super::zeKernelSetGroupSize(kernel.clone(), size.groupSizeX, size.groupSizeY, size.groupSizeZ)?;
    let parameters = &kernel.signature.parameters;
    for (index, (parameter, value)) in
        (0..).zip(parameters.iter().zip(values.read(parameters.len())?))
    {
        // SAFETY: each value points to an argument of its parameter's size; that of local memory is its size.
        let (size, value) = unsafe {
            match parameter {
                Parameter::Local => (
                    *value.cast::<usize>().as_ref().ok_or_else(null_pointer)?,
                    Array::from_c(null::<u8>())?,
                ),
                Parameter::Value { size } => (*size, Array::from_c(value.cast::<u8>())?),
                _ => (8, Array::from_c(value.cast::<u8>())?),
            }
        };
        super::zeKernelSetArgumentValue(kernel.clone(), index, size, value)?;
    }
    zeCommandListAppendLaunchKernel(list, kernel, &groups, signal, count, waits)
}
