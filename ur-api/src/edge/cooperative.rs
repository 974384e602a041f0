//! Cooperative launches, whose work-items may all wait for each other, as SYCL's root group does.
//!
//! Every driver runs the work-items of one work-group together, and OpenCL promises no more. Level
//! Zero says how many groups it runs at once, and refuses a launch of more.
//!
//! That is unproven on hardware: ze-soft takes such a launch, but its groups cannot wait for each
//! other.

use super::launch::nd_range;
use super::outputs::Out;
use crate::adapter::{Adapter, Device, Kernel, NdRange};
use crate::sys::{DeviceInfo, KernelGroupInfo};
use crate::{Answer, Object, Result, ensure};
use std::ptr::NonNull;

pub(super) fn make_cooperative<A: Adapter>(range: &mut NdRange) -> Result<()> {
    range.is_cooperative = true;
    if A::COOPERATES_ACROSS_GROUPS {
        return Ok(());
    }
    let global = range.global;
    let local = *range.local.get_or_insert(global);
    ensure!(
        local == global || global.contains(&0),
        UNSUPPORTED_FEATURE,
        "a cooperative launch must be one work-group, but its range is {global:?} in groups of {local:?}"
    );
    Ok(())
}

/// Zero if the device cannot run a work-group of this size and local memory.
pub unsafe fn kernel_suggest_max_cooperative_group_count<A: Adapter>(
    kernel: &Object<A::Kernel>,
    device: &Object<A::Device>,
    dimensions: u32,
    local: NonNull<usize>,
    dynamic_memory: usize,
    out: Out<u32>,
) -> Result<()> {
    // SAFETY: the ABI has `dimensions` entries there.
    let group = unsafe { nd_range(dimensions, None, local, None) }?.global;
    // SAFETY: each query below is answered with one size or several.
    let sizes = |answer: &Answer| unsafe { answer.sizes() }.collect::<Vec<_>>();
    let of_kernel = |query| kernel.group_info(device, query).map(|it| sizes(&it));
    let of_device = |query| A::Device::info(device, query).map(|it| sizes(&it));

    let most_items = of_kernel(KernelGroupInfo::WORK_GROUP_SIZE)?[0];
    let longest = of_device(DeviceInfo::MAX_WORK_ITEM_SIZES)?;
    let required = of_kernel(KernelGroupInfo::COMPILE_WORK_GROUP_SIZE)?;
    let has_shape = group.iter().zip(&longest).all(|(size, most)| (1..=*most).contains(size))
        && group.iter().product::<usize>() <= most_items
        && (required[0] == 0 || required == group);

    let own_memory = of_kernel(KernelGroupInfo::LOCAL_MEM_SIZE)?[0];
    let most_memory = of_device(DeviceInfo::LOCAL_MEM_SIZE)?[0];
    let has_memory = own_memory.saturating_add(dynamic_memory) <= most_memory;
    let fits = has_shape && has_memory;
    out.set(if fits { kernel.cooperative_groups(device, group, dynamic_memory)? } else { 0 })
}
