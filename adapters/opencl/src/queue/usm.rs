//! Copies and fills of USM. Each method needs its addresses to be valid until the work ends.
//!
//! The first route that fits is taken, and none needs a host buffer of the target's size:
//!
//! - On a CPU, a large fill or a copy of several rows is a native kernel (`on_host.rs`).
//! - A fill of one row with an aligned pattern that is a power of two up to 128 bytes is the
//!   driver's.
//! - Any other fill is an upload that is doubled by copies.
//! - A 2D copy between USM allocations is a kernel, once building that pays (`rows_kernel.rs`).
//! - Any other 2D copy is one command for each row.
#![allow(unsafe_code, reason = "the work has the application's addresses")]

use super::commands::LARGEST_PATTERN;
use super::on_host::Host;
use super::{Chain, Queue, RowsKernel};
use crate::Device;
use crate::driver::{ClCommand, ClQueue};
use crate::quirks::Quirk;
use opencl_sys::*;
use rur_adapter_common::fill::{Plan, Step, shortest_pattern};
use rur_adapter_common::staging;
use std::ffi::c_void;
use ur_api::adapter::{Context as _, Rows};
use ur_api::sys::UsmMigrationFlags;
use ur_api::{Ref, Result, error};

/// Rows without gaps are one long row.
fn join_rows(pitches: &[usize], width: usize, height: usize) -> (usize, usize) {
    if pitches.iter().all(|pitch| *pitch == width) { (width * height, 1) } else { (width, height) }
}

/// The bytes from the start of the first row to the end of the last.
fn span(pitch: usize, (width, height): (usize, usize)) -> usize {
    pitch * (height - 1) + width
}

impl Queue {
    /// Every route relies on it, but for the plain copy of Intel's extension, which checks itself.
    fn check_rows(&self, sides: &[Rows<*const c_void>], shape: (usize, usize)) -> Result<()> {
        self.context.check_has_usm()?;
        sides
            .iter()
            .try_for_each(|side| self.context.check_fits(side.first, span(side.pitch, shape)))
    }

    pub(super) unsafe fn copy(
        &self,
        src: Rows<*const c_void>,
        dst: Rows<*mut c_void>,
        width: usize,
        height: usize,
        chain: &mut Chain,
    ) -> Result<()> {
        let owner = |memory| self.context.foreign_owner(memory, &self.device);
        let shape = (width, height);
        if height > 1 || !self.context.has_intels_usm {
            self.check_rows(&[src, Rows { first: dst.first, pitch: dst.pitch }], shape)?;
        }
        // SAFETY: passed on from the caller.
        unsafe {
            match (
                owner(src.first)?,
                owner(dst.first)?,
                join_rows(&[src.pitch, dst.pitch], width, height),
            ) {
                (None, None, (size, 1)) => chain
                    .only(|command| self.context.enqueue_copy(src.first, dst.first, size, command)),
                (None, None, _) => self.copy_2d(src, dst, shape, chain),
                (reader, writer, _) => {
                    self.copy_through_host((src, reader), (dst, writer), shape, chain)
                }
            }
        }
    }

    /// Rows with gaps, which are in this device's reach.
    unsafe fn copy_2d(
        &self,
        src: Rows<*const c_void>,
        dst: Rows<*mut c_void>,
        shape @ (width, height): (usize, usize),
        chain: &mut Chain,
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            if let Some(host) = Host::for_usm(&self.context, &self.device, &[], width, height)? {
                return chain.only(|command| host.copy(src, dst, shape, command));
            }
            if RowsKernel::copy(&self.context, &self.device, (src, dst), shape, chain)? {
                return Ok(());
            }
            self.copy_rows(self.handle(), src, dst, shape, chain)
        }
    }

    unsafe fn copy_rows(
        &self,
        queue: &ClQueue,
        src: Rows<*const c_void>,
        dst: Rows<*mut c_void>,
        (width, height): (usize, usize),
        chain: &mut Chain,
    ) -> Result<()> {
        let (width, height) = join_rows(&[src.pitch, dst.pitch], width, height);
        (0..height).try_for_each(|row| {
            let (from, to) = (
                src.first.wrapping_byte_add(row * src.pitch),
                dst.first.wrapping_byte_add(row * dst.pitch),
            );
            // SAFETY: the row is among those that the caller vouches for.
            chain.step_on(queue, |command| unsafe {
                self.context.enqueue_copy(from, to, width, command)
            })
        })
    }

    /// Device memory is for its own device, so that device copies it to or from the host.
    unsafe fn copy_through_host(
        &self,
        (src, reader): (Rows<*const c_void>, Option<Ref<Device>>),
        (dst, writer): (Rows<*mut c_void>, Option<Ref<Device>>),
        (width, height): (usize, usize),
        chain: &mut Chain,
    ) -> Result<()> {
        let stream_of = |owner: Option<Ref<Device>>| {
            owner.map_or(Ok(self.stream.clone()), |it| self.context.service_stream(&it))
        };
        let (reader, writer, region) = (stream_of(reader)?, stream_of(writer)?, [width, height, 1]);
        let (reader, writer) = (&reader.handle, &writer.handle);
        let size = staging::largest(region).iter().product();
        let mut staging = Vec::<u8>::new();
        staging
            .try_reserve_exact(size)
            .map_err(|_| error!(OUT_OF_HOST_MEMORY, "no room to stage {size} bytes"))?;
        // SAFETY: the caller vouches for both ends, and `holding` keeps the staging memory.
        chain.holding(staging, |chain, staging| unsafe {
            let first = staging.as_mut_ptr().cast::<c_void>();
            chain.detour(|chain| {
                let copied =
                    staging::parts(region).try_for_each(|([x, y, _], [width, height, _])| {
                        let from =
                            Rows { first: src.first.wrapping_byte_add(y * src.pitch + x), ..src };
                        let to =
                            Rows { first: dst.first.wrapping_byte_add(y * dst.pitch + x), ..dst };
                        let shape = (width, height);
                        self.copy_rows(reader, from, Rows { first, pitch: width }, shape, chain)?;
                        reader.flush()?;
                        if self.device.has(Quirk::EarlyUploads) {
                            chain.wait_on_host(self.context.handle())?;
                            self.handle().flush()?;
                        }
                        self.copy_rows(writer, Rows { first, pitch: width }, to, shape, chain)?;
                        writer.flush()
                    });
                copied.inspect_err(|_| _ = [reader, writer].map(ClQueue::flush))
            })
        })
    }

    pub(super) unsafe fn fill(
        &self,
        dst: Rows<*mut c_void>,
        pattern: &[u8],
        width: usize,
        height: usize,
        chain: &mut Chain,
    ) -> Result<()> {
        self.check_rows(&[Rows { first: dst.first, pitch: dst.pitch }], (width, height))?;
        let pattern = shortest_pattern(pattern);
        let ((width, height), length) = (join_rows(&[dst.pitch], width, height), pattern.len());
        let driver_takes_it = height == 1
            && length.is_power_of_two()
            && length <= LARGEST_PATTERN
            && dst.first.addr().is_multiple_of(length)
            // PoCL 7.1 crashes in a fill of memory that it has not allocated.
            && !self.context.is_virtual(dst.first.addr());
        let at = |offset| dst.first.wrapping_byte_add(offset);
        // SAFETY: the steps stay within the rows. The driver copies a pattern, and `Chain::fill`
        // keeps the plan's seed.
        unsafe {
            if let Some(host) = Host::for_usm(&self.context, &self.device, pattern, width, height)?
                && self.context.foreign_owner(dst.first, &self.device)?.is_none()
            {
                return chain.only(|command| host.fill(dst, pattern, (width, height), command));
            }
            if driver_takes_it {
                return chain
                    .only(|command| self.context.enqueue_fill(dst.first, pattern, width, command));
            }
            // Rows that are all alike are copies of the first.
            let distinct = if width.is_multiple_of(length) { 1 } else { height };
            chain.fill(
                Plan::new(pattern, width),
                dst.pitch,
                distinct,
                |step, command| match step {
                    Step::Upload { bytes, to } => self.context.enqueue_copy(
                        bytes.as_ptr().cast(),
                        at(to),
                        bytes.len(),
                        command,
                    ),
                    Step::Copy { from, to, size } => {
                        self.context.enqueue_copy(at(from), at(to), size, command)
                    }
                },
            )?;
            if distinct == height {
                return Ok(());
            }
            let first = Rows { first: dst.first.cast_const(), pitch: 0 };
            self.copy_2d(first, Rows { first: at(dst.pitch), ..dst }, (width, height - 1), chain)
        }
    }

    pub(super) unsafe fn prefetch(
        &self,
        memory: *const c_void,
        size: usize,
        flags: UsmMigrationFlags,
        chain: &mut Chain,
    ) -> Result<()> {
        self.context.check_has_usm()?;
        let flags = if flags.contains(UsmMigrationFlags::DEVICE_TO_HOST) {
            CL_MIGRATE_MEM_OBJECT_HOST
        } else {
            0
        };
        // SAFETY: the caller vouches for the memory.
        let migrate = |command: ClCommand| unsafe {
            self.context.enqueue_migration(memory, size, flags, command)
        };
        match chain.only(migrate) {
            // It is a hint: memory that the driver cannot move stays where it is.
            Err(error)
                if matches!(error.driver_code(), 0 | CL_INVALID_VALUE | CL_INVALID_OPERATION) =>
            {
                chain.only(|command| self.stream.nothing(command))
            }
            other => other,
        }
    }
}
