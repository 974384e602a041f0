//! The process ends with work queued. That it ends cleanly is checked from outside.

use crate::prelude::*;
use crate::users::{Releases, busy_objects, shuffled};
use std::sync::{Mutex, OnceLock};

/// Short commands, so that the driver is forever starting another while it shuts down.
const COMMANDS: u32 = 400;
const ROUNDS: u32 = 200_000;

/// Objects that are never released, and the events of their first and last command.
unsafe fn queue_work() -> (&'static Rig, [EventHandle; 2]) {
    let runtime = Box::leak(Box::new(Runtime::start()));
    let t: &Rig = Box::leak(Box::new(Rig::new(&runtime.devices()[..1])));
    let (kernel, cell) = (t.kernel(c"store_slowly"), Box::leak(Box::new(t.usm(&[0u32; 3]))));
    let launch = |rounds: u32| t.launch(*kernel, &[1], args![&*cell, 1, rounds]);
    let keep = |event: Owned<EventHandle>| **std::mem::ManuallyDrop::new(event);
    // PoCL compiles at the first launch, and crashes if the process exits meanwhile.
    launch(1).run();
    let first = keep(launch(100 * ROUNDS).submit());
    for _ in 0..COMMANDS {
        launch(ROUNDS).status().ok();
        enqueue!(urEnqueueUSMFill(t.queue, cell.start, 12, source(&[7u32; 3]), 12)).ok();
    }
    let last = keep(launch(ROUNDS).submit());
    urQueueFlush(t.queue).ok();
    (t, [first, last])
}

unsafe fn on_end(
    event: EventHandle,
    callback: unsafe extern "C" fn(EventHandle, ExecutionInfo, *mut c_void),
) {
    urEventSetCallback(event, ExecutionInfo::COMPLETE, EventCallback(Some(callback)), null_mut())
        .ok();
}

pub unsafe fn a_return_from_main_with_work_queued() {
    unsafe extern "C" fn look(event: EventHandle, _: ExecutionInfo, _: *mut c_void) {
        _ = EventInfo::COMMAND_EXECUTION_STATUS.ask(event, 4, unused(), null_mut());
    }
    on_end(queue_work().1[1], look);
}

pub unsafe fn on_a_thread_while_another_waits() {
    let (t, [first, _]) = queue_work();
    let first = first.0 as usize;
    std::thread::spawn(move || {
        wait(&[EventHandle(first as _)]);
        libc::exit(0)
    });
    _ = urQueueFinish(t.queue);
    stay()
}

pub unsafe fn in_a_callback() {
    unsafe extern "C" fn leave(_: EventHandle, _: ExecutionInfo, _: *mut c_void) {
        libc::exit(0)
    }
    on_end(queue_work().1[0], leave);
    stay()
}

/// A stream of short host tasks on a new queue, after `first`.
unsafe fn queue_tasks(first: unsafe extern "C" fn(*mut c_void)) -> QueueHandle {
    extern "C" fn nothing(_: *mut c_void) {}
    let queue = **Box::leak(Box::new(queue_work().0.new_queue(QueueFlags::empty())));
    for task in std::iter::once(first).chain([nothing as _; COMMANDS as usize]) {
        enqueue!(urEnqueueHostTaskExp(queue, ExpHostTaskFunction(Some(task)), null_mut(), null()))
            .ok();
    }
    queue
}

pub unsafe fn with_host_tasks_blocked_and_running() {
    extern "C" fn block(_: *mut c_void) {
        stay()
    }
    extern "C" fn begin(_: *mut c_void) {
        _ = HAS_BEGUN.set(());
    }
    static HAS_BEGUN: OnceLock<()> = OnceLock::new();
    queue_tasks(block);
    queue_tasks(begin);
    HAS_BEGUN.wait();
}

pub unsafe fn in_a_host_task_whose_queue_a_handler_finishes() {
    unsafe extern "C" fn leave(_: *mut c_void) {
        QUEUE.wait();
        libc::exit(0)
    }
    extern "C" fn finish() {
        // SAFETY: the queue is never released.
        unsafe { _ = urQueueFinish(*QUEUE.wait()) }
    }
    static QUEUE: OnceLock<QueueHandle> = OnceLock::new();
    let queue = queue_tasks(leave);
    libc::atexit(finish);
    _ = QUEUE.set(queue);
    stay()
}

fn stay() -> ! {
    loop {
        std::thread::park();
    }
}

/// Handlers run in reverse, so one from before init runs when the driver has shut down.
pub unsafe fn handlers_release_before_and_after_the_drivers_own() {
    static LEFT: Mutex<Vec<Releases>> = Mutex::new(Vec::new());
    extern "C" fn release_two_sets() {
        for _ in 0..2 {
            LEFT.lock().unwrap().pop().unwrap().into_iter().for_each(|release| release());
        }
    }
    libc::atexit(release_two_sets);
    for seed in 0..4 {
        LEFT.lock().unwrap().push(shuffled(busy_objects(), seed));
    }
    libc::atexit(release_two_sets);
    queue_work();
    libc::exit(0)
}
