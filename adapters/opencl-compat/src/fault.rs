//! Tells of a card that a kernel's fault has lost, and of the kernels that ran last.
//!
//! NVIDIA's driver then fails each call that waits, with one of three statuses, and goes on taking
//! launches. The layer gives [`DEVICE_LOST`] for all of these.

use crate::driver::{Error, Queue, Result};
use crate::platform::Profile;
use crate::usm::Service;
use opencl_sys::{CL_INVALID_COMMAND_QUEUE, CL_OUT_OF_RESOURCES};
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::ffi::{CStr, CString};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

const DEVICE_LOST: Error = Error(-9999);
const SIGNS: [Error; 3] =
    [DEVICE_LOST, Error(CL_OUT_OF_RESOURCES), Error(CL_INVALID_COMMAND_QUEUE)];
const KEPT: usize = 8;

static LAUNCHED: Mutex<VecDeque<Arc<str>>> = Mutex::new(VecDeque::new());
/// Set by the first loss.
static DESCRIPTION: OnceLock<CString> = OnceLock::new();

pub fn note_launch(kernel: &Arc<str>) {
    let mut launched = LAUNCHED.lock();
    if launched.front() != Some(kernel) {
        launched.retain(|other| other != kernel);
        launched.truncate(KEPT - 1);
        launched.push_front(kernel.clone());
    }
}

/// The status for the application.
pub fn explain(error: Error) -> Error {
    let is_sign = SIGNS.contains(&error) && !LAUNCHED.lock().is_empty();
    if is_sign && Service::all().iter().filter(|it| is_lost(it)).count() > 0 {
        describe_loss();
        return DEVICE_LOST;
    }
    error
}

/// The signs have other causes too, but a marker fails for no other.
fn is_lost(service: &Service) -> bool {
    let marker = || service.queue(service.context.devices()?.first()?)?.marker(&[]);
    let is_nvidia = Profile::of_context(&service.context).is_some_and(|it| it.is_nvidia());
    let is_lost =
        service.is_lost.load(Relaxed) || is_nvidia && marker().is_ok_and(|it| it.wait().is_err());
    service.is_lost.fetch_or(is_lost, Relaxed) || is_lost
}

/// For the commands that the driver would take.
pub fn check_not_lost(queue: &Queue) -> Result {
    match DESCRIPTION.get().is_some() && Service::of(&*queue.context()?)?.is_lost.load(Relaxed) {
        true => Err(DEVICE_LOST),
        false => Ok(()),
    }
}

/// The first call also prints it, since SYCL shows its user only an error's code.
pub fn describe_loss() -> &'static CStr {
    DESCRIPTION.get_or_init(|| {
        let text = format!(
            "the device is lost, as after a kernel's access outside its memory or a failed assertion. \
             The last kernels launched, newest first: {:?}",
            LAUNCHED.lock()
        );
        crate::warn(&text);
        CString::new(text).unwrap_or_default()
    })
}
