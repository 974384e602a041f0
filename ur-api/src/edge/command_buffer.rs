//! A command buffer's life: recording, submission and update.
//!
//! A recorded launch takes the arguments that its kernel has at that moment, and later ones do not
//! reach it. A missing argument, a local size over the kernel's limit and an unknown sync point are
//! refused when the command is recorded. What only the driver can judge fails the submission. A
//! command over an empty range or no bytes only keeps its place.
//!
//! A buffer runs on any queue of its context. On an out-of-order queue, commands with no sync point
//! between them may run together. A submission is profiled if its queue is, whatever
//! `enableProfiling` says. The buffer's last release waits for its latest submission.
//!
//! A refused update leaves its command as it was, but those before it in the same call have been
//! made.
//!
//! A command's event stands for its latest run. Before the first, it counts as complete, has no
//! profile or native handle, and takes no callback.
//!
//! Each native command has a list of the driver's to itself: a regular `ze_command_list_handle_t`,
//! or a `cl_command_buffer_khr`. The list is closed when the command's function returns, so ask for
//! the handle there. A submission waits on the host for the previous run of such a list, unless the
//! driver can have it pending twice. On Level Zero, it needs a queue of the buffer's own device.

use super::any_event::Waits;
use super::args::{self, FromRaw, Releasing, conversions};
use super::graph::Content;
use super::launch::nd_range;
use super::outputs::{Events, Out, Reply};
use crate::adapter::{Adapter, Arg, CommandEvent, Commands, Event, Links, NdRange, Queue, Update};
use crate::object::{Kind, Tagged, WeakRef};
use crate::sys::{
    Backend, Command, EventHandle, ExpCommandBufferDesc, ExpCommandBufferHandle,
    ExpCommandBufferInfo, ExpCommandBufferUpdateKernelLaunchDesc as LaunchDesc, MemFlags,
};
use crate::{Answer, Error, Object, Ref, Result, ensure, error, lock};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard};

pub struct CommandBuffer<A: Adapter> {
    state: Mutex<State<A>>,
    pub(super) context: Ref<A::Context>,
    pub(super) is_updatable: bool,
    pub(super) is_in_order: bool,
    profiles: bool,
}

pub(super) struct State<A: Adapter> {
    pub commands: A::Commands,
    pub count: u32,
    /// They have no references of their own, and last as long as the buffer.
    pub handles: Vec<Ref<CommandOf<A>>>,
    is_final: bool,
}

/// What a command's handle points to.
pub struct CommandOf<A: Adapter> {
    pub(super) buffer: WeakRef<CommandBuffer<A>>,
    pub(super) position: usize,
    /// Those that a launch may run. Other commands have none.
    pub(super) kernels: Vec<Ref<A::Kernel>>,
}

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter> Tagged for CommandBuffer<A> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = Kind::CommandBuffer;
}

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter> Tagged for CommandOf<A> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = Kind::Command;
}

impl<A: Adapter> CommandBuffer<A> {
    pub(super) fn recording(&self) -> Result<MutexGuard<'_, State<A>>> {
        let state = lock(&self.state);
        ensure!(!state.is_final, INVALID_OPERATION, "the command buffer is finalized already");
        Ok(state)
    }

    fn finalized(&self) -> Result<MutexGuard<'_, State<A>>> {
        let state = lock(&self.state);
        ensure!(state.is_final, INVALID_OPERATION, "the command buffer is not finalized");
        Ok(state)
    }

    fn updating(&self) -> Result<MutexGuard<'_, State<A>>> {
        ensure!(self.is_updatable, INVALID_OPERATION, "the command buffer is not updatable");
        self.finalized()
    }
}

impl<A: Adapter> CommandOf<A> {
    fn buffer(&self) -> Result<Ref<CommandBuffer<A>>> {
        let gone = || error!(INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP, "its buffer is released");
        self.buffer.upgrade().ok_or_else(gone)
    }
}

pub fn command_buffer_create_exp<A: Adapter>(
    context: &Object<A::Context>,
    device: &Object<A::Device>,
    desc: &ExpCommandBufferDesc,
    out: Out<ExpCommandBufferHandle>,
) -> Result<()> {
    let commands = A::Commands::create(context, device)?;
    out.give(Ref::new(CommandBuffer::<A> {
        state: Mutex::new(State { commands, count: 0, handles: Vec::new(), is_final: false }),
        context: context.share(),
        is_updatable: desc.isUpdatable.get(),
        is_in_order: desc.isInOrder.get(),
        profiles: desc.enableProfiling.get(),
    }))
}

pub fn command_buffer_retain_exp<A: Adapter>(buffer: &Object<CommandBuffer<A>>) -> Result<()> {
    buffer.retain();
    Ok(())
}

/// The ABI has the last release wait, and a program may free the commands' memory after it.
pub fn command_buffer_release_exp<A: Adapter>(buffer: Releasing<CommandBuffer<A>>) -> Result<()> {
    let Some(buffer) = buffer.release()? else { return Ok(()) };
    let end = lock(&buffer.state).commands.end();
    if let Some(Err(error)) = end.map(|end| A::Event::wait(&[&end])) {
        // The reference is gone, and a caller who saw a failure would release it again.
        super::report::fail(A::BACKEND, "urCommandBufferReleaseExp", error);
    }
    Ok(())
}

pub fn command_buffer_finalize_exp<A: Adapter>(buffer: &Object<CommandBuffer<A>>) -> Result<()> {
    let mut state = buffer.recording()?;
    // What native code has added outside a native command runs last.
    if state.commands.has_open_native() {
        let all = (0..state.count).collect();
        state.commands.append_native(Links::new(Command::ENQUEUE_NATIVE_EXP, all))?;
    }
    state.is_final = true;
    Ok(())
}

pub fn command_buffer_get_info_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    query: ExpCommandBufferInfo,
    reply: Reply,
) -> Result<()> {
    let answer: Answer = match query {
        ExpCommandBufferInfo::REFERENCE_COUNT => buffer.reference_count().into(),
        ExpCommandBufferInfo::DESCRIPTOR => Answer::from(ExpCommandBufferDesc {
            isUpdatable: buffer.is_updatable.into(),
            isInOrder: buffer.is_in_order.into(),
            enableProfiling: buffer.profiles.into(),
            ..Default::default()
        }),
        _ => return Err(Error::unanswered()),
    };
    reply.send(query, &answer)
}

pub fn command_buffer_get_native_handle_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    out: Out<usize>,
) -> Result<()> {
    let closed = |_| Error::unsupported("a finalized command buffer has no native handle");
    out.lend(buffer.recording().map_err(closed)?.commands.open_native()?)
}

pub unsafe fn enqueue_command_buffer_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    buffer: &Object<CommandBuffer<A>>,
    events: Events<A>,
) -> Result<()> {
    const COMMAND: Command = Command::ENQUEUE_COMMAND_BUFFER_EXP;
    if events.are_captured(queue) {
        ensure!(
            queue.home().0.is(&buffer.context),
            INVALID_QUEUE,
            "the queue is of another context"
        );
        let lend = |take: &mut dyn FnMut(&_)| buffer.finalized().map(|it| take(&it.commands));
        return events.capture(queue, COMMAND, Content::All(&lend)).map(drop);
    }
    let order = events.order(COMMAND, false);
    // SAFETY: the ABI keeps the commands' memory valid until they end, and their kernels sound.
    let event = unsafe { buffer.finalized()?.commands.submit(queue, &order) }?;
    events.give(event)
}

/// A range with no local size of zero, unless it is empty.
///
/// # Safety
/// Each array must have `dimensions` entries.
pub(super) unsafe fn launch_range(
    dimensions: u32,
    offset: Option<NonNull<usize>>,
    global: NonNull<usize>,
    local: Option<NonNull<usize>>,
) -> Result<NdRange> {
    // SAFETY: the caller's promise.
    let range = unsafe { nd_range(dimensions, offset, global, local) }?;
    let local = range.local.unwrap_or([1; 3]);
    let is_valid = range.global.contains(&0) || !local.contains(&0);
    ensure!(is_valid, INVALID_WORK_GROUP_SIZE, "the local size {local:?} is empty");
    Ok(range)
}

/// # Safety
/// The arrays of `desc` must be null or have `newWorkDim` entries.
unsafe fn new_range(desc: &LaunchDesc, old: &NdRange) -> Result<NdRange> {
    let [offset, global, local] =
        [desc.pNewGlobalWorkOffset, desc.pNewGlobalWorkSize, desc.pNewLocalWorkSize]
            .map(NonNull::new);
    let (before, now) = (old.dimensions, desc.newWorkDim);
    ensure!(
        now as usize == before || offset.and(global).is_some() || !(1..=3).contains(&now),
        INVALID_VALUE,
        "a change from {before} to {now} dimensions needs a global size and an offset"
    );
    let first = |array: &[usize; 3]| NonNull::from(array).cast();
    // A local size is for one global size, so it does not outlast a new one.
    let local = local.or(old.local.as_ref().filter(|_| global.is_none()).map(first));
    let (offset, global) =
        (offset.unwrap_or(first(&old.offset)), global.unwrap_or(first(&old.global)));
    // SAFETY: the caller's promise, and our own arrays have three entries.
    unsafe { launch_range(now, Some(offset), global, local) }
}

/// # Safety
/// The lists of `desc` must be valid for `'a`.
unsafe fn new_args<'a, A: Adapter>(desc: &LaunchDesc) -> Result<Vec<(u32, Arg<'a, A>)>> {
    let mut all = Vec::new();
    // SAFETY: the caller's promise.
    unsafe {
        let count = desc.numNewMemObjArgs as usize;
        for new in args::slice(desc.pNewMemObjArgList, count, "pNewMemObjArgList")? {
            let access =
                new.pProperties.as_ref().map_or(MemFlags::READ_WRITE, |it| it.memoryAccess);
            let mem = FromRaw::from_raw(new.hNewMemObjArg, "hNewMemObjArg")?;
            all.push((new.argIndex, Arg::Mem(mem, args::known(access, "memoryAccess")?)));
        }
        let count = desc.numNewPointerArgs as usize;
        for new in args::slice(desc.pNewPointerArgList, count, "pNewPointerArgList")? {
            // Unlike a launch's, it points to the pointer.
            let place = NonNull::new(new.pNewPointerArg.cast::<*const c_void>().cast_mut());
            let pointer = place.map_or(std::ptr::null(), |place| place.read_unaligned());
            all.push((new.argIndex, Arg::Pointer(pointer)));
        }
        let count = desc.numNewValueArgs as usize;
        for new in args::slice(desc.pNewValueArgList, count, "pNewValueArgList")? {
            let (index, size) = (new.argIndex, new.argSize);
            ensure!(size > 0, INVALID_KERNEL_ARGUMENT_SIZE, "argument {index} has no bytes");
            all.push(match NonNull::new(new.pNewValueArg.cast_mut()) {
                Some(value) => (index, Arg::Value(args::bytes(value, size, "pNewValueArg")?)),
                None => (index, Arg::Local(size)),
            });
        }
    }
    Ok(all)
}

/// Never empty.
pub struct Updates<'a>(&'a [LaunchDesc]);

conversions! {
    [] (count, first), name = (u32, *const LaunchDesc) => Updates<'_> {
        args::non_null(first, name)?;
        ensure!(count > 0, INVALID_SIZE, "{name} is empty");
        // SAFETY: it has `count` items.
        unsafe { args::slice(first, count as usize, name) }.map(Updates)
    }
}

pub unsafe fn command_buffer_update_kernel_launch_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    Updates(updates): Updates,
) -> Result<()> {
    // SAFETY: the ABI asks for valid descriptions, with live handles.
    unsafe {
        let commands = updates
            .iter()
            .map(|it| args::object::<CommandOf<A>>(it.hCommand, "pUpdateKernelLaunch->hCommand"));
        let commands = commands.collect::<Result<Vec<_>>>()?;
        let mut state = buffer.updating()?;
        for (desc, command) in updates.iter().zip(commands) {
            ensure!(
                command.buffer.is(buffer) && !command.kernels.is_empty(),
                INVALID_COMMAND_BUFFER_COMMAND_HANDLE_EXP,
                "hCommand is no launch of this command buffer"
            );
            let kernel = <Option<&Object<A::Kernel>>>::from_raw(desc.hNewKernel, "hNewKernel")?;
            let is_known = kernel.is_none_or(|new| command.kernels.iter().any(|it| it.is(new)));
            ensure!(is_known, INVALID_VALUE, "hNewKernel is none of the command's alternatives");
            let (args, range) = (&new_args(desc)?, &|old: &_| new_range(desc, old));
            state.commands.update_launch(command.position, Update { kernel, args, range })?;
        }
    }
    Ok(())
}

pub fn command_buffer_update_signal_event_exp<A: Adapter>(
    command: &Object<CommandOf<A>>,
    out: Out<EventHandle>,
) -> Result<()> {
    let buffer = command.buffer()?;
    let mut state = buffer.updating()?;
    let links = state.commands.links(command.position);
    ensure!(links.signal.is_some(), INVALID_OPERATION, "the command was made without an event");
    out.give(links.signal.insert(CommandEvent::new(buffer.context.clone(), links.command)).clone())
}

pub fn command_buffer_update_wait_events_exp<A: Adapter>(
    command: &Object<CommandOf<A>>,
    Waits(waits): Waits<A>,
) -> Result<()> {
    let buffer = command.buffer()?;
    let mut state = buffer.updating()?;
    let links = state.commands.links(command.position);
    let (old, new) = (links.waits.len(), waits.len());
    ensure!(old == new, INVALID_EVENT_WAIT_LIST, "the command waits for {old} events, not {new}");
    links.waits = waits;
    Ok(())
}
