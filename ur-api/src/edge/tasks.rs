//! Host tasks, native commands, timestamps and the wait for a device. The adapters make these of
//! markers and events, so every device has them.
//!
//! A host task is a command like any other, and needs no flush. It runs even if its queue or
//! context is released first. If what it waits for fails, it does not run, and its event gets the
//! status that the driver gives any command there: failed, but complete on Intel's CPU driver. An
//! out-of-order queue may order a task more than it must.
//!
//! A native command's function is called at once, on the caller's thread and with no lock held, so
//! it may call the runtime. What it gives to the queue's native handle runs after the wait list,
//! and ends before the event. On an out-of-order queue, later work waits for its wait list, and its
//! event for all earlier work. On Level Zero, no other thread may use the queue while the function
//! appends. The call can still fail after the function has run. A C++ exception from the function
//! reaches the caller of the export, but through a dispatch table, as under oneAPI 2026.2, the call
//! fails with `UNKNOWN`.
//!
//! A timestamp has times even on a queue that does not profile, on the clock of the device's other
//! events. Its queued and submit times are those of the call, and the other three are the moment at
//! which the queue reached it. With an empty wait list, it follows all earlier work.
//!
//! `urDeviceWaitExp` waits for the queues of the device and of its sub-devices, in every context,
//! also for those that are released or shared with native code. It does not cover the parent's
//! queues, or queues that rur has never seen.

use super::args;
use super::outputs::Events;
use crate::adapter::{Adapter, DeviceWait, HostTask, NativeCommands, Work};
use crate::sys::{
    Command, ExpEnqueueNativeCommandFunction, ExpEnqueueNativeCommandProperties,
    ExpHostTaskFunction, ExpHostTaskProperties,
};
use crate::{Object, Result, ensure, exception};
use std::ffi::c_void;

pub unsafe fn enqueue_host_task_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    function: ExpHostTaskFunction,
    data: *mut c_void,
    properties: Option<&ExpHostTaskProperties>,
    events: Events<A>,
) -> Result<()> {
    let function = function.0.ok_or_else(|| args::null_pointer("pfnHostTask"))?;
    if let Some(properties) = properties {
        args::known(properties.flags, "pProperties->flags")?;
    }
    // SAFETY: the ABI lets the runtime call it with `data` on any thread, once for each run.
    unsafe {
        let work = Work::HostTask(HostTask::new(function, data));
        events.enqueue(queue, Command::HOST_TASK_EXP, false, work)
    }
}

pub unsafe fn enqueue_native_command_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    function: ExpEnqueueNativeCommandFunction,
    data: *mut c_void,
    mems: &[&Object<A::Mem>],
    properties: Option<&ExpEnqueueNativeCommandProperties>,
    events: Events<A>,
) -> Result<()> {
    let function = function.0.ok_or_else(|| args::null_pointer("pfnNativeEnqueue"))?;
    if let Some(properties) = properties {
        args::known(properties.flags, "pProperties->flags")?;
    }
    // SAFETY: the ABI has the runtime call it at once, with the queue and `data`.
    let enqueue = || unsafe { exception::catch(function as *const (), [queue.as_ptr(), data]) };
    let order = events.order_now(queue, "a native command", Command::ENQUEUE_NATIVE_EXP, false)?;
    let event = A::Queue::native_command(queue, mems, &order, enqueue)?;
    events.give(event)
}

pub fn enqueue_timestamp_recording_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    blocking: bool,
    events: Events<A>,
) -> Result<()> {
    ensure!(events.out.is_some(), INVALID_NULL_POINTER, "phEvent is null");
    // SAFETY: the work has no addresses.
    unsafe { events.enqueue(queue, Command::TIMESTAMP_RECORDING_EXP, blocking, Work::Timestamp) }
}

pub fn device_wait_exp<A: Adapter>(device: &Object<A::Device>) -> Result<()> {
    device.wait()
}
