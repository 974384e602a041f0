//! A thin layer over `libze_loader.so.1`: its functions, and owners of its objects.

/// Calls a function that returns a result. It is unsafe as the function is.
macro_rules! call {
    ($name:ident($($arg:expr),* $(,)?)) => {
        match $crate::driver::api().$name {
            Some(function) => {
                let submits = const { $crate::driver::submits(stringify!($name)) };
                let _submission = if submits { $crate::driver::ENGINES.submit() } else { None };
                $crate::driver::check(function($($arg),*), stringify!($name))
            }
            None => Err($crate::driver::missing(stringify!($name))),
        }
    };
}

/// Calls a function, given without its last parameter, for the value that it leaves there.
macro_rules! create {
    ($name:ident($($arg:expr),* $(,)?)) => {{
        let mut made = Default::default();
        call!($name($($arg,)* &mut made)).map(|()| made)
    }};
}

/// Calls a `zeCommandListAppend*` function, given without the list and the events of `$slot`.
macro_rules! append {
    ($slot:expr, $name:ident($($arg:expr),* $(,)?)) => {
        call!($name($slot.list, $($arg,)* $slot.signal, $slot.count, $slot.after))
    };
}

/// Like [`create`], for a query whose arguments are live handles and plain numbers.
macro_rules! ask {
    ($name:ident($($arg:expr),*)) => {
        // SAFETY: the handles belong to objects that the caller borrows, and the output is given.
        unsafe { create!($name($($arg),*)) }
    };
}

/// Asks for the extension structure `$extension`, chained to the `$base` that the query fills.
macro_rules! ask_chained {
    ($name:ident($($arg:expr),*), $base:ident, $extension:ident) => {{
        let mut extension = $extension::default();
        let mut base = $base { pNext: (&raw mut extension).cast(), ..Default::default() };
        // SAFETY: the handles belong to objects that the caller borrows, and the chain is whole.
        unsafe { call!($name($($arg,)* &mut base)) }.map(|()| extension)
    }};
}

/// Like [`ask`], for a function that ends with a count and an array.
macro_rules! list {
    ($name:ident($($arg:expr),*)) => {
        // SAFETY: the handles belong to objects that the caller borrows, and `list` passes room
        // for as many items as it states.
        $crate::driver::list(|count, items| unsafe { call!($name($($arg,)* count, items)) })
    };
}

mod engines;
mod error;
mod open;
mod owned;
mod query;

pub use engines::{ENGINES, submits};
pub use error::{Outcome, check, is_lost, missing};
pub use open::{api, is_closing, open};
pub use owned::*;
pub use query::{list, narrow, text};
