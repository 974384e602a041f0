//! Maps Unified Runtime onto OpenCL 1.2 to 3.x, with one module for each object.
//!
//! An object's driver handle is its first field, so that it is released before its parents.
//! Locks are taken in this order: a kernel's arguments, a stream's order, anything else.
//!
//! Calls of the driver go through the wrappers in `driver/`. Elsewhere `unsafe` is allowed only where
//! a function takes the application's raw memory, handle or code.
//!
//! The adapter calls no function of a later version than the device's. What a device lacks is
//! reported as absent, and its calls answer `UNSUPPORTED_FEATURE`. SYCL's kernels need OpenCL 2.1
//! or `cl_khr_il_program`, specialization constants need 2.2, and the device's timer needs 2.1.
#![deny(unsafe_code)]

#[macro_use]
#[allow(unsafe_code)]
mod driver;

mod context;
mod device;
mod driver_context;
mod event;
mod graph_memory;
mod image;
mod kernel;
mod large;
mod mem;
mod native_queues;
mod platform;
mod program;
mod queue;
mod quirks;
mod sampler;
mod svm;
mod usm;
mod virtual_memory;

use self::{context::Context, device::Device, event::Event, kernel::Kernel, mem::Mem};
use self::{platform::Platform, program::Program, queue::Queue, sampler::Sampler};
use ur_api::Result;
use ur_api::adapter::{Adapter, Discovery, Platform as _, VirtualMemory};
use ur_api::sys::Backend;

pub use program::module_of_source;

pub struct OpenCl;

ur_api::tag_objects!(OPENCL: Platform, Device, Context, Mem, Sampler, Program, Kernel, Queue, Event);

/// What the table of quirks says of a root device's driver, given the device's native handle.
pub fn quirks_of(native: usize) -> Vec<&'static str> {
    let platforms = platform::discover().into_iter().flat_map(|found| &found.platforms);
    let mut devices = platforms.flat_map(|platform| platform.devices());
    devices.find(|it| it.raw() as usize == native).map_or(Vec::new(), |it| it.quirk_summaries())
}

impl Adapter for OpenCl {
    const BACKEND: Backend = Backend::OPENCL;
    const VIRTUAL_MEMORY: Option<&'static dyn VirtualMemory<Self>> = Some(&Self);

    type Platform = Platform;
    type Device = Device;
    type Context = Context;
    type Usm = rur_adapter_common::usm::Pooled;
    type Mem = Mem;
    type Sampler = Sampler;
    type Program = Program;
    type Kernel = Kernel;
    type Queue = Queue;
    type Event = Event;
    type Commands = rur_adapter_common::recording::Buffer<Self>;

    fn discover() -> Result<&'static Discovery<Self>> {
        platform::discover()
    }
}
