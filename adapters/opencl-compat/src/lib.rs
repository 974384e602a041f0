//! An OpenCL layer that gives a plain driver what SYCL needs: SPIR-V, sub-groups, Intel's USM calls
//! and timers. It sits below `libOpenCL.so.1`, because oneMKL calls OpenCL itself.
//!
//! Every handle that the application gets is the driver's own. What the layer knows about one is
//! kept in a registry, and calls on other handles pass through.
//!
//! A program in OpenCL C keeps the driver's device, with its images, and without `half` or
//! sub-groups. It only sees SPIR-V, USM and the timer added. `docs/troubleshooting.md` says when
//! the layer is on, and has the limits of translated kernels.
#![deny(unsafe_code)]

#[allow(unsafe_code)]
#[macro_use]
mod driver;
#[allow(unsafe_code)]
mod edge;
mod fault;
mod kernel;
mod platform;
mod program;
mod queues;
mod registry;
mod threads;
mod timers;
mod usm;

use std::io::Write;

/// For what OpenCL's status codes cannot say.
fn warn(message: impl std::fmt::Display) {
    _ = writeln!(std::io::stderr(), "rur: {message}");
}
