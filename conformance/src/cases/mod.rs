//! The cases, in one file for each object.
//!
//! A case's `Rig` has a device, a context and an in-order queue. What it makes is released at the
//! end of the scope, and it ends the case as unsupported if the device lacks what that needs.
//! `#[needs(...)]` takes the variants of `Need`.
//!
//! - Check a call with `.ok()`, with `.is(code)` where the specification names the code, or with
//!   `.fails(code)` where only rur does. `.naming(cause)` then checks rur's error message.
//! - To test an order, start `t.store_slowly(...)` first, so that a missed wait changes the result.
//!   `gate::waits` holds work back for as long as it takes.
//! - A free waits for the commands that name the memory. To free memory under held work, let
//!   `t.indirect_kernel()` or a host task reach it.
//! - No case measures time. To test a cost, choose a count at which the wrong growth runs into the
//!   time limit, as `growth.rs` does.
//! - `t.program(...)` builds once for all cases, since builds take most of the suite's time.
//!
//! Kernels are OpenCL C in `conformance/kernels/`, each beside its SPIR-V, which `cargo xtask
//! kernels` makes. A device that takes no SPIR-V builds those that `harness/source.rs` lists.
//!
//! A case that passes runs again under validation and tracing. A finding or a leak then fails it,
//! unless the finding is about a call that the case expects to be refused.

/// Declares a file's cases. One with no parameter runs in a new process, before any init.
macro_rules! cases {
    (@body $name:ident) => { Body::Alone($name) };
    (@body $name:ident $rig:ident) => { Body::OnDevice($name) };
    ($($(#[needs($($need:ident),*)])? fn $name:ident($($rig:ident: &Rig)?) $body:block)*) => {
        $(unsafe fn $name($($rig: &Rig)?) $body)*

        pub const CASES: &[Case] = &[$(Case {
            path: concat!(module_path!(), "::", stringify!($name)),
            needs: &[$($(Need::$need),*)?],
            body: cases!(@body $name $($rig)?),
        }),*];
    };
}

mod abi;
mod bad_input;
mod barrier;
mod bindless;
mod buffer;
mod capture;
mod capture_refusals;
mod chosen_devices;
mod command;
mod command_buffer;
mod command_events;
mod command_native;
mod command_update;
mod context;
mod context_copy;
mod cooperative;
mod device;
mod device_wait;
mod dynamic_link;
pub mod errors;
mod event;
mod free;
mod gate;
mod growth;
mod hints;
mod host_memory;
mod host_task;
mod image;
mod ipc_memory;
mod kernel;
mod lacking;
mod large;
mod layers;
mod level_zero;
mod lifetime;
mod loader;
mod memory;
mod native;
mod native_command;
mod ordered;
mod ordered_pools;
mod partition;
mod pool;
mod program;
mod query;
mod queue;
mod relaunch;
mod residency;
mod reuse;
mod routes;
mod shortage;
mod spirv_versions;
mod svm;
mod timestamp;
mod usm;
mod usm_bounds;
mod ze_soft_caches;
mod ze_soft_cards;
mod ze_soft_copies;
mod ze_soft_devices;
mod ze_soft_faults;
mod ze_soft_lists;
mod ze_soft_profiles;
mod ze_soft_queues;
mod ze_soft_quirks;
mod ze_soft_rings;
mod ze_soft_work;

use crate::harness::api::*;
use crate::harness::*;
use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use ur_api::sys::*;

const FILES: &[&[Case]] = &[
    loader::CASES,
    abi::CASES,
    device::CASES,
    partition::CASES,
    context::CASES,
    usm::CASES,
    hints::CASES,
    usm_bounds::CASES,
    free::CASES,
    lifetime::CASES,
    pool::CASES,
    reuse::CASES,
    shortage::CASES,
    routes::CASES,
    svm::CASES,
    ordered::CASES,
    ordered_pools::CASES,
    context_copy::CASES,
    memory::CASES,
    host_memory::CASES,
    residency::CASES,
    ipc_memory::CASES,
    large::CASES,
    buffer::CASES,
    image::CASES,
    bindless::CASES,
    program::CASES,
    chosen_devices::CASES,
    dynamic_link::CASES,
    spirv_versions::CASES,
    kernel::CASES,
    cooperative::CASES,
    queue::CASES,
    command::CASES,
    barrier::CASES,
    growth::CASES,
    event::CASES,
    host_task::CASES,
    native_command::CASES,
    timestamp::CASES,
    device_wait::CASES,
    capture::CASES,
    capture_refusals::CASES,
    command_buffer::CASES,
    command_update::CASES,
    command_events::CASES,
    command_native::CASES,
    relaunch::CASES,
    native::CASES,
    level_zero::CASES,
    query::CASES,
    bad_input::CASES,
    lacking::CASES,
    layers::CASES,
    ze_soft_devices::CASES,
    ze_soft_cards::CASES,
    ze_soft_profiles::CASES,
    ze_soft_caches::CASES,
    ze_soft_copies::CASES,
    ze_soft_rings::CASES,
    ze_soft_queues::CASES,
    ze_soft_lists::CASES,
    ze_soft_quirks::CASES,
    ze_soft_work::CASES,
    ze_soft_faults::CASES,
];

pub fn all() -> impl Iterator<Item = &'static Case> {
    static ERRORS: LazyLock<Vec<Case>> = LazyLock::new(|| errors::cases().collect());
    FILES.iter().copied().flatten().chain(&*ERRORS)
}

pub struct Case {
    path: &'static str,
    pub needs: &'static [Need],
    pub body: Body,
}

impl Case {
    /// The file and the function, as in `queue::commands_run_in_order`.
    pub fn name(&self) -> String {
        self.path.trim_start_matches(concat!(module_path!(), "::")).to_owned()
    }
}

#[derive(PartialEq)]
pub enum Need {
    /// Launches and copies that change memory and take time, which a simulator's do not.
    Results,
    /// Checks of arguments, which another runtime makes only in its validation layer.
    Checks,
    /// rur itself: the case goes beyond UR's specification.
    Rur,
    /// No second run: the case watches what a layer changes, such as when memory is used again.
    NoLayers,
}

pub enum Body {
    OnDevice(unsafe fn(&Rig)),
    Alone(unsafe fn()),
    /// Provokes each error of this entry point.
    Errors(&'static EntryPoint),
}
