//! Commands. On an idle platform each is complete when its call returns.

use super::event::Pending;
use super::pointers::{check_svm_list, free};
use super::prelude::*;
use crate::idle;

/// Translates the wait list for `enqueue`, and wraps the event that it makes.
#[inline]
unsafe fn submit<T>(
    queue: Queue,
    command: cl_command_type,
    (count, waits, event): (cl_uint, *const Raw, *mut Raw),
    enqueue: impl FnOnce(*const Raw, *mut Raw) -> Result<T>,
) -> Result<T> {
    // SAFETY: the caller passes `count` events.
    let waits = unsafe { RealList::read::<Awaited>(count, waits, CL_INVALID_EVENT_WAIT_LIST) }?;
    let mut real = null_mut();
    let result = enqueue(waits.real(), if event.is_null() { null_mut() } else { &mut real })?;
    if !event.is_null() {
        let mut made = queue.child(Kind::Event, real);
        made.idle.command = command;
        made.idle.timestamp = queue.idle.timestamp.map(|_| idle::now());
        // SAFETY: the caller passes room for an event.
        unsafe { event.write(made.publish()) };
    }
    Ok(result)
}

/// Commands that only pass their arguments on, between a queue and the three event parameters.
macro_rules! commands {
    ($($name:ident($($arg:ident: $type:ty),*) = $command:expr;)*) => {
        calls! {$(
            fn $name(queue: Queue, $($arg: $type,)* count: cl_uint, waits: *const Raw,
                event: *mut Raw)
            {
                submit(queue, $command, (count, waits, event), |waits, event| {
                    check(forward!(queue, $name(queue, $($arg,)* count, waits, event)))
                })
            }
        )*}
    };
}

commands! {
    clEnqueueTask(kernel: Kernel) = CL_COMMAND_TASK;
    clEnqueueMarkerWithWaitList() = CL_COMMAND_MARKER;
    clEnqueueBarrierWithWaitList() = CL_COMMAND_BARRIER;

    clEnqueueReadBuffer(from: Mem, block: cl_bool, offset: usize, size: usize, to: Raw)
        = CL_COMMAND_READ_BUFFER;
    clEnqueueWriteBuffer(to: Mem, block: cl_bool, offset: usize, size: usize, from: In)
        = CL_COMMAND_WRITE_BUFFER;
    clEnqueueCopyBuffer(from: Mem, to: Mem, from_offset: usize, to_offset: usize, size: usize)
        = CL_COMMAND_COPY_BUFFER;
    clEnqueueFillBuffer(to: Mem, pattern: In, pattern_size: usize, offset: usize, size: usize)
        = CL_COMMAND_FILL_BUFFER;
    clEnqueueReadBufferRect(from: Mem, block: cl_bool, from_origin: Sizes, to_origin: Sizes,
        region: Sizes, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize, to: Raw)
        = CL_COMMAND_READ_BUFFER_RECT;
    clEnqueueWriteBufferRect(to: Mem, block: cl_bool, to_origin: Sizes, from_origin: Sizes,
        region: Sizes, to_row: usize, to_slice: usize, from_row: usize, from_slice: usize, from: In)
        = CL_COMMAND_WRITE_BUFFER_RECT;
    clEnqueueCopyBufferRect(from: Mem, to: Mem, from_origin: Sizes, to_origin: Sizes,
        region: Sizes, from_row: usize, from_slice: usize, to_row: usize, to_slice: usize)
        = CL_COMMAND_COPY_BUFFER_RECT;
    clEnqueueUnmapMemObject(mem: Mem, pointer: Raw) = CL_COMMAND_UNMAP_MEM_OBJECT;

    clEnqueueReadImage(from: Mem, block: cl_bool, origin: Sizes, region: Sizes, row: usize,
        slice: usize, to: Raw) = CL_COMMAND_READ_IMAGE;
    clEnqueueWriteImage(to: Mem, block: cl_bool, origin: Sizes, region: Sizes, row: usize,
        slice: usize, from: In) = CL_COMMAND_WRITE_IMAGE;
    clEnqueueCopyImage(from: Mem, to: Mem, from_origin: Sizes, to_origin: Sizes, region: Sizes)
        = CL_COMMAND_COPY_IMAGE;
    clEnqueueFillImage(to: Mem, colour: In, origin: Sizes, region: Sizes) = CL_COMMAND_FILL_IMAGE;
    clEnqueueCopyImageToBuffer(from: Mem, to: Mem, origin: Sizes, region: Sizes, offset: usize)
        = CL_COMMAND_COPY_IMAGE_TO_BUFFER;
    clEnqueueCopyBufferToImage(from: Mem, to: Mem, offset: usize, origin: Sizes, region: Sizes)
        = CL_COMMAND_COPY_BUFFER_TO_IMAGE;

    clEnqueueSVMMemcpy(block: cl_bool, to: Raw, from: In, size: usize) = CL_COMMAND_SVM_MEMCPY;
    clEnqueueSVMMemFill(to: Raw, pattern: In, pattern_size: usize, size: usize)
        = CL_COMMAND_SVM_MEMFILL;
    clEnqueueSVMMap(block: cl_bool, flags: u64, pointer: Raw, size: usize) = CL_COMMAND_SVM_MAP;
    clEnqueueSVMUnmap(pointer: Raw) = CL_COMMAND_SVM_UNMAP;
    clEnqueueSVMMigrateMem(pointer_count: cl_uint, pointers: *mut In, sizes: Sizes, flags: u64)
        = CL_COMMAND_SVM_MIGRATE_MEM;

    clEnqueueMemcpyINTEL(block: cl_bool, to: Raw, from: In, size: usize) = CL_COMMAND_MEMCPY_INTEL;
    clEnqueueMemFillINTEL(to: Raw, pattern: In, pattern_size: usize, size: usize)
        = CL_COMMAND_MEMFILL_INTEL;
    clEnqueueMemsetINTEL(to: Raw, byte: cl_int, size: usize) = CL_COMMAND_MEMFILL_INTEL;
    clEnqueueMemAdviseINTEL(pointer: In, size: usize, advice: cl_uint) = CL_COMMAND_MEMADVISE_INTEL;
    clEnqueueMigrateMemINTEL(pointer: In, size: usize, flags: u64) = CL_COMMAND_MIGRATEMEM_INTEL;
    clEnqueueReadGlobalVariableINTEL(program: Program, name: Text, block: cl_bool, size: usize,
        offset: usize, to: Raw) = CL_COMMAND_READ_BUFFER;
    clEnqueueWriteGlobalVariableINTEL(program: Program, name: Text, block: cl_bool, size: usize,
        offset: usize, from: In) = CL_COMMAND_WRITE_BUFFER;
}

creators! {
    fn clEnqueueMapBuffer(queue: Queue, buffer: Mem, block: cl_bool, flags: u64, offset: usize,
        size: usize, count: cl_uint, waits: *const Raw, event: *mut Raw)
    {
        submit(queue, CL_COMMAND_MAP_BUFFER, (count, waits, event), |waits, event| {
            let mapped = create!(queue, clEnqueueMapBuffer(
                queue, buffer, block, flags, offset, size, count, waits, event
            ));
            Ok(if queue.is_idle() { buffer.idle.memory.wrapping_byte_add(offset) } else { mapped })
        })
    }

    fn clEnqueueMapImage(queue: Queue, image: Mem, block: cl_bool, flags: u64, origin: Sizes,
        region: Sizes, row: *mut usize, slice: *mut usize, count: cl_uint, waits: *const Raw,
        event: *mut Raw)
    {
        require(!queue.is_idle(), CL_INVALID_OPERATION)?;
        submit(queue, CL_COMMAND_MAP_IMAGE, (count, waits, event), |waits, event| {
            Ok(create!(queue, clEnqueueMapImage(
                queue, image, block, flags, origin, region, row, slice, count, waits, event
            )))
        })
    }
}

type FreeCallback = unsafe extern "C" fn(Raw, cl_uint, *mut Raw, Raw);

unsafe extern "C" fn on_free(_: Raw, count: cl_uint, pointers: *mut Raw, pending: Raw) {
    // SAFETY: the driver calls once, with what `clEnqueueSVMFree` boxed.
    unsafe {
        let pending = Box::from_raw(pending.cast::<Pending<FreeCallback>>());
        (pending.callback)(pending.object.handle(), count, pointers, pending.data);
    }
}

forwarded! {
    clEnqueueBarrier(queue: Queue);
}

calls! {
    fn clEnqueueNDRangeKernel(queue: Queue, kernel: Kernel, dimensions: cl_uint, offset: Sizes,
        global: Sizes, local: Sizes, count: cl_uint, waits: *const Raw, event: *mut Raw)
    {
        check_svm_list(&kernel)?;
        super::large::check_reach(&kernel)?;
        submit(queue, CL_COMMAND_NDRANGE_KERNEL, (count, waits, event), |waits, event| {
            check(forward!(queue, clEnqueueNDRangeKernel(
                queue, kernel, dimensions, offset, global, local, count, waits, event
            )))
        })
    }

    fn clEnqueueMarker(queue: Queue, event: *mut Raw) {
        submit(queue, CL_COMMAND_MARKER, (0, null(), event), |_, event| {
            check(forward!(queue, clEnqueueMarker(queue, event)))
        })
    }

    fn clEnqueueWaitForEvents(queue: Queue, count: cl_uint, events: *const Raw) {
        let events = RealList::read::<Event>(count, events, CL_INVALID_VALUE)?;
        check(forward!(queue, clEnqueueWaitForEvents(queue, count, events)))
    }

    fn clEnqueueMigrateMemObjects(queue: Queue, mem_count: cl_uint, mems: *const Raw, flags: u64,
        count: cl_uint, waits: *const Raw, event: *mut Raw)
    {
        let mems = RealList::read::<Mem>(mem_count, mems, CL_INVALID_VALUE)?;
        submit(queue, CL_COMMAND_MIGRATE_MEM_OBJECTS, (count, waits, event), |waits, event| {
            check(forward!(queue, clEnqueueMigrateMemObjects(
                queue, mem_count, mems, flags, count, waits, event
            )))
        })
    }

    fn clEnqueueNativeKernel(queue: Queue, function: Option<unsafe extern "C" fn(Raw)>, args: Raw,
        size: usize, mem_count: cl_uint, mems: *const Raw, places: *mut In, count: cl_uint,
        waits: *const Raw, event: *mut Raw)
    {
        require(!queue.is_idle(), CL_INVALID_OPERATION)?;
        let mems = RealList::read::<Mem>(mem_count, mems, CL_INVALID_VALUE)?;
        submit(queue, CL_COMMAND_NATIVE_KERNEL, (count, waits, event), |waits, event| {
            check(forward!(queue, clEnqueueNativeKernel(
                queue, function, args, size, mem_count, mems, places, count, waits, event
            )))
        })
    }

    fn clEnqueueSVMFree(queue: Queue, pointer_count: cl_uint, pointers: *mut Raw,
        callback: Option<FreeCallback>, data: Raw, count: cl_uint, waits: *const Raw,
        event: *mut Raw)
    {
        submit(queue, CL_COMMAND_SVM_FREE, (count, waits, event), |waits, event| {
            let enqueue = |relay: Option<FreeCallback>, data: Raw| {
                Ok(forward!(queue, clEnqueueSVMFree(
                    queue, pointer_count, pointers, relay, data, count, waits, event
                )))
            };
            match callback {
                None => {
                    let freed = slice(pointers, pointer_count as usize);
                    free(queue.context(), Kind::Svm, freed, || check(enqueue(None, data)?))
                }
                // A callback frees the pointers itself, through `clSVMFree`.
                Some(callback) if queue.is_idle() => {
                    callback(queue.handle(), pointer_count, pointers, data);
                    Ok(())
                }
                Some(callback) => Pending { object: queue.share(), callback, data }
                    .register(|pending| enqueue(Some(on_free), pending)),
            }
        })
    }
}
