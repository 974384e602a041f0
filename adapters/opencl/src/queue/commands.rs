//! The OpenCL command for each kind of work that moves memory.
#![allow(unsafe_code, reason = "the work has the application's addresses")]

use super::Queue;
use super::chain::Chain;
use super::on_host::Host;
use crate::driver::{ClCommand, ClMem, Enqueued};
use crate::quirks::Quirk;
use crate::{Device, Mem, OpenCl};
use opencl_sys::CL_INVALID_VALUE;
use rur_adapter_common::fill::{Plan, Step, shortest_pattern};
use ur_api::adapter::{At, Mem as _, Pixel, Rect, Rows, Work};
use ur_api::sys::MemType;
use ur_api::{Object, Result};

/// The size of OpenCL's largest type, `long16`, and so of a fill's pattern.
pub const LARGEST_PATTERN: usize = 128;

pub(super) fn at<'a>(at: At<'a, OpenCl>) -> (&'a ClMem, usize) {
    let (buffer, start) = at.buffer.in_driver();
    (buffer, start + at.offset)
}

pub(super) fn rect(rect: Rect<&Object<Mem>>) -> Rect<&ClMem> {
    moved(&rect, rect.memory.in_driver())
}

fn in_whole(part: Rect<&Object<Mem>>) -> Rect<&ClMem> {
    moved(&part, part.memory.in_whole())
}

/// The same bytes, for a buffer that lies in `memory` from `start` on.
fn moved<'a>(rect: &Rect<&Object<Mem>>, (memory, start): (&'a ClMem, usize)) -> Rect<&'a ClMem> {
    let &Rect { origin: [x, y, z], row_pitch, slice_pitch, .. } = rect;
    Rect { memory, origin: [start + x, y, z], row_pitch, slice_pitch }
}

fn pixel<'a>(pixel: &Pixel<'a, OpenCl>) -> (&'a ClMem, [usize; 3]) {
    (pixel.image.in_driver().0, pixel.origin)
}

/// OpenCL refuses a slice pitch for an image that has no slices.
fn beside<T>(pixel: &Pixel<OpenCl>, host: Rect<T>) -> Rect<T> {
    match pixel.image.as_image().map(|image| image.kind) {
        Some(MemType::IMAGE1D | MemType::IMAGE2D) => Rect { slice_pitch: 0, ..host },
        _ => host,
    }
}

impl Queue {
    /// # Safety
    /// The addresses in `work` must be valid for their sizes until the work ends.
    pub(super) unsafe fn record(&self, work: Work<OpenCl>, chain: &mut Chain) -> Result<()> {
        let row = |first, size| Rows { first, pitch: size };
        // SAFETY: the caller's promise.
        unsafe {
            match work {
                Work::BufferFill { dst, pattern, size } => {
                    fill_buffer(&self.device, at(dst), shortest_pattern(pattern), size, chain)
                }
                Work::UsmCopy { src, dst, size } => {
                    self.copy(Rows { first: src, pitch: size }, row(dst, size), size, 1, chain)
                }
                Work::UsmCopy2D { src, dst, width, height } => {
                    self.copy(src, dst, width, height, chain)
                }
                Work::UsmFill { dst, pattern, size } => {
                    self.fill(row(dst, size), pattern, size, 1, chain)
                }
                Work::UsmFill2D { dst, pattern, width, height } => {
                    self.fill(dst, pattern, width, height, chain)
                }
                Work::UsmPrefetch { memory, size, flags } => {
                    self.prefetch(memory, size, flags, chain)
                }
                Work::RectCopy { src, dst, region } => {
                    copy_rect(&self.device, src, dst, region, chain)
                }
                _ => chain.only(|command| one_command(work, command)),
            }
        }
    }
}

/// # Safety
/// As for [`Queue::record`].
unsafe fn one_command(work: Work<OpenCl>, command: ClCommand) -> Enqueued {
    // SAFETY: the caller's promise.
    unsafe {
        match work {
            Work::BufferRead { src, dst, size } => command.read_buffer(at(src), dst, size),
            Work::BufferWrite { src, dst, size } => command.write_buffer(src, at(dst), size),
            Work::BufferCopy { src, dst, size } => command.copy_buffer(at(src), at(dst), size),
            Work::RectRead { src, dst, region } => command.read_rect(rect(src), dst, region),
            Work::RectWrite { src, dst, region } => command.write_rect(src, rect(dst), region),
            Work::Unmap { mem, mapped } => command.unmap(mem.in_driver().0, mapped),
            Work::ImageRead { src, dst, region } => {
                command.read_image(pixel(&src), beside(&src, dst), region)
            }
            Work::ImageWrite { src, dst, region } => {
                command.write_image(beside(&dst, src), pixel(&dst), region)
            }
            Work::ImageCopy { src, dst, region } => {
                command.copy_image(pixel(&src), pixel(&dst), region)
            }
            Work::GlobalRead { src, dst, size } => {
                let global @ (_, name, at) = (src.program.handle(), src.name, src.offset);
                let read = command.read_global(global, dst, size);
                read.map_err(|it| {
                    it.about(format_args!("cannot read {size} bytes at {at} of {name:?}"))
                })
            }
            Work::GlobalWrite { src, dst, size } => {
                let global @ (_, name, at) = (dst.program.handle(), dst.name, dst.offset);
                let written = command.write_global(src, global, size);
                written.map_err(|it| {
                    it.about(format_args!("cannot write {size} bytes at {at} of {name:?}"))
                })
            }
            _ => unreachable!("the other kinds of work are not one such command"),
        }
    }
}

/// OpenCL refuses two pitches within one buffer, and the driver may get the whole for both parts.
pub(super) fn may_be_refused(src: &Rect<&Object<Mem>>, dst: &Rect<&Object<Mem>>) -> bool {
    !src.memory.is(dst.memory)
        && src.memory.in_whole().0.raw() == dst.memory.in_whole().0.raw()
        && (src.row_pitch, src.slice_pitch) != (dst.row_pitch, dst.slice_pitch)
}

fn copy_rect(
    device: &Device,
    src: Rect<&Object<Mem>>,
    dst: Rect<&Object<Mem>>,
    region @ [width, height, depth]: [usize; 3],
    chain: &mut Chain,
) -> Result<()> {
    let side = if device.has(Quirk::SubBuffersInRectCopies) { in_whole } else { rect };
    let (from, to) = (side(src), side(dst));
    match chain.only(|command| command.copy_rect(from, to, region)) {
        Err(error) if error.driver_code() == CL_INVALID_VALUE && may_be_refused(&src, &dst) => {
            (0..height * depth).try_for_each(|row| {
                let [from, to] = [from, to].map(|it| {
                    let [x, y, z] = it.origin;
                    let rows = (y + row % height) * it.row_pitch;
                    (it.memory, x + rows + (z + row / height) * it.slice_pitch)
                });
                chain.step(|command| command.copy_buffer(from, to, width))
            })
        }
        other => other,
    }
}

fn fill_buffer(
    device: &Device,
    dst @ (buffer, start): (&ClMem, usize),
    pattern: &[u8],
    size: usize,
    chain: &mut Chain,
) -> Result<()> {
    if let Some(host) = Host::for_buffer(device, pattern, size)? {
        // SAFETY: the edge has checked the range.
        return chain.only(|command| unsafe { host.fill_buffer(dst, size, pattern, command) });
    }
    if pattern.len() <= LARGEST_PATTERN && start.is_multiple_of(pattern.len()) {
        return chain.only(|command| command.fill_buffer(dst, pattern, size));
    }
    chain.fill(Plan::new(pattern, size), size, 1, |step, command| match step {
        // SAFETY: `Chain::fill` keeps the plan's seed.
        Step::Upload { bytes, to } => unsafe {
            command.write_buffer(bytes.as_ptr().cast(), (buffer, start + to), bytes.len())
        },
        Step::Copy { from, to, size } => {
            command.copy_buffer((buffer, start + from), (buffer, start + to), size)
        }
    })
}

impl Chain<'_> {
    /// Enqueues each step of a fill with `run`.
    pub(super) fn fill(
        &mut self,
        plan: Plan,
        pitch: usize,
        height: usize,
        run: impl Fn(Step, ClCommand) -> Enqueued,
    ) -> Result<()> {
        self.holding(plan, |chain, plan| {
            plan.steps(pitch, height).try_for_each(|step| chain.step(|command| run(step, command)))
        })
    }
}
