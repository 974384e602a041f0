//! libsycl follows a selector's path by affinity domain alone, and a tile splits only by compute
//! slice. So while the selector has a path that deep, slices are a tile's next domain too.

use crate::core::ask;
use crate::core::dispatch::DISPATCH;
use std::ffi::c_void;
use ur_api::Answer;
use ur_api::edge::args::FromRaw;
use ur_api::edge::outputs::Reply;
use ur_api::edge::report;
use ur_api::query::Queries;
use ur_api::sys::*;

const NEXT: DeviceAffinityDomainFlags = DeviceAffinityDomainFlags::NEXT_PARTITIONABLE;

pub const fn as_a_domain(below: Table) -> Table {
    Table { urDeviceGetInfo: get_info, urDevicePartition: partition, ..below }
}

/// # Safety
/// `device` must be null or live.
unsafe fn has_only_slices(device: DeviceHandle) -> bool {
    // SAFETY: the caller's promise.
    let offered = unsafe { ask::device(device, Queries::<DeviceInfo>::SUPPORTED_PARTITIONS) };
    offered.is_ok_and(|offered| offered == [DevicePartition::BY_CSLICE])
}

unsafe extern "C" fn get_info(
    device: DeviceHandle,
    query: DeviceInfo,
    room: usize,
    value: *mut c_void,
    size: *mut usize,
) -> Code {
    // SAFETY: the caller keeps the ABI's rules.
    unsafe {
        let answer = match query {
            DeviceInfo::SUPPORTED_PARTITIONS if has_only_slices(device) => {
                Answer::list(&[DevicePartition::BY_AFFINITY_DOMAIN, DevicePartition::BY_CSLICE])
            }
            DeviceInfo::PARTITION_AFFINITY_DOMAIN if has_only_slices(device) => NEXT.into(),
            _ => return (DISPATCH.urDeviceGetInfo)(device, query, room, value, size),
        };
        report::guard(Backend::UNKNOWN, "urDeviceGetInfo", || {
            Reply::from_raw((room, value, size), "pPropValue")?.send(query, &answer)
        })
    }
}

unsafe extern "C" fn partition(
    device: DeviceHandle,
    how: *const DevicePartitionProperties,
    room: u32,
    first: *mut DeviceHandle,
    count: *mut u32,
) -> Code {
    let slice =
        DevicePartitionProperty { r#type: DevicePartition::BY_CSLICE, ..Default::default() };
    let by_slice =
        DevicePartitionProperties { pProperties: &slice, PropCount: 1, ..Default::default() };
    // SAFETY: the caller keeps the ABI's rules.
    unsafe {
        let only =
            how.as_ref().filter(|how| how.PropCount == 1).and_then(|how| how.pProperties.as_ref());
        let is_next = only.is_some_and(|it| {
            it.r#type == DevicePartition::BY_AFFINITY_DOMAIN && it.value.affinity_domain == NEXT
        });
        let how = if is_next && has_only_slices(device) { &raw const by_slice } else { how };
        (DISPATCH.urDevicePartition)(device, how, room, first, count)
    }
}
