//! Copies and fills of device memory, as commands on the buffers that hold it.

use super::staging::StagedCopy;
use super::transfer::Side;
use super::{Allocation, native_svm};
use crate::driver::{
    Buffer, Direction, Enqueued, Error, Handle, HostRange, Order, Queue, Result, require,
};
use opencl_sys::CL_INVALID_VALUE;
use std::sync::Arc;

/// An address, with the allocation that holds it.
type Place = (Arc<Allocation>, usize);

fn buffer_of<'a>((allocation, address): &'a Place, queue: &Queue) -> Result<(&'a Buffer, usize)> {
    allocation.check_reach(queue)?;
    allocation.buffer_at(*address).ok_or(Error(CL_INVALID_VALUE))
}

pub fn copy_on_device(order: Order, [to, from]: [&Place; 2], size: usize) -> Enqueued {
    Buffer::copy(order, [buffer_of(to, order.queue)?, buffer_of(from, order.queue)?], size)
}

/// `blocks` says that the caller waits for the event. A blocking call is the driver's faster one.
pub fn copy_with_host(
    order: Order,
    place: &Place,
    host: HostRange,
    direction: Direction,
    blocks: bool,
) -> Enqueued {
    let (buffer, offset) = buffer_of(place, order.queue)?;
    if let Some(rest) = native_svm::rest(place.0.service.context.id(), host.address()) {
        require(host.len() <= rest, CL_INVALID_VALUE)?;
        let (own, svm) = (Side::address(place.1), Side::svm(host.address()));
        let sides = if direction == Direction::ToDevice { [own, svm] } else { [svm, own] };
        return place.0.copy(order.queue, sides, [host.len(), 1, 1], order.after).map(Some);
    }
    match StagedCopy::new(order.queue, (&place.0, place.1), host, direction)? {
        Some(copy) => copy.enqueue(order.queue, order.after).map(Some),
        None => buffer.transfer(order, offset, host, direction, blocks),
    }
}

impl Allocation {
    /// The range is in this allocation, and the pattern's length is a power of two that divides it.
    pub fn fill(&self, order: Order, (address, size): (usize, usize), pattern: &[u8]) -> Enqueued {
        let Some((buffer, offset)) = self.buffer_at(address) else {
            return self
                .fill_by_kernel(order.queue, (address, size), pattern, order.after)
                .map(Some);
        };
        self.check_reach(order.queue)?;
        buffer.fill(order, offset, size, pattern)
    }
}
