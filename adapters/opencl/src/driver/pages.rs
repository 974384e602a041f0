//! The operating system's pages, which stand in for a CPU driver's virtual memory.

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, MAP_SHARED, PROT_NONE};
use std::ffi::{c_int, c_void};
use std::io::Error;
use std::ops::Range;
use ur_api::{Result, error};

const VACANT: c_int = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

pub fn size() -> usize {
    // SAFETY: it only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

fn checked(start: *mut c_void, size: usize, verb: &str) -> Result<Range<usize>> {
    if start == libc::MAP_FAILED {
        let cause = Error::last_os_error();
        return Err(error!(OUT_OF_RESOURCES, "the system cannot {verb} {size} bytes: {cause}"));
    }
    Ok(start as usize..start as usize + size)
}

/// Addresses with no memory, at `wish` if that is free.
pub fn reserve(wish: usize, size: usize) -> Result<Range<usize>> {
    // SAFETY: without `MAP_FIXED` it replaces nothing.
    checked(unsafe { libc::mmap(wish as _, size, PROT_NONE, VACANT, -1, 0) }, size, "reserve")
}

/// # Safety
/// The range must be this module's, and out of use.
pub unsafe fn free(range: &Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { libc::munmap(range.start as _, range.len()) };
}

/// Takes the memory away, and keeps the addresses.
///
/// # Safety
/// The range must be reserved, and out of use.
pub unsafe fn vacate(range: &Range<usize>) -> Result<()> {
    let (start, size) = (range.start as _, range.len());
    // SAFETY: the caller's promise.
    let start = unsafe { libc::mmap(start, size, PROT_NONE, VACANT | MAP_FIXED, -1, 0) };
    checked(start, size, "unmap").map(drop)
}

/// # Safety
/// The range must be reserved, and nothing may use it beyond `protection`.
pub unsafe fn protect(range: &Range<usize>, protection: c_int) -> Result<()> {
    // SAFETY: the caller's promise.
    let has_failed = unsafe { libc::mprotect(range.start as _, range.len(), protection) } != 0;
    let start = if has_failed { libc::MAP_FAILED } else { range.start as _ };
    checked(start, range.len(), "protect").map(drop)
}

/// Memory that several addresses can show. It needs no file descriptor, and each page lasts while
/// this or a mapping has it.
pub struct Physical(Range<usize>);

impl Physical {
    pub fn new(size: usize) -> Result<Self> {
        // Only memory that can be written is counted against the system's limit at once.
        let (protection, kind) = (libc::PROT_READ | libc::PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS);
        // SAFETY: without `MAP_FIXED` it replaces nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size, protection, kind, -1, 0) };
        let made = checked(start, size, "allocate").map(Self);
        made.map_err(|error| error!(OUT_OF_DEVICE_MEMORY, "{}", error.message()))
    }

    /// Shows the pages from `offset` on at `range`, for reading and writing.
    ///
    /// # Safety
    /// The range must be reserved and out of use, and this memory must have that many bytes there.
    pub unsafe fn map(&self, offset: usize, range: &Range<usize>) -> Result<()> {
        let (from, to) = ((self.0.start + offset) as _, range.start as *mut c_void);
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: the caller's promise. With an old size of zero, shared pages also stay where they are.
        let start = unsafe { libc::mremap(from, 0, range.len(), flags, to) };
        checked(start, range.len(), "map").map(drop)
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: nobody else has these addresses.
        unsafe { free(&self.0) }
    }
}
