//! The waits of rur's own that keep out of a driver with [`Quirk::LostWaiters`].

use super::Quirk;
use crate::Device;
use crate::driver::{ClEvent, api};
use opencl_sys::{CL_COMPLETE, CL_EVENT_COMMAND_QUEUE};
use std::time::Duration;
use ur_api::Result;

const PAUSE: Duration = Duration::from_micros(200);

impl ClEvent {
    /// Waits for a command on an out-of-order queue of `device` that any thread may add to.
    pub fn wait_on_shared_queue(&self, device: &Device) -> Result<()> {
        match device.has(Quirk::LostWaiters) {
            true => self.flush().and_then(|()| self.wait_aside()).or_else(|_| self.poll()),
            false => self.wait(),
        }
    }

    /// Waits with neither a callback nor the driver's wait, for when it has refused the former.
    #[cold]
    pub fn poll(&self) -> Result<()> {
        self.flush()?;
        loop {
            match self.status()? {
                CL_COMPLETE => return Ok(()),
                // A command that has failed gets the driver's own error.
                failure if failure < 0 => return self.wait(),
                _ => std::thread::sleep(PAUSE),
            }
        }
    }

    fn flush(&self) -> Result<()> {
        let queue = self.info(CL_EVENT_COMMAND_QUEUE)?;
        // SAFETY: the callers enqueued the command themselves, and borrow its queue's owner.
        unsafe { call!(api(), clFlush(queue)) }
    }
}
