use super::adapter::AdapterOf;
use super::args::{self, Releasing};
use super::outputs::{Out, OutList, Reply};
use crate::adapter::{Adapter, Device, Partition, Platform};
use crate::sys::{
    DeviceBinary, DeviceHandle, DeviceInfo, DeviceNativeProperties, DevicePartition,
    DevicePartitionProperties, DevicePartitionProperty, DeviceType,
};
use crate::{Object, Ref, Result, ensure, error};
use std::ffi::CStr;
use std::ptr::NonNull;

/// `DEFAULT` is the first device.
#[inline]
pub fn device_get<A: Adapter>(
    platform: &Object<A::Platform>,
    wanted: DeviceType,
    list: OutList<DeviceHandle>,
    count: Option<Out<u32>>,
) -> Result<()> {
    let devices = platform.devices().iter().enumerate().filter(|(index, device)| match wanted {
        DeviceType::ALL => true,
        DeviceType::DEFAULT => *index == 0,
        _ => device.device_type() == wanted,
    });
    list.fill(devices, |(_, device)| device.as_ptr(), count)
}

#[inline(always)]
pub fn device_get_info<A: Adapter>(
    device: &Object<A::Device>,
    query: DeviceInfo,
    reply: Reply,
) -> Result<()> {
    match device.known(query) {
        Some(answer) => reply.send(query, answer),
        None => ask_device::<A>(device, query, reply),
    }
}

/// Apart, so that a kept answer pays for none of this.
#[inline(never)]
fn ask_device<A: Adapter>(
    device: &Object<A::Device>,
    query: DeviceInfo,
    reply: Reply,
) -> Result<()> {
    if query == DeviceInfo::REFERENCE_COUNT {
        let count = if device.parent().is_some() { device.reference_count() } else { 1 };
        return reply.send(query, &count.into());
    }
    reply.send(query, &*A::Device::info(device, query)?)
}

pub fn device_retain<A: Adapter>(device: &Object<A::Device>) -> Result<()> {
    if device.parent().is_some() {
        device.retain();
    }
    Ok(())
}

pub fn device_release<A: Adapter>(device: Releasing<A::Device>) -> Result<()> {
    if device.object().parent().is_some() {
        device.release()?;
    }
    Ok(())
}

pub unsafe fn device_partition<A: Adapter>(
    device: &Object<A::Device>,
    properties: &DevicePartitionProperties,
    list: OutList<DeviceHandle>,
    count: Option<Out<u32>>,
) -> Result<()> {
    let first = args::non_null(properties.pProperties, "pProperties->pProperties")?;
    // SAFETY: the ABI has `PropCount` properties there.
    let properties = unsafe { args::slice(first.as_ptr(), properties.PropCount, "pProperties") }?;
    list.fill(A::Device::partition(device, &partition(properties)?)?, Ref::into_handle, count)
}

fn partition(properties: &[DevicePartitionProperty]) -> Result<Partition> {
    let [first, others @ ..] = properties else {
        return Err(error!(INVALID_VALUE, "the list of partition properties is empty"));
    };
    let kind = args::known(first.r#type, "the partition type")?;
    let is_one_way =
        others.iter().all(|it| it.r#type == kind && kind == DevicePartition::BY_COUNTS);
    ensure!(is_one_way, INVALID_VALUE, "only a partition by counts takes several properties");
    let units = |property: &DevicePartitionProperty| -> Result<u32> {
        // SAFETY: every member of the union is a 32-bit integer.
        let units = unsafe { property.value.count };
        ensure!(
            units > 0,
            INVALID_DEVICE_PARTITION_COUNT,
            "a sub-device cannot have no compute unit"
        );
        Ok(units)
    };
    Ok(match kind {
        DevicePartition::EQUALLY => Partition::Equally(units(first)?),
        DevicePartition::BY_COUNTS => {
            Partition::ByCounts(properties.iter().map(units).collect::<Result<_>>()?)
        }
        DevicePartition::BY_AFFINITY_DOMAIN => {
            // SAFETY: every member of the union is a 32-bit integer.
            let domain =
                args::known(unsafe { first.value.affinity_domain }, "the affinity domain")?;
            let is_one = domain.bits().is_power_of_two();
            ensure!(is_one, INVALID_VALUE, "a partition needs one affinity domain, not {domain:?}");
            Partition::ByAffinityDomain(domain)
        }
        _ => Partition::ByComputeSlice,
    })
}

pub unsafe fn device_select_binary<A: Adapter>(
    device: &Object<A::Device>,
    first: NonNull<DeviceBinary>,
    count: u32,
    out: Out<u32>,
) -> Result<()> {
    ensure!(count > 0, INVALID_SIZE, "NumBinaries is zero");
    // SAFETY: the ABI has `count` binaries there.
    let binaries = unsafe { args::slice(first.as_ptr(), count as usize, "pBinaries") }?;
    let mut targets = Vec::new();
    for binary in binaries {
        let target = args::non_null(binary.pDeviceTargetSpec, "pDeviceTargetSpec")?;
        // SAFETY: the ABI has a C string there.
        targets.push(unsafe { CStr::from_ptr(target.as_ptr()) });
    }
    // libsycl's default selector prefers a device that has a binary, so one without SPIR-V must
    // not claim it.
    let takes_spirv = A::Device::info(device, DeviceInfo::IL_VERSION)?.bytes().len() > 1;
    let usable = [device.native_binary_target(), takes_spirv.then_some(c"spir64")];
    let usable: Vec<_> = usable.into_iter().flatten().collect();
    match usable.iter().find_map(|wanted| targets.iter().position(|target| target == wanted)) {
        Some(index) => out.set(index as u32),
        None => Err(error!(INVALID_BINARY, "the device runs {usable:?}, and none of {targets:?}")),
    }
}

pub fn device_get_native_handle<A: Adapter>(
    device: &Object<A::Device>,
    out: Out<usize>,
) -> Result<()> {
    out.set(device.native())
}

pub unsafe fn device_create_with_native_handle<A: Adapter>(
    native: usize,
    _: &Object<AdapterOf<A>>,
    properties: Option<&DeviceNativeProperties>,
    out: Out<DeviceHandle>,
) -> Result<()> {
    let native = args::native(native, properties.map(|it| it.isNativeHandleOwned))?;
    // SAFETY: the ABI asks for a live device.
    let device = unsafe { A::Device::import(native) }?;
    match device.parent() {
        Some(_) => out.give(device),
        None => out.set(DeviceHandle(device.as_ptr())),
    }
}

pub fn device_get_global_timestamps<A: Adapter>(
    device: &Object<A::Device>,
    device_time: Option<Out<u64>>,
    host_time: Option<Out<u64>>,
) -> Result<()> {
    let (on_device, on_host) = device.timestamps()?;
    device_time.map_or(Ok(()), |out| out.set(on_device))?;
    host_time.map_or(Ok(()), |out| out.set(on_host))
}
