use super::args::{self, List};
use super::kernel_args::Args;
use super::outputs::Events;
use crate::adapter::{Adapter, Kernel, NdRange, Work};
use crate::sys::{
    Command, ExpKernelArgProperties, KernelLaunchClusterProperty, KernelLaunchExtProperties,
    KernelLaunchFlags, KernelLaunchWorkgroupProperty,
};
use crate::{Error, Object, Result, ensure};
use std::ptr::NonNull;

/// Reads exactly `dimensions` entries of each array. The global size may hold a zero.
///
/// # Safety
/// Each array must have that many.
#[inline(always)]
pub(super) unsafe fn nd_range(
    dimensions: u32,
    offset: Option<NonNull<usize>>,
    global: NonNull<usize>,
    local: Option<NonNull<usize>>,
) -> Result<NdRange> {
    let is_valid = (1..=3).contains(&dimensions);
    ensure!(is_valid, INVALID_WORK_DIMENSION, "a range has 1 to 3 dimensions, not {dimensions}");
    let dimensions = dimensions as usize;
    let read = |array: NonNull<usize>, rest: usize| -> [usize; 3] {
        // SAFETY: the caller's promise.
        let entry = |axis| unsafe { array.add(axis).read() };
        std::array::from_fn(|axis| if axis < dimensions { entry(axis) } else { rest })
    };
    let range = NdRange {
        dimensions,
        offset: offset.map_or([0; 3], |offset| read(offset, 0)),
        global: read(global, 1),
        local: local.map(|local| read(local, 1)),
        is_cooperative: false,
    };
    // Drivers count work-items in a `size_t`, and divide by the count that wrapped.
    let NdRange { offset, global, .. } = range;
    let fits = global.iter().try_fold(1usize, |items, size| items.checked_mul(*size)).is_some()
        && (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some());
    ensure!(
        fits || global.contains(&0),
        INVALID_GLOBAL_WIDTH_DIMENSION,
        "the range {global:?} at {offset:?} does not fit 64 bits"
    );
    Ok(range)
}

/// Makes `range` cooperative if the properties ask for that, and refuses what no device reports.
///
/// # Safety
/// The chain must be valid.
unsafe fn apply_properties<A: Adapter>(
    properties: &KernelLaunchExtProperties,
    range: &mut NdRange,
) -> Result<()> {
    if args::known(properties.flags, "launchPropList->flags")?
        .contains(KernelLaunchFlags::COOPERATIVE)
    {
        super::cooperative::make_cooperative::<A>(range)?;
    }
    // SAFETY: the caller's promise.
    let (cluster, group) = unsafe {
        (
            args::chained::<KernelLaunchClusterProperty>(properties.pNext),
            args::chained::<KernelLaunchWorkgroupProperty>(properties.pNext),
        )
    };
    if cluster.is_some() {
        return Err(Error::unsupported("the device has no clusters of work-groups"));
    }
    if group.is_some_and(|group| group.workgroup_mem_size > 0) {
        return Err(Error::unsupported("the device takes local memory as an argument only"));
    }
    Ok(())
}

pub unsafe fn enqueue_kernel_launch_with_args_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    kernel: &Object<A::Kernel>,
    dimensions: u32,
    offset: Option<NonNull<usize>>,
    global: NonNull<usize>,
    local: Option<NonNull<usize>>,
    List(raw_args): List<ExpKernelArgProperties>,
    properties: Option<&KernelLaunchExtProperties>,
    events: Events<A>,
) -> Result<()> {
    // SAFETY: the ABI has `dimensions` entries in each array, valid arguments and a valid chain.
    // It leaves the kernel's soundness to the caller.
    unsafe {
        let args = Args::<A>::new(raw_args);
        let range = &mut nd_range(dimensions, offset, global, local)?;
        properties.map_or(Ok(()), |properties| apply_properties::<A>(properties, range))?;
        if range.global.contains(&0) {
            return launch_nothing(queue, kernel, args, events);
        }
        let local = range.local.unwrap_or([1; 3]);
        ensure!(!local.contains(&0), INVALID_WORK_GROUP_SIZE, "the local size {local:?} is empty");
        events.enqueue(queue, Command::KERNEL_LAUNCH, false, Work::Launch { kernel, range, args })
    }
}

/// SYCL allows an empty range, and libsycl passes it on. It only keeps its place in the order.
fn launch_nothing<A: Adapter>(
    queue: &Object<A::Queue>,
    kernel: &Object<A::Kernel>,
    args: Args<A>,
    events: Events<A>,
) -> Result<()> {
    args.each(|index, arg| kernel.set_arg(index, arg))?;
    // SAFETY: the work has no addresses.
    unsafe { events.enqueue(queue, Command::KERNEL_LAUNCH, false, Work::Marker) }
}

pub unsafe fn enqueue_kernel_launch<A: Adapter>(
    queue: &Object<A::Queue>,
    kernel: &Object<A::Kernel>,
    dimensions: u32,
    offset: Option<NonNull<usize>>,
    global: NonNull<usize>,
    local: Option<NonNull<usize>>,
    properties: Option<&KernelLaunchExtProperties>,
    events: Events<A>,
) -> Result<()> {
    let args = List(&[]);
    // SAFETY: the same rules hold for both.
    unsafe {
        enqueue_kernel_launch_with_args_exp(
            queue, kernel, dimensions, offset, global, local, args, properties, events,
        )
    }
}

pub unsafe fn kernel_get_suggested_local_work_size<A: Adapter>(
    kernel: &Object<A::Kernel>,
    queue: &Object<A::Queue>,
    dimensions: u32,
    offset: Option<NonNull<usize>>,
    global: NonNull<usize>,
    out: NonNull<usize>,
) -> Result<()> {
    // SAFETY: the ABI has `dimensions` entries in each array.
    let range = unsafe { nd_range(dimensions, offset, global, None) }?;
    ensure!(
        !range.global.contains(&0),
        INVALID_VALUE,
        "the global size {:?} is empty",
        range.global
    );
    let local = kernel.suggest_local_size(queue, &range)?;
    // SAFETY: the ABI has room for `dimensions` entries there.
    unsafe { out.as_ptr().copy_from_nonoverlapping(local.as_ptr(), range.dimensions) };
    Ok(())
}

/// A driver's suggestion depends on the arguments, and oneAPI 2026.2 has no call that sets them.
pub unsafe fn kernel_get_suggested_local_work_size_with_args<A: Adapter>(
    kernel: &Object<A::Kernel>,
    queue: &Object<A::Queue>,
    dimensions: u32,
    offset: Option<NonNull<usize>>,
    global: NonNull<usize>,
    List(args): List<ExpKernelArgProperties>,
    out: NonNull<usize>,
) -> Result<()> {
    // SAFETY: the ABI asks for valid arguments, and its other rules are the same for both.
    unsafe {
        Args::<A>::new(args).each(|index, arg| kernel.set_arg(index, arg))?;
        kernel_get_suggested_local_work_size::<A>(kernel, queue, dimensions, offset, global, out)
    }
}
