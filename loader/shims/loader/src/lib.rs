//! `libur_loader.so.0`: the library that libsycl loads in place of Intel's.
//!
//! It holds a shim for each release. At the first init, `choice` names the release, and `active`
//! puts that shim behind the `exports`, or else rur steps `aside`. It does nothing before, since
//! `rur run` preloads it into every child process.
//!
//! It is never unloaded. It exports the functions of all supported releases with the symbol version
//! `LIBUR_LOADER_0.12`, and has the two older versions only so that it can step aside. Layers, logs
//! and subscribers see each call in the core's form.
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
