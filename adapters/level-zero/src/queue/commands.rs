//! The Level Zero commands for each kind of work.

use super::command_lists::Route;
use super::{Chain, Queue, Span};
use crate::driver::Append;
use crate::mem::Access::{self, Read, Write};
use crate::quirks::Quirk;
use crate::{LevelZero, image};
use std::ffi::c_void;
use ur_api::adapter::{At, Global, Order, Program as _, Rect, Work};
use ur_api::sys::{UsmAdviceFlags as Advice, UsmMigrationFlags, UsmType};
use ur_api::{Result, ensure};
use ze_sys::*;

/// A shorter copy is over before a change of engines would be.
const COPY_ENGINE_BYTES: usize = 64 << 10;

/// The advice that Level Zero has a word for.
const ADVICE: [(Advice, ze_memory_advice_t); 10] = [
    (Advice::SET_READ_MOSTLY, ZE_MEMORY_ADVICE_SET_READ_MOSTLY),
    (Advice::CLEAR_READ_MOSTLY, ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY),
    (Advice::SET_PREFERRED_LOCATION, ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION),
    (Advice::CLEAR_PREFERRED_LOCATION, ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION),
    (Advice::SET_NON_ATOMIC_MOSTLY, ZE_MEMORY_ADVICE_SET_NON_ATOMIC_MOSTLY),
    (Advice::CLEAR_NON_ATOMIC_MOSTLY, ZE_MEMORY_ADVICE_CLEAR_NON_ATOMIC_MOSTLY),
    (Advice::BIAS_CACHED, ZE_MEMORY_ADVICE_BIAS_CACHED),
    (Advice::BIAS_UNCACHED, ZE_MEMORY_ADVICE_BIAS_UNCACHED),
    (Advice::SET_PREFERRED_LOCATION_HOST, ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION),
    (
        Advice::CLEAR_PREFERRED_LOCATION_HOST,
        ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION,
    ),
];

impl Route {
    /// For a copy between the host and the device.
    pub fn for_transfer(size: usize) -> Self {
        if size >= COPY_ENGINE_BYTES { Self::Copy } else { Self::Compute }
    }
}

impl Queue {
    #[inline]
    pub(super) fn route(&self, work: &Work<LevelZero>, order: &Order<LevelZero>) -> Result<Route> {
        Ok(match *work {
            // Advice has no wait list, so it can follow what it should only by following all.
            Work::Marker | Work::Barrier | Work::Timestamp | Work::UsmAdvise { .. }
                if order.after.is_empty() =>
            {
                Route::Join
            }
            Work::BufferRead { size, .. } | Work::BufferWrite { size, .. } => {
                Route::for_transfer(size)
            }
            Work::UsmCopy { src, dst, size }
                if size >= COPY_ENGINE_BYTES
                    && self.device.properties.copy_engines_for(false).is_some()
                    && self.suits_copy_engine(src as usize, dst as usize)? =>
            {
                Route::Copy
            }
            _ => Route::Compute,
        })
    }

    /// Within a device's memory the compute engines are the faster.
    fn suits_copy_engine(&self, src: usize, dst: usize) -> Result<bool> {
        let sides = [self.context.owner(src)?.0, self.context.owner(dst)?.0];
        let is_slow = sides.contains(&UsmType::SHARED)
            && self.device.platform.has_quirk(Quirk::SlowSharedCopies);
        Ok(!is_slow && sides.iter().any(|side| matches!(*side, UsmType::HOST | UsmType::UNKNOWN)))
    }
}

#[inline]
pub fn uses_buffers(work: &Work<LevelZero>) -> bool {
    use Work::*;
    matches!(
        work,
        BufferRead { .. }
            | BufferWrite { .. }
            | BufferCopy { .. }
            | BufferFill { .. }
            | RectRead { .. }
            | RectWrite { .. }
            | RectCopy { .. }
            | Unmap { .. }
            | ImageRead { .. }
            | ImageWrite { .. }
            | ImageCopy { .. }
    )
}

fn span<T>(base: usize, rect: &Rect<T>) -> Span {
    let Rect { origin: [x, y, z], row_pitch, slice_pitch, .. } = *rect;
    Span { address: base + x + y * row_pitch + z * slice_pitch, row_pitch, slice_pitch }
}

impl Chain<'_> {
    /// # Safety
    /// The addresses in `work` must be valid for their sizes until the work ends.
    #[inline]
    #[allow(unsafe_code)]
    pub(super) unsafe fn record(&mut self, work: Work<LevelZero>) -> Result<()> {
        let at = |chain: &mut Self, at: At<LevelZero>, access: Access| {
            Result::Ok(at.buffer.locate(chain, access)? + at.offset)
        };
        // SAFETY: `work` borrows its objects, which are retired, and the caller vouches for its addresses.
        unsafe {
            match work {
                Work::Launch { .. } => unreachable!("a launch takes the kernel's lock first"),
                Work::HostTask(_) | Work::Timestamp => unreachable!("they submit for themselves"),
                Work::Marker | Work::Barrier => self.last(|it| it.barrier()),

                Work::BufferRead { src, dst, size } => {
                    let src = at(self, src, Read)?;
                    self.copy_bytes(src, dst as usize, size)
                }
                Work::BufferWrite { src, dst, size } => {
                    let dst = at(self, dst, Write)?;
                    self.copy_bytes(src as usize, dst, size)
                }
                Work::BufferCopy { src, dst, size } => {
                    let (src, dst) = (at(self, src, Read)?, at(self, dst, Write)?);
                    ensure!(
                        src.abs_diff(dst) >= size,
                        OVERLAPPING_REGIONS,
                        "the source and the target overlap"
                    );
                    self.copy_bytes(src, dst, size)
                }
                Work::BufferFill { dst, pattern, size } => {
                    let dst = at(self, dst, Write)?;
                    self.fill(Span::rows(dst, size), pattern, size, 1)
                }
                Work::RectRead { src, dst, region } => {
                    let base = src.memory.locate(self, Read)?;
                    self.copy(span(base, &src), span(dst.memory as usize, &dst), region)
                }
                Work::RectWrite { src, dst, region } => {
                    let base = dst.memory.locate(self, Write)?;
                    self.copy(span(src.memory as usize, &src), span(base, &dst), region)
                }
                Work::RectCopy { src, dst, region } => {
                    let (from, to) =
                        (src.memory.locate(self, Read)?, dst.memory.locate(self, Write)?);
                    self.copy(span(from, &src), span(to, &dst), region)
                }
                Work::Unmap { mem, mapped } => mem.unmap(self, mapped as usize),

                Work::ImageRead { src, dst, region } => image::Location::of(&src, self, Read)?
                    .read(self, span(dst.memory as usize, &dst), region),
                Work::ImageWrite { src, dst, region } => image::Location::of(&dst, self, Write)?
                    .write(self, span(src.memory as usize, &src), region),
                Work::ImageCopy { src, dst, region } => {
                    let (src, dst) = (
                        image::Location::of(&src, self, Read)?,
                        image::Location::of(&dst, self, Write)?,
                    );
                    src.copy(self, &dst, region)
                }

                Work::UsmCopy { src, dst, size } => self.copy_anywhere(
                    Span::rows(src as usize, size),
                    Span::rows(dst as usize, size),
                    [size, 1, 1],
                ),
                Work::UsmCopy2D { src, dst, width, height } => {
                    let (src, dst) = (
                        Span::rows(src.first as usize, src.pitch),
                        Span::rows(dst.first as usize, dst.pitch),
                    );
                    self.copy_anywhere(src, dst, [width, height, 1])
                }
                Work::UsmFill { dst, pattern, size } => {
                    self.fill_anywhere(Span::rows(dst as usize, size), pattern, size, 1)
                }
                Work::UsmFill2D { dst, pattern, width, height } => self.fill_anywhere(
                    Span::rows(dst.first as usize, dst.pitch),
                    pattern,
                    width,
                    height,
                ),
                // Level Zero moves memory only towards the device.
                Work::UsmPrefetch { flags, .. }
                    if flags.contains(UsmMigrationFlags::DEVICE_TO_HOST) =>
                {
                    self.last(|it| it.barrier())
                }
                Work::UsmPrefetch { memory, size, .. } => {
                    self.advise(memory, |it| it.prefetch(memory, size))
                }
                Work::UsmAdvise { memory, size, advice } => {
                    let (device, knows_host) = (
                        self.device.raw,
                        !self.context.platform().has_quirk(Quirk::NoAdviceForHost),
                    );
                    let is_known = |word| {
                        knows_host || word < ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION
                    };
                    let mut words = ADVICE
                        .into_iter()
                        .filter(|(flag, word)| advice.contains(*flag) && is_known(*word));
                    self.advise(memory, |it| {
                        words.try_for_each(|(_, word)| it.advise(device, memory, size, word))
                    })
                }

                Work::GlobalRead { src, dst, size } => {
                    self.copy_bytes(self.global(&src, size)?, dst as usize, size)
                }
                Work::GlobalWrite { src, dst, size } => {
                    self.copy_bytes(src as usize, self.global(&dst, size)?, size)
                }
            }
        }
    }

    /// Only shared memory moves. For other memory a hint is only a place in the order.
    fn advise(
        &mut self,
        memory: *const c_void,
        hint: impl FnOnce(&mut Append) -> Result<()>,
    ) -> Result<()> {
        match self.context.owner(memory as usize)?.0 {
            UsmType::SHARED => self.hint(hint),
            _ => self.last(|it| it.barrier()),
        }
    }

    /// The address of `size` bytes in a global.
    fn global(&self, global: &Global<LevelZero>, size: usize) -> Result<usize> {
        let Global { program, name, offset } = *global;
        let (address, length) =
            program.global(&self.context.homes[self.context.home_of(self.device)?], name)?;
        let fits = offset.checked_add(size).is_some_and(|end| end <= length);
        ensure!(
            fits,
            INVALID_VALUE,
            "{size} bytes at {offset} do not fit the {length} of {name:?}"
        );
        Ok(address as usize + offset)
    }
}
