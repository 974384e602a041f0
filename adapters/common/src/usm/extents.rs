//! The memory that a command names.

use super::Pool;
use crate::sync::Addresses;
use std::ffi::c_void;
use ur_api::adapter::{Adapter, Rect, Rows, Work};
use ur_api::{Result, ensure};

/// An address, and how many bytes from there the command is sure to touch.
type Extent = (usize, usize);

/// It leaves out a launch, whose kernel knows its arguments.
fn extents<A: Adapter>(work: &Work<A>) -> [Option<Extent>; 2] {
    let one = |address: *const c_void, bytes| [Some((address.addr(), bytes)), None];
    let rows = |first: usize, pitch: usize, width, height: usize| {
        Some((first, pitch * (height - 1) + width))
    };
    match *work {
        Work::UsmCopy { src, dst, size } => [Some((src.addr(), size)), Some((dst.addr(), size))],
        Work::UsmCopy2D { src, dst, width, height } => [
            rows(src.first.addr(), src.pitch, width, height),
            rows(dst.first.addr(), dst.pitch, width, height),
        ],
        Work::UsmFill2D { dst: Rows { first, pitch }, width, height, .. } => {
            [rows(first.addr(), pitch, width, height), None]
        }
        Work::UsmFill { dst, size, .. }
        | Work::BufferRead { dst, size, .. }
        | Work::GlobalRead { dst, size, .. } => one(dst, size),
        Work::BufferWrite { src, size, .. } | Work::GlobalWrite { src, size, .. } => one(src, size),
        Work::RectRead { dst: Rect { memory, .. }, .. }
        | Work::ImageRead { dst: Rect { memory, .. }, .. } => one(memory, 0),
        Work::RectWrite { src: Rect { memory, .. }, .. }
        | Work::ImageWrite { src: Rect { memory, .. }, .. }
        | Work::UsmPrefetch { memory, .. } => one(memory, 0),
        _ => [None, None],
    }
}

/// The addresses for which a free waits until `work`, which is no launch, has ended.
pub fn addresses_of<A: Adapter>(work: &Work<A>) -> Addresses {
    extents(work).into_iter().flatten().map(|(address, _)| address).collect()
}

impl Pool {
    /// Refuses work that starts in an allocation and runs past the size that was asked for. The
    /// driver cannot, since it knows only the rounded size.
    pub fn check_extents<A: Adapter>(&self, work: &Work<A>) -> Result<()> {
        for (address, bytes) in extents(work).into_iter().flatten() {
            let room = |_, block: &super::index::Block| {
                Some((block.base() + block.lent_size()?).saturating_sub(address))
            };
            let is_short = |room: Option<Option<usize>>| room.flatten().filter(|it| *it < bytes);
            // Only a refusal is worth asking whether native code has replaced the allocation.
            let room = is_short(self.index.find(address, room))
                .and_then(|_| is_short(self.locate(address, room)))
                .unwrap_or(bytes);
            ensure!(
                bytes <= room,
                INVALID_SIZE,
                "the work takes {bytes} bytes at {address:#x}, and {room} are allocated there"
            );
        }
        Ok(())
    }
}
