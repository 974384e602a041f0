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
