//! The remedy for [`Quirk::UntimedMarkers`]: a fill of one byte, with the marker's wait list, comes
//! after the marker and gives the work its event.

use super::{Queue, Slot};
use crate::driver::{ClEvent, ClMem, api};
use crate::quirks::Quirk;
use opencl_sys::*;
use std::ptr::null_mut;
use ur_api::Result;

/// The command type that NVIDIA's driver gives a marker or a barrier with a wait list.
const NVIDIAS_WAIT: cl_command_type = 0x4003;

impl Queue {
    /// The buffer for those fills, or null on a driver that needs none.
    #[cold]
    pub(super) fn marker_cell(&self) -> Result<cl_mem> {
        if !self.device.has(Quirk::UntimedMarkers) {
            return Ok(null_mut());
        }
        if let Some(cell) = self.marker_cell.get() {
            return Ok(cell.raw());
        }
        // SAFETY: the context is live, and the result is ours.
        let cell = unsafe {
            let context = self.context.raw();
            ClMem::adopt(create!(api(), clCreateBuffer(context, CL_MEM_READ_WRITE, 1, null_mut()))?)
        };
        Ok(self.marker_cell.get_or_init(|| cell).raw())
    }
}

/// An event with times for the command that has just been enqueued in `slot`. After a failure it is
/// the command's own, which still orders the work.
#[cold]
pub(super) fn with_times(event: ClEvent, cell: cl_mem, slot: Slot) -> ClEvent {
    let lacks_times = match event.info(CL_EVENT_COMMAND_TYPE) {
        Ok(CL_COMMAND_MARKER) => slot.count > 0,
        Ok(CL_COMMAND_BARRIER | NVIDIAS_WAIT) => true,
        _ => false,
    };
    if !lacks_times {
        return event;
    }
    let mut timed = null_mut();
    let slot = Slot { event: &raw mut timed, ..slot };
    // SAFETY: the slot's handles and the cell are live, and the new event is ours.
    unsafe {
        enqueue!(api(), slot, clEnqueueFillBuffer(cell, c"".as_ptr().cast(), 1, 0, 1))
            .map_or(event, |()| ClEvent::adopt(timed))
    }
}
