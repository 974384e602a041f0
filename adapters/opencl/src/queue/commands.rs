//! The OpenCL command for each kind of work.

use super::Queue;
use super::chain::{Chain, Slot};
use super::on_host::Host;
use crate::driver::api;
use crate::{Device, Mem, OpenCl};
use opencl_sys::*;
use rur_adapter_common::fill::{Plan, Step, shortest_pattern};
use std::ffi::c_void;
use std::ops::Range;
use ur_api::Result;
use ur_api::adapter::{At, Mem as _, Pixel, Rect, Rows, Work};
use ur_api::sys::{MapFlags, MemType};

/// The size of OpenCL's largest type, `long16`, and so of a fill's pattern.
pub const LARGEST_PATTERN: usize = 128;

impl Queue {
    /// # Safety
    /// The addresses in `work` must be valid for their sizes until the work ends.
    pub(super) unsafe fn record(&self, work: Work<OpenCl>, chain: &mut Chain) -> Result<()> {
        macro_rules! only {
            ($table:expr, $($command:tt)+) => { chain.only(|slot| enqueue!($table, slot, $($command)+)) };
        }
        let row = |first, size| Rows { first, pitch: size };
        // SAFETY: `work` borrows its objects, and the caller vouches for its addresses.
        unsafe {
            match work {
                Work::Launch { .. } => unreachable!("a launch takes the kernel's lock first"),
                Work::HostTask(_) | Work::Timestamp => unreachable!("they submit for themselves"),
                // The extension defines no advice, so that is only a place in the order.
                Work::Marker | Work::UsmAdvise { .. } => chain.marker(),
                Work::Barrier => only!(api(), clEnqueueBarrierWithWaitList()),

                Work::BufferRead { src, dst, size } => {
                    only!(
                        api(),
                        clEnqueueReadBuffer(src.buffer.raw(), CL_FALSE, src.offset, size, dst)
                    )
                }
                Work::BufferWrite { src, dst, size } => {
                    only!(
                        api(),
                        clEnqueueWriteBuffer(dst.buffer.raw(), CL_FALSE, dst.offset, size, src)
                    )
                }
                Work::BufferCopy { src, dst, size } => {
                    only!(
                        api(),
                        clEnqueueCopyBuffer(
                            src.buffer.raw(),
                            dst.buffer.raw(),
                            src.offset,
                            dst.offset,
                            size
                        )
                    )
                }
                Work::BufferFill { dst, pattern, size } => {
                    fill_buffer(&self.device, dst, shortest_pattern(pattern), size, chain)
                }
                Work::RectRead { src, dst, region } => only!(
                    api(),
                    clEnqueueReadBufferRect(
                        src.memory.raw(),
                        CL_FALSE,
                        src.origin.as_ptr(),
                        dst.origin.as_ptr(),
                        region.as_ptr(),
                        src.row_pitch,
                        src.slice_pitch,
                        dst.row_pitch,
                        dst.slice_pitch,
                        dst.memory
                    )
                ),
                Work::RectWrite { src, dst, region } => only!(
                    api(),
                    clEnqueueWriteBufferRect(
                        dst.memory.raw(),
                        CL_FALSE,
                        dst.origin.as_ptr(),
                        src.origin.as_ptr(),
                        region.as_ptr(),
                        dst.row_pitch,
                        dst.slice_pitch,
                        src.row_pitch,
                        src.slice_pitch,
                        src.memory
                    )
                ),
                Work::RectCopy { src, dst, region } => only!(
                    api(),
                    clEnqueueCopyBufferRect(
                        src.memory.raw(),
                        dst.memory.raw(),
                        src.origin.as_ptr(),
                        dst.origin.as_ptr(),
                        region.as_ptr(),
                        src.row_pitch,
                        src.slice_pitch,
                        dst.row_pitch,
                        dst.slice_pitch
                    )
                ),
                Work::Unmap { mem, mapped } => {
                    only!(api(), clEnqueueUnmapMemObject(mem.raw(), mapped))
                }

                Work::ImageRead { src, dst, region } => {
                    let (image, origin, slice) =
                        (src.image.raw(), src.origin.as_ptr(), slice_pitch(&src, &dst));
                    only!(
                        api(),
                        clEnqueueReadImage(
                            image,
                            CL_FALSE,
                            origin,
                            region.as_ptr(),
                            dst.row_pitch,
                            slice,
                            dst.memory
                        )
                    )
                }
                Work::ImageWrite { src, dst, region } => {
                    let (image, origin, slice) =
                        (dst.image.raw(), dst.origin.as_ptr(), slice_pitch(&dst, &src));
                    only!(
                        api(),
                        clEnqueueWriteImage(
                            image,
                            CL_FALSE,
                            origin,
                            region.as_ptr(),
                            src.row_pitch,
                            slice,
                            src.memory.cast_mut()
                        )
                    )
                }
                Work::ImageCopy { src, dst, region } => {
                    let (from, to) = (src.origin.as_ptr(), dst.origin.as_ptr());
                    only!(
                        api(),
                        clEnqueueCopyImage(
                            src.image.raw(),
                            dst.image.raw(),
                            from,
                            to,
                            region.as_ptr()
                        )
                    )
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

                Work::GlobalRead { src, dst, size } => {
                    let (functions, program, name) =
                        (self.context.functions(), src.program.raw(), src.name);
                    only!(
                        functions,
                        clEnqueueReadGlobalVariableINTEL(
                            program,
                            name.as_ptr(),
                            CL_FALSE,
                            size,
                            src.offset,
                            dst
                        )
                    )
                    .map_err(|error| {
                        error.about(format_args!(
                            "cannot read {size} bytes at {} of {name:?}",
                            src.offset
                        ))
                    })
                }
                Work::GlobalWrite { src, dst, size } => {
                    let (functions, program, name) =
                        (self.context.functions(), dst.program.raw(), dst.name);
                    only!(
                        functions,
                        clEnqueueWriteGlobalVariableINTEL(
                            program,
                            name.as_ptr(),
                            CL_FALSE,
                            size,
                            dst.offset,
                            src
                        )
                    )
                    .map_err(|error| {
                        error.about(format_args!(
                            "cannot write {size} bytes at {} of {name:?}",
                            dst.offset
                        ))
                    })
                }
            }
        }
    }
}

/// OpenCL refuses a slice pitch for an image that has no slices.
fn slice_pitch<T>(pixel: &Pixel<OpenCl>, host: &Rect<T>) -> usize {
    match pixel.image.as_image().map(|image| image.kind) {
        Some(MemType::IMAGE1D | MemType::IMAGE2D) => 0,
        _ => host.slice_pitch,
    }
}

fn fill_buffer(
    device: &Device,
    dst: At<OpenCl>,
    pattern: &[u8],
    size: usize,
    chain: &mut Chain,
) -> Result<()> {
    let (buffer, start) = (dst.buffer.raw(), dst.offset);
    // SAFETY: the buffer is live. The driver copies a pattern, and `holding` keeps the plan's seed.
    unsafe {
        if let Some(host) = Host::for_buffer(device, pattern, size)? {
            return chain.only(|slot| host.fill_buffer(buffer, start, size, pattern, slot));
        }
        if pattern.len() <= LARGEST_PATTERN {
            let (bytes, length) = (pattern.as_ptr().cast(), pattern.len());
            return chain.only(|slot| {
                enqueue!(api(), slot, clEnqueueFillBuffer(buffer, bytes, length, start, size))
            });
        }
        let run = |step: Step, slot: Slot| match step {
            Step::Upload { bytes, to } => {
                enqueue!(
                    api(),
                    slot,
                    clEnqueueWriteBuffer(
                        buffer,
                        CL_FALSE,
                        start + to,
                        bytes.len(),
                        bytes.as_ptr().cast()
                    )
                )
            }
            Step::Copy { from, to, size } => {
                enqueue!(
                    api(),
                    slot,
                    clEnqueueCopyBuffer(buffer, buffer, start + from, start + to, size)
                )
            }
        };
        chain.fill(Plan::new(pattern, size), size, 1, run)
    }
}

impl Chain<'_> {
    /// Enqueues each step of a fill with `run`.
    pub(super) fn fill(
        &mut self,
        plan: Plan,
        pitch: usize,
        height: usize,
        run: impl Fn(Step, Slot) -> Result<()>,
    ) -> Result<()> {
        self.holding(plan, |chain, plan| {
            plan.steps(pitch, height).try_for_each(|step| chain.step(|slot| run(step, slot)))
        })
    }
}

pub fn map(buffer: &Mem, flags: MapFlags, bytes: Range<usize>, slot: Slot) -> Result<*mut c_void> {
    // UR's flags have OpenCL's bits, but OpenCL takes invalidation only alone.
    let flags = match flags.contains(MapFlags::WRITE_INVALIDATE_REGION) {
        true if flags.contains(MapFlags::READ) => MapFlags::READ | MapFlags::WRITE,
        true => MapFlags::WRITE_INVALIDATE_REGION,
        false => flags,
    };
    let Slot { queue, count, after, event } = slot;
    let (flags, start, size) = (flags.bits().into(), bytes.start, bytes.len());
    // SAFETY: the handles are live.
    unsafe {
        create!(
            api(),
            clEnqueueMapBuffer(
                queue,
                buffer.raw(),
                CL_FALSE,
                flags,
                start,
                size,
                count,
                after,
                event
            )
        )
    }
}
