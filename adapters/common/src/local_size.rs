//! The size of work-groups: which ones are possible, and which to take.
//!
//! rur suggests a size itself if the driver has none that divides the range and obeys the limits,
//! as before a kernel's arguments are set.

use ur_api::adapter::NdRange;

/// In a range of several rows a group takes a few short ones, whose neighbours are then in the
/// cache. With many more, their addresses compete for it. `cargo xtask bench local-size` shows both.
const LONGEST_ROW: usize = 512;
const ROWS: usize = 4;

/// What a kernel allows on a device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Work-items in a group.
    pub group: usize,
    /// Work-items along each axis.
    pub axes: [usize; 3],
    /// The device runs this many work-items in step.
    pub multiple: usize,
    pub required: Option<[usize; 3]>,
    pub compute_units: usize,
}

impl Limits {
    /// Why `local` is impossible for `range`, or `None` if nothing speaks against it.
    pub fn objection(&self, range: &NdRange, local: [usize; 3]) -> Option<String> {
        let shown = |sizes: [usize; 3]| format!("{:?}", &sizes[..range.dimensions]);
        let items = local.iter().fold(1usize, |items, size| items.saturating_mul(*size));
        let cause = if let Some(required) = self.required.filter(|required| *required != local) {
            format!("is not the {required:?} that the kernel requires")
        } else if items > self.group {
            format!("has {items} work-items, and the kernel's limit is {}", self.group)
        } else if (0..3).any(|axis| local[axis] > self.axes[axis]) {
            format!("is over the device's limit of {}", shown(self.axes))
        } else if (0..3).any(|axis| !range.global[axis].is_multiple_of(local[axis])) {
            format!("does not divide the global size {}", shown(range.global))
        } else {
            return None;
        };
        Some(format!("the local size {} {cause}", shown(local)))
    }

    /// A size for drivers that suggest none. The first axis is the contiguous one, so it gets
    /// the most; and there are enough groups for every compute unit, where the range allows.
    pub fn suggest(&self, range: &NdRange) -> [usize; 3] {
        if let Some(required) = self.required {
            return required;
        }
        let items = range.global.iter().fold(1usize, |items, size| items.saturating_mul(*size));
        let share = (items / self.compute_units.max(1)).max(self.multiple);
        let mut budget = self.group.min(share).max(1);
        std::array::from_fn(|axis| {
            let is_row = axis == 0 && items > range.global[0];
            let longest = if is_row { LONGEST_ROW } else { usize::MAX };
            let divisors = || {
                let sizes = (1..=budget.min(self.axes[axis]).min(longest)).rev();
                sizes.filter(|size| range.global[axis].is_multiple_of(*size))
            };
            let in_step = divisors().find(|size| axis == 0 && size.is_multiple_of(self.multiple));
            let size = in_step.or_else(|| divisors().next()).unwrap_or(1);
            budget /= size;
            if is_row {
                budget = budget.min(ROWS.max(LONGEST_ROW / size));
            }
            size
        })
    }

    /// The smallest size that needs at most `groups` along each axis, if one is possible.
    pub fn smallest_for(&self, range: &NdRange, groups: [usize; 3]) -> Option<[usize; 3]> {
        let mut local = [1; 3];
        for (axis, size) in local.iter_mut().enumerate() {
            let mut sizes = range.global[axis].div_ceil(groups[axis].max(1))..=self.axes[axis];
            *size = sizes.find(|size| range.global[axis].is_multiple_of(*size))?;
        }
        self.objection(range, local).is_none().then_some(local)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const LIMITS: Limits =
        Limits { group: 256, axes: [256, 128, 4], multiple: 16, required: None, compute_units: 4 };

    fn range(global: [usize; 3]) -> NdRange {
        NdRange { dimensions: 3, offset: [0; 3], global, local: None, is_cooperative: false }
    }

    #[test]
    fn an_objection_names_the_limit() {
        let objection = |local| LIMITS.objection(&range([512, 8, 8]), local).unwrap_or_default();
        assert!(objection([512, 1, 1]).contains("limit is 256"));
        assert!(objection([1, 1, 8]).contains("[256, 128, 4]"));
        assert!(objection([3, 1, 1]).contains("does not divide"));
        assert_eq!(objection([64, 2, 2]), "");
    }

    #[test]
    fn a_suggestion_fills_groups_and_leaves_work_for_every_unit() {
        assert_eq!(LIMITS.suggest(&range([1 << 20, 1, 1])), [256, 1, 1]);
        assert_eq!(LIMITS.suggest(&range([256, 1, 1])), [64, 1, 1]);
        let wide = Limits { group: 4096, axes: [4096; 3], ..LIMITS };
        assert_eq!(wide.suggest(&range([4096, 4096, 1])), [512, 4, 1]);
        assert_eq!(LIMITS.suggest(&range([1009, 1024, 1])), [1, 128, 1]);
    }

    #[test]
    fn a_range_of_too_many_groups_is_split_where_a_divisor_allows() {
        assert_eq!(LIMITS.smallest_for(&range([600, 35, 1]), [100, 10, 1]), Some([6, 5, 1]));
        assert_eq!(LIMITS.smallest_for(&range([1009, 1, 1]), [100, 10, 1]), None);
    }

    proptest! {
        #[test]
        fn a_suggestion_is_always_possible(global in prop::array::uniform3(1..5000usize)) {
            let range = range(global);
            prop_assert_eq!(LIMITS.objection(&range, LIMITS.suggest(&range)), None);
        }
    }
}
