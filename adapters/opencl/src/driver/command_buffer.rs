//! `cl_khr_command_buffer`, with the signatures of its version 0.9.5.

use super::commands::At;
use super::{ClCommand, ClMem, ClQueue, Enqueued, Extensions};
use opencl_sys::*;
use rur_adapter_common::leaked;
use std::ptr::null;
use ur_api::Result;
use ur_api::adapter::Rect;
use ur_api::sys::Backend;

/// `CL_COMMAND_BUFFER_FLAGS_KHR` with `CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR`.
const MAY_BE_PENDING_TWICE: [cl_ulong; 3] = [0x1293, 1, 0];

/// Commands are added after the sync points of earlier ones, and return their own.
pub struct ClCommandBuffer {
    raw: usize,
    pub(super) functions: &'static Extensions,
}

impl ClCommandBuffer {
    pub fn new(functions: &'static Extensions, queue: &ClQueue, may_repeat: bool) -> Result<Self> {
        let properties = if may_repeat { MAY_BE_PENDING_TWICE.as_ptr() } else { null() };
        // SAFETY: the queue is live and the properties terminated; the result is ours.
        let raw =
            unsafe { create!(functions, clCreateCommandBufferKHR(1, &queue.raw(), properties)) }?;
        Ok(Self { raw: raw as usize, functions })
    }

    pub fn raw(&self) -> cl_command_buffer_khr {
        self.raw as cl_command_buffer_khr
    }

    pub fn copy_buffer(
        &mut self,
        (src, from): At,
        (dst, to): At,
        size: usize,
        after: &[u32],
    ) -> Result<u32> {
        // SAFETY: the driver checks the ranges.
        unsafe {
            record!(self, after, clCommandCopyBufferKHR(src.raw(), dst.raw(), from, to, size))
        }
    }

    #[rustfmt::skip]
    pub fn copy_rect(&mut self, src: Rect<&ClMem>, dst: Rect<&ClMem>, region: [usize; 3], after: &[u32]) -> Result<u32> {
        // SAFETY: the driver checks the ranges, and each array has three entries.
        unsafe {
            record!(self, after, clCommandCopyBufferRectKHR(
                src.memory.raw(), dst.memory.raw(), src.origin.as_ptr(), dst.origin.as_ptr(),
                region.as_ptr(), src.row_pitch, src.slice_pitch, dst.row_pitch, dst.slice_pitch
            ))
        }
    }

    pub fn close(&mut self) -> Result<()> {
        // SAFETY: the command buffer is live.
        unsafe { call!(self.functions, clFinalizeCommandBufferKHR(self.raw())) }
    }

    /// # Safety
    /// Each of its commands must be sound to run now.
    pub unsafe fn enqueue(&self, command: ClCommand) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe {
            command.run(|mut queue, count, after, event| {
                call!(
                    self.functions,
                    clEnqueueCommandBufferKHR(1, &mut queue, self.raw(), count, after, event)
                )
            })
        }
    }
}

impl Drop for ClCommandBuffer {
    fn drop(&mut self) {
        // SAFETY: this gives back the reference that we own. The driver keeps one that runs.
        let released = unsafe { call!(self.functions, clReleaseCommandBufferKHR(self.raw())) };
        released.unwrap_or_else(|error| leaked(Backend::OPENCL, error));
    }
}
