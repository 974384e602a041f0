//! Huge pages for large blocks of a device that is the host.

use std::ops::Range;

const HUGE_PAGE: usize = 2 << 20;
/// A smaller block would grow by a large share at its first touch.
const LEAST_BYTES: usize = 2 * HUGE_PAGE;

/// Asks Linux for huge pages inside `block`, which many systems give only on request. The block
/// then takes one page fault for 512, and work that sweeps it misses the TLB less.
pub fn request(block: Range<usize>) {
    if block.len() >= LEAST_BYTES {
        let (start, end) =
            (block.start.next_multiple_of(HUGE_PAGE), block.end / HUGE_PAGE * HUGE_PAGE);
        // SAFETY: the advice changes no contents, and a refusal only leaves the pages small.
        unsafe { libc::madvise(start as _, end - start, libc::MADV_HUGEPAGE) };
    }
}
