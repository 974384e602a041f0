//! Maps Unified Runtime onto Level Zero, with one module for each object.
//!
//! All work goes through lanes (`lane.rs`): immediate command lists that run in order. Level Zero
//! keeps nothing alive for queued work, so what that work may use is not destroyed but
//! retired (`retire.rs`).
//!
//! Locks are taken in this order: a kernel's arguments, a context's `moving`, a queue's lanes, a
//! buffer's replicas, a context's lanes, one lane, an old driver's engines.

#[macro_use]
mod driver;

mod context;
mod device;
mod event;
mod family;
mod image;
mod kernel;
mod lane;
mod mem;
mod memory;
mod platform;
mod pooled;
mod program;
mod queue;
mod retire;
mod sampler;
mod signal;
mod usm;
mod watcher;

use self::{context::Context, device::Device, event::Event, kernel::Kernel, mem::Mem};
use self::{platform::Platform, program::Program, queue::Queue, sampler::Sampler};
use ur_api::Result;
use ur_api::adapter::{Adapter, Discovery, MemoryControl};
use ur_api::sys::Backend;

pub struct LevelZero;

ur_api::tag_objects!(LEVEL_ZERO: Platform, Device, Context, Mem, Sampler, Program, Kernel, Queue, Event);

impl Adapter for LevelZero {
    const BACKEND: Backend = Backend::LEVEL_ZERO;
    const MEMORY: Option<&'static dyn MemoryControl<Self>> = Some(&Self);

    type Platform = Platform;
    type Device = Device;
    type Context = Context;
    type Usm = rur_adapter_common::pool::Pooled;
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
