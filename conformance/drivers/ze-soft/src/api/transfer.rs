//! Commands that copy, fill and advise on linear memory.

use super::host_copy::append_copy;
use super::prelude::*;
use super::{Access, Signalled, Waits, append};

/// # Safety
/// Both ranges are valid.
unsafe fn copy(target: usize, source: usize, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy(source as *const u8, target as *mut u8, size) }
}

pub fn zeCommandListAppendMemoryCopy(
    list: Ref<CommandList>,
    target: Address,
    source: Address,
    size: usize,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    let uses =
        [list.memory(target, size, Access::Write)?, list.memory(source, size, Access::Read)?]
            .concat();
    append_copy(
        &list,
        (target, source, size),
        Command::work(Events::new(signal, count, waits)?, uses, move || {
            // SAFETY: the caller keeps both ranges valid until the command has run.
            unsafe { copy(target.0, source.0, size) };
            Ok(())
        }),
    )
}

pub fn zeCommandListAppendMemoryFill(
    list: Ref<CommandList>,
    target: Address,
    pattern: Array<u8>,
    pattern_size: usize,
    size: usize,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    let most = list.engines.max_pattern_size;
    demand!(
        pattern_size.is_power_of_two() && pattern_size <= most,
        ZE_RESULT_ERROR_INVALID_SIZE,
        "a pattern of {pattern_size} bytes is not a power of two up to {most}"
    );
    let (pattern, uses) = (pattern.read(pattern_size)?, list.memory(target, size, Access::Write)?);
    append(
        &list,
        Command::work(Events::new(signal, count, waits)?, uses, move || {
            // SAFETY: the caller keeps the range valid until the command has run.
            let bytes = unsafe { std::slice::from_raw_parts_mut(target.0 as *mut u8, size) };
            let mut filled = pattern_size.min(size);
            bytes[..filled].copy_from_slice(&pattern[..filled]);
            while filled < size {
                bytes.copy_within(..filled.min(size - filled), filled);
                filled *= 2;
            }
            Ok(())
        }),
    )
}

/// Rows of bytes in linear memory.
#[derive(Clone, Copy)]
pub struct Rows {
    pub start: Address,
    /// Bytes in a row, rows in a slice, and slices. None is zero.
    pub extent: [usize; 3],
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Rows {
    fn of_region(
        base: Address,
        region: &ze_copy_region_t,
        row_pitch: u32,
        slice_pitch: u32,
    ) -> Result<Self> {
        demand!(
            region.width != 0 && region.height != 0,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "the region is empty"
        );
        // A depth of zero means two dimensions.
        let (row_pitch, slice_pitch) =
            (row_pitch as usize, if region.depth == 0 { 0 } else { slice_pitch as usize });
        let origin = region.originX as usize
            + region.originY as usize * row_pitch
            + region.originZ as usize * slice_pitch;
        let extent =
            [region.width, region.height, region.depth.max(1)].map(|length| length as usize);
        Ok(Self { start: Address(base.0 + origin), extent, row_pitch, slice_pitch })
    }

    fn starts(self) -> impl Iterator<Item = usize> {
        let slice = move |z| {
            (0..self.extent[1])
                .map(move |y| self.start.0 + y * self.row_pitch + z * self.slice_pitch)
        };
        (0..self.extent[2]).flat_map(slice)
    }

    fn span(self) -> usize {
        self.extent[0]
            + (self.extent[1] - 1) * self.row_pitch
            + (self.extent[2] - 1) * self.slice_pitch
    }

    pub fn memory(self, list: &CommandList, access: Access) -> Result<Vec<AnyRef>> {
        let [width, height, depth] = self.extent;
        let apart = (height == 1 || self.row_pitch >= width)
            && (depth == 1 || self.slice_pitch >= width + (height - 1) * self.row_pitch);
        demand!(
            apart || access == Access::Read,
            ZE_RESULT_ERROR_INVALID_SIZE,
            "a pitch is less than what it steps over"
        );
        list.memory(self.start, self.span(), access)
    }

    /// Some drivers map ordinary memory as if its rows had no gaps.
    fn check_is_mapped(self, list: &CommandList, access: Access) -> Result {
        let is_whole = config().maps_gaps || self.span() <= self.extent.iter().product();
        demand!(
            is_whole || !self.memory(list, access)?.is_empty(),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
            "the last rows in ordinary memory lie past what the driver maps"
        );
        Ok(())
    }

    fn overlaps(self, other: Self) -> bool {
        if self.start.0 >= other.start.0 + other.span()
            || other.start.0 >= self.start.0 + self.span()
        {
            return false;
        }
        let own: std::collections::BTreeSet<usize> = self.starts().collect();
        let width = self.extent[0];
        other
            .starts()
            .any(|start| own.range(start.saturating_sub(width - 1)..start + width).next().is_some())
    }
}

pub fn zeCommandListAppendMemoryCopyRegion(
    list: Ref<CommandList>,
    target: Address,
    target_region: &ze_copy_region_t,
    target_pitch: u32,
    target_slice_pitch: u32,
    source: Address,
    source_region: &ze_copy_region_t,
    source_pitch: u32,
    source_slice_pitch: u32,
    signal: Signalled,
    count: u32,
    waits: Waits,
) -> Result {
    let target = Rows::of_region(target, target_region, target_pitch, target_slice_pitch)?;
    let source = Rows::of_region(source, source_region, source_pitch, source_slice_pitch)?;
    demand!(
        target.extent == source.extent,
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the two regions differ in size"
    );
    let uses = [target.memory(&list, Access::Write)?, source.memory(&list, Access::Read)?].concat();
    target.check_is_mapped(&list, Access::Write)?;
    source.check_is_mapped(&list, Access::Read)?;
    ensure!(
        !target.overlaps(source),
        ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
        "the two regions overlap"
    );
    append(
        &list,
        Command::work(Events::new(signal, count, waits)?, uses, move || {
            // SAFETY: the caller keeps both regions valid until the command has run.
            target
                .starts()
                .zip(source.starts())
                .for_each(|(to, from)| unsafe { copy(to, from, target.extent[0]) });
            Ok(())
        }),
    )
}

/// All memory is the host's, so a hint has nothing to move.
pub fn zeCommandListAppendMemoryPrefetch(
    list: Ref<CommandList>,
    address: Address,
    size: usize,
) -> Result {
    list.memory(address, size, Access::Point)?;
    append(&list, Command::default())
}

pub fn zeCommandListAppendMemAdvise(
    list: Ref<CommandList>,
    _: Ref<Device>,
    address: Address,
    size: usize,
    advice: ze_memory_advice_t,
) -> Result {
    check_range(
        "memory advice",
        advice.0,
        ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION.0,
    )?;
    zeCommandListAppendMemoryPrefetch(list, address, size)
}
