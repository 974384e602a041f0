use super::error::Result;
use super::handle::{Owned, list};
use super::info::{self, Answer, Query};
use crate::Platform;
use std::sync::Arc;
use ur_api::query::Decode;
use ur_api::sys::{
    DeviceAffinityDomainFlags, DeviceHandle, DeviceInfo, DevicePartition,
    DevicePartitionProperties, DevicePartitionProperty, DevicePartitionValue,
};

/// A CPU, a GPU or an accelerator, or a part of one.
#[derive(Clone, Debug)]
pub struct Device(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    handle: Owned<DeviceHandle>,
    parent: Option<Device>,
    platform: Platform,
}

/// How to split a device. `DeviceQuery::SUPPORTED_PARTITIONS` says which ways it offers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Partition<'a> {
    /// As many parts as fit, each of this many compute units.
    Equally(u32),
    /// A part for each of these numbers of compute units.
    ByCounts(&'a [u32]),
    /// A part for each NUMA node, tile or cache. Give one flag.
    ByAffinityDomain(DeviceAffinityDomainFlags),
    /// A part for each compute slice of a tile.
    ByComputeSlice,
}

impl Partition<'_> {
    fn properties(self) -> Vec<DevicePartitionProperty> {
        // Every member of the union is 32 bits wide.
        let property = |r#type, count| DevicePartitionProperty {
            r#type,
            value: DevicePartitionValue { count },
        };
        match self {
            Self::Equally(units) => vec![property(DevicePartition::EQUALLY, units)],
            Self::ByCounts(counts) => {
                counts.iter().map(|units| property(DevicePartition::BY_COUNTS, *units)).collect()
            }
            Self::ByAffinityDomain(domain) => {
                vec![property(DevicePartition::BY_AFFINITY_DOMAIN, domain.bits())]
            }
            Self::ByComputeSlice => vec![property(DevicePartition::BY_CSLICE, 0)],
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.0.handle == other.0.handle
    }
}

impl Eq for Device {}

impl Device {
    /// Answers one of [`DeviceQuery`](info::DeviceQuery)'s queries. The code for one that the
    /// device has no answer to is `UNSUPPORTED_ENUMERATION`.
    pub fn info<T: Answer + ?Sized>(&self, query: Query<DeviceInfo, T>) -> Result<T::Value> {
        info::decode::<T>(&answer(&self.0.handle, query.key())?)
    }

    /// The platform that has this device.
    pub fn platform(&self) -> &Platform {
        &self.0.platform
    }

    /// The device that this one is a part of.
    pub fn parent(&self) -> Option<&Device> {
        self.0.parent.as_ref()
    }

    /// Splits the device into sub-devices. It stays usable itself.
    pub fn partition(&self, how: Partition) -> Result<Vec<Device>> {
        let properties = how.properties();
        let request = DevicePartitionProperties {
            pProperties: properties.as_ptr(),
            PropCount: properties.len(),
            ..Default::default()
        };
        // SAFETY: the device and the request are live, and `list` passes as much room as it states.
        let handles = list(|room, first, count| unsafe {
            call!(urDevicePartition(self.handle(), &request, room, first, count))
        })?;
        let part = |handle| {
            // SAFETY: each sub-device comes with a reference.
            let handle = unsafe { Owned::new(handle) };
            let (parent, platform) = (Some(self.clone()), self.platform().clone());
            Self(Arc::new(Inner { handle, parent, platform }))
        };
        Ok(handles.into_iter().map(part).collect())
    }

    /// The driver's `cl_device_id` or `ze_device_handle_t`, which is valid while `self` lives.
    pub fn native_handle(&self) -> Result<usize> {
        let mut native = 0;
        // SAFETY: the device is live.
        unsafe { call!(urDeviceGetNativeHandle(self.handle(), &mut native)) }.map(|()| native)
    }

    /// Wraps a driver's device, which stays the caller's.
    ///
    /// # Safety
    /// `native` must be a `cl_device_id` or `ze_device_handle_t` of `platform`, and stay valid as
    /// long as the result or anything made from it lives.
    pub unsafe fn from_native_handle(platform: &Platform, native: usize) -> Result<Self> {
        let (adapter, properties) = (platform.adapter(), std::ptr::null());
        // SAFETY: the caller's promise; the call gives a reference.
        let handle = unsafe {
            Owned::create(|out| {
                call!(urDeviceCreateWithNativeHandle(native, adapter, properties, out))
            })
        }?;
        Self::with_ancestors(handle, platform)
    }

    /// # Safety
    /// `handle` must be a live device of `platform`.
    unsafe fn retain(handle: DeviceHandle, platform: &Platform) -> Result<Self> {
        // SAFETY: the caller's promise, and then the reference is ours.
        let handle = unsafe { call!(urDeviceRetain(handle)).map(|()| Owned::new(handle)) }?;
        Self::with_ancestors(handle, platform)
    }

    pub(super) fn with_ancestors(handle: Owned<DeviceHandle>, platform: &Platform) -> Result<Self> {
        let parent = DeviceHandle::decode(&answer(&handle, DeviceInfo::PARENT_DEVICE)?);
        // SAFETY: a device keeps its parent alive.
        let retain = |parent| unsafe { Self::retain(parent, platform) };
        let parent = parent.filter(|parent| !parent.is_null()).map(retain).transpose()?;
        Ok(Self(Arc::new(Inner { handle, parent, platform: platform.clone() })))
    }

    pub(super) fn handle(&self) -> DeviceHandle {
        self.0.handle.get()
    }

    /// This device, its parent, and so on.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &Device> {
        std::iter::successors(Some(self), |device| device.parent())
    }
}

fn answer(device: &Owned<DeviceHandle>, query: DeviceInfo) -> Result<Vec<u8>> {
    // SAFETY: the device is live, and `bytes` passes as much room as it states.
    crate::core::ask::bytes(|room, place, size| unsafe {
        call!(urDeviceGetInfo(device.get(), query, room, place, size))
    })
}
