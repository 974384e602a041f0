//! Copies between devices that cannot reach each other go through the host, a part at a time.

/// Large enough that a part's commands cost little beside its bytes.
const LARGEST_PART: usize = 8 << 20;

/// The region of the first part, which is the largest.
pub fn largest([width, height, depth]: [usize; 3]) -> [usize; 3] {
    let fitting = |most: usize, each: usize| most.min(LARGEST_PART / each).max(1);
    [fitting(width, 1), fitting(height, width), fitting(depth, width * height)]
}

/// The origin and the region of each part, in bytes, rows and slices.
pub fn parts(region: [usize; 3]) -> impl Iterator<Item = ([usize; 3], [usize; 3])> {
    let step = largest(region);
    let starts = move |axis: usize| (0..region[axis]).step_by(step[axis]);
    let origins =
        starts(2).flat_map(move |z| starts(1).flat_map(move |y| starts(0).map(move |x| [x, y, z])));
    origins.map(move |origin| {
        (origin, [0, 1, 2].map(|axis| step[axis].min(region[axis] - origin[axis])))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_are_bounded_and_add_up_to_the_region() {
        for region in [[5, 3, 2], [(20 << 20) + 1, 2, 2], [3 << 20, 5, 2], [1000, 1000, 19]] {
            let sizes: Vec<usize> = parts(region).map(|(_, part)| part.iter().product()).collect();
            assert!(sizes.iter().all(|size| (1..=LARGEST_PART).contains(size)));
            assert_eq!(sizes.iter().sum::<usize>(), region.iter().product());
        }
        let rows = Vec::from_iter(parts([3 << 20, 3, 1]));
        assert_eq!(rows, [([0, 0, 0], [3 << 20, 2, 1]), ([0, 2, 0], [3 << 20, 1, 1])]);
    }
}
