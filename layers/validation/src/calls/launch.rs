//! Launches, on a queue and into a command buffer. Each runs the kernel's checked twin if it can.

use super::append::launched;
use crate::call::{Call, Outcome, outcome};
use crate::kernels::unchecked::{self, Reason};
use crate::kernels::{self, Launch, Range, Target, values};
use crate::objects::ask;
use crate::{captures, forward, order, recorded};
use std::ptr::null_mut;
use std::sync::Arc;
use ur_api::lock;
use ur_api::sys::*;

type Args<'a> = &'a [ExpKernelArgProperties];

/// Why a launch is not checked. `None` if it is not meant to be, or runs nothing.
type Unchecked = Option<Reason>;

impl Call {
    /// For an original that has run in its twin's place.
    fn ran_unchecked(&self, kernel: KernelHandle, reason: Unchecked) {
        reason.inspect(|reason| unchecked::note(self.name_of(kernel), *reason));
    }
}

/// `launch` is given a kernel, its arguments and the place for its event.
///
/// # Safety
/// As for the ABI's launch, whose handles have been checked.
unsafe fn enqueue_twin(
    call: &mut Call,
    (queue, kernel): (QueueHandle, KernelHandle),
    (range, args): (Option<Range>, Args),
    event: *mut EventHandle,
    launch: impl FnOnce(KernelHandle, Args, *mut EventHandle) -> Code,
) -> Result<Arc<Launch>, Unchecked> {
    let is_valid = !queue.is_null() && !kernel.is_null();
    let range = range.filter(|_| call.settings.checks_kernels && is_valid).ok_or(None)?;
    let (below, is_captured, mut own) = (call.below(), call.capture().is_some(), EventHandle::NULL);
    let target = if is_captured { Target::Recording } else { Target::Queue };
    // SAFETY: the caller's promise; a launch that succeeds has written its event.
    unsafe {
        let device = ask!(below, urQueueGetInfo(queue, QueueInfo::DEVICE) -> DeviceHandle);
        let prepared = kernels::prepare(call, target, device, kernel, range, args)?;
        let (twin, all) = prepared.call();
        let place = if is_captured && event.is_null() { null_mut() } else { &raw mut own };
        outcome(launch(twin, &all, place)).map_err(|_| Reason::Refused)?;
        if !event.is_null() {
            event.write(own);
            call.gave(own, false);
        }
        order::submitted(call);
        let launch = prepared.launch.clone();
        if !is_captured {
            if !event.is_null() {
                (below.urEventRetain)(own);
            }
            values::pass_on(below, kernel, args);
            kernels::submitted(call, prepared, own);
        }
        Ok(launch)
    }
}

#[inline(always)]
pub unsafe fn urEnqueueKernelLaunch(
    call: &mut Call,
    queue: QueueHandle,
    kernel: KernelHandle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    more: *const KernelLaunchExtProperties,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    let original = |call: &mut Call| {
        // SAFETY: the caller's promise.
        unsafe { forward::urEnqueueKernelLaunch(call, queue, kernel, dimensions, offset, global, local, more, count, after, event) }
    };
    // SAFETY: the caller's promise.
    unsafe { enqueue(call, (queue, kernel), (dimensions, offset, global, local), &[], more, (count, after, event), original) }
}

#[inline(always)]
pub unsafe fn urEnqueueKernelLaunchWithArgsExp(
    call: &mut Call,
    queue: QueueHandle,
    kernel: KernelHandle,
    dimensions: u32,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    arg_count: u32,
    args: *const ExpKernelArgProperties,
    more: *const KernelLaunchExtProperties,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe {
        let original = |call: &mut Call| {
            forward::urEnqueueKernelLaunchWithArgsExp(
                call, queue, kernel, dimensions, offset, global, local, arg_count, args, more, count, after, event,
            )
        };
        match ur_api::edge::args::slice(args, arg_count as usize, "pArgs") {
            Ok(args) => enqueue(call, (queue, kernel), (dimensions, offset, global, local), args, more, (count, after, event), original),
            // A list that is missing is refused below.
            Err(_) => original(call),
        }
    }
}

/// # Safety
/// As for the ABI's launch, whose handles have been checked.
#[inline(always)]
unsafe fn enqueue(
    call: &mut Call,
    (queue, kernel): (QueueHandle, KernelHandle),
    (dimensions, offset, global, local): (u32, *const usize, *const usize, *const usize),
    args: Args,
    more: *const KernelLaunchExtProperties,
    (count, after, event): (u32, *const EventHandle, *mut EventHandle),
    original: impl FnOnce(&mut Call) -> Outcome,
) -> Outcome {
    let launch = call.below().urEnqueueKernelLaunchWithArgsExp;
    // SAFETY: the caller's promise; the twin's arguments are the kernel's, and those that it adds.
    unsafe {
        let dangling = call.launch(kernel, (dimensions, global), args)?;
        let range = Range::new(dimensions, offset, global);
        let checked = enqueue_twin(call, (queue, kernel), (range, args), event, |twin, all, event| {
            launch(queue, twin, dimensions, offset, global, local, all.len() as u32, all.as_ptr(), more, count, after, event)
        });
        if let Err(reason) = checked {
            call.refuse_arguments(kernel, dangling)?;
            original(call)?;
            call.ran_unchecked(kernel, reason);
        }
        match call.capture() {
            Some(graph) => captures::add(call, graph, None, launched(kernel, args, checked.ok())),
            None if call.settings.checks_kernels => values::keep(kernel, args),
            None => {}
        }
    }
    Ok(())
}

/// Has `append` add a launch to the call's command buffer: that of a twin with its arguments, or
/// else with `None` the original.
///
/// # Safety
/// As for the ABI's function, whose handles have been checked.
pub(super) unsafe fn append(
    call: &mut Call,
    kernel: KernelHandle,
    range: Option<Range>,
    args: Args,
    mut append: impl FnMut(&mut Call, Option<(KernelHandle, Args)>) -> Outcome,
) -> Outcome<Option<Arc<Launch>>> {
    let mut twin = |call: &mut Call| -> Result<_, Unchecked> {
        let buffer = call.first.and_then(|it| recorded::find(it.address()));
        let is_wanted = call.settings.checks_kernels && !kernel.is_null();
        let (range, buffer) = range.zip(buffer).filter(|_| is_wanted).ok_or(None)?;
        let device = DeviceHandle(lock(&buffer).fixed_for.ok_or(Reason::Updatable)? as _);
        // SAFETY: the caller's promise; the buffer keeps its device alive.
        let prepared = unsafe { kernels::prepare(call, Target::Recording, device, kernel, range, args) }?;
        let (twin, all) = prepared.call();
        append(call, Some((twin, &all))).map_err(|_| Reason::Refused)?;
        Ok(prepared.launch)
    };
    twin(call).map(Some).or_else(|reason| {
        append(call, None)?;
        call.ran_unchecked(kernel, reason);
        Ok(None)
    })
}
