//! An idle platform treats allocations over its limit as Intel's driver does on an Arc A770: they
//! need a flag, and a kernel reaches them only if it was built with an option.

use super::prelude::*;
use std::ops::Range;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const CL_MEM_FLAGS_INTEL: u64 = 0x10001;
const CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL: u64 = 1 << 23;
const OPTION: &str = "-cl-intel-greater-than-4GB-buffer-required";

/// The arguments that stand for large memory: addresses, and buffers' handles.
static LARGE: RwLock<Vec<Range<usize>>> = RwLock::new(Vec::new());
/// Spares all other processes the lock.
static HAS_LARGE: AtomicBool = AtomicBool::new(false);

pub(super) fn flags_lift_limit(flags: u64) -> bool {
    flags & CL_MEM_ALLOW_UNRESTRICTED_SIZE_INTEL != 0
}

/// # Safety
/// `properties` is null, or a list of pairs that ends with zero.
pub(super) unsafe fn properties_lift_limit(mut properties: *const u64) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        while properties.as_ref().is_some_and(|key| *key != 0) {
            if *properties == CL_MEM_FLAGS_INTEL && flags_lift_limit(*properties.add(1)) {
                return true;
            }
            properties = properties.add(2);
        }
    }
    false
}

/// Notes what `arguments` stand for from now on.
pub(super) fn note_memory(arguments: Range<usize>, size: usize) {
    let is_large = size > crate::idle::MAX_ALLOCATION;
    if is_large || HAS_LARGE.load(Relaxed) {
        HAS_LARGE.store(true, Relaxed);
        let mut large = LARGE.write().unwrap();
        large.retain(|it| it.end <= arguments.start || arguments.end <= it.start);
        large.extend(is_large.then_some(arguments));
    }
}

pub(super) fn note_argument(kernel: &Object, index: cl_uint, word: usize) {
    if HAS_LARGE.load(Relaxed) {
        let (marks, bit) = (&kernel.idle.large_arguments, 1 << index.min(63));
        match LARGE.read().unwrap().iter().any(|it| it.contains(&word)) {
            true => marks.fetch_or(bit, Relaxed),
            false => marks.fetch_and(!bit, Relaxed),
        };
    }
}

/// # Safety
/// `options` is null or a C string.
pub(super) unsafe fn note_build(program: &Object, options: Text) {
    // SAFETY: the caller's promise.
    let has_option = unsafe { crate::text(options) }.is_some_and(|it| it.contains(OPTION));
    program.idle.reaches_large.store(has_option, Relaxed);
}

#[inline]
pub(super) fn check_reach(kernel: &Object) -> Result {
    let reaches = || kernel.parent.as_ref().is_some_and(|it| it.idle.reaches_large.load(Relaxed));
    match kernel.idle.large_arguments.load(Relaxed) == 0 || reaches() {
        true => Ok(()),
        false => Err(violation(CL_INVALID_OPERATION, "a kernel that cannot reach over 4 GB")),
    }
}
