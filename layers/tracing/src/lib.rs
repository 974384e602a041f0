//! The tracing layer, in two halves with any other layer between them.
//!
//! [`CALLS`] is on top, and sees what the application sees. [`DEVICE`] is at the bottom, so that
//! the profiling and the events that it needs are hidden from the other layers too.
//!
//! A calling thread only reads the clock and fills a ring of its own (`recorder`). One thread
//! does the rest (`writer`): it asks the driver for times, formats and writes.
//!
//! # What a program can notice
//!
//! Queue flags, reference counts and profiling queries answer as they would without the layer. What
//! remains is one more thread and file descriptor, the profiling flag on a queue's native handle,
//! OpenCL queues that are flushed sooner, and a deleter that runs up to 0.1 s late if an event is
//! the last of its context's objects to go. A fork waits until the writer holds no lock.
//!
//! # Device times
//!
//! Durations are the driver's. They are placed on the host's clock by the device's timer, or, if the
//! host cannot read that, by the times at which the driver queued the commands.
//!
//! # Cost
//!
//! A call costs its thread two readings of the time stamp counter and an entry in its ring. A command
//! also costs an event that the driver profiles, which takes longer than all the rest.
//!
//! Each calling thread has about 1 MiB of rings. One that fills them waits for the writer, so no
//! call is lost, and memory does not grow with the length of a run.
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
mod site;
pub mod subscribers;
mod writer;

use std::io::Write;
use ur_api::layer::Layer;

pub use calls::{is_on_top, tell_of_init};
#[doc(hidden)]
pub use filter::select as select_calls;

pub const NAME: &str = "UR_LAYER_TRACING";

pub const DEVICE: Layer = Layer { names: &[NAME], wrap: device::wrap, stop: || {} };

pub const CALLS: Layer =
    Layer { names: &[NAME], wrap: |below, _| calls::wrap(below), stop: process::flush };

/// Whether the environment names a trace file.
pub fn has_file() -> bool {
    process::path().is_some()
}

fn notice(text: &str) {
    let _ = std::io::stderr().write_all(format!("rur: {text}\n").as_bytes());
}
