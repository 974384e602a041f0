//! `libur_loader.so.0`: the library that libsycl loads in place of Intel's.
//!
//! It holds a shim for each release. At the first init, `choice` names the release, and `active`
//! puts that shim behind the `exports`, or else rur steps `aside`. It does nothing before, since
//! `rur run` preloads it into every child process.
#![allow(non_snake_case, clippy::too_many_arguments)]

#[macro_use]
mod slots;
#[macro_use]
mod others;

mod active;
mod aside;
mod choice;
mod conversions;
mod exports;
mod hosted;
mod linker;
mod print;
mod shim;
mod xpti;
