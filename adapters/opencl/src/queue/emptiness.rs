//! Whether a queue has work left. OpenCL has no such query, so what is not known takes a marker.

use super::{Queue, marker_on};
use opencl_sys::CL_COMPLETE;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use ur_api::{Result, lock};

/// How long a new marker gets to pass through a queue that may be empty.
const MARKER_PATIENCE: Duration = Duration::from_millis(2);

impl Queue {
    pub(super) fn is_empty(&self) -> Result<bool> {
        let is_shared = self.is_shared.load(Relaxed);
        let mut probe = lock(&self.probe);
        let progress = self.progress.lock();
        let latest = progress.latest();
        if progress.is_idle() && !is_shared {
            return Ok(true);
        }
        drop(progress);
        // A marker that is still waiting shows that work is left, whatever came after it.
        if let Some((marker, _)) = probe.as_ref().filter(|(_, ticket)| *ticket == latest)
            && marker.status()? > CL_COMPLETE
        {
            return Ok(false);
        }
        let marker = match probe.take() {
            Some((marker, ticket)) if ticket == latest && !is_shared => marker,
            _ => marker_on(self.raw())?,
        };
        let deadline = Instant::now() + MARKER_PATIENCE;
        while marker.status()? > CL_COMPLETE {
            if Instant::now() > deadline {
                *probe = Some((marker, latest));
                return Ok(false);
            }
            std::thread::yield_now();
        }
        self.progress.lock().reached(latest);
        Ok(true)
    }
}
