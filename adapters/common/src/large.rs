//! Allocations of over 4 GB on Intel's chips before Xe-HPC, such as the Arc A770.
//!
//! A kernel there reaches its pointer arguments by offsets of 32 bits, unless it was built with an
//! option that makes it slower. So programs get that option only from the first such allocation on.

use crate::library::level_zero_variable;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use ur_api::{Error, error};

const FOUR_GIB: u64 = 4 << 30;

static HAS_BEEN_ALLOCATED: AtomicBool = AtomicBool::new(false);

/// The user has announced large allocations, and vouches for the kernels that rur has not built.
pub fn is_announced() -> bool {
    static IS_SET: LazyLock<bool> = LazyLock::new(|| {
        level_zero_variable("ENABLE_RELAXED_ALLOCATION_LIMITS").is_some_and(|value| value != 0)
    });
    *IS_SET
}

/// The most bytes of one allocation.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Beyond it, the driver needs a flag.
    pub of_driver: u64,
    pub largest: u64,
}

impl Limits {
    pub fn fixed(of_driver: u64) -> Self {
        Self { of_driver, largest: of_driver }
    }

    /// For a driver that has a flag to relax its limit, and a device of `memory` bytes.
    pub fn relaxed(of_driver: u64, memory: u64) -> Self {
        let is_relaxed = is_announced() || (of_driver <= FOUR_GIB && memory > FOUR_GIB);
        Self { of_driver, largest: if is_relaxed { memory.max(of_driver) } else { of_driver } }
    }

    /// Programs split their data by it, and so keep clear of what their libraries' kernels cannot reach.
    pub fn reported(self) -> u64 {
        if is_announced() { self.largest } else { self.of_driver }
    }

    pub fn note_allocation(self, size: usize) {
        if is_large(size) && size as u64 > self.of_driver && size as u64 <= self.largest {
            HAS_BEEN_ALLOCATED.store(true, Relaxed);
        }
    }

    /// Whether programs are built with the option from now on.
    #[inline]
    pub fn needs_option(self) -> bool {
        self.largest > self.of_driver && (HAS_BEEN_ALLOCATED.load(Relaxed) || is_announced())
    }

    /// Whether a kernel that may lack the option must be kept from large allocations.
    #[inline]
    pub fn needs_check(self) -> bool {
        self.needs_option() && !is_announced()
    }
}

/// Intel's drivers stop 8 KiB short of what 32 bits can count.
pub fn is_large(size: usize) -> bool {
    size as u64 > FOUR_GIB - (8 << 10)
}

/// The refusal of a launch. `cause` says why the kernel lacks the option.
#[cold]
pub fn out_of_reach(kernel: &str, cause: &str) -> Error {
    error!(
        INVALID_KERNEL_ARGS,
        "{kernel:?} may not reach an argument's allocation of over 4 GB, since {cause}; with \
         UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS=1 all SPIR-V is built for that, and native code is trusted"
    )
}
