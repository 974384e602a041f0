//! Runs rur's lock-free code under loom, which tries the orders of its threads and the stale values
//! that its atomics may read. `build.rs` hands over the real files, which here find `sync` in place
//! of `std::sync`, and the other modules in place of their crates'.
//!
//! It does not look inside `rtrb`'s rings or the standard library's locks.
#![cfg(test)]

mod handles;
mod published;
mod recording;
mod sync;

use recording::{blocks, calls, name, notice, record, writer};
use ur_api::{Result, error, sys};

/// loom's own takes no `const` block.
macro_rules! thread_local {
    ($($(#[$about:meta])* $visible:vis static $name:ident: $ty:ty = const $value:block;)*) => {
        $($visible static $name: crate::sync::Local<$ty> = {
            loom::thread_local!(static KEY: $ty = $value);
            crate::sync::Local(&KEY)
        };)*
    };
}

macro_rules! real {
    ($($module:ident = $file:literal;)*) => {$(
        #[allow(dead_code, unused_imports, unused_braces)]
        mod $module {
            use crate::recording::libc;
            use crate::sync::Downgrade;
            include!(concat!(env!("OUT_DIR"), "/", $file));
        }
    )*};
}

real! {
    object = "ur-api-src-object.rs";
    addresses = "ur-api-src-addresses.rs";
    process = "layers-tracing-src-process.rs";
    recorder = "layers-tracing-src-recorder.rs";
    link = "layers-tracing-src-link.rs";
    cache = "layers-tracing-src-device-cache.rs";
    validation = "layers-validation-src-sync.rs";
}
