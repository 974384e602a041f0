//! Safe wrappers around `libOpenCL.so.1`, with one file for each kind of object.
//!
//! A safe function here is sound with any arguments, on a driver that keeps OpenCL's specification.
//! One that takes raw memory, a raw handle or unchecked code is `unsafe`.
//!
//! The `opencl3` crate is not used: it opens its own libOpenCL and not the one that rur has chosen,
//! overruns answers of odd sizes, and panics when a release fails.

/// Calls a function of a table that returns a status. It is unsafe as the function is.
macro_rules! call {
    ($table:expr, $name:ident($($arg:expr),* $(,)?)) => {
        match $table.$name {
            Some(function) => $crate::driver::check(function($($arg),*), stringify!($name)),
            None => Err($crate::driver::missing(stringify!($name))),
        }
    };
}

/// Calls a function that returns a pointer, and has its status as the last parameter.
macro_rules! create {
    ($table:expr, $name:ident($($arg:expr),* $(,)?)) => {
        match $table.$name {
            Some(function) => {
                let mut status = 0;
                let made = function($($arg,)* &mut status);
                $crate::driver::check_made(made, status, stringify!($name))
            }
            None => Err($crate::driver::missing(stringify!($name))),
        }
    };
}

/// Calls a `clEnqueue*` function, given without the parameters that are in the [`ClCommand`].
macro_rules! enqueue {
    ($table:expr, $command:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $command.run(|queue, count, after, event| call!($table, $name(queue, $($arg,)* count, after, event)))
    };
}

/// Calls a `clCommand*KHR` function, given only its own parameters. Returns its sync point.
macro_rules! record {
    ($list:expr, $after:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        use std::ptr::{null, null_mut};
        let (count, mut point) = ($after.len() as u32, 0);
        let after = if count == 0 { null() } else { $after.as_ptr() };
        call!(
            $list.functions,
            $name($list.raw(), null_mut(), null(), $($arg,)* count, after, &mut point, null_mut())
        )
        .map(|()| point)
    }};
}

mod command_buffer;
mod commands;
mod context;
mod device;
mod dispatch;
mod environment;
mod error;
mod event;
mod free_hook;
mod functions;
mod kernel;
mod mem;
mod open;
mod owned;
pub mod pages;
mod pairs;
mod platform;
mod program;
mod query;
mod queue;
mod queue_hook;
mod sampler;

pub use command_buffer::ClCommandBuffer;
pub use environment::add_to_environment;
pub use error::{check, check_made, missing, or_refused};
pub use event::UserEvent;
pub use free_hook::note_linked_frees;
pub use functions::Extensions;
pub use kernel::{ExclusiveKernel, PointerKind};
pub use open::{api, open};
pub use owned::*;
pub use pairs::{from_driver, to_driver};
pub use platform::{ClPlatform, PlatformId, device_info};
pub use query::{FromInfo, Version, Words};
pub use queue::{ClCommand, Enqueued, QueueProperties, WaitList};
pub use queue_hook::observe_queues;
