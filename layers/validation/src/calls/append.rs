//! The commands of command buffers, which are checked as their twins on a queue are.

use super::command_buffer::{life_of, lives_of};
use crate::arguments::Argument;
use crate::call::{Call, Outcome};
use crate::kernels::{Launch, Range};
use crate::recorded::{self, Command};
use crate::region::Region;
use crate::{forward, registry};
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::edge::args::slice;
use ur_api::lock;
use ur_api::sys::*;

type CommandHandle = ExpCommandBufferCommandHandle;

fn usm<T>(name: &'static str, pointer: *const T) -> (&'static str, Argument) {
    (name, Argument::pointer(pointer.addr()))
}

/// # Safety
/// As for the ABI's function, which has succeeded.
unsafe fn note(
    call: &Call,
    buffer: ExpCommandBufferHandle,
    (count, after, point): (u32, *const u32, u32),
    handle: *mut CommandHandle,
    command: Command,
) {
    let Some(state) = recorded::find(buffer.0.addr()) else { return };
    let mut state = lock(&state);
    // SAFETY: the caller's promise.
    let (after, handle) = unsafe { (slice(after, count as usize, ""), handle.as_ref()) };
    if let Some(record) = handle.and_then(|handle| registry::find(handle.0.addr())) {
        // It has no references, and ends with its buffer.
        record.is_permanent.store(true, Relaxed);
        record.root.set(call.first);
        state.handles.insert(record.address(), point);
    }
    state.push(call, point, after.unwrap_or(&[]), Command { site: Some(call.site()), ..command });
}

/// Each function has the parameters given, and then the sync points, the events and the outputs.
macro_rules! appends {
    ($call:ident; $($name:ident($($param:ident: $ty:ty),*) => $command:expr;)*) => {$(
        pub unsafe fn $name(
            $call: &mut Call,
            buffer: ExpCommandBufferHandle,
            $($param: $ty,)*
            count: u32,
            after: *const u32,
            events: u32,
            list: *const EventHandle,
            point: *mut u32,
            event: *mut EventHandle,
            handle: *mut CommandHandle,
        ) -> Outcome {
            let mut own = 0;
            let point = if point.is_null() { &raw mut own } else { point };
            // SAFETY: the caller's promise; a call that succeeds has written its outputs.
            unsafe {
                let mut command: Command = $command;
                if let (Some(from), Some(to)) = (&command.reads, &command.writes) {
                    $call.must_be_apart(from, to)?;
                }
                forward::$name($call, buffer, $($param,)* count, after, events, list, point, event, handle)?;
                (command.waits, command.signal) = (lives_of(list, events), life_of(event));
                note($call, buffer, (count, after, *point), handle, command);
            }
            Ok(())
        }
    )*};
}

appends! { call;
    urCommandBufferAppendUSMMemcpyExp(to: *mut c_void, from: *const c_void, size: usize) => Command {
        reads: call.bytes("pSrc", from, size)?,
        writes: call.bytes("pDst", to, size)?,
        memory: if size == 0 { vec![] } else { vec![usm("pSrc", from), usm("pDst", to)] },
        ..Command::default()
    };
    urCommandBufferAppendUSMFillExp(to: *mut c_void, pattern: *const c_void, pattern_size: usize, size: usize) => Command {
        writes: call.bytes("pMemory", to, size)?,
        memory: if size == 0 { vec![] } else { vec![usm("pMemory", to)] },
        ..Command::default()
    };
    urCommandBufferAppendUSMPrefetchExp(memory: *const c_void, size: usize, flags: UsmMigrationFlags)
        => hint(call, memory, size)?;
    urCommandBufferAppendUSMAdviseExp(memory: *const c_void, size: usize, advice: UsmAdviceFlags)
        => hint(call, memory, size)?;
    urCommandBufferAppendMemBufferCopyExp(
        from: MemHandle, to: MemHandle, from_offset: usize, to_offset: usize, size: usize
    ) => Command {
        reads: call.buffer("hSrcMem", from, Region::bytes(from_offset, size))?,
        writes: call.buffer("hDstMem", to, Region::bytes(to_offset, size))?,
        ..Command::default()
    };
    urCommandBufferAppendMemBufferWriteExp(mem: MemHandle, offset: usize, size: usize, from: *const c_void) => Command {
        reads: call.bytes("pSrc", from, size)?,
        writes: call.buffer("hBuffer", mem, Region::bytes(offset, size))?,
        memory: vec![usm("pSrc", from)],
        ..Command::default()
    };
    urCommandBufferAppendMemBufferReadExp(mem: MemHandle, offset: usize, size: usize, to: *mut c_void) => Command {
        reads: call.buffer("hBuffer", mem, Region::bytes(offset, size))?,
        writes: call.bytes("pDst", to, size)?,
        memory: vec![usm("pDst", to)],
        ..Command::default()
    };
    urCommandBufferAppendMemBufferFillExp(
        mem: MemHandle, pattern: *const c_void, pattern_size: usize, offset: usize, size: usize
    ) => Command { writes: call.buffer("hBuffer", mem, Region::bytes(offset, size))?, ..Command::default() };
    urCommandBufferAppendMemBufferCopyRectExp(
        from: MemHandle, to: MemHandle, from_origin: RectOffset, to_origin: RectOffset, extent: RectRegion,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize
    ) => Command {
        reads: call.buffer("hSrcMem", from, Region::rect(0, from_origin, extent, from_row, from_slice))?,
        writes: call.buffer("hDstMem", to, Region::rect(0, to_origin, extent, to_row, to_slice))?,
        ..Command::default()
    };
    urCommandBufferAppendMemBufferWriteRectExp(
        mem: MemHandle, origin: RectOffset, host_origin: RectOffset, extent: RectRegion, row: usize,
        slice: usize, host_row: usize, host_slice: usize, from: *mut c_void
    ) => Command {
        reads: call.memory("pSrc", from, Region::rect(from.addr(), host_origin, extent, host_row, host_slice))?,
        writes: call.buffer("hBuffer", mem, Region::rect(0, origin, extent, row, slice))?,
        memory: vec![usm("pSrc", from)],
        ..Command::default()
    };
    urCommandBufferAppendMemBufferReadRectExp(
        mem: MemHandle, origin: RectOffset, host_origin: RectOffset, extent: RectRegion, row: usize,
        slice: usize, host_row: usize, host_slice: usize, to: *mut c_void
    ) => Command {
        reads: call.buffer("hBuffer", mem, Region::rect(0, origin, extent, row, slice))?,
        writes: call.memory("pDst", to, Region::rect(to.addr(), host_origin, extent, host_row, host_slice))?,
        memory: vec![usm("pDst", to)],
        ..Command::default()
    };
}

fn hint(call: &Call, memory: *const c_void, size: usize) -> Outcome<Command> {
    let access = call.bytes("pMemory", memory, size)?;
    Ok(Command { memory: Vec::from_iter(access.map(|_| usm("pMemory", memory))), ..Command::default() })
}

/// Each function has the parameters given between the range and the kernel's alternatives.
macro_rules! launches {
    ($($name:ident($($param:ident: $ty:ty),*) => $args:expr;)*) => {$(
        pub unsafe fn $name(
            call: &mut Call,
            buffer: ExpCommandBufferHandle,
            kernel: KernelHandle,
            dimensions: u32,
            offset: *const usize,
            global: *const usize,
            local: *const usize,
            $($param: $ty,)*
            other_count: u32,
            others: *mut KernelHandle,
            count: u32,
            after: *const u32,
            events: u32,
            list: *const EventHandle,
            point: *mut u32,
            event: *mut EventHandle,
            handle: *mut CommandHandle,
        ) -> Outcome {
            let mut own = 0;
            let point = if point.is_null() { &raw mut own } else { point };
            // SAFETY: the caller's promise; a call that succeeds has written its outputs.
            unsafe {
                // A list that is missing is refused below.
                let given: Option<&[ExpKernelArgProperties]> = $args;
                given.map(|args| call.launch(kernel, (dimensions, global), args)).transpose()?;
                let (range, args) = (given.and(Range::new(dimensions, offset, global)), given.unwrap_or(&[]));
                let checked = super::launch::append(call, kernel, range, args, |call, twin| match twin {
                    Some((twin, all)) => forward::urCommandBufferAppendKernelLaunchWithArgsExp(
                        call, buffer, twin, dimensions, offset, global, local, all.len() as u32, all.as_ptr(),
                        other_count, others, count, after, events, list, point, event, handle,
                    ),
                    None => forward::$name(
                        call, buffer, kernel, dimensions, offset, global, local, $($param,)*
                        other_count, others, count, after, events, list, point, event, handle,
                    ),
                })?;
                let (waits, signal) = (lives_of(list, events), life_of(event));
                let command = Command { waits, signal, ..launched(kernel, args, checked) };
                note(call, buffer, (count, after, *point), handle, command);
            }
            Ok(())
        }
    )*};
}

launches! {
    urCommandBufferAppendKernelLaunchExp() => Some(&[]);
    urCommandBufferAppendKernelLaunchWithArgsExp(arg_count: u32, args: *const ExpKernelArgProperties)
        => slice(args, arg_count as usize, "pArgs").ok();
}

/// # Safety
/// The arguments must be valid, and have been checked.
pub(super) unsafe fn launched(kernel: KernelHandle, args: &[ExpKernelArgProperties], checked: Option<Arc<Launch>>) -> Command {
    let mut command = Command { kernel: kernel.0.addr(), checked, ..Command::default() };
    let ahead = registry::find(command.kernel).map(|kernel| kernel.arguments.all());
    (0..).zip(ahead.unwrap_or_default()).for_each(|(index, it)| command.set_argument(index, it));
    for arg in args {
        let argument = match arg.r#type {
            // SAFETY: the type says which member of the union is set.
            ExpKernelArgType::POINTER => Argument::pointer(unsafe { arg.value.pointer }.addr()),
            _ => Argument::Set,
        };
        command.set_argument(arg.index, argument);
    }
    command
}

/// The layer does not see what it touches, but other commands may be ordered through it.
pub unsafe fn urCommandBufferAppendNativeCommandExp(
    call: &mut Call,
    buffer: ExpCommandBufferHandle,
    function: ExpCommandBufferNativeCommandFunction,
    data: *mut c_void,
    child: ExpCommandBufferHandle,
    count: u32,
    after: *const u32,
    point: *mut u32,
) -> Outcome {
    let mut own = 0;
    let point = if point.is_null() { &raw mut own } else { point };
    // SAFETY: the caller's promise; a call that succeeds has written its output.
    unsafe {
        forward::urCommandBufferAppendNativeCommandExp(call, buffer, function, data, child, count, after, point)?;
        note(call, buffer, (count, after, *point), std::ptr::null_mut(), Command::default());
    }
    Ok(())
}
