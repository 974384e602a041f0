//! The driver's own commands on USM: those of Intel's extension, or those for SVM.

use crate::Context;
use crate::driver::{Version, api};
use crate::queue::Slot;
use opencl_sys::*;
use std::ffi::c_void;
use ur_api::adapter::Context as _;
use ur_api::sys::UsmType;
use ur_api::{Error, Result};

/// SVM is filled a pattern at a time, so a shorter one is repeated to this length.
const WIDE_PATTERN: usize = 8;

impl Context {
    /// # Safety
    /// Both addresses must be valid for `size` bytes until the command ends.
    #[inline]
    pub unsafe fn enqueue_copy(
        &self,
        src: *const c_void,
        dst: *mut c_void,
        size: usize,
        slot: Slot,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.has_intels_usm {
                return enqueue!(
                    self.functions(),
                    slot,
                    clEnqueueMemcpyINTEL(CL_FALSE, dst, src, size)
                );
            }
            self.check_has_usm()?;
            enqueue!(api(), slot, clEnqueueSVMMemcpy(CL_FALSE, dst, src, size))
        }
    }

    /// The pattern's length is a power of two up to 128 that divides `dst` and `size`.
    ///
    /// # Safety
    /// `dst` must be valid for `size` bytes until the command ends.
    pub unsafe fn enqueue_fill(
        &self,
        dst: *mut c_void,
        pattern: &[u8],
        size: usize,
        slot: Slot,
    ) -> Result<()> {
        let (mut bytes, mut length) = (pattern.as_ptr().cast(), pattern.len());
        // SAFETY: the caller's promise, and the driver copies the pattern.
        unsafe {
            if self.has_intels_usm {
                return enqueue!(
                    self.functions(),
                    slot,
                    clEnqueueMemFillINTEL(dst, bytes, length, size)
                );
            }
            self.check_has_usm()?;
            let wide: [u8; WIDE_PATTERN] = std::array::from_fn(|at| pattern[at % length]);
            if length < WIDE_PATTERN {
                length = 1 << (dst.addr() | size | WIDE_PATTERN).trailing_zeros();
                bytes = wide.as_ptr().cast();
            }
            enqueue!(api(), slot, clEnqueueSVMMemFill(dst, bytes, length, size))
        }
    }

    /// Fails with no code of the driver's if there is no such command for this memory.
    ///
    /// # Safety
    /// `memory` must be valid for `size` bytes until the command ends.
    pub unsafe fn enqueue_migration(
        &self,
        mut memory: *const c_void,
        size: usize,
        flags: cl_mem_migration_flags,
        slot: Slot,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if self.has_intels_usm {
                return enqueue!(
                    self.functions(),
                    slot,
                    clEnqueueMigrateMemINTEL(memory, size, flags)
                );
            }
            // The other kinds have their one place.
            let may_move = self.usm_type(memory)? == UsmType::SHARED
                && self.check_fits(memory, size).is_ok()
                && self.devices.iter().all(|device| device.version >= Version(2, 1));
            if !may_move {
                return Err(Error::unsupported("the memory cannot move"));
            }
            enqueue!(api(), slot, clEnqueueSVMMigrateMem(1, &mut memory, &size, flags))
        }
    }
}
