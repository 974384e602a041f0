//! The safe Rust API. Every call goes through the top of the stack, so that layers see it.

/// Calls a function of the ABI, and turns its code into a `Result`. It needs an `unsafe` block.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::api::error::check(
            stringify!($name),
            ($crate::core::entry::top().$name)($($argument),*),
        )
    };
}

pub mod context;
pub mod device;
pub mod error;
pub mod event;
mod handle;
pub mod info;
pub mod launch;
pub mod memory;
pub mod program;
pub mod queue;
pub mod runtime;
mod transfer;
