//! Safe wrappers of `libze_loader.so.1`, with one file for each kind of object.
//!
//! An object keeps what it was made from, such as its context. A call that Level Zero forbids
//! beside another on the same object takes `&mut self`. Level Zero keeps nothing alive for queued
//! work, so queueing is `unsafe`: the caller promises that all which a command names outlives it.

/// Calls a function that returns a result. It is unsafe as the function is.
macro_rules! call {
    ($name:ident($($arg:expr),* $(,)?)) => {
        match $crate::driver::open::api().$name {
            Some(function) => {
                let submits = const { $crate::driver::engines::submits(stringify!($name)) };
                let _submission = if submits { $crate::driver::ENGINES.submit() } else { None };
                $crate::driver::error::check(function($($arg),*), stringify!($name))
            }
            None => Err($crate::driver::error::missing(stringify!($name))),
        }
    };
}

/// Calls a function, given without its last parameter, for the value that it leaves there.
macro_rules! get {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        let mut answer = Default::default();
        call!($name($($arg,)* &mut answer)).map(|()| answer)
    }};
}

/// Like [`get`], for the structure `$extension` that is chained to the `$base` of the function.
macro_rules! get_chained {
    ($name:ident($($arg:expr),*), $base:ident, $extension:ty) => {{
        let mut extension = <$extension>::default();
        let mut base = $base { pNext: (&raw mut extension).cast(), ..Default::default() };
        call!($name($($arg,)* &mut base)).map(|()| extension)
    }};
}

/// Like [`get`], for a function that ends with a count and an array.
macro_rules! list {
    ($name:ident($($arg:expr),*)) => {
        $crate::driver::query::list(|count, items| call!($name($($arg,)* count, items)))
    };
}

mod append;
mod command_list;
mod context;
mod device;
mod engines;
mod error;
mod event;
mod host_pointer;
mod image;
mod ipc_memory;
mod kernel;
mod memory;
mod module;
mod open;
mod owned;
mod platform;
mod query;
mod residency;
mod side_queue;
mod sysman;
mod virtual_memory;

pub use append::{Append, Later};
pub use command_list::{ZeCommandList, ZeQueue};
pub use context::ZeContext;
pub use device::ZeDevice;
pub use engines::ENGINES;
pub use error::{Outcome, is_lost};
pub use event::{EventKind, ZeEvent, ZeEventPool};
pub use host_pointer::ZeHostPointer;
pub use image::{Pixels, ZeImage, ZeSampler};
pub use ipc_memory::{IpcBytes, ZeIpcMemory};
pub use kernel::ZeKernel;
pub use memory::{Size, ZeMemory};
pub use module::{Unit, ZeModule, joined};
pub use open::{is_closing, open};
pub use platform::ZeDriver;
pub use query::{narrow, text};
pub use residency::Route;
pub use side_queue::SideQueue;
pub use sysman::{ZesDevice, ZesDriver};
pub use virtual_memory::ZePhysicalMemory;
