//! Maps Unified Runtime onto Level Zero, with one module for each object.
//!
//! All work goes through immediate command lists that run in order (`command_list/`). Level Zero
//! keeps nothing alive for queued work, so what that work may use is not destroyed but
//! retired: it goes when the work has ended.
//!
//! Locks are taken in this order: a kernel's arguments, a context's `moving`, a queue's lists, a
//! buffer's replicas, a context's lists, one list, an old driver's engines.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod driver;

mod bindless;
mod command_list;
mod context;
mod device;
mod driver_context;
mod event;
mod image;
mod kernel;
mod mem;
mod memory;
mod native_work;
mod platform;
mod program;
mod queue;
mod quirks;
mod sampler;
mod signal;
mod usm;
mod variables;
mod watcher;

use self::{context::Context, device::Device, event::Event, kernel::Kernel, mem::Mem};
use self::{platform::Platform, program::Program, queue::Queue, sampler::Sampler};
use ur_api::Result;
use ur_api::adapter::{
    Adapter, BindlessImages, Discovery, DynamicLinker, MemoryControl, VirtualMemory,
};
use ur_api::sys::Backend;

pub use quirks::quirks_of;

pub struct LevelZero;

ur_api::tag_objects!(LEVEL_ZERO: Platform, Device, Context, Mem, Sampler, Program, Kernel, Queue, Event);

impl Adapter for LevelZero {
    const BACKEND: Backend = Backend::LEVEL_ZERO;
    const MEMORY: Option<&'static dyn MemoryControl<Self>> = Some(&Self);
    const VIRTUAL_MEMORY: Option<&'static dyn VirtualMemory<Self>> = Some(&Self);
    const COOPERATES_ACROSS_GROUPS: bool = true;
    const LINKER: Option<&'static dyn DynamicLinker<Self>> = Some(&Self);
    const BINDLESS: Option<&'static dyn BindlessImages<Self>> = Some(&Self);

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
