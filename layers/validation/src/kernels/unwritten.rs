//! Fills new device memory with the value whose reading the option `unwritten` reports. Whatever
//! writes the memory removes the mark, be it a copy, a kernel without checks or native code.

use crate::call::{Call, outcome};
use rur_instrument::abi::POISON;
use std::ffi::c_void;
use std::ptr::{null, null_mut};
use ur_api::sys::*;

/// It uses a queue of its own, since the application's may be waiting for this thread.
///
/// # Safety
/// The handles must be live, and the memory a new allocation of theirs with `size` bytes.
pub unsafe fn poison(
    call: &Call,
    context: ContextHandle,
    device: DeviceHandle,
    memory: *mut c_void,
    size: usize,
) {
    let (below, mut queue, pattern) = (call.below(), QueueHandle::NULL, POISON);
    let word = size_of_val(&pattern);
    // SAFETY: the caller's promise; the queue is ours.
    unsafe {
        if outcome((below.urQueueCreate)(context, device, null(), &mut queue)).is_ok() {
            let pattern = (&raw const pattern).cast();
            (below.urEnqueueUSMFill)(
                queue,
                memory,
                word,
                pattern,
                size / word * word,
                0,
                null(),
                null_mut(),
            );
            (below.urQueueFinish)(queue);
            (below.urQueueRelease)(queue);
        }
    }
}
