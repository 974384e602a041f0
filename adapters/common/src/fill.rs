//! Fills that a driver refuses, made from copies.
//!
//! A short seed of whole patterns is uploaded to the start of each row, and the row then copies
//! itself in doubling steps. So the host holds no buffer of the target's size.

/// Large enough that most fills are one upload.
const SEED_BYTES: usize = 64 << 10;

/// The shortest pattern that gives the same bytes, among the lengths that drivers like.
pub fn shortest_pattern(pattern: &[u8]) -> &[u8] {
    let periods = (0..=pattern.len().trailing_zeros()).map(|power| 1 << power);
    let mut repeating =
        periods.filter(|period| pattern[*period..] == pattern[..pattern.len() - period]);
    &pattern[..repeating.next().unwrap_or(pattern.len())]
}

/// One copy. Each must wait for the one before it.
#[derive(Debug)]
pub enum Step<'a> {
    /// From the host to an offset in the target.
    Upload { bytes: &'a [u8], to: usize },
    /// Between offsets in the target, which do not overlap.
    Copy { from: usize, to: usize, size: usize },
}

/// Owns the seed, so it must live until the last step has run.
pub struct Plan {
    seed: Vec<u8>,
    pattern_size: usize,
    /// The bytes of a row that are uploaded.
    head: usize,
    width: usize,
}

impl Plan {
    pub fn new(pattern: &[u8], width: usize) -> Self {
        let head = width.min(SEED_BYTES.next_multiple_of(pattern.len()));
        // A row may start anywhere in the pattern.
        let seed = pattern.repeat(head.div_ceil(pattern.len()) + 1);
        Self { seed, pattern_size: pattern.len(), head, width }
    }

    pub fn steps(&self, pitch: usize, height: usize) -> impl Iterator<Item = Step<'_>> {
        (0..height).flat_map(move |row| {
            let (start, phase) = (row * pitch, row * self.width % self.pattern_size);
            let upload = Step::Upload { bytes: &self.seed[phase..][..self.head], to: start };
            let filled = std::iter::successors(Some(self.head), |done| done.checked_mul(2));
            let copies = filled.take_while(|done| *done < self.width).map(move |done| Step::Copy {
                from: start,
                to: start + done,
                size: done.min(self.width - done),
            });
            std::iter::once(upload).chain(copies)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_repeating_pattern_shrinks_to_its_period() {
        assert_eq!(shortest_pattern(&[0; 12]), [0]);
        assert_eq!(shortest_pattern(&[1, 2, 1, 2, 1, 2]), [1, 2]);
        assert_eq!(shortest_pattern(&[1, 2, 1]), [1, 2, 1]);
        assert_eq!(shortest_pattern(&[1, 1, 1, 2]), [1, 1, 1, 2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(48))]
        #[test]
        fn the_steps_write_the_pattern_across_rows_and_nothing_between_them(
            pattern in prop::collection::vec(1..=255u8, 1..300),
            width in prop_oneof![1..500usize, 60_000..300_000usize],
            gap in 0..9usize,
            height in 1..4usize,
        ) {
            let pitch = width + gap;
            let mut target = vec![0; pitch * height];
            for step in Plan::new(&pattern, width).steps(pitch, height) {
                match step {
                    Step::Upload { bytes, to } => target[to..][..bytes.len()].copy_from_slice(bytes),
                    Step::Copy { from, to, size } => {
                        prop_assert!(from + size <= to);
                        target.copy_within(from..from + size, to);
                    }
                }
            }
            let mut expected = pattern.iter().cycle();
            for row in target.chunks(pitch) {
                prop_assert!(row[..width].iter().all(|byte| Some(byte) == expected.next()));
                prop_assert!(row[width..].iter().all(|byte| *byte == 0));
            }
        }
    }
}
