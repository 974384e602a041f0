//! `libur_loader.so.0`: the library that libsycl loads in place of Intel's.
//!
//! It holds a face for each release. At the first init, `choice` names the release, and `active`
//! puts that face behind the `exports`. It does nothing before, since `rur run` preloads it into
//! every child process.
#![allow(non_snake_case, clippy::too_many_arguments)]

#[macro_use]
mod slots;
#[macro_use]
mod others;

mod active;
mod choice;
mod conversions;
mod exports;
mod face;
mod hosted;
mod linker;
mod print;
