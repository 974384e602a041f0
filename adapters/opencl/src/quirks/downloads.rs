//! The remedy for [`Quirk::EarlyUploads`](super::Quirk::EarlyUploads): the downloads to ordinary
//! memory that have not ended. An upload from the same bytes must wait on the host.

use super::Completion;
use crate::{Context, OpenCl};
use parking_lot::Mutex;
use rur_adapter_common::sync::{Fence, Status};
use std::collections::VecDeque;
use std::ffi::c_void;
use std::ops::Range;
use std::sync::Arc;
use ur_api::Result;
use ur_api::adapter::Work;
use ur_api::sys::UsmType;

type Bytes = Range<usize>;

/// For the commands that are too rare to work out their bytes.
pub const ANYWHERE: Bytes = 0..usize::MAX;

#[derive(Default)]
pub struct Downloads(Mutex<VecDeque<(Bytes, Arc<Completion>)>>);

impl Downloads {
    pub fn note(&self, target: Bytes, end: Arc<Completion>) {
        let mut pending = self.0.lock();
        while pending.pop_front_if(|(_, end)| end.poll() != Status::Pending).is_some() {}
        pending.push_back((target, end));
    }

    pub fn may_write(&self, source: &Bytes) -> bool {
        let is_apart = |target: &Bytes| target.end <= source.start || source.end <= target.start;
        let mut pending = self.0.lock();
        pending.retain(|(target, end)| is_apart(target) || end.poll() == Status::Pending);
        !pending.iter().all(|(target, _)| is_apart(target))
    }
}

fn bytes(first: *const c_void, size: usize) -> Bytes {
    first.addr()..first.addr().saturating_add(size)
}

fn rows(first: *const c_void, pitch: usize, width: usize, height: usize) -> Bytes {
    bytes(first, pitch.saturating_mul(height.saturating_sub(1)).saturating_add(width))
}

/// What `work` reads, if that may be ordinary memory.
pub fn uploaded_by(work: &Work<OpenCl>) -> Option<Bytes> {
    match *work {
        Work::BufferWrite { src, size, .. }
        | Work::GlobalWrite { src, size, .. }
        | Work::UsmCopy { src, size, .. } => Some(bytes(src, size)),
        Work::UsmCopy2D { src, width, height, .. } => {
            Some(rows(src.first, src.pitch, width, height))
        }
        Work::RectWrite { .. } | Work::ImageWrite { .. } | Work::Unmap { .. } => Some(ANYWHERE),
        _ => None,
    }
}

/// The ordinary memory that `work` writes.
pub fn downloaded_by(work: &Work<OpenCl>, context: &Context) -> Result<Option<Bytes>> {
    let target = match *work {
        Work::BufferRead { dst, size, .. }
        | Work::GlobalRead { dst, size, .. }
        | Work::UsmCopy { dst, size, .. } => bytes(dst, size),
        Work::UsmCopy2D { dst, width, height, .. } => rows(dst.first, dst.pitch, width, height),
        Work::RectRead { .. } | Work::ImageRead { .. } => return Ok(Some(ANYWHERE)),
        _ => return Ok(None),
    };
    let is_ordinary = context.usm_type(target.start as _)? == UsmType::UNKNOWN;
    Ok(is_ordinary.then_some(target))
}
