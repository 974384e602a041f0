//! Fills and 2D copies by the host's own cores, for devices that are the host.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::copy_nonoverlapping;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use ur_api::adapter::Rows;

const LINE: usize = 64;
/// How much of a fill is copied from one place in the repeated pattern.
const STRETCH: usize = 4096;
/// How far a fill asks for lines ahead of its stores.
const AHEAD: usize = 2048;
/// Less takes about as long as starting a thread for it does.
const BYTES_FOR_A_THREAD: usize = 2 << 20;
const SHARE: usize = 512 << 10;
/// More do not get more out of the memory.
const MOST_THREADS: usize = 32;

/// The cores that a thread may run on, as Linux lists them.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Affinity([u64; 16]);

impl Affinity {
    /// Stands for that of the thread that does the work.
    pub const UNCHANGED: Self = Self([0; 16]);

    /// This thread's, if work of `size` bytes is shared out.
    pub fn for_work(size: usize) -> Self {
        if size < 2 * BYTES_FOR_A_THREAD { Self::UNCHANGED } else { Self::current() }
    }

    fn current() -> Self {
        let mut set = Self::UNCHANGED;
        // SAFETY: the set has the size stated. A failure leaves it empty.
        unsafe { libc::sched_getaffinity(0, size_of::<Self>(), (&raw mut set).cast()) };
        set
    }

    /// Linux refuses an empty set, and the thread then stays as it is.
    fn apply(&self) {
        // SAFETY: the set has the size stated.
        unsafe { libc::sched_setaffinity(0, size_of::<Self>(), std::ptr::from_ref(self).cast()) };
    }

    fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

/// The work's size, and the cores that it may use.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub width: usize,
    pub height: usize,
    pub cores: usize,
    /// Drivers bind their own threads to one core each, which new threads would inherit.
    pub affinity: Affinity,
}

/// A part of one row.
struct Piece {
    row: usize,
    column: usize,
    size: usize,
}

impl Extent {
    /// The pieces that hold `bytes`, counted through the rows without their gaps.
    fn pieces(self, bytes: Range<usize>) -> impl Iterator<Item = Piece> {
        (bytes.start / self.width..bytes.end.div_ceil(self.width)).map(move |row| {
            let start = row * self.width;
            let (column, end) =
                (bytes.start.saturating_sub(start), self.width.min(bytes.end - start));
            Piece { row, column, size: end - column }
        })
    }

    /// Runs `work` once on each piece, on as many threads as pay.
    fn share_out(self, work: impl Fn(Piece) + Sync) {
        let size = self.width * self.height;
        let threads = (size / BYTES_FOR_A_THREAD).min(self.cores).min(MOST_THREADS);
        if threads < 2 {
            return self.pieces(0..size).for_each(work);
        }
        // Shares are taken in turn, so a thread that starts late or not at all holds nothing up.
        let taken = AtomicUsize::new(0);
        let take = || Some(taken.fetch_add(SHARE, Relaxed)).filter(|start| *start < size);
        let run = || {
            let shares = std::iter::from_fn(take).map(|start| start..size.min(start + SHARE));
            shares.flat_map(|share| self.pieces(share)).for_each(&work);
        };
        std::thread::scope(|scope| {
            let own = Affinity::current();
            self.affinity.apply();
            for _ in 1..threads.min(Affinity::current().count()) {
                _ = std::thread::Builder::new().spawn_scoped(scope, run);
            }
            own.apply();
            run();
        });
    }
}

/// The pattern runs on from one row to the next.
///
/// # Safety
/// The rows must be the host's to write, and nothing else may use them meanwhile.
pub unsafe fn fill(to: Rows<*mut c_void>, pattern: &[u8], extent: Extent) {
    let (first, pitch) = (to.first as usize, to.pitch);
    // A stretch may start anywhere in the pattern.
    let repeated = pattern.repeat(STRETCH.div_ceil(pattern.len()) + 1);
    extent.share_out(|Piece { row, column, size }| {
        let (start, mut done) = (first + row * pitch + column, 0);
        while done < size {
            let phase = (row * extent.width + column + done) % pattern.len();
            let length = (size - done).min(STRETCH - (start + done) % LINE);
            // SAFETY: the stretch is inside the piece, which is this thread's alone.
            unsafe { store(&repeated[phase..][..length], (start + done) as *mut u8) };
            done += length;
        }
    });
}

/// With the prefetch this beats `memcpy`, `memset` and streaming stores once the cache is full.
///
/// # Safety
/// `to` must have room for `bytes`.
#[inline]
unsafe fn store(bytes: &[u8], mut to: *mut u8) {
    let (lines, rest) = bytes.as_chunks::<LINE>();
    // SAFETY: the caller's promise. A prefetch takes any address.
    unsafe {
        for line in lines {
            #[cfg(target_arch = "x86_64")]
            std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(
                to.wrapping_add(AHEAD).cast(),
            );
            to.cast::<[u8; LINE]>().write(*line);
            to = to.add(LINE);
        }
        copy_nonoverlapping(rest.as_ptr(), to, rest.len());
    }
}

/// # Safety
/// The rows must be the host's to read and write, and nothing else may write them meanwhile.
pub unsafe fn copy(from: Rows<*const c_void>, to: Rows<*mut c_void>, extent: Extent) {
    let [from, to] = [(from.first as usize, from.pitch), (to.first as usize, to.pitch)];
    extent.share_out(|Piece { row, column, size }| {
        let at = |(first, pitch): (usize, usize)| first + row * pitch + column;
        // SAFETY: the piece is inside both sides' rows.
        unsafe { std::ptr::copy(at(from) as *const u8, at(to) as *mut u8, size) };
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Small ones, and ones that are shared out in the middle of a row.
    fn extents() -> impl Strategy<Value = Extent> {
        let shapes = prop_oneof![8 => (1..9000usize, 1..5usize), 1 => (1_400_000..1_500_000usize, 3..4usize)];
        shapes.prop_map(|(width, height)| Extent {
            width,
            height,
            cores: 3,
            affinity: Affinity::UNCHANGED,
        })
    }

    #[test]
    fn a_bound_thread_is_bound_again_and_its_helpers_get_the_cores_of_the_work() {
        let (all, mut one) = (Affinity::current(), Affinity::UNCHANGED);
        let word = all.0.iter().position(|word| *word != 0).unwrap();
        one.0[word] = 1 << all.0[word].trailing_zeros();
        one.apply();
        let (caller, helped) = (std::thread::current().id(), AtomicUsize::new(0));
        Extent { width: 4 << 20, height: 1, cores: 2, affinity: all }.share_out(|_| {
            if std::thread::current().id() != caller {
                helped.store(Affinity::current().count(), Relaxed);
            }
            while all.count() > 1 && helped.load(Relaxed) == 0 {
                std::thread::yield_now();
            }
        });
        assert_eq!(Affinity::current().0, one.0);
        assert!(all.count() == 1 || helped.into_inner() == all.count());
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn a_fill_and_its_copy_hold_the_pattern_and_nothing_between_their_rows(
            pattern in prop::collection::vec(1..=255u8, 1..300),
            extent in extents(),
            (offset, gap) in (0..70usize, 0..9usize),
        ) {
            let Extent { width, height, .. } = extent;
            let pitches = [width + gap, width + 9 - gap];
            let mut sides = pitches.map(|pitch| vec![0u8; offset + pitch * height]);
            let [from, to] = sides.each_mut().map(|side| side[offset..].as_mut_ptr().cast());
            // SAFETY: each side holds its rows.
            unsafe {
                fill(Rows { first: from, pitch: pitches[0] }, &pattern, extent);
                copy(Rows { first: from, pitch: pitches[0] }, Rows { first: to, pitch: pitches[1] }, extent);
            }
            let packed = pattern.repeat(width * height / pattern.len() + 1);
            for (side, pitch) in sides.iter().zip(pitches) {
                prop_assert!(side[..offset].iter().all(|byte| *byte == 0));
                for (row, expected) in side[offset..].chunks(pitch).zip(packed.chunks(width)) {
                    prop_assert!(row[..width] == *expected && row[width..].iter().all(|byte| *byte == 0));
                }
            }
        }
    }
}
