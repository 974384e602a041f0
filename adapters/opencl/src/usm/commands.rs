//! The driver's own commands on USM: those of Intel's extension, or those for SVM. Each needs its
//! addresses to be valid for `size` bytes until it ends.
#![allow(unsafe_code, reason = "the commands have the application's addresses")]

use crate::Context;
use crate::driver::{ClCommand, Enqueued, Extensions, Version};
use opencl_sys::cl_mem_migration_flags;
use std::ffi::c_void;
use ur_api::adapter::Context as _;
use ur_api::sys::UsmType;
use ur_api::{Error, Result};

/// SVM is filled a pattern at a time, so a shorter one is repeated to this length.
const WIDE_PATTERN: usize = 8;

impl Context {
    /// `None` over SVM.
    fn usm_functions(&self) -> Result<Option<&Extensions>> {
        self.check_has_usm().map(|()| self.has_intels_usm.then(|| self.functions()))
    }

    pub unsafe fn enqueue_copy(
        &self,
        src: *const c_void,
        dst: *mut c_void,
        size: usize,
        command: ClCommand,
    ) -> Enqueued {
        // SAFETY: the caller's promise.
        unsafe { command.copy_usm(self.usm_functions()?, src, dst, size) }
    }

    /// The pattern's length is a power of two up to 128 that divides `dst` and `size`.
    pub unsafe fn enqueue_fill(
        &self,
        dst: *mut c_void,
        pattern: &[u8],
        size: usize,
        command: ClCommand,
    ) -> Enqueued {
        let usm = self.usm_functions()?;
        let wide: [u8; WIDE_PATTERN] = std::array::from_fn(|at| pattern[at % pattern.len()]);
        let pattern = match usm.is_none() && pattern.len() < WIDE_PATTERN {
            true => &wide[..1 << (dst.addr() | size | WIDE_PATTERN).trailing_zeros()],
            false => pattern,
        };
        // SAFETY: the caller's promise.
        unsafe { command.fill_usm(usm, dst, pattern, size) }
    }

    /// Fails with no code of the driver's if there is no such command for this memory.
    pub unsafe fn enqueue_migration(
        &self,
        memory: *const c_void,
        size: usize,
        flags: cl_mem_migration_flags,
        command: ClCommand,
    ) -> Enqueued {
        let usm = self.usm_functions()?;
        // The other kinds of SVM have their one place.
        let may_move = usm.is_some()
            || self.usm_type(memory)? == UsmType::SHARED
                && self.check_fits(memory, size).is_ok()
                && self.devices.iter().all(|device| device.version >= Version(2, 1));
        if !may_move {
            return Err(Error::unsupported("the memory cannot move"));
        }
        // SAFETY: the caller's promise.
        unsafe { command.migrate_usm(usm, memory, size, flags) }
    }
}
