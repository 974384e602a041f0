//! The answers about platforms and devices that differ from the driver's.
//!
//! A program in OpenCL C must not take the device for one with `half` or without images. So what
//! holds only for translated kernels has its own query, `clGetDeviceInfoRUR`, which rur asks.

use super::{HostMemory, Profile};
use crate::driver::{Device, Platform, Result, Value, nvml};
use opencl_sys::*;

/// Marks a device whose kernels the layer translates.
const TRANSLATED: &str = "cl_rur_translated_spirv";
const NEWEST_SPIRV_MINOR: u32 = 6;
const NAME_VERSION_BYTES: usize = size_of::<cl_name_version>();

/// What the driver's own reader of SPIR-V has, and translations lack.
const WITHHELD: [&str; 5] = [
    "cl_intel_bfloat16_conversions",
    "cl_intel_function_pointers",
    "cl_intel_subgroup_2d_block_io",
    "cl_intel_subgroup_matrix_multiply_accumulate",
    "cl_khr_kernel_clock",
];

const ALL_ATOMICS: cl_device_atomic_capabilities = CL_DEVICE_ATOMIC_ORDER_RELAXED
    | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
    | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
    | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
    | CL_DEVICE_ATOMIC_SCOPE_DEVICE
    | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;

/// `None` leaves the answer to the driver.
pub fn platform_info(platform: &Platform, name: cl_platform_info) -> Result<Option<Value>> {
    let profile = || Profile::of_platform(platform);
    Ok(match name {
        CL_PLATFORM_HOST_TIMER_RESOLUTION if profile().is_some_and(|it| it.adds_timers) => {
            Some(Value::of(1u64))
        }
        _ => None,
    })
}

/// What all programs are told. `None` leaves the answer to the driver.
pub fn device_info(device: &Device, name: cl_device_info) -> Result<Option<Value>> {
    let Some(profile) = Profile::of_device(device) else { return Ok(None) };
    let (sizes, minors) = (profile.sub_group_sizes(), 0..=NEWEST_SPIRV_MINOR);
    Ok(Some(match name {
        CL_DEVICE_EXTENSIONS | CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            extensions(device, name, added(&profile), &[])?
        }
        CL_DEVICE_IL_VERSION => {
            Value::string(&Vec::from_iter(minors.map(|it| format!("SPIR-V_1.{it}"))).join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            Value(minors.flat_map(|minor| name_version("SPIR-V", minor)).collect())
        }
        // oneMKL asks it of any device.
        CL_DEVICE_SUB_GROUP_SIZES_INTEL if !sizes.is_empty() => {
            Value::list(&Vec::from_iter(sizes.iter().map(|size| *size as usize)))
        }
        CL_DEVICE_GLOBAL_FREE_MEMORY_AMD if profile.is_nvidia() => return Ok(free_memory(device)),
        _ => return profile.usm.map_or(Ok(None), |host| usm_access(device, host, name)),
    }))
}

/// What holds for translated kernels. `None` leaves the answer to the driver.
pub fn spirv_device_info(device: &Device, name: cl_device_info) -> Result<Option<Value>> {
    let Some(profile) = Profile::of_device(device) else { return Ok(None) };
    let sizes = profile.sub_group_sizes();
    let adds_half = || !device.has_extension("cl_khr_fp16");
    Ok(Some(match name {
        CL_DEVICE_EXTENSIONS | CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            let names = added(&profile).chain(["cl_khr_fp16", "cl_intel_required_subgroup_size"]);
            extensions(device, name, names, &WITHHELD)?
        }
        CL_DEVICE_MAX_WORK_GROUP_SIZE => {
            Value::of(device.number(name)?.min(profile.target.dialect.max_work_group_size().into()))
        }
        CL_DEVICE_IMAGE_SUPPORT => Value::of(CL_FALSE),

        CL_DEVICE_HALF_FP_CONFIG if adds_half() => {
            Value::of(CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST)
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF
            if adds_half() =>
        {
            Value::of(1u32)
        }

        CL_DEVICE_MAX_NUM_SUB_GROUPS if !sizes.is_empty() => {
            Value::of(device.number(CL_DEVICE_MAX_WORK_GROUP_SIZE)? as u32 / sizes[0])
        }
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS if !sizes.is_empty() => {
            Value::of(cl_bool::from(profile.is_nvidia()))
        }

        // The driver states what its OpenCL C has. Translations use the card's own instructions.
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES if profile.is_nvidia() => Value::of(ALL_ATOMICS),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES if profile.is_nvidia() => {
            Value::of(ALL_ATOMICS | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }

        _ => return device_info(device, name),
    }))
}

fn added(profile: &Profile) -> impl Iterator<Item = &'static str> {
    let usm = profile.usm.map(|_| "cl_intel_unified_shared_memory");
    [TRANSLATED, "cl_khr_il_program"].into_iter().chain(usm)
}

/// The driver's answer to either query for extensions, with some more and some less.
fn extensions(
    device: &Device,
    query: cl_device_info,
    added: impl Iterator<Item = &'static str>,
    withheld: &[&str],
) -> Result<Value> {
    let (own, added) = (device.info(query)?, added.filter(|name| !device.has_extension(name)));
    if query == CL_DEVICE_EXTENSIONS {
        let own = own.text();
        let mut names = Vec::from_iter(own.split_whitespace().filter(|it| !withheld.contains(it)));
        added.for_each(|name| names.push(name));
        return Ok(Value::string(&names.join(" ")));
    }
    let is_kept = |it: &&[u8]| !withheld.contains(&&*Value(it[4..].to_vec()).text());
    let kept = own.0.chunks_exact(NAME_VERSION_BYTES).filter(is_kept).flatten().copied();
    Ok(Value(kept.chain(added.flat_map(|it| name_version(it, 0))).collect()))
}

/// A `cl_name_version` of version 1.`minor`.
fn name_version(name: &str, minor: u32) -> Vec<u8> {
    let mut bytes = [&make_version(1, minor, 0).to_ne_bytes(), name.as_bytes()].concat();
    bytes.resize(NAME_VERSION_BYTES, 0);
    bytes
}

/// In AMD's form, the only one that OpenCL has: all free KiB, and those of the largest allocation.
fn free_memory(device: &Device) -> Option<Value> {
    let free = nvml::free_bytes(device.info(CL_DEVICE_UUID_KHR).ok()?.0.try_into().ok()?)?;
    let largest = free.min(device.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE).ok()?);
    Some(Value::list(&[free / 1024, largest / 1024]))
}

fn usm_access(device: &Device, host: HostMemory, name: cl_device_info) -> Result<Option<Value>> {
    let alone =
        CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;
    let beside_host = alone | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL;
    let shares_atomics = || {
        let svm = device.number(CL_DEVICE_SVM_CAPABILITIES)?;
        Ok(host == HostMemory::FineGrainedSvm && svm & CL_DEVICE_SVM_ATOMICS != 0)
    };
    Ok(Some(Value::of(match name {
        CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL => alone,
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => match shares_atomics()? {
            true => beside_host | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL,
            false => beside_host,
        },
        CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
        | CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => 0,
        _ => return Ok(None),
    })))
}
