//! [Allocations of over 4 GB](rur_adapter_common::large) on Intel's driver for GPUs.

use crate::Context;
use opencl_sys::cl_mem_flags;
use std::ffi::{CStr, CString};

/// Only Intel's driver for GPUs has it.
pub const MARK: &str = "cl_intel_driver_diagnostics";
const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: cl_mem_flags = 1 << 23;
const OPTION: &[u8] = b" -cl-intel-greater-than-4GB-buffer-required";

impl Context {
    /// Notes an allocation that is about to be made, and returns the flags that it needs.
    pub fn flags_for_size(&self, size: usize) -> cl_mem_flags {
        let limits = || self.devices.iter().map(|device| device.allocation);
        limits().for_each(|it| it.note_allocation(size));
        let is_relaxed = limits().any(|it| it.of_driver < size as u64 && size as u64 <= it.largest);
        if is_relaxed { CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL } else { 0 }
    }

    /// `options` for kernels that reach large allocations, if builds need that now.
    pub fn widened(&self, options: &CStr) -> Option<CString> {
        let is_needed = self.devices.iter().any(|device| device.allocation.needs_option());
        is_needed.then(|| CString::new([options.to_bytes(), OPTION].concat()).ok())?
    }
}
