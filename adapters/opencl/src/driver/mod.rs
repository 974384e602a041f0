//! Safe wrappers around `libOpenCL.so.1`, with one file for each kind of object.
//!
//! A safe function here is sound with any arguments, on a driver that keeps OpenCL's specification.
//! One that takes raw memory, a raw handle or unchecked code is `unsafe`.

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

/// Calls a `clEnqueue*` function, given without the queue and the events, which are in `$slot`.
macro_rules! enqueue {
    ($table:expr, $slot:expr, $name:ident($($arg:expr),* $(,)?)) => {
        call!($table, $name($slot.queue, $($arg,)* $slot.count, $slot.after, $slot.event))
    };
}

mod device;
mod environment;
mod error;
mod functions;
mod kernel;
mod mem;
mod open;
mod owned;
mod pairs;
mod platform;
mod program;
mod query;
mod sampler;

pub use environment::add_to_environment;
pub use error::{check, check_made, missing, or_refused};
pub use functions::Extensions;
pub use kernel::{ExclusiveKernel, PointerKind};
pub use open::{api, open};
pub use owned::*;
pub use pairs::{from_driver, to_driver};
pub use platform::{ClPlatform, PlatformId, device_info};
pub use query::{FromInfo, Version, Words};
