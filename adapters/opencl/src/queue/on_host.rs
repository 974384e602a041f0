//! Large fills and 2D copies on a CPU, as native kernels: functions of ours that the driver runs in
//! their place in the queue. They need no compiler, and Intel's CPU driver fills a word at a time.
#![allow(unsafe_code, reason = "the work has the application's addresses")]

use crate::driver::{ClCommand, ClMem, Enqueued};
use crate::quirks::Quirk;
use crate::{Context, Device};
use rur_adapter_common::host_rows::{self, Affinity, Extent};
use std::ffi::c_void;
use std::ptr::{null, slice_from_raw_parts_mut};
use ur_api::Result;
use ur_api::adapter::Rows;

/// The driver copies a pattern with the arguments, and may do so to its stack.
const LARGEST_PATTERN: usize = 4096;
/// Below these the driver's own commands end first.
const LEAST_BYTES: usize = 128 << 10;
const LEAST_ROWS: usize = 3;

/// A device that runs native kernels on the host's cores.
pub struct Host {
    cores: usize,
    affinity: Affinity,
}

/// The arguments of a native kernel. A fill's pattern follows them.
#[derive(Clone, Copy)]
#[repr(C)]
struct Job {
    /// First, so that the driver can put a buffer's address here.
    to: *mut c_void,
    offset: usize,
    to_pitch: usize,
    from: *const c_void,
    from_pitch: usize,
    pattern_size: usize,
    width: usize,
    height: usize,
    cores: usize,
    affinity: Affinity,
}

unsafe extern "C" fn run(arguments: *mut c_void) {
    // SAFETY: the driver passes its copy of what `Host::enqueue` gave, whose caller vouches for
    // the rows.
    unsafe {
        let job = arguments.cast::<Job>().read_unaligned();
        let to = Rows { first: job.to.byte_add(job.offset), pitch: job.to_pitch };
        let extent = Extent {
            width: job.width,
            height: job.height,
            cores: job.cores,
            affinity: job.affinity,
        };
        let pattern = arguments.cast::<u8>().add(size_of::<Job>());
        match std::slice::from_raw_parts(pattern, job.pattern_size) {
            [] => host_rows::copy(Rows { first: job.from, pitch: job.from_pitch }, to, extent),
            pattern => host_rows::fill(to, pattern, extent),
        }
    }
}

impl Host {
    /// The host, if it is `device` and the faster way for this much. A copy has no pattern.
    #[inline]
    fn for_work(
        device: &Device,
        pattern: &[u8],
        width: usize,
        height: usize,
    ) -> Result<Option<Self>> {
        let is_large = height >= LEAST_ROWS || width >= LEAST_BYTES && !pattern.is_empty();
        if !is_large || pattern.len() > LARGEST_PATTERN {
            return Ok(None);
        }
        let Some(native) = device.native_kernels()? else { return Ok(None) };
        // A sub-device's work keeps to the cores that the driver gives it.
        let affinity = match device.parent {
            Some(_) => Affinity::UNCHANGED,
            None => Affinity::for_work(width * height),
        };
        Ok(Some(Self { cores: native.cores, affinity }))
    }

    /// For a buffer, only where it is needed, since there is [`Quirk::SubBuffersInNativeKernels`].
    #[inline]
    pub fn for_buffer(device: &Device, pattern: &[u8], size: usize) -> Result<Option<Self>> {
        let Some(host) = Self::for_work(device, pattern, size, 1)? else { return Ok(None) };
        Ok(device.has(Quirk::SlowFill).then_some(host))
    }

    /// For USM, which a CPU that shares the host's address space keeps in that.
    #[inline]
    pub fn for_usm(
        context: &Context,
        device: &Device,
        pattern: &[u8],
        width: usize,
        height: usize,
    ) -> Result<Option<Self>> {
        let Some(host) = Self::for_work(device, pattern, width, height)? else { return Ok(None) };
        // Another device may have its own copy of coarse-grained SVM, and the driver moves that only
        // for commands that it sees use it.
        if context.svm().is_some() && context.spans_roots {
            return Ok(None);
        }
        Ok(device.native_kernels()?.is_some_and(|it| it.shares_addresses).then_some(host))
    }

    fn job(&self, to: Rows<*mut c_void>, (width, height): (usize, usize)) -> Job {
        let (to_pitch, cores) = (to.pitch, self.cores);
        Job {
            to: to.first,
            offset: 0,
            to_pitch,
            from: null(),
            from_pitch: 0,
            pattern_size: 0,
            width,
            height,
            cores,
            affinity: self.affinity,
        }
    }

    /// # Safety
    /// The rows must be valid until the command ends.
    pub unsafe fn fill(
        &self,
        to: Rows<*mut c_void>,
        pattern: &[u8],
        shape: (usize, usize),
        command: ClCommand,
    ) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe { Self::enqueue(self.job(to, shape), pattern, None, command) }
    }

    /// # Safety
    /// `buffer` must have `size` bytes from `offset` on.
    pub unsafe fn fill_buffer(
        &self,
        (buffer, offset): (&ClMem, usize),
        size: usize,
        pattern: &[u8],
        command: ClCommand,
    ) -> Enqueued {
        let job = Job { offset, ..self.job(Rows { first: buffer.raw(), pitch: size }, (size, 1)) };
        // SAFETY: the caller's promise.
        unsafe { Self::enqueue(job, pattern, Some(buffer), command) }
    }

    /// # Safety
    /// The rows must be valid until the command ends.
    pub unsafe fn copy(
        &self,
        from: Rows<*const c_void>,
        to: Rows<*mut c_void>,
        shape: (usize, usize),
        command: ClCommand,
    ) -> Enqueued {
        let job = Job { from: from.first, from_pitch: from.pitch, ..self.job(to, shape) };
        // SAFETY: the caller's promise.
        unsafe { Self::enqueue(job, &[], None, command) }
    }

    unsafe fn enqueue(
        job: Job,
        pattern: &[u8],
        buffer: Option<&ClMem>,
        command: ClCommand,
    ) -> Enqueued {
        #[repr(C)]
        struct Arguments(Job, [u8; LARGEST_PATTERN]);
        let mut arguments = Arguments(Job { pattern_size: pattern.len(), ..job }, [0; _]);
        arguments.1[..pattern.len()].copy_from_slice(pattern);
        let size = size_of::<Job>() + pattern.len();
        let bytes = slice_from_raw_parts_mut((&raw mut arguments).cast(), size);
        // SAFETY: `run` reads these arguments, and the caller vouches for the memory.
        unsafe { command.native_kernel(run, bytes, buffer) }
    }
}
