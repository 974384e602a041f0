//! The commands of a command buffer. Each is checked as its twin on a queue is.

use super::any_event::Waits;
use super::args::{self, FromRaw, List, conversions};
use super::buffer::{at, buffer_fill, buffer_rect, pattern, rect};
use super::command_buffer::{CommandBuffer, CommandOf, launch_range};
use super::kernel_args::Args;
use super::outputs::Out;
use super::usm::span;
use crate::adapter::{Adapter, Awaited, CommandEvent, Commands, Links, Work};
use crate::sys::{
    Command, EventHandle, ExpCommandBufferCommandHandle as CommandHandle,
    ExpCommandBufferNativeCommandFunction, ExpKernelArgProperties, KernelHandle, UsmAdviceFlags,
    UsmMigrationFlags,
};
use crate::{Object, Ref, Result, ensure, exception};
use std::ffi::c_void;
use std::ptr::NonNull;

/// What a new command waits for, and the places for what it gives.
pub struct AppendParams<'a, A: Adapter> {
    after: &'a [u32],
    waits: Vec<Awaited<A>>,
    sync_point: Option<Out<u32>>,
    event: Option<Out<EventHandle>>,
    handle: Option<Out<CommandHandle>>,
}

/// The kernels that a launch may run after an update.
pub struct Alternatives<'a, A: Adapter>(&'a [&'a Object<A::Kernel>]);

type RawPlace =
    (u32, *const u32, u32, *const EventHandle, *mut u32, *mut EventHandle, *mut CommandHandle);

conversions! {
    [A: Adapter] (count, first, sync_point), name = (u32, *const u32, *mut u32) => AppendParams<'_, A> {
        ensure!(
            count == 0 || !first.is_null(),
            INVALID_COMMAND_BUFFER_SYNC_POINT_WAIT_LIST_EXP,
            "{name} is null, and its length {count}"
        );
        // SAFETY: passed on from the caller.
        let (after, sync_point) =
            unsafe { (args::slice(first, count as usize, name)?, FromRaw::from_raw(sync_point, name)?) };
        Ok(AppendParams { after, waits: Vec::new(), sync_point, event: None, handle: None })
    }
    [A: Adapter] (count, first, events, list, sync_point, event, handle), name = RawPlace => AppendParams<'_, A> {
        // SAFETY: passed on from the caller.
        unsafe {
            let inside = AppendParams::from_raw((count, first, sync_point), name)?;
            let Waits(waits) = Waits::from_raw((events, list), "phEventWaitList")?;
            let (event, handle) = (FromRaw::from_raw(event, name)?, FromRaw::from_raw(handle, name)?);
            Ok(AppendParams { waits, event, handle, ..inside })
        }
    }
    [A: Adapter] (count, first), name = (u32, *mut KernelHandle) => Alternatives<'_, A> {
        ensure!(count == 0 || !first.is_null(), INVALID_VALUE, "{name} is null, and its length {count}");
        // SAFETY: passed on from the caller.
        unsafe { FromRaw::from_raw((count, first), name) }.map(Alternatives)
    }
}

impl<A: Adapter> AppendParams<'_, A> {
    /// The positions of the commands that come before one at `position`. A sync point is a position.
    fn after(&self, buffer: &CommandBuffer<A>, position: u32) -> Result<Vec<u32>> {
        if buffer.is_in_order {
            return Ok(Vec::from_iter(position.checked_sub(1)));
        }
        for point in self.after {
            ensure!(
                *point < position,
                INVALID_COMMAND_BUFFER_SYNC_POINT_EXP,
                "the command buffer has given no sync point {point}"
            );
        }
        let mut after = self.after.to_vec();
        after.sort_unstable();
        after.dedup();
        Ok(after)
    }

    fn record(
        self,
        buffer: &Object<CommandBuffer<A>>,
        command: Command,
        kernels: Vec<Ref<A::Kernel>>,
        append: impl FnOnce(&mut A::Commands, Links<A>) -> Result<()>,
    ) -> Result<()> {
        let mut state = buffer.recording()?;
        let position = state.count;
        ensure!(position < u32::MAX, OUT_OF_RESOURCES, "the command buffer is full");
        let after = self.after(buffer, position)?;
        let signal =
            self.event.as_ref().map(|_| CommandEvent::new(buffer.context.clone(), command));
        let links = Links { command, after, waits: self.waits, signal: signal.clone() };
        append(&mut state.commands, links)?;
        state.count += 1;
        if let Some(out) = self.handle {
            let handle =
                CommandOf { buffer: buffer.downgrade(), position: position as usize, kernels };
            out.set(CommandHandle(state.handles.push_mut(Ref::new(handle)).as_ptr()))?;
        }
        self.event.zip(signal).map_or(Ok(()), |(out, signal)| out.give(signal))?;
        self.sync_point.map_or(Ok(()), |out| out.set(position))
    }

    fn append(
        self,
        buffer: &Object<CommandBuffer<A>>,
        command: Command,
        work: Work<A>,
    ) -> Result<()> {
        self.record(buffer, command, Vec::new(), |commands, links| commands.append(work, links))
    }
}

pub unsafe fn command_buffer_append_kernel_launch_with_args_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    kernel: &Object<A::Kernel>,
    dimensions: u32,
    offset: Option<NonNull<usize>>,
    global: NonNull<usize>,
    local: Option<NonNull<usize>>,
    List(args): List<ExpKernelArgProperties>,
    Alternatives(others): Alternatives<A>,
    params: AppendParams<A>,
) -> Result<()> {
    // SAFETY: the ABI has `dimensions` entries in each array, and valid arguments.
    let (range, args) =
        unsafe { (launch_range(dimensions, offset, global, local)?, Args::new(args)) };
    let is_apart = !others.iter().any(|other| other.is(kernel));
    ensure!(is_apart, INVALID_VALUE, "phKernelAlternatives has hKernel itself");
    let may_have_handle = buffer.is_updatable || params.handle.is_none();
    ensure!(may_have_handle, INVALID_OPERATION, "phCommand needs an updatable command buffer");
    let kernels = others.iter().chain([&kernel]).map(|it| it.share()).collect();
    params.record(buffer, Command::KERNEL_LAUNCH, kernels, |commands, links| {
        commands.append_launch(kernel, range, args, links)
    })
}

pub unsafe fn command_buffer_append_kernel_launch_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    kernel: &Object<A::Kernel>,
    dimensions: u32,
    offset: Option<NonNull<usize>>,
    global: NonNull<usize>,
    local: Option<NonNull<usize>>,
    others: Alternatives<A>,
    params: AppendParams<A>,
) -> Result<()> {
    let args = List(&[]);
    // SAFETY: the same rules hold for both.
    unsafe {
        command_buffer_append_kernel_launch_with_args_exp(
            buffer, kernel, dimensions, offset, global, local, args, others, params,
        )
    }
}

/// No device reports sub-graphs, so the ABI has the child ignored.
pub unsafe fn command_buffer_append_native_command_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    add: ExpCommandBufferNativeCommandFunction,
    data: *mut c_void,
    _: Option<&Object<CommandBuffer<A>>>,
    params: AppendParams<A>,
) -> Result<()> {
    let add = add.0.ok_or_else(|| args::null_pointer("pfnNativeCommand"))?;
    let mut state = buffer.recording()?;
    params.after(buffer, state.count)?;
    state.commands.open_native()?;
    // The function asks for the native handle.
    drop(state);
    // SAFETY: the ABI lets the runtime call it now with `data`.
    if let Err(thrown) = unsafe { exception::catch(add as *const (), [data; 2]) } {
        // It would run with the next native command.
        buffer.recording()?.commands.discard_native();
        return Err(thrown);
    }
    params.record(buffer, Command::ENQUEUE_NATIVE_EXP, Vec::new(), A::Commands::append_native)
}

/// libsycl drops a copy or a fill of no bytes on a queue, but not in a graph.
pub fn command_buffer_append_usm_memcpy_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    dst: NonNull<c_void>,
    src: NonNull<c_void>,
    size: usize,
    params: AppendParams<A>,
) -> Result<()> {
    let work = match size {
        0 => Work::Marker,
        _ => Work::UsmCopy { src: span(src, size)?, dst: span(dst, size)?, size },
    };
    params.append(buffer, Command::USM_MEMCPY, work)
}

pub unsafe fn command_buffer_append_usm_fill_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    dst: NonNull<c_void>,
    first: NonNull<c_void>,
    pattern_size: usize,
    size: usize,
    params: AppendParams<A>,
) -> Result<()> {
    if size == 0 && pattern_size > 0 {
        return params.append(buffer, Command::USM_FILL, Work::Marker);
    }
    // SAFETY: the ABI has the pattern there.
    let pattern = unsafe { pattern(first, pattern_size, size) }?;
    params.append(buffer, Command::USM_FILL, Work::UsmFill { dst: span(dst, size)?, pattern, size })
}

pub fn command_buffer_append_usm_prefetch_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    memory: *const c_void,
    size: usize,
    flags: UsmMigrationFlags,
    params: AppendParams<A>,
) -> Result<()> {
    params.append(
        buffer,
        Command::USM_PREFETCH,
        super::usm::prefetch((memory, "pMemory"), size, flags)?,
    )
}

pub fn command_buffer_append_usm_advise_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    memory: *const c_void,
    size: usize,
    advice: UsmAdviceFlags,
    params: AppendParams<A>,
) -> Result<()> {
    params.append(
        buffer,
        Command::USM_ADVISE,
        super::usm::advise((memory, "pMemory"), size, advice)?,
    )
}

pub fn command_buffer_append_mem_buffer_copy_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    src: &Object<A::Mem>,
    dst: &Object<A::Mem>,
    src_offset: usize,
    dst_offset: usize,
    size: usize,
    params: AppendParams<A>,
) -> Result<()> {
    let (src, dst) = (at(src, src_offset, size)?, at(dst, dst_offset, size)?);
    params.append(buffer, Command::MEM_BUFFER_COPY, Work::BufferCopy { src, dst, size })
}

pub fn command_buffer_append_mem_buffer_write_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    dst: &Object<A::Mem>,
    offset: usize,
    size: usize,
    src: NonNull<c_void>,
    params: AppendParams<A>,
) -> Result<()> {
    let work = Work::BufferWrite { src: src.as_ptr(), dst: at(dst, offset, size)?, size };
    params.append(buffer, Command::MEM_BUFFER_WRITE, work)
}

pub fn command_buffer_append_mem_buffer_read_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    src: &Object<A::Mem>,
    offset: usize,
    size: usize,
    dst: NonNull<c_void>,
    params: AppendParams<A>,
) -> Result<()> {
    let work = Work::BufferRead { src: at(src, offset, size)?, dst: dst.as_ptr(), size };
    params.append(buffer, Command::MEM_BUFFER_READ, work)
}

pub unsafe fn command_buffer_append_mem_buffer_fill_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    dst: &Object<A::Mem>,
    first: NonNull<c_void>,
    pattern_size: usize,
    offset: usize,
    size: usize,
    params: AppendParams<A>,
) -> Result<()> {
    // SAFETY: the ABI has the pattern there.
    let work = unsafe { buffer_fill(dst, first, pattern_size, offset, size) }?;
    params.append(buffer, Command::MEM_BUFFER_FILL, work)
}

pub fn command_buffer_append_mem_buffer_copy_rect_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    src: &Object<A::Mem>,
    dst: &Object<A::Mem>,
    src_origin: [usize; 3],
    dst_origin: [usize; 3],
    region: [usize; 3],
    src_row: usize,
    src_slice: usize,
    dst_row: usize,
    dst_slice: usize,
    params: AppendParams<A>,
) -> Result<()> {
    let src = buffer_rect::<A>(src, src_origin, (src_row, src_slice), region)?;
    let dst = buffer_rect::<A>(dst, dst_origin, (dst_row, dst_slice), region)?;
    params.append(buffer, Command::MEM_BUFFER_COPY_RECT, Work::RectCopy { src, dst, region })
}

pub fn command_buffer_append_mem_buffer_write_rect_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    dst: &Object<A::Mem>,
    origin: [usize; 3],
    host_origin: [usize; 3],
    region: [usize; 3],
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    host: NonNull<c_void>,
    params: AppendParams<A>,
) -> Result<()> {
    let (src, _) = rect(host.as_ptr().cast_const(), host_origin, (host_row, host_slice), region)?;
    let dst = buffer_rect::<A>(dst, origin, (row, slice), region)?;
    params.append(buffer, Command::MEM_BUFFER_WRITE_RECT, Work::RectWrite { src, dst, region })
}

pub fn command_buffer_append_mem_buffer_read_rect_exp<A: Adapter>(
    buffer: &Object<CommandBuffer<A>>,
    src: &Object<A::Mem>,
    origin: [usize; 3],
    host_origin: [usize; 3],
    region: [usize; 3],
    row: usize,
    slice: usize,
    host_row: usize,
    host_slice: usize,
    host: NonNull<c_void>,
    params: AppendParams<A>,
) -> Result<()> {
    let src = buffer_rect::<A>(src, origin, (row, slice), region)?;
    let (dst, _) = rect(host.as_ptr(), host_origin, (host_row, host_slice), region)?;
    params.append(buffer, Command::MEM_BUFFER_READ_RECT, Work::RectRead { src, dst, region })
}
