//! A test for each row, on whichever driver the rig shows. Where one call can show the fault, the
//! bare driver must have it if and only if the row applies. rur must be right either way.

mod bare;
mod devices;
mod memory;
mod programs;
mod queues;
mod svm;
mod workers;

use self::bare::{Bare, command, command_after, device, status, sub_buffer, survives};
use super::Quirk;
use super::compile_method::VARIABLE;
use crate::driver::{ClCommand, ClEvent, ClProgram, UserEvent, WaitList, api};
use crate::{Context, Kernel, Mem, OpenCl, Program, Queue};
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::adapter::{At, ExecInfo, Image, Native, Order, Partition, UsmRequest, Work};
use ur_api::adapter::{
    Context as _, Device as _, Kernel as _, Mem as _, Platform as _, Program as _, Queue as _,
};
use ur_api::sys::{Code, Command, ImageChannelOrder, ImageChannelType, ImageFormat, MemFlags};
use ur_api::sys::{
    KernelSubGroupInfo, MemType, QueueFlags, UsmDeviceMemFlags, UsmHostMemFlags, UsmType,
};
use ur_api::{Ref, Result};

fn has(quirk: Quirk) -> bool {
    device().has(quirk)
}

fn has_intels_usm() -> bool {
    device().extensions.has("cl_intel_unified_shared_memory")
}

fn context() -> Ref<Context> {
    Context::create(&[device()]).unwrap()
}

fn code<T>(result: Result<T>) -> Code {
    result.map_or_else(|error| error.code(), |_| Code::SUCCESS)
}

fn buffer(size: usize) -> Ref<Mem> {
    // SAFETY: there is no host memory.
    unsafe { Mem::buffer(&context(), MemFlags::READ_WRITE, size, null_mut()) }.unwrap()
}
