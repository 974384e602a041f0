//! Memory is neither reused nor given back while work may reach it, though no call names it.

use super::free::rig_of_native_code;
use super::host_task::{ORDERS, blocked, host_task};
use super::native::Exchanged;
use super::*;
use crate::harness::ze::{native_context, native_device, ze};
use std::time::Duration;

/// One that a pool hands out again at once, and one that a driver on a CPU unmaps.
const SIZES: [usize; 2] = [256, 40 << 20];
/// Some tens of milliseconds.
const SLOW: u32 = 30_000_000;
/// What the indirect kernel makes of a 0, when it finds the 7 of [`take_seven`].
const OF_SEVEN: u32 = 21;

/// The host writes where it can, since a copy might have to wait for the work under test.
unsafe fn take_with(t: &Rig, size: usize, value: u32) -> *mut c_void {
    let kind = t.preferring(UsmType::HOST);
    let memory = output(|out| t.try_alloc(kind, null(), size, out));
    match kind {
        UsmType::HOST => memory.cast::<u32>().write_volatile(value),
        _ => t.copy(memory, source(&[value]), 4),
    }
    memory
}

unsafe fn take_seven(t: &Rig, size: usize) -> *mut c_void {
    take_with(t, size, 7)
}

/// Frees `memory`, and overwrites what the next allocations of its size get.
unsafe fn free_and_overwrite(t: &Rig, memory: *mut c_void, size: usize) -> [*mut c_void; 3] {
    urUSMFree(t.context, memory).ok();
    [(); 3].map(|()| take_with(t, size, 9))
}

unsafe fn free_all(t: &Rig, all: [*mut c_void; 3]) {
    all.into_iter().for_each(|memory| urUSMFree(t.context, memory).ok());
}

/// Calls `open` when `work` returns, or after a while, since that may wait for what is held back.
fn open_after<T>(open: &(dyn Fn() + Sync), work: impl FnOnce() -> T) -> T {
    let (_working, has_returned) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            _ = has_returned.recv_timeout(Duration::from_millis(200));
            open();
        });
        let _working = _working;
        work()
    })
}

unsafe fn check_indirect_kernel(t: &Rig) {
    let kernel = t.indirect_kernel();
    for (flags, size) in ORDERS.into_iter().flat_map(|flags| SIZES.map(|size| (flags, size))) {
        let (queue, result, memory) = (t.new_queue(flags), t.usm(&[0u32]), take_seven(t, size));
        let args = indirect_args([result.start, memory], 1, 0, SLOW);
        t.launch(*kernel, &[1], args).on(*queue).status().ok();
        let others = free_and_overwrite(t, memory, size);
        urQueueFinish(*queue).ok();
        assert_eq!(result.read::<u32>(), [OF_SEVEN], "{size} bytes, with {flags:?}");
        free_all(t, others);
    }
}

unsafe fn check_host_task(t: &Rig) {
    t.require_usm(UsmType::HOST);
    for (flags, size) in ORDERS.into_iter().flat_map(|flags| SIZES.map(|size| (flags, size))) {
        let (queue, memory, mut seen) = (t.new_queue(flags), take_seven(t, size), 0);
        let (first, holder) = blocked(t, *queue);
        host_task(t, *queue, &[*first], || seen = memory.cast::<u32>().read_volatile());
        let others = free_and_overwrite(t, memory, size);
        drop(holder);
        urQueueFinish(*queue).ok();
        assert_eq!(seen, 7, "{size} bytes, with {flags:?}");
        free_all(t, others);
    }
}

/// Fills the first word of `memory` after `gate`, on a queue that the runtime has never seen.
/// Returns what finishes and destroys that queue.
unsafe fn fill_natively(t: &Rig, memory: *mut c_void, gate: EventHandle) -> Box<dyn FnOnce()> {
    let (mut gate, pattern) = (gate.export(t), source(&[1u8]));
    if t.backend() == Backend::LEVEL_ZERO {
        let mode = ze_sys::ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
        let desc = ze_sys::ze_command_queue_desc_t { mode, ..Default::default() };
        let (context, device) = (native_context(t), native_device(t.device));
        let list = ze!(zeCommandListCreateImmediate(context, device, &desc; ..));
        let (none, gate) = (Default::default(), (&raw mut gate).cast());
        ze!(zeCommandListAppendMemoryFill(list, memory, pattern, 1, 4, none, 1, gate));
        return Box::new(move || {
            ze!(zeCommandListHostSynchronize(list, u64::MAX));
            ze!(zeCommandListDestroy(list));
        });
    }
    type Fill = unsafe extern "C" fn(usize, usize, usize, usize, usize, u32, &usize, usize) -> i32;
    let new: unsafe extern "C" fn(usize, usize, u64, usize) -> usize =
        opencl("clCreateCommandQueue");
    let queue =
        new(t.context.export(t), output(|out| urDeviceGetNativeHandle(t.device, out)), 0, 0);
    let fill: Fill = reuse::extension(t, c"clEnqueueMemFillINTEL");
    assert_eq!(fill(queue, memory as _, pattern as _, 1, 4, 1, &gate, 0), 0, "the native fill");
    let call = move |name| assert_eq!(opencl::<unsafe extern "C" fn(usize) -> i32>(name)(queue), 0);
    call("clFlush");
    Box::new(move || ["clFinish", "clReleaseCommandQueue"].into_iter().for_each(call))
}

cases!(
    #[needs(Results, Rur, NoLayers)]
    fn memory_lasts_for_a_kernel_that_reaches_it_indirectly(t: &Rig) {
        check_indirect_kernel(&Rig::new(&[t.device]));
        check_indirect_kernel(&rig_of_native_code(t));
    }

    #[needs(Results, Rur, NoLayers)]
    fn memory_lasts_for_a_host_task(t: &Rig) {
        check_host_task(&Rig::new(&[t.device]));
        check_host_task(&rig_of_native_code(t));
    }

    #[needs(Results, Rur, NoLayers)]
    fn memory_lasts_for_the_work_of_queues_that_were_released_long_ago(t: &Rig) {
        only_if(!expects_no_result(), "the driver's commands wait for events");
        let t = &Rig::new(&[t.device]);
        let (kernel, results) = (t.indirect_kernel(), t.usm(&[0u32; 2]));
        let blocks = SIZES.map(|size| take_seven(t, size));
        gate::with_gate(t, |gate, open| {
            let events = [0, 1].map(|at| {
                let args = indirect_args([results.at(4 * at), blocks[at]], 1, 0, 0);
                t.launch(*kernel, &[1], args).on(*t.new_queue(ORDERS[at])).after(&[gate]).submit()
            });
            std::thread::sleep(Duration::from_millis(1200));
            let overwrite = |at: usize| free_and_overwrite(t, blocks[at], SIZES[at]);
            let others = open_after(open, || [0, 1].map(overwrite));
            wait(&[*events[0], *events[1]]);
            others.into_iter().for_each(|all| free_all(t, all));
        });
        assert_eq!(results.read::<u32>(), [OF_SEVEN; 2]);
    }

    #[needs(Results, Rur, NoLayers)]
    fn memory_lasts_for_a_kernel_that_outlives_its_context(t: &Rig) {
        // A program from source takes the native context, whose end then frees nothing.
        for is_freed in [true, false].into_iter().filter(|it| *it || t.takes_spirv()) {
            let (own, mut seen) = (Rig::new(&[t.device]), [0u32]);
            // No command names any USM, so the driver's free has nothing to wait for. The memory is
            // large enough to be unmapped, and a kernel that came too late would crash.
            let (memory, buffer) = (take_seven(&own, SIZES[1]), own.buffer(&[5u32]));
            let args = indirect_args([memory; 2], 1, 0, SLOW);
            own.launch(*own.indirect_kernel(), &[1], args).status().ok();
            let to = target(&mut seen);
            enqueue!(urEnqueueMemBufferRead(own.queue, *buffer, Bool::FALSE, 0, 4, to)).ok();
            if is_freed {
                urUSMFree(own.context, memory).ok();
            }
            drop((buffer, own));
            urDeviceWaitExp(t.device).ok();
            assert_eq!(seen, [5], "what was read after the kernel");
        }
    }

    #[needs(Results, Rur, NoLayers)]
    fn memory_lasts_for_a_queue_that_native_code_has_made(t: &Rig) {
        only_if(!expects_no_result(), "the driver's commands wait for events");
        t.require_usm(UsmType::HOST);
        let is_whole = |it: String| !it.contains("without=") && !it.contains("extensions=");
        let has_blocking_free = match t.backend() {
            Backend::LEVEL_ZERO => std::env::var("RUR_ZE_SOFT").is_ok_and(is_whole),
            _ => !t.is_over_svm(),
        };
        only_if(has_blocking_free, "the driver has a free that waits for its queues");
        let t = &Rig::new(&[t.device]);
        for size in SIZES {
            let memory = take_seven(t, size);
            gate::with_gate(t, |gate, open| {
                let finish = fill_natively(t, memory, gate);
                let others = open_after(open, || free_and_overwrite(t, memory, size));
                finish();
                let found = others.map(|it| it.cast::<u32>().read_volatile());
                assert_eq!(found, [9; 3], "the next blocks of {size} bytes");
                free_all(t, others);
            });
        }
    }

    #[needs(Results, Rur, NoLayers)]
    fn a_buffer_lasts_for_its_commands_when_it_is_released_with_its_sub_buffer(t: &Rig) {
        // Freed heap memory is overwritten from here on, so that a driver's use of it shows.
        libc::mallopt(libc::M_PERTURB, 0xa5);
        for round in 0..24u32 {
            let (whole, mut seen) = (t.buffer(&[0u32; 2048]), [0u32]);
            let range = BufferRegion { origin: 1024, size: 1024, ..Default::default() };
            let (flags, kind) = (MemFlags::READ_WRITE, BufferCreateType::REGION);
            let part = || create(|out| urMemBufferPartition(*whole, flags, kind, &range, out));
            // More than the C library keeps aside, unchanged, for the thread's next allocations.
            let (parts, (_, holder)) = ([(); 12].map(|()| part()), blocked(t, t.queue));
            enqueue!(urEnqueueMemBufferFill(t.queue, *whole, source(&[round]), 4, 0, 8192)).ok();
            let (read, to) = (if round % 2 == 0 { *whole } else { *parts[0] }, target(&mut seen));
            enqueue!(urEnqueueMemBufferRead(t.queue, read, Bool::FALSE, 0, 4, to)).ok();
            drop((parts, whole, holder));
            t.finish();
            assert_eq!(seen, [round]);
        }
        libc::mallopt(libc::M_PERTURB, 0);
    }

    #[needs(Results, Rur, NoLayers)]
    fn a_released_queue_lasts_while_a_callback_stalls_the_drivers_thread(t: &Rig) {
        unsafe extern "C" fn stall(_: usize, _: i32, ended: *mut c_void) {
            std::thread::sleep(Duration::from_millis(1500));
            drop(Box::from_raw(ended.cast::<std::sync::mpsc::Sender<()>>()));
        }
        only_if(t.backend() == Backend::OPENCL, "the backend is OpenCL");
        type Callback = unsafe extern "C" fn(usize, i32, *mut c_void);
        let on_status: unsafe extern "C" fn(usize, i32, Callback, *mut c_void) -> i32 =
            opencl("clSetEventCallback");
        let (queue, cell) = (t.new_queue(ORDERS[1]), t.buffer(&[0u32]));
        let (busy, (sender, ended)) =
            (t.store_slowly(*queue, *cell, 1), std::sync::mpsc::channel());
        let sender: *mut std::sync::mpsc::Sender<()> = Box::into_raw(Box::new(sender));
        assert_eq!(on_status(busy.export(t), 0, stall, sender.cast()), 0, "clSetEventCallback");
        drop((busy, queue));
        _ = ended.recv();
        t.check_scale(*t.kernel(c"scale"), *t.new_queue(ORDERS[1]));
        assert_eq!(t.read::<u32>(*cell), [1]);
    }
);
