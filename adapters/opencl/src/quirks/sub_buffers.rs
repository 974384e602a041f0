//! The remedy for [`Quirk::DanglingSubBuffers`]: a sub-buffer goes only when no command on its whole
//! buffer can be queued.

use super::Quirk;
use crate::driver::ClMem;
use crate::driver_context::DriverContext;
use rur_adapter_common::lock;
use std::sync::{Arc, Mutex};

/// Those of one buffer.
#[derive(Default)]
pub struct ReleasedSubBuffers(Mutex<Vec<(Region, ClMem)>>);

/// A sub-buffer's flags, offset and size.
pub type Region = (u64, usize, usize);

impl ReleasedSubBuffers {
    /// Each one that is kept slows every command on the buffer, so they serve again.
    pub fn take(&self, region: Region) -> Option<ClMem> {
        let mut parts = lock(&self.0);
        let position = parts.iter().rposition(|(its, _)| *its == region)?;
        Some(parts.swap_remove(position).1)
    }

    /// For a sub-buffer that the caller is about to release.
    pub fn keep(&self, part: &ClMem, region: Region, context: &DriverContext) {
        if !context.devices.iter().any(|device| device.has(Quirk::DanglingSubBuffers)) {
            return;
        }
        let mut parts = lock(&self.0);
        // The caller's own reference goes outside the standstill, so this one stays until next time.
        if let Some(_still) = context.stand_still() {
            parts.clear();
        }
        parts.extend(part.try_clone().or_else(|_| part.try_clone()).map(|part| (region, part)));
    }

    /// At the end of the whole buffer.
    pub fn release_later(&self, context: &Arc<DriverContext>) {
        let parts = std::mem::take(&mut *lock(&self.0));
        if !parts.is_empty() {
            context.tracker.defer((parts, context.clone()));
        }
    }
}
