//! Says which kernels ran last when a card is lost. The driver only answers with a number.

use crate::driver::Error;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::sync::{Arc, Once};

/// NVIDIA's status after a kernel's fault, for every later call in that context.
const DEVICE_LOST: Error = Error(-9999);
const KEPT: usize = 4;

static LAUNCHED: Mutex<VecDeque<Arc<str>>> = Mutex::new(VecDeque::new());

pub fn note_launch(kernel: &Arc<str>) {
    let mut launched = LAUNCHED.lock();
    if launched.front() != Some(kernel) {
        launched.truncate(KEPT - 1);
        launched.push_front(kernel.clone());
    }
}

pub fn note_failure(error: Error) {
    static TOLD: Once = Once::new();
    if error == DEVICE_LOST {
        TOLD.call_once(|| {
            crate::warn(format_args!(
                "the device is lost, as after a kernel's access outside its memory. \
                 The last kernels launched, newest first: {:?}",
                LAUNCHED.lock()
            ));
        });
    }
}
