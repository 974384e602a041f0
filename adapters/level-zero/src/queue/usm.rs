//! Copies and fills of linear memory.

use super::Chain;
use crate::driver::narrow;
use crate::quirks::Quirk;
use rur_adapter_common::fill::{Plan, Step, shortest_pattern};
use rur_adapter_common::staging;
use ur_api::Result;
use ur_api::sys::UsmType;

/// One side of a copy. A pitch counts only where there is more than one row or slice.
#[derive(Clone, Copy)]
pub struct Span {
    pub address: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Span {
    pub fn rows(address: usize, row_pitch: usize) -> Self {
        Self { address, row_pitch, slice_pitch: 0 }
    }

    /// `region` with no gaps.
    pub fn packed(address: usize, [width, height, _]: [usize; 3]) -> Self {
        Self { address, row_pitch: width, slice_pitch: width * height }
    }

    #[inline]
    pub fn is_packed(&self, [width, height, depth]: [usize; 3]) -> bool {
        (height == 1 || self.row_pitch == width)
            && (depth == 1 || self.slice_pitch == width * height)
    }

    fn row(&self, row: usize, slice: usize) -> usize {
        self.address + row * self.row_pitch + slice * self.slice_pitch
    }

    /// The pitches for Level Zero, if it can count to the region's last byte in 32 bits.
    fn pitches(&self, [width, height, depth]: [usize; 3]) -> Option<[u32; 3]> {
        let row_pitch = if height == 1 { width } else { self.row_pitch };
        let slice_pitch = if depth == 1 { row_pitch * height } else { self.slice_pitch };
        narrow([row_pitch, slice_pitch, slice_pitch * depth], "a pitch").ok()
    }
}

impl Chain<'_> {
    /// # Safety
    /// Both ranges must be valid, and in the device's reach, until the work ends.
    #[inline]
    #[allow(unsafe_code)]
    pub unsafe fn copy_bytes(&mut self, src: usize, dst: usize, size: usize) -> Result<()> {
        let form = self.copy_form(src, dst, size)?;
        // SAFETY: the caller's promise.
        self.last(|it| unsafe { form.append(it, src, dst, size) })
    }

    /// # Safety
    /// As for [`Self::copy_bytes`].
    #[inline]
    #[allow(unsafe_code)]
    pub unsafe fn copy(&mut self, src: Span, dst: Span, region: [usize; 3]) -> Result<()> {
        let [width, height, depth] = region;
        // SAFETY: every command stays inside the two regions, for which the caller vouches.
        unsafe {
            if src.is_packed(region) && dst.is_packed(region) {
                return self.copy_bytes(src.address, dst.address, width * height * depth);
            }
            let is_mapped =
                self.is_mapped_whole(src, region)? && self.is_mapped_whole(dst, region)?;
            let Some(([from_row, from_slice, _], [to_row, to_slice, _])) =
                src.pitches(region).zip(dst.pitches(region)).filter(|_| is_mapped)
            else {
                let form = self.copy_form(src.address, dst.address, width)?;
                let mut rows =
                    (0..depth).flat_map(|slice| (0..height).map(move |row| (row, slice)));
                return rows.try_for_each(|(row, slice)| {
                    self.step(|it| form.append(it, src.row(row, slice), dst.row(row, slice), width))
                });
            };
            let region = narrow(region, "the region")?;
            let (from, to) = ((src.address, from_row, from_slice), (dst.address, to_row, to_slice));
            self.last(|it| it.copy_region(from, to, region))
        }
    }

    fn is_mapped_whole(&self, side: Span, region: [usize; 3]) -> Result<bool> {
        Ok(side.is_packed(region)
            || !self.device.platform.has_quirk(Quirk::UnmappedGaps)
            || self.context.owner(side.address)?.0 != UsmType::UNKNOWN)
    }

    /// Memory of a device that is no peer is copied by that device, to or from the host.
    ///
    /// # Safety
    /// Both regions must be valid until the work ends.
    #[inline]
    #[allow(unsafe_code)]
    pub unsafe fn copy_anywhere(&mut self, src: Span, dst: Span, region: [usize; 3]) -> Result<()> {
        let (context, device) = (self.context, self.device);
        let owners = [
            context.foreign_owner(src.address, device)?,
            context.foreign_owner(dst.address, device)?,
        ];
        if let [None, None] = owners {
            // SAFETY: the caller's promise.
            return unsafe { self.copy(src, dst, region) };
        }
        self.staged(staging::largest(region).iter().product(), |chain, on_host| {
            for ([x, y, z], part) in staging::parts(region) {
                let [src, dst] =
                    [src, dst].map(|side| Span { address: side.row(y, z) + x, ..side });
                let on_host = Span::packed(on_host, part);
                for (owner, (from, to)) in owners.iter().zip([(src, on_host), (on_host, dst)]) {
                    // SAFETY: the caller's promise, and the staging memory has room for each part.
                    let copy = |chain: &mut Chain| unsafe { chain.copy(from, to, part) };
                    match owner {
                        Some(owner) => chain.detour(owner, copy)?,
                        None => copy(chain)?,
                    }
                }
            }
            Ok(())
        })
    }

    /// Lends `record` the address of host memory, which lasts until its commands have ended.
    pub fn staged(
        &mut self,
        size: usize,
        record: impl FnOnce(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        let staging = self.context.own_memory(None, size)?;
        let recorded = record(self, staging.address());
        self.context.retire(staging);
        recorded
    }

    /// # Safety
    /// The rows must be valid until the work ends.
    #[allow(unsafe_code)]
    pub unsafe fn fill_anywhere(
        &mut self,
        dst: Span,
        pattern: &[u8],
        width: usize,
        height: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        let fill = |chain: &mut Chain| unsafe { chain.fill(dst, pattern, width, height) };
        match self.context.foreign_owner(dst.address, self.device)? {
            Some(owner) => self.detour(&owner, fill),
            None => fill(self),
        }
    }

    /// # Safety
    /// The rows must be valid, and in the device's reach, until the work ends.
    #[allow(unsafe_code)]
    pub unsafe fn fill(
        &mut self,
        dst: Span,
        pattern: &[u8],
        width: usize,
        height: usize,
    ) -> Result<()> {
        let (width, height) =
            if dst.row_pitch == width { (width * height, 1) } else { (width, height) };
        let pattern = shortest_pattern(pattern);
        let length = pattern.len();
        // Rows that are all alike are copies of the first.
        let distinct = if width.is_multiple_of(length) { 1 } else { height };
        let is_plain = length.is_power_of_two()
            && length <= self.device.properties.compute_engines.largest_pattern
            && [dst.address, width].iter().all(|it| it.is_multiple_of(length));
        // SAFETY: every command stays inside the rows. The driver copies a pattern, and the plan
        // with its seed is retired.
        unsafe {
            if is_plain {
                self.last(|it| it.fill(dst.address, pattern, width))?;
            } else {
                let plan = Plan::new(pattern, width);
                let recorded = plan.steps(dst.row_pitch, distinct).try_for_each(|step| {
                    let (from, to, size) = match step {
                        Step::Upload { bytes, to } => (bytes.as_ptr() as usize, to, bytes.len()),
                        Step::Copy { from, to, size } => (dst.address + from, to, size),
                    };
                    let form = self.copy_form(from, dst.address + to, size)?;
                    self.step(|it| form.append(it, from, dst.address + to, size))
                });
                self.context.retire(plan);
                recorded?;
            }
            let filled = std::iter::successors(Some(distinct), |done| done.checked_mul(2));
            filled.take_while(|done| *done < height).try_for_each(|done| {
                self.copy(
                    dst,
                    Span { address: dst.row(done, 0), ..dst },
                    [width, done.min(height - done), 1],
                )
            })
        }
    }
}
