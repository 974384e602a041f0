//! Says which kernels ran last when a card is lost. The driver only answers with a number.

use crate::driver::Error;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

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
    if error == DEVICE_LOST {
        describe_loss();
    }
}

/// The first call also prints it, since SYCL shows its user only an error's code.
pub fn describe_loss() -> &'static CStr {
    static DESCRIPTION: OnceLock<CString> = OnceLock::new();
    DESCRIPTION.get_or_init(|| {
        let text = format!(
            "the device is lost, as after a kernel's access outside its memory. \
             The last kernels launched, newest first: {:?}",
            LAUNCHED.lock()
        );
        crate::warn(&text);
        CString::new(text).unwrap_or_default()
    })
}
