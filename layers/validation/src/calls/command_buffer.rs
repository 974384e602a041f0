//! A command buffer's life. A submission counts as one transfer, with the memory of all commands.

use crate::arguments::Argument;
use crate::call::{Call, Outcome};
use crate::hazards::Transfer;
use crate::record::{Life, Record};
use crate::recorded::{self, Command};
use crate::{captures, forward, kernels, registry};
use std::sync::atomic::Ordering::Relaxed;
use ur_api::edge::args::slice;
use ur_api::lock;
use ur_api::object::Kind;
use ur_api::sys::*;

type CommandHandle = ExpCommandBufferCommandHandle;

/// # Safety
/// `event` must be null or point to a handle.
pub(super) unsafe fn life_of(event: *const EventHandle) -> Option<Life> {
    // SAFETY: the caller's promise.
    registry::find(unsafe { event.as_ref() }?.0.addr()).map(Record::life)
}

/// # Safety
/// `first` must be null or have `count` handles.
pub(super) unsafe fn lives_of(first: *const EventHandle, count: u32) -> Vec<Life> {
    // SAFETY: the caller's promise.
    unsafe { slice(first, count as usize, "").unwrap_or(&[]).iter().filter_map(|it| life_of(it)).collect() }
}

/// A command's record has its buffer for a root.
fn change(handle: CommandHandle, change: impl FnOnce(&mut Command)) -> Option<()> {
    let buffer = registry::find(handle.0.addr())?.root.get()?;
    let state = recorded::find(buffer.address())?;
    let mut state = lock(&state);
    let point = *state.handles.get(&handle.0.addr())?;
    state.commands.get_mut(&point).map(change)
}

pub unsafe fn urCommandBufferCreateExp(
    call: &mut Call,
    context: ContextHandle,
    device: DeviceHandle,
    desc: *const ExpCommandBufferDesc,
    out: *mut ExpCommandBufferHandle,
) -> Outcome {
    // SAFETY: the caller's promise; a call that succeeds has had a description.
    let desc = unsafe {
        forward::urCommandBufferCreateExp(call, context, device, desc, out)?;
        *desc
    };
    if let Some(buffer) = call.made {
        recorded::add(buffer, desc.isInOrder.get());
        let fixed_for = (!desc.isUpdatable.get()).then(|| device.0.expose_provenance());
        recorded::find(buffer.address()).inspect(|state| lock(state).fixed_for = fixed_for);
    }
    Ok(())
}

pub unsafe fn urCommandBufferRetainExp(call: &mut Call, buffer: ExpCommandBufferHandle) -> Outcome {
    // SAFETY: the handle has been checked.
    unsafe { forward::urCommandBufferRetainExp(call, buffer) }?;
    call.first.inspect(|record| _ = record.references.fetch_add(1, Relaxed));
    Ok(())
}

/// The last release waits for the buffer, and ends its commands' handles.
pub unsafe fn urCommandBufferReleaseExp(call: &mut Call, buffer: ExpCommandBufferHandle) -> Outcome {
    if let Some(record) = call.first
        && call.take_reference("hCommandBuffer", record)?
    {
        let handles = recorded::remove(record).map(|state| std::mem::take(&mut lock(&state).handles));
        for command in handles.unwrap_or_default().into_keys().filter_map(registry::find) {
            command.references.store(0, Relaxed);
            command.released.set(Some(call.site()));
        }
        call.past.add(&record.past);
    }
    // SAFETY: the handle has been checked.
    let released = unsafe { forward::urCommandBufferReleaseExp(call, buffer) };
    call.past.settle();
    kernels::collect();
    released
}

pub unsafe fn urEnqueueCommandBufferExp(
    call: &mut Call,
    queue: QueueHandle,
    buffer: ExpCommandBufferHandle,
    count: u32,
    after: *const EventHandle,
    event: *mut EventHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    submit(call, buffer.0.addr(), |call| unsafe {
        forward::urEnqueueCommandBufferExp(call, queue, buffer, count, after, event)
    })
}

/// Has `enqueue` submit the command buffer or the executable graph at `address`.
pub(super) fn submit(call: &mut Call, address: usize, enqueue: impl FnOnce(&mut Call) -> Outcome) -> Outcome {
    let (known, mut checked) = (registry::find(address).zip(recorded::find(address)), Vec::new());
    if let Some((record, state)) = &known {
        let state = lock(state);
        state.check_memory(call)?;
        checked.extend(state.commands.values().filter_map(|it| it.checked.clone()));
        // It comes after its previous submission.
        call.past.add(&record.past);
        let waits = state.commands.values().flat_map(|command| &command.waits);
        waits.filter_map(|it| it.current()).for_each(|event| call.past.add(&event.past));
    }
    let transfer = Transfer::begin(call, false);
    match call.first.is_some_and(|it| it.is(Kind::Queue)) && call.capture().is_none() {
        // SAFETY: that is the condition.
        true => unsafe { kernels::resubmit(call, checked, enqueue) },
        false => enqueue(call),
    }?;
    let Some((record, state)) = known else { return Ok(()) };
    if let Some(graph) = call.capture() {
        let commands = lock(&state).commands.clone();
        commands.into_values().for_each(|it| captures::add(call, graph, transfer.as_ref(), it));
        return Ok(());
    }
    record.past.add(&call.past);
    for command in lock(&state).commands.values() {
        transfer.as_ref().inspect(|it| it.submitted(call, command.reads.as_ref(), command.writes.as_ref()));
        command.signal.and_then(Life::current).inspect(|event| event.past.add(&call.past));
    }
    Ok(())
}

/// # Safety
/// The lists of `desc` must be null or valid.
unsafe fn new_arguments(call: &mut Call, desc: &ExpCommandBufferUpdateKernelLaunchDesc) -> Outcome<Vec<(u32, Argument)>> {
    call.uses("hCommand", desc.hCommand)?;
    call.uses("hNewKernel", desc.hNewKernel)?;
    let mut all = Vec::new();
    // SAFETY: the caller's promise. A list that is missing is refused below.
    unsafe {
        for new in slice(desc.pNewMemObjArgList, desc.numNewMemObjArgs as usize, "").unwrap_or(&[]) {
            call.uses("hNewMemObjArg", new.hNewMemObjArg)?;
            all.push((new.argIndex, Argument::Set));
        }
        for new in slice(desc.pNewPointerArgList, desc.numNewPointerArgs as usize, "").unwrap_or(&[]) {
            let place = new.pNewPointerArg.cast::<usize>();
            let argument = Argument::pointer(if place.is_null() { 0 } else { place.read_unaligned() });
            if let Argument::Freed(_) = argument {
                let (code, finding) = argument.fault(format!("the new argument {}", new.argIndex));
                call.refuse(code, finding)?;
            }
            all.push((new.argIndex, argument));
        }
        let values = slice(desc.pNewValueArgList, desc.numNewValueArgs as usize, "").unwrap_or(&[]);
        all.extend(values.iter().map(|new| (new.argIndex, Argument::Set)));
    }
    Ok(all)
}

pub unsafe fn urCommandBufferUpdateKernelLaunchExp(
    call: &mut Call,
    buffer: ExpCommandBufferHandle,
    count: u32,
    first: *const ExpCommandBufferUpdateKernelLaunchDesc,
) -> Outcome {
    // SAFETY: the caller's promise.
    let (updates, arguments, updated) = unsafe {
        let updates = slice(first, count as usize, "").unwrap_or(&[]);
        let arguments = updates.iter().map(|desc| new_arguments(call, desc)).collect::<Outcome<Vec<_>>>()?;
        (updates, arguments, forward::urCommandBufferUpdateKernelLaunchExp(call, buffer, count, first))
    };
    for (desc, arguments) in updates.iter().zip(arguments) {
        change(desc.hCommand, |command| {
            let kernel = desc.hNewKernel.0.addr();
            // After a failure, nothing tells which of the commands have changed.
            if updated.is_err() || kernel != 0 && kernel != command.kernel {
                command.arguments.clear();
            }
            if updated.is_ok() {
                command.kernel = if kernel == 0 { command.kernel } else { kernel };
                arguments.into_iter().for_each(|(index, it)| command.set_argument(index, it));
            }
        });
    }
    updated
}

pub unsafe fn urCommandBufferUpdateSignalEventExp(call: &mut Call, handle: CommandHandle, out: *mut EventHandle) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { forward::urCommandBufferUpdateSignalEventExp(call, handle, out) }?;
    change(handle, |command| command.signal = call.made.map(Record::life));
    Ok(())
}

pub unsafe fn urCommandBufferUpdateWaitEventsExp(
    call: &mut Call,
    handle: CommandHandle,
    count: u32,
    first: *const EventHandle,
) -> Outcome {
    // SAFETY: the caller's promise.
    let waits = unsafe {
        forward::urCommandBufferUpdateWaitEventsExp(call, handle, count, first)?;
        lives_of(first, count)
    };
    change(handle, |command| command.waits = waits);
    Ok(())
}
