//! Commands that move memory. None blocks.
//!
//! The `unsafe` ones need each address to be valid for what the command touches, until it ends.

use super::{ClCommand, ClMem, ClProgram, Enqueued, Extensions, api};
use opencl_sys::*;
use std::ffi::{CStr, c_void};
use std::ops::Range;
use ur_api::adapter::Rect;

/// A buffer and an offset in it.
pub type At<'a> = (&'a ClMem, usize);
/// An image and a pixel in it.
pub type Pixel<'a> = (&'a ClMem, [usize; 3]);
/// A program, the name of one of its variables, and an offset in that.
pub type Global<'a> = (&'a ClProgram, &'a CStr, usize);

impl ClCommand<'_> {
    pub unsafe fn read_buffer(self, (src, offset): At, dst: *mut c_void, size: usize) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe {
            enqueue!(api(), self, clEnqueueReadBuffer(src.raw(), CL_FALSE, offset, size, dst))
        }
    }

    pub unsafe fn write_buffer(self, src: *const c_void, (dst, at): At, size: usize) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe { enqueue!(api(), self, clEnqueueWriteBuffer(dst.raw(), CL_FALSE, at, size, src)) }
    }

    pub fn copy_buffer(self, (src, from): At, (dst, to): At, size: usize) -> Enqueued {
        // SAFETY: the driver checks the ranges.
        unsafe { enqueue!(api(), self, clEnqueueCopyBuffer(src.raw(), dst.raw(), from, to, size)) }
    }

    pub fn fill_buffer(self, (dst, offset): At, pattern: &[u8], size: usize) -> Enqueued {
        let (bytes, length) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the driver checks the range, and copies the pattern.
        unsafe {
            enqueue!(api(), self, clEnqueueFillBuffer(dst.raw(), bytes, length, offset, size))
        }
    }

    #[rustfmt::skip]
    pub unsafe fn read_rect(self, src: Rect<&ClMem>, dst: Rect<*mut c_void>, region: [usize; 3]) -> Enqueued {
        // SAFETY: the caller's promise, and each array has three entries.
        unsafe {
            enqueue!(api(), self, clEnqueueReadBufferRect(
                src.memory.raw(), CL_FALSE, src.origin.as_ptr(), dst.origin.as_ptr(), region.as_ptr(),
                src.row_pitch, src.slice_pitch, dst.row_pitch, dst.slice_pitch, dst.memory
            ))
        }
    }

    #[rustfmt::skip]
    pub unsafe fn write_rect(self, src: Rect<*const c_void>, dst: Rect<&ClMem>, region: [usize; 3]) -> Enqueued {
        // SAFETY: the caller's promise, and each array has three entries.
        unsafe {
            enqueue!(api(), self, clEnqueueWriteBufferRect(
                dst.memory.raw(), CL_FALSE, dst.origin.as_ptr(), src.origin.as_ptr(), region.as_ptr(),
                dst.row_pitch, dst.slice_pitch, src.row_pitch, src.slice_pitch, src.memory
            ))
        }
    }

    #[rustfmt::skip]
    pub fn copy_rect(self, src: Rect<&ClMem>, dst: Rect<&ClMem>, region: [usize; 3]) -> Enqueued {
        // SAFETY: the driver checks the ranges, and each array has three entries.
        unsafe {
            enqueue!(api(), self, clEnqueueCopyBufferRect(
                src.memory.raw(), dst.memory.raw(), src.origin.as_ptr(), dst.origin.as_ptr(),
                region.as_ptr(), src.row_pitch, src.slice_pitch, dst.row_pitch, dst.slice_pitch
            ))
        }
    }

    /// Also returns the address, where the bytes are once the command has ended.
    pub fn map(
        self,
        buffer: &ClMem,
        flags: cl_map_flags,
        bytes: Range<usize>,
    ) -> (Enqueued, *mut c_void) {
        let (buffer, at, size, mut mapped) =
            (buffer.raw(), bytes.start, bytes.len(), std::ptr::null_mut());
        // SAFETY: the driver checks the range.
        let enqueued = unsafe {
            self.run(|queue, count, after, event| {
                create!(
                    api(),
                    clEnqueueMapBuffer(
                        queue, buffer, CL_FALSE, flags, at, size, count, after, event
                    )
                )
                .map(|address| mapped = address)
            })
        };
        (enqueued, mapped)
    }

    pub unsafe fn unmap(self, mem: &ClMem, mapped: *mut c_void) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe { enqueue!(api(), self, clEnqueueUnmapMemObject(mem.raw(), mapped)) }
    }

    #[rustfmt::skip]
    pub unsafe fn read_image(self, (src, origin): Pixel, dst: Rect<*mut c_void>, region: [usize; 3]) -> Enqueued {
        // SAFETY: the caller's promise, and each array has three entries.
        unsafe {
            enqueue!(api(), self, clEnqueueReadImage(
                src.raw(), CL_FALSE, origin.as_ptr(), region.as_ptr(),
                dst.row_pitch, dst.slice_pitch, dst.memory
            ))
        }
    }

    #[rustfmt::skip]
    pub unsafe fn write_image(self, src: Rect<*const c_void>, (dst, origin): Pixel, region: [usize; 3]) -> Enqueued {
        // SAFETY: the caller's promise, and each array has three entries.
        unsafe {
            enqueue!(api(), self, clEnqueueWriteImage(
                dst.raw(), CL_FALSE, origin.as_ptr(), region.as_ptr(),
                src.row_pitch, src.slice_pitch, src.memory.cast_mut()
            ))
        }
    }

    pub fn copy_image(self, (src, from): Pixel, (dst, to): Pixel, region: [usize; 3]) -> Enqueued {
        let (from, to, region) = (from.as_ptr(), to.as_ptr(), region.as_ptr());
        // SAFETY: the driver checks the ranges, and each array has three entries.
        unsafe { enqueue!(api(), self, clEnqueueCopyImage(src.raw(), dst.raw(), from, to, region)) }
    }

    pub unsafe fn read_global(
        self,
        (program, name, at): Global,
        dst: *mut c_void,
        size: usize,
    ) -> Enqueued {
        let (intel, program, name) = (program.platform.functions(), program.raw(), name.as_ptr());
        // SAFETY: the caller's promise.
        unsafe {
            enqueue!(
                intel,
                self,
                clEnqueueReadGlobalVariableINTEL(program, name, CL_FALSE, size, at, dst)
            )
        }
    }

    pub unsafe fn write_global(
        self,
        src: *const c_void,
        (program, name, at): Global,
        size: usize,
    ) -> Enqueued {
        let (intel, program, name) = (program.platform.functions(), program.raw(), name.as_ptr());
        // SAFETY: the caller's promise.
        unsafe {
            enqueue!(
                intel,
                self,
                clEnqueueWriteGlobalVariableINTEL(program, name, CL_FALSE, size, at, src)
            )
        }
    }

    /// With the functions of Intel's extension, or else those for SVM, which the device must have.
    pub unsafe fn copy_usm(
        self,
        usm: Option<&Extensions>,
        src: *const c_void,
        dst: *mut c_void,
        size: usize,
    ) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe {
            match usm {
                Some(usm) => enqueue!(usm, self, clEnqueueMemcpyINTEL(CL_FALSE, dst, src, size)),
                None => enqueue!(api(), self, clEnqueueSVMMemcpy(CL_FALSE, dst, src, size)),
            }
        }
    }

    /// Like [`Self::copy_usm`].
    pub unsafe fn fill_usm(
        self,
        usm: Option<&Extensions>,
        dst: *mut c_void,
        pattern: &[u8],
        size: usize,
    ) -> Enqueued {
        let (bytes, length) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the caller's promise, and the driver copies the pattern.
        unsafe {
            match usm {
                Some(usm) => enqueue!(usm, self, clEnqueueMemFillINTEL(dst, bytes, length, size)),
                None => enqueue!(api(), self, clEnqueueSVMMemFill(dst, bytes, length, size)),
            }
        }
    }

    /// Like [`Self::copy_usm`]. Over SVM it needs OpenCL 2.1.
    pub unsafe fn migrate_usm(
        self,
        usm: Option<&Extensions>,
        mut memory: *const c_void,
        size: usize,
        flags: cl_mem_migration_flags,
    ) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe {
            match usm {
                Some(usm) => enqueue!(usm, self, clEnqueueMigrateMemINTEL(memory, size, flags)),
                None => enqueue!(api(), self, clEnqueueSVMMigrateMem(1, &mut memory, &size, flags)),
            }
        }
    }

    /// Has the driver call `run` with a copy of `arguments`. The address of `buffer` replaces their
    /// first word.
    ///
    /// # Safety
    /// `run` must be sound with that copy, on any thread, when the command runs.
    pub unsafe fn native_kernel(
        self,
        run: unsafe extern "C" fn(*mut c_void),
        arguments: *mut [u8],
        buffer: Option<&ClMem>,
    ) -> Enqueued {
        let (start, size, buffer) =
            (arguments.cast::<c_void>(), arguments.len(), buffer.map(ClMem::raw));
        let mut first_word = start.cast_const();
        let (count, buffers, words) = match &buffer {
            Some(buffer) => (1, &raw const *buffer, &raw mut first_word),
            None => (0, std::ptr::null(), std::ptr::null_mut()),
        };
        // SAFETY: the caller's promise.
        unsafe {
            enqueue!(
                api(),
                self,
                clEnqueueNativeKernel(Some(run), start, size, count, buffers, words)
            )
        }
    }
}
