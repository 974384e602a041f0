//! Splitting a device: into tiles by affinity domain, and a tile into compute slices.

use super::{Device, Level};
use ur_api::adapter::Partition;
use ur_api::sys::{
    DeviceAffinityDomainFlags as Domain, DevicePartition, DevicePartitionProperty,
    DevicePartitionValue,
};
use ur_api::{Object, Ref, Result, ensure};

impl Device {
    /// How it can be split, and into how many.
    pub(super) fn split(&self) -> Option<(DevicePartition, u32)> {
        match (self.properties.tiles.len() as u32, self.compute_indices().len() as u32) {
            (tiles @ 2.., _) => Some((DevicePartition::BY_AFFINITY_DOMAIN, tiles)),
            (0, slices @ 2..) => Some((DevicePartition::BY_CSLICE, slices)),
            _ => None,
        }
    }

    pub(super) fn supported_partitions(&self) -> Vec<DevicePartition> {
        self.split().map(|(kind, _)| kind).into_iter().collect()
    }

    pub(super) fn affinity_domains(&self) -> Domain {
        match self.split() {
            Some((DevicePartition::BY_AFFINITY_DOMAIN, _)) => {
                Domain::NUMA | Domain::NEXT_PARTITIONABLE
            }
            _ => Domain::empty(),
        }
    }

    /// How this device was made; nothing for a root device.
    pub(super) fn partition_type(&self) -> Vec<DevicePartitionProperty> {
        let (kind, affinity_domain) = match self.level {
            Level::Root | Level::Component(_) => return Vec::new(),
            Level::Tile(_) => (DevicePartition::BY_AFFINITY_DOMAIN, Domain::NUMA),
            Level::Slice(..) => (DevicePartition::BY_CSLICE, Domain::empty()),
        };
        vec![DevicePartitionProperty {
            r#type: kind,
            value: DevicePartitionValue { affinity_domain },
        }]
    }

    pub(super) fn check_partition(&self, how: &Partition) -> Result<()> {
        let kind = match how {
            Partition::Equally(_) => DevicePartition::EQUALLY,
            Partition::ByCounts(_) => DevicePartition::BY_COUNTS,
            Partition::ByAffinityDomain(_) => DevicePartition::BY_AFFINITY_DOMAIN,
            Partition::ByComputeSlice => DevicePartition::BY_CSLICE,
        };
        let offered = self.supported_partitions();
        ensure!(
            offered.contains(&kind),
            INVALID_VALUE,
            "the device offers {offered:?}, and not {kind:?}"
        );
        if let Partition::ByAffinityDomain(domain) = how {
            let offered = self.affinity_domains();
            ensure!(
                offered.contains(*domain),
                INVALID_VALUE,
                "the device has {offered:?}, and not {domain:?}"
            );
        }
        Ok(())
    }

    /// They are made once, so that a native handle has one object.
    pub(super) fn parts(this: &Object<Self>) -> Result<&[Ref<Self>]> {
        if let Some(parts) = this.parts.get() {
            return Ok(parts);
        }
        let tile = |raw: &_| Self::open(*raw, Level::Tile(this.share()), &this.platform);
        let slice = |index| {
            Self::new(
                this.raw,
                Level::Slice(this.share(), index),
                &this.platform,
                this.properties.clone(),
            )
        };
        let parts = match this.properties.tiles.as_slice() {
            [] => this.compute_indices().map(slice).collect(),
            tiles => tiles.iter().map(tile).collect::<Result<_>>()?,
        };
        Ok(this.parts.get_or_init(|| parts))
    }
}
