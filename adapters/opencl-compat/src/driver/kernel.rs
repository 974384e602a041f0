//! Arguments and launches. Like OpenCL, these trust the addresses that a kernel is given.

use super::{Event, Handle, Kernel, Owned, Queue, Result, check};
use bytemuck::Pod;
use smallvec::SmallVec;
use std::ptr::null;

#[derive(Clone)]
pub enum Argument {
    /// A value, or the handle of a buffer.
    Bytes(SmallVec<[u8; 32]>),
    /// A size with no value: local memory, or a null buffer.
    Size(usize),
    Svm(usize),
}

impl Argument {
    pub fn of<T: Pod>(value: T) -> Self {
        Self::Bytes(bytemuck::bytes_of(&value).into())
    }
}

/// The sizes of a launch. Each slice that is given has one entry for each dimension.
#[derive(Clone, Copy)]
pub struct Range<'a> {
    pub offset: Option<&'a [usize]>,
    pub global: &'a [usize],
    pub local: Option<&'a [usize]>,
}

impl Kernel {
    pub fn set(&self, index: u32, argument: &Argument) -> Result {
        let (raw, set) = (self.raw(), next!(clSetKernelArg));
        // SAFETY: the driver copies the bytes, and only notes an address.
        check(unsafe {
            match argument {
                Argument::Bytes(bytes) => set(raw, index, bytes.len(), bytes.as_ptr().cast()),
                Argument::Size(size) => set(raw, index, *size, null()),
                Argument::Svm(address) => {
                    next!(clSetKernelArgSVMPointer)(raw, index, *address as _)
                }
            }
        })
    }

    /// Makes an event only if one is wanted, since that takes a third of a launch's time.
    pub fn launch(
        &self,
        queue: &Queue,
        range: Range,
        after: &[Event],
        wants_event: bool,
    ) -> Result<Option<Owned<Event>>> {
        let (launch, dimensions) = (next!(clEnqueueNDRangeKernel), range.global.len());
        let sizes = |it: Option<&[usize]>| it.map_or(null(), |it| it[..dimensions].as_ptr());
        let [offset, global, local] = [range.offset, Some(range.global), range.local].map(sizes);
        let (queue, kernel, dimensions) = (queue.raw(), self.raw(), dimensions as u32);
        // SAFETY: each list has `dimensions` entries.
        unsafe {
            super::queue::enqueue_with(after, wants_event, |count, list, event| {
                launch(queue, kernel, dimensions, offset, global, local, count, list, event)
            })
        }
    }
}
