//! Splitting a device. UR's partition types and affinity domains have OpenCL's numbers.

use super::Device;
use crate::driver::ClDevice;
use opencl_sys::*;
use ur_api::adapter::Partition;
use ur_api::sys::{
    DeviceAffinityDomainFlags, DevicePartition, DevicePartitionProperty, DevicePartitionValue,
};
use ur_api::{Result, ensure};

const KINDS: [DevicePartition; 3] =
    [DevicePartition::EQUALLY, DevicePartition::BY_COUNTS, DevicePartition::BY_AFFINITY_DOMAIN];

impl Device {
    pub(super) fn supported_partitions(&self) -> Result<Vec<DevicePartition>> {
        let offered: Vec<usize> = self.ask(CL_DEVICE_PARTITION_PROPERTIES)?;
        Ok(KINDS.into_iter().filter(|kind| offered.contains(&(kind.0 as usize))).collect())
    }

    pub(super) fn affinity_domains(&self) -> Result<DeviceAffinityDomainFlags> {
        let bits = self.ask::<u64>(CL_DEVICE_PARTITION_AFFINITY_DOMAIN)?;
        Ok(DeviceAffinityDomainFlags::from_bits_truncate(bits as u32))
    }

    /// How this device was made; nothing for a root device.
    pub(super) fn partition_type(&self) -> Result<Vec<DevicePartitionProperty>> {
        let list: Vec<usize> = self.ask(CL_DEVICE_PARTITION_TYPE)?;
        let kind = KINDS.into_iter().find(|kind| list.first() == Some(&(kind.0 as usize)));
        let Some(kind) = kind.filter(|_| self.parent.is_some()) else { return Ok(Vec::new()) };
        let property = |value: &usize| DevicePartitionProperty {
            r#type: kind,
            value: DevicePartitionValue { count: *value as u32 },
        };
        Ok(list[1..].iter().take_while(|value| **value != 0).map(property).collect())
    }

    pub(super) fn split(&self, how: &Partition) -> Result<Vec<ClDevice>> {
        let (kind, values) = match how {
            Partition::Equally(units) => (DevicePartition::EQUALLY, vec![*units]),
            Partition::ByCounts(counts) => (DevicePartition::BY_COUNTS, counts.clone()),
            Partition::ByAffinityDomain(domain) => {
                (DevicePartition::BY_AFFINITY_DOMAIN, vec![domain.bits()])
            }
            Partition::ByComputeSlice => (DevicePartition::BY_CSLICE, Vec::new()),
        };
        let offered = self.supported_partitions()?;
        ensure!(
            offered.contains(&kind),
            INVALID_VALUE,
            "the device offers {offered:?}, and not {kind:?}"
        );
        if let Partition::ByAffinityDomain(domain) = how {
            let offered = self.affinity_domains()?;
            ensure!(
                offered.contains(*domain),
                INVALID_VALUE,
                "the device has {offered:?}, and not {domain:?}"
            );
        } else {
            let wanted: u64 = values.iter().copied().map(u64::from).sum();
            let units = self.ask::<u64>(CL_DEVICE_MAX_COMPUTE_UNITS)?;
            ensure!(
                wanted <= units,
                INVALID_DEVICE_PARTITION_COUNT,
                "the partition needs {wanted} compute units, and the device has {units}"
            );
        }
        self.handle.partition(kind.0, &values)
    }
}
