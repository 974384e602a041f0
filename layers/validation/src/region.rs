//! The bytes that a copy or a fill touches.

#![deny(unsafe_code)]

use std::fmt;
use ur_api::sys::{RectOffset, RectRegion};

/// Slices of rows of bytes. It is not empty, and its rows do not overlap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    /// The handle of the buffer that owns the bytes, or zero for the address space.
    pub space: usize,
    pub start: usize,
    pub end: usize,
    width: usize,
    rows: usize,
    row_pitch: usize,
    slice_pitch: usize,
}

/// Each gives `None` for a shape that the C edge refuses.
impl Region {
    #[inline]
    pub fn bytes(start: usize, size: usize) -> Option<Self> {
        let (end, width) = (start.checked_add(size).filter(|_| size > 0)?, size);
        Some(Self { space: 0, start, end, width, rows: 1, row_pitch: size, slice_pitch: size })
    }

    pub fn rows(start: usize, pitch: usize, width: usize, height: usize) -> Option<Self> {
        let extent = RectRegion { width: width as u64, height: height as u64, depth: 1 };
        Self::rect(start, RectOffset::default(), extent, pitch, 0).filter(|_| pitch > 0)
    }

    /// A pitch of zero means that there are no gaps.
    pub fn rect(
        base: usize,
        origin: RectOffset,
        extent: RectRegion,
        row_pitch: usize,
        slice_pitch: usize,
    ) -> Option<Self> {
        let [width, rows, slices] =
            [extent.width, extent.height, extent.depth].map(|it| it as usize);
        let row_pitch = if row_pitch == 0 { width } else { row_pitch };
        let packed = row_pitch.checked_mul(rows)?;
        let slice_pitch = if slice_pitch == 0 { packed } else { slice_pitch };
        if width == 0 || row_pitch < width || slice_pitch < packed {
            return None;
        }
        let step = |from: usize, x: usize, y: usize, z: usize| {
            let skipped = y.checked_mul(row_pitch)?.checked_add(z.checked_mul(slice_pitch)?)?;
            from.checked_add(x)?.checked_add(skipped)
        };
        let start = step(base, origin.x as usize, origin.y as usize, origin.z as usize)?;
        let end = step(start, width, rows.checked_sub(1)?, slices.checked_sub(1)?)?;
        Some(Self { space: 0, start, end, width, rows, row_pitch, slice_pitch })
    }

    /// The same bytes of a sub-buffer, as its buffer numbers them.
    pub fn within(self, space: usize, offset: usize) -> Self {
        let [start, end] = [self.start, self.end].map(|it| it.saturating_add(offset));
        Self { space, start, end, ..self }
    }

    /// The first run of the region's bytes that is at `from` or later.
    pub fn next_run(&self, from: usize) -> Option<(usize, usize)> {
        let offset = from.saturating_sub(self.start);
        let (mut slice, in_slice) = (offset / self.slice_pitch, offset % self.slice_pitch);
        let mut row =
            in_slice / self.row_pitch + usize::from(in_slice % self.row_pitch >= self.width);
        if row >= self.rows {
            (slice, row) = (slice + 1, 0);
        }
        let skipped = slice.checked_mul(self.slice_pitch)?.checked_add(row * self.row_pitch)?;
        let start = self.start.checked_add(skipped).filter(|start| *start < self.end)?;
        Some((start.max(from), start.saturating_add(self.width)))
    }

    /// A quick test: without this there is no overlap.
    #[inline]
    pub fn spans_meet(&self, other: &Self) -> bool {
        other.start < self.end && self.start < other.end && self.space == other.space
    }

    /// The first byte that both have.
    pub fn overlap(&self, other: &Self) -> Option<usize> {
        if !self.spans_meet(other) {
            return None;
        }
        let mut from = self.start;
        loop {
            let (start, end) = self.next_run(from)?;
            (from, _) = other.next_run(start)?;
            if from < end {
                return Some(from);
            }
        }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { space, start, end, width, .. } = *self;
        match end - start {
            size if size == width => write!(out, "{size} bytes")?,
            size => write!(out, "rows of {width} bytes over {size}")?,
        }
        match space {
            0 => write!(out, " at {start:#x}"),
            _ => write!(out, " at offset {start} of the buffer {space:#x}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Small regions of many shapes, each with the set of its bytes.
    fn shapes() -> Vec<(Region, u128)> {
        let shape = |code: usize| {
            let digit = |place: u32| code / 3usize.pow(place) % 3;
            let [width, rows, slices] = [1 + digit(0), 1 + digit(1), 1 + digit(2)];
            let (start, row_pitch) = (digit(3) * 2, width + digit(4));
            let slice_pitch = row_pitch * rows + digit(5) * 2;
            let extent = RectRegion { width: width as _, height: rows as _, depth: slices as _ };
            let starts =
                (0..rows * slices).map(|it| it / rows * slice_pitch + it % rows * row_pitch);
            let bytes = starts.fold(0, |set, at| set | ((1 << width) - 1) << (start + at));
            (
                Region::rect(start, RectOffset::default(), extent, row_pitch, slice_pitch).unwrap(),
                bytes,
            )
        };
        (0..3usize.pow(6)).map(shape).collect()
    }

    #[test]
    fn the_overlap_of_strided_regions_is_exact() {
        let shapes = shapes();
        for (one, ones) in &shapes {
            for (other, others) in &shapes {
                let first = (ones & others != 0).then(|| (ones & others).trailing_zeros() as usize);
                assert_eq!(one.overlap(other), first, "{one:?} {other:?}");
            }
        }
    }

    #[test]
    fn an_empty_or_impossible_shape_is_no_region() {
        assert!(Region::bytes(8, 0).is_none() && Region::bytes(8, usize::MAX).is_none());
        for (pitch, width, height) in [(4, 8, 2), (0, 8, 2), (8, 8, 0), (usize::MAX, 8, 3)] {
            assert!(Region::rows(8, pitch, width, height).is_none());
        }
    }
}
