//! The Rust API on the OpenCL device of the rig: `eval "$(cargo xtask env intel-cpu)"`.

mod devices;
#[path = "../../examples/launch.rs"]
mod example;
mod kernels;
mod memory;

use rur::{Code, Context, Device, Queue, Runtime};

fn device() -> Device {
    let runtime = Runtime::new().unwrap();
    let is_opencl = |device: &Device| device.platform().backend().unwrap() == rur::Backend::OPENCL;
    let first = runtime.devices().unwrap().into_iter().find(is_opencl);
    first.unwrap_or_else(|| panic!("no device: {:?}", runtime.absent_backends()))
}

/// In a context of its own. Nothing else is kept of the runtime.
fn queue() -> Queue {
    let device = device();
    Queue::new(&Context::new(&[&device]).unwrap(), &device).unwrap()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(outcome: rur::Result<T>, code: Code, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code() == code && error.message().contains(words), "{error}");
}

#[test]
fn the_example_computes() {
    example::main().unwrap();
}
