//! A thin layer over `libOpenCL.so.1`: its functions, owners of its objects, and its queries.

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

/// Asks a `clGet*Info` function, given without its last three parameters, for a [`Raw`] answer.
/// The handles among the arguments must be live.
macro_rules! ask {
    ($table:expr, $name:ident($($arg:expr),*)) => {
        // SAFETY: the handles belong to objects that the caller borrows, and `Raw::ask` passes
        // a buffer of the size that it states.
        $crate::driver::Raw::ask(|size, value, size_out| unsafe {
            call!($table, $name($($arg,)* size, value, size_out))
        })
    };
}

mod error;
mod functions;
mod open;
mod owned;
mod pairs;
mod query;

pub use error::{check, check_made, missing, or_refused};
pub use functions::Extensions;
pub use open::{api, open};
pub use owned::*;
pub use pairs::{from_driver, to_driver};
pub use query::{Raw, Version, Words};
