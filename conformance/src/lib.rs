//! Tests a Unified Runtime library through the C ABI of oneAPI 2026.1. `docs/conformance.md` is the
//! manual.
//!
//! The cases run in copies of the calling program, so its `main` must begin with
//! [`serve_if_worker`].

// Nearly every line of these two calls a C library that is under test, so their functions are
// unsafe as a whole. They run only in a worker process, where a crash is one case's failure.
#[allow(unsafe_op_in_unsafe_fn)]
mod cases;
#[allow(unsafe_op_in_unsafe_fn)]
mod harness;
pub mod random;
mod runner;

pub use runner::worker::serve_if_worker;
pub use runner::{Options, run};
