//! Safe wrappers of what lies below the layer: the next layer, or the loader and its drivers.

/// The function of that name below the layer. It returns from the caller if there is none.
macro_rules! next {
    ($name:ident) => {
        $crate::driver::table()
            .$name
            .ok_or($crate::driver::Error(opencl_sys::CL_INVALID_OPERATION))?
    };
}

mod handles;
mod kernel;
mod memory;
pub mod nvml;
mod program;
mod query;
mod queue;
mod transfer;

pub use handles::*;
pub use kernel::{Argument, Range};
pub use memory::{Pinned, Svm};
pub use query::Value;
pub use queue::UserEvent;
pub use transfer::{Direction, Enqueued, HostRange, Order};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_SUCCESS, cl_int};
use std::sync::OnceLock;

/// An OpenCL status other than success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error(pub cl_int);

pub type Result<T = ()> = std::result::Result<T, Error>;

pub static TABLE: OnceLock<cl_icd_dispatch> = OnceLock::new();

pub fn table() -> &'static cl_icd_dispatch {
    TABLE.get().expect("the loader initializes a layer before it calls it")
}

pub fn check(status: cl_int) -> Result {
    require(status == CL_SUCCESS, status)
}

pub fn require(condition: bool, otherwise: cl_int) -> Result {
    if condition { Ok(()) } else { Err(Error(otherwise)) }
}

/// Nanoseconds of a clock that no time server adjusts.
pub fn host_time() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes one `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Has `handler` run before the exit handlers that the driver has so far.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library runs it before this library could be unloaded.
    unsafe { libc::atexit(handler) };
}
