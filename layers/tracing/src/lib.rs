//! The tracing layer, in two halves with any other layer between them.
//!
//! [`CALLS`] is on top, and sees what the application sees. [`DEVICE`] is at the bottom, so that
//! the profiling and the events that it needs are hidden from the other layers too.
//!
//! A calling thread only reads the clock and fills a ring of its own (`recorder`). One thread
//! does the rest (`writer`): it asks the driver for times, formats and writes.
#![allow(non_snake_case)]

pub mod blocks;
mod calls;
mod clock;
mod device;
mod filter;
mod link;
pub mod log;
mod memory;
mod name;
mod process;
mod record;
#[deny(unsafe_code)]
mod recorder;
pub mod subscribers;
mod writer;

use std::io::Write;
use ur_api::layer::Layer;

pub use calls::{is_on_top, tell_of_init};
#[doc(hidden)]
pub use filter::select as select_calls;

pub const NAME: &str = "UR_LAYER_TRACING";

pub const DEVICE: Layer =
    Layer { names: &[NAME], wrap: |below, _| device::wrap(below), stop: || {} };

pub const CALLS: Layer =
    Layer { names: &[NAME], wrap: |below, _| calls::wrap(below), stop: process::flush };

/// Whether the environment names a trace file.
pub fn has_file() -> bool {
    process::path().is_some()
}

fn notice(text: &str) {
    let _ = std::io::stderr().write_all(format!("rur: {text}\n").as_bytes());
}
