//! The commands that appear on a queue's track, and what is said about each.

use super::cache::{self, Cache};
use super::queues::{self, Queue};
use super::{ask, ask_name, below, spent};
use crate::calls::Index;
use crate::name::Name;
use crate::record::{Command, MemoryLocation, Note, What, Work};
use crate::{blocks, clock, process, recorder, site};
use std::ffi::{c_char, c_void};
use std::sync::Once;
use ur_api::object::{Kind, Tag};
use ur_api::sys::*;

thread_local! {
    static KERNELS: Cache<&'static Name> = const { Cache::new() };
}

/// # Safety
/// `enqueue` must set the event that it is given if it succeeds, and `out` be null or writable.
#[inline(always)]
unsafe fn submit(
    function: Index,
    queue: QueueHandle,
    out: *mut EventHandle,
    enqueue: impl FnOnce(*mut EventHandle) -> Code,
    describe: impl FnOnce() -> Work,
) -> Code {
    // After a failure or the exit, the writer would not ask the driver about the command.
    let is_taken = blocks::is_recording() && !process::has_failed() && !process::is_exiting();
    // An event of ours must not make that call valid.
    let is_wrong = matches!(function, Index::urEnqueueTimestampRecordingExp) && out.is_null();
    let Some(queue) = queues::find(queue).filter(|_| is_taken && !is_wrong) else {
        return enqueue(out);
    };
    spent::release_one(queue.number);
    let mut event = EventHandle::NULL;
    let time = clock::now();
    let code = enqueue(if out.is_null() { &raw mut event } else { out });
    if code != Code::SUCCESS {
        return code;
    }
    // SAFETY: the call has given a live event.
    unsafe {
        if !out.is_null() {
            event = *out;
            (below().urEventRetain)(event);
        }
        // The queue has captured the command, which shows as a part of its graph's runs.
        if Tag::of(event.0).kind_is(Kind::CommandEvent) {
            spent::release([event]);
            return code;
        }
    }
    // By now the driver has registered the exit handlers after which it cannot be asked.
    static HOOKED: Once = Once::new();
    HOOKED.call_once(process::hook_exit);
    let Queue { number: queue, traced_device, is_in_order, .. } = queue;
    let (work, site) = (describe(), site::here());
    let what =
        What::Submitted(Command { event, function, traced_device, queue, is_in_order, work, site });
    recorder::note(Note { time, what });
    code
}

/// # Safety
/// The arguments must be those of a launch that succeeded.
#[inline]
unsafe fn launch(kernel: KernelHandle, dimensions: u32, global: Sizes, local: Sizes) -> Work {
    // SAFETY: the caller's promise: the kernel is live, and a list is null or that long.
    unsafe {
        let learn = || ask_name(below().urKernelGetInfo, kernel, KernelInfo::FUNCTION_NAME);
        let read = |sizes: Sizes, axis: usize| match axis < dimensions as usize {
            true if !sizes.is_null() => *sizes.add(axis),
            _ => 0,
        };
        Work::Kernel {
            name: KERNELS.with(|cache| cache.get(kernel.0, learn)),
            global: [0, 1, 2].map(|axis| read(global, axis)),
            local: [0, 1, 2].map(|axis| read(local, axis) as u32),
        }
    }
}

fn copy(from: MemoryLocation, to: MemoryLocation, bytes: usize) -> Work {
    Work::Copy { from, to, bytes: bytes as u64 }
}

fn fill(to: MemoryLocation, bytes: usize) -> Work {
    Work::Fill { to, bytes: bytes as u64 }
}

fn at(address: *const c_void) -> MemoryLocation {
    MemoryLocation::Address(address.addr())
}

fn volume(region: RectRegion) -> usize {
    region.width.saturating_mul(region.height).saturating_mul(region.depth) as usize
}

/// # Safety
/// `image` must be live.
unsafe fn pixels(image: MemHandle, region: RectRegion) -> usize {
    // SAFETY: the caller's promise, and the answer has this type.
    let size = unsafe { ask(below().urMemImageGetInfo, image, ImageInfo::ELEMENT_SIZE) };
    volume(region).saturating_mul(size.unwrap_or(0))
}

const BUFFER: MemoryLocation = MemoryLocation::Named("buffer");
const IMAGE: MemoryLocation = MemoryLocation::Named("image");
const GLOBAL: MemoryLocation = MemoryLocation::Named("global");

type Sizes = *const usize;
type From = *const c_void;
type To = *mut c_void;

/// Each entry has a function's parameters between the queue and the wait list, and any after the
/// event.
macro_rules! commands {
    ($($name:ident($($param:ident: $ty:ty),* $(; $last:ident: $last_ty:ty)?) => $work:expr;)*) => {
        pub fn over(table: Table) -> Table {
            Table { $($name,)* urKernelCreate, urKernelCreateWithNativeHandle, ..allocations(table) }
        }

        $(unsafe extern "C" fn $name(
            queue: QueueHandle, $($param: $ty,)*
            count: u32, after: *const EventHandle, out: *mut EventHandle, $($last: $last_ty)?
        ) -> Code {
            // SAFETY: the caller keeps the ABI's rules, and the work is described after success.
            unsafe {
                let enqueue = |out| (below().$name)(queue, $($param,)* count, after, out, $($last)?);
                submit(Index::$name, queue, out, enqueue, || $work)
            }
        })*
    };
}

commands! {
    urEnqueueKernelLaunch(kernel: KernelHandle, dimensions: u32, offset: Sizes, global: Sizes,
        local: Sizes, properties: *const KernelLaunchExtProperties)
        => launch(kernel, dimensions, global, local);
    urEnqueueKernelLaunchWithArgsExp(kernel: KernelHandle, dimensions: u32, offset: Sizes,
        global: Sizes, local: Sizes, arg_count: u32, args: *const ExpKernelArgProperties,
        properties: *const KernelLaunchExtProperties)
        => launch(kernel, dimensions, global, local);

    urEnqueueUSMMemcpy(blocking: Bool, to: To, from: From, size: usize)
        => copy(at(from), at(to), size);
    urEnqueueUSMMemcpy2D(blocking: Bool, to: To, to_pitch: usize, from: From, from_pitch: usize,
        width: usize, height: usize) => copy(at(from), at(to), width.saturating_mul(height));
    urEnqueueUSMFill(to: To, pattern_size: usize, pattern: From, size: usize) => fill(at(to), size);
    urEnqueueUSMFill2D(to: To, pitch: usize, pattern_size: usize, pattern: From, width: usize,
        height: usize) => fill(at(to), width.saturating_mul(height));
    urEnqueueUSMPrefetch(memory: From, size: usize, flags: UsmMigrationFlags)
        => Work::Other("prefetch");
    urEnqueueUSMFreeExp(pool: UsmPoolHandle, memory: To) => Work::Other("free");

    urEnqueueMemBufferRead(buffer: MemHandle, blocking: Bool, offset: usize, size: usize, to: To)
        => copy(BUFFER, at(to), size);
    urEnqueueMemBufferWrite(buffer: MemHandle, blocking: Bool, offset: usize, size: usize,
        from: From) => copy(at(from), BUFFER, size);
    urEnqueueMemBufferCopy(from: MemHandle, to: MemHandle, from_offset: usize, to_offset: usize,
        size: usize) => copy(BUFFER, BUFFER, size);
    urEnqueueMemBufferReadRect(buffer: MemHandle, blocking: Bool, origin: RectOffset,
        host_origin: RectOffset, region: RectRegion, row: usize, slice: usize, host_row: usize,
        host_slice: usize, to: To) => copy(BUFFER, at(to), volume(region));
    urEnqueueMemBufferWriteRect(buffer: MemHandle, blocking: Bool, origin: RectOffset,
        host_origin: RectOffset, region: RectRegion, row: usize, slice: usize, host_row: usize,
        host_slice: usize, from: To) => copy(at(from), BUFFER, volume(region));
    urEnqueueMemBufferCopyRect(from: MemHandle, to: MemHandle, from_origin: RectOffset,
        to_origin: RectOffset, region: RectRegion, from_row: usize, from_slice: usize,
        to_row: usize, to_slice: usize) => copy(BUFFER, BUFFER, volume(region));
    urEnqueueMemBufferFill(buffer: MemHandle, pattern: From, pattern_size: usize, offset: usize,
        size: usize) => fill(BUFFER, size);
    urEnqueueMemBufferMap(buffer: MemHandle, blocking: Bool, flags: MapFlags, offset: usize,
        size: usize; mapped: *mut To) => Work::Other("map");
    urEnqueueMemUnmap(memory: MemHandle, mapped: To) => Work::Other("unmap");

    urEnqueueMemImageRead(image: MemHandle, blocking: Bool, origin: RectOffset, region: RectRegion,
        row: usize, slice: usize, to: To) => copy(IMAGE, at(to), pixels(image, region));
    urEnqueueMemImageWrite(image: MemHandle, blocking: Bool, origin: RectOffset, region: RectRegion,
        row: usize, slice: usize, from: To) => copy(at(from), IMAGE, pixels(image, region));
    urEnqueueMemImageCopy(from: MemHandle, to: MemHandle, from_origin: RectOffset,
        to_origin: RectOffset, region: RectRegion) => copy(IMAGE, IMAGE, pixels(from, region));

    urEnqueueDeviceGlobalVariableWrite(program: ProgramHandle, name: *const c_char, blocking: Bool,
        size: usize, offset: usize, from: From) => copy(at(from), GLOBAL, size);
    urEnqueueDeviceGlobalVariableRead(program: ProgramHandle, name: *const c_char, blocking: Bool,
        size: usize, offset: usize, to: To) => copy(GLOBAL, at(to), size);

    urEnqueueHostTaskExp(task: ExpHostTaskFunction, data: To,
        properties: *const ExpHostTaskProperties) => Work::Other("host task");
    urEnqueueNativeCommandExp(function: ExpEnqueueNativeCommandFunction, data: To, mem_count: u32,
        mems: *const MemHandle, properties: *const ExpEnqueueNativeCommandProperties)
        => Work::Other("native command");
    urEnqueueTimestampRecordingExp(blocking: Bool) => Work::Other("timestamp");

    urEnqueueCommandBufferExp(commands: ExpCommandBufferHandle) => Work::Other("command buffer");
    urEnqueueGraphExp(graph: ExpExecutableGraphHandle) => Work::Other("graph");
}

/// These have their result between the wait list and the event.
macro_rules! allocations {
    ($($name:ident)*) => {
        fn allocations(table: Table) -> Table {
            Table { $($name,)* ..table }
        }

        $(unsafe extern "C" fn $name(
            queue: QueueHandle, pool: UsmPoolHandle, size: usize,
            properties: *const ExpAsyncUsmAllocProperties, count: u32, after: *const EventHandle,
            memory: *mut To, out: *mut EventHandle,
        ) -> Code {
            // SAFETY: the caller keeps the ABI's rules.
            unsafe {
                let enqueue =
                    |out| (below().$name)(queue, pool, size, properties, count, after, memory, out);
                submit(Index::$name, queue, out, enqueue, || Work::Other("allocate"))
            }
        })*
    };
}

allocations!(urEnqueueUSMDeviceAllocExp urEnqueueUSMSharedAllocExp urEnqueueUSMHostAllocExp);

/// # Safety
/// `out` must hold the new kernel if `code` is success.
unsafe fn created(code: Code, out: *mut KernelHandle) -> Code {
    if code == Code::SUCCESS {
        // SAFETY: the caller's promise.
        cache::outdate(unsafe { *out }.0);
    }
    code
}

unsafe extern "C" fn urKernelCreate(
    program: ProgramHandle,
    name: *const c_char,
    out: *mut KernelHandle,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules.
    unsafe { created((below().urKernelCreate)(program, name, out), out) }
}

unsafe extern "C" fn urKernelCreateWithNativeHandle(
    native: NativeHandle,
    context: ContextHandle,
    program: ProgramHandle,
    properties: *const KernelNativeProperties,
    out: *mut KernelHandle,
) -> Code {
    let create = below().urKernelCreateWithNativeHandle;
    // SAFETY: the caller keeps the ABI's rules.
    unsafe { created(create(native, context, program, properties, out), out) }
}
