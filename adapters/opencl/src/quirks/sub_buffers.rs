//! The remedy for [`Quirk::DanglingSubBuffers`].
//!
//! A command on a whole buffer refers to its sub-buffers instead, and to some that the driver makes
//! for the gaps between them. Those do not keep the buffer alive, so rur leaves no gap: its first
//! sub-buffer covers all. The driver also reads the list of sub-buffers without a lock. So one goes
//! only when no command has it and none is being submitted, and never on the driver's own thread.

use super::Quirk;
use crate::driver::ClMem;
use crate::driver_context::DriverContext;
use opencl_sys::CL_MEM_REFERENCE_COUNT;
use rur_adapter_common::lock;
use std::sync::Mutex;
use ur_api::Result;

/// What one buffer keeps of its sub-buffers.
#[derive(Default)]
pub struct SubBufferGuard {
    cover: Mutex<Option<ClMem>>,
    released: Mutex<Vec<ClMem>>,
}

fn applies(context: &DriverContext) -> bool {
    context.devices.iter().any(|device| device.has(Quirk::DanglingSubBuffers))
}

impl SubBufferGuard {
    /// Call it before a sub-buffer of `whole` is made.
    pub fn prepare(&self, whole: &ClMem, size: usize, context: &DriverContext) -> Result<()> {
        let mut cover = lock(&self.cover);
        if cover.is_none() && applies(context) {
            *cover = Some(whole.sub_buffer(0, 0, size)?);
        }
        Ok(())
    }

    /// For a sub-buffer that the caller is about to release. It stays at least until the next one.
    pub fn keep(&self, part: &ClMem, context: &DriverContext) {
        if !applies(context) {
            return;
        }
        let mut released = lock(&self.released);
        if let Some(_held) = context.hold_submissions() {
            released
                .retain(|it| !it.info(CL_MEM_REFERENCE_COUNT).is_ok_and(|count: u32| count == 1));
        }
        released.extend(part.try_clone().or_else(|_| part.try_clone()));
    }
}
