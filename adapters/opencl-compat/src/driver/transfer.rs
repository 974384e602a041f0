//! The commands that move the bytes of buffers.

use super::queue::enqueue_with;
use super::{Buffer, Event, Handle, Owned, Queue, Result, check};
use opencl_sys::*;
use std::ptr::{null, null_mut};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

/// The application's memory on the host's side of a copy.
#[derive(Clone, Copy)]
pub struct HostRange {
    address: usize,
    size: usize,
}

impl HostRange {
    /// # Safety
    /// It may be used only for one copy, in that copy's direction and until its end. The memory must
    /// be valid for that, and no two threads may write the same part.
    pub unsafe fn new(address: usize, size: usize) -> Self {
        Self { address, size }
    }

    pub fn address(self) -> usize {
        self.address
    }

    pub fn len(self) -> usize {
        self.size
    }

    /// At most `size` bytes from `offset` on, if there are any.
    pub fn part(self, offset: usize, size: usize) -> Option<Self> {
        let rest = self.size.checked_sub(offset).filter(|rest| *rest > 0)?;
        Some(Self { address: self.address + offset, size: size.min(rest) })
    }

    pub fn copy_to(self, bytes: &mut [u8]) {
        // SAFETY: the promise to `new`.
        bytes.copy_from_slice(unsafe { std::slice::from_raw_parts(self.address as _, self.size) });
    }

    pub fn copy_from(self, bytes: &[u8]) {
        // SAFETY: the promise to `new`.
        unsafe { std::slice::from_raw_parts_mut(self.address as _, self.size) }
            .copy_from_slice(bytes);
    }
}

/// Where a command stands in its queue.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub queue: &'a Queue,
    pub after: &'a [Event],
    pub wants_event: bool,
}

pub type Enqueued = Result<Option<Owned<Event>>>;

impl Buffer {
    /// Waits for the earlier work of a queue that runs in order.
    pub fn read(&self, queue: &Queue, offset: usize, into: &mut [u8]) -> Result {
        let (read, size, place) =
            (next!(clEnqueueReadBuffer), into.len(), into.as_mut_ptr().cast());
        // SAFETY: the call blocks, and so ends within the borrow.
        check(unsafe {
            read(queue.raw(), self.raw(), CL_TRUE, offset, size, place, 0, null(), null_mut())
        })
    }

    /// Waits until the bytes are on the device. A blocking write may return before that.
    pub fn write(&self, queue: &Queue, offset: usize, bytes: &[u8]) -> Result {
        // SAFETY: the bytes are only read, and the wait ends within the borrow.
        let host = unsafe { HostRange::new(bytes.as_ptr() as usize, bytes.len()) };
        self.transfer_now(queue, offset, host, Direction::ToDevice)
    }

    pub fn transfer_now(
        &self,
        queue: &Queue,
        offset: usize,
        host: HostRange,
        direction: Direction,
    ) -> Result {
        let order = Order { queue, after: &[], wants_event: true };
        self.transfer(order, offset, host, direction, true)?.map_or(Ok(()), |it| it.wait())
    }

    pub fn transfer(
        &self,
        Order { queue, after, wants_event }: Order,
        offset: usize,
        HostRange { address, size }: HostRange,
        direction: Direction,
        blocks: bool,
    ) -> Enqueued {
        let (read, write) = (next!(clEnqueueReadBuffer), next!(clEnqueueWriteBuffer));
        let (queue, buffer, blocks) = (queue.raw(), self.raw(), blocks.into());
        // SAFETY: the promise to `HostRange::new`, and the driver checks the buffer's range.
        unsafe {
            enqueue_with(after, wants_event, |count, list, event| match direction {
                Direction::ToHost => {
                    read(queue, buffer, blocks, offset, size, address as _, count, list, event)
                }
                Direction::ToDevice => {
                    write(queue, buffer, blocks, offset, size, address as _, count, list, event)
                }
            })
        }
    }

    pub fn copy(
        Order { queue, after, wants_event }: Order,
        [(target, to), (source, from)]: [(&Self, usize); 2],
        size: usize,
    ) -> Enqueued {
        let copy = next!(clEnqueueCopyBuffer);
        // SAFETY: the driver checks the ranges.
        unsafe {
            enqueue_with(after, wants_event, |count, list, event| {
                copy(queue.raw(), source.raw(), target.raw(), from, to, size, count, list, event)
            })
        }
    }

    pub fn fill(&self, order: Order, offset: usize, size: usize, pattern: &[u8]) -> Enqueued {
        let (fill, queue) = (next!(clEnqueueFillBuffer), order.queue.raw());
        let (bytes, length) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the driver checks the range, and copies the pattern.
        unsafe {
            enqueue_with(order.after, order.wants_event, |count, list, event| {
                fill(queue, self.raw(), bytes, length, offset, size, count, list, event)
            })
        }
    }
}
