//! A device, and how much of it a launch can occupy.

use super::event::Args;

/// The work-items that a compute unit of a GPU runs at once, if its driver does not say. AMD's have
/// 64, and NVIDIA's 64 or 128.
const USUAL_LANES: u32 = 64;
/// The least that Intel's have.
const INTEL_LANES: u32 = 8;

#[derive(Default)]
pub struct Device {
    pub name: String,
    pub is_cpu: bool,
    /// Whether it has memory of its own, across a bus.
    pub is_discrete: bool,
    /// The work-groups and the work-items that it takes to give every part of it work. Zero if the
    /// trace does not tell.
    pub cores: u64,
    pub lanes: u64,
}

impl Device {
    pub fn new(name: String, args: &Args) -> Self {
        let lanes_per_unit = match (args.r#type.as_str(), args.simd_width, args.units_per_core) {
            ("cpu", ..) => 1,
            ("gpu", 0, 0) => USUAL_LANES,
            ("gpu", 0, _) => INTEL_LANES,
            ("gpu", width, _) => width,
            _ => 0,
        };
        let units = u64::from(args.compute_units);
        // A work-group runs on one core, which on Intel's GPUs has several compute units.
        let cores = units / u64::from(args.units_per_core.max(1));
        let (is_cpu, lanes) = (args.r#type == "cpu", units * u64::from(lanes_per_unit));
        Self { name, is_cpu, is_discrete: args.discrete, cores, lanes }
    }

    /// As a percentage, rounded up. It is an upper bound: a full device may still be badly used.
    pub fn occupancy(&self, items: u64, group_size: Option<u64>) -> u8 {
        if self.lanes == 0 || self.cores == 0 {
            return 100;
        }
        let share = |has: u64, needs: u64| has.saturating_mul(100).div_ceil(needs).min(100);
        let groups = group_size.map_or(items, |size| items.div_ceil(size.max(1)));
        share(items, self.lanes).min(share(groups, self.cores)) as u8
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device(kind: &str, compute_units: u32, units_per_core: u32, simd_width: u32) -> Device {
        let r#type = kind.into();
        let args = Args { r#type, compute_units, units_per_core, simd_width, ..Args::default() };
        Device::new(String::new(), &args)
    }

    #[test]
    fn a_launch_needs_a_group_for_each_core_and_an_item_for_each_lane() {
        let (cpu, h100, b580) =
            (device("cpu", 8, 0, 0), device("gpu", 132, 0, 0), device("gpu", 160, 8, 16));
        assert_eq!([1, 4, 8].map(|items| cpu.occupancy(items, None)), [13, 50, 100]);
        assert_eq!(cpu.occupancy(4096, Some(4096)), 13);
        assert_eq!([1024, 1 << 20].map(|items| h100.occupancy(items, Some(256))), [4, 100]);
        assert_eq!([128, 1024].map(|group| b580.occupancy(2560, Some(group))), [100, 15]);
        assert_eq!(device("", 0, 0, 0).occupancy(1, Some(1)), 100);
    }
}
