//! A device in SYCL's words.

#![deny(unsafe_code)]

use crate::machine::{Device, OfDevice};
use ur_api::sys::{Bool, DeviceType, DeviceUsmAccessCapabilityFlags as Usm, QueueFlags};

/// By the first two parts of the IP version. The third is the stepping.
#[rustfmt::skip]
const INTEL_GPUS: &[((u32, u32), &str)] = &[
    ((8, 0), "bdw"), ((9, 0), "skl"), ((9, 1), "kbl"), ((9, 2), "cfl"), ((9, 3), "apl"),
    ((9, 4), "glk"), ((9, 5), "whl"), ((9, 6), "aml"), ((9, 7), "cml"), ((11, 0), "icllp"),
    ((11, 2), "ehl"), ((12, 0), "tgllp"), ((12, 1), "rkl"), ((12, 2), "adl_s"), ((12, 3), "adl_p"),
    ((12, 4), "adl_n"), ((12, 10), "dg1"), ((12, 55), "acm_g10"), ((12, 56), "acm_g11"),
    ((12, 57), "acm_g12"), ((12, 60), "pvc"), ((12, 61), "pvc_vg"), ((12, 70), "mtl_u"),
    ((12, 71), "mtl_h"), ((12, 74), "arl_h"), ((20, 1), "bmg_g21"), ((20, 2), "bmg_g31"),
    ((20, 4), "lnl_m"), ((30, 0), "ptl_h"), ((30, 1), "ptl_u"), ((30, 3), "wcl"),
    ((30, 4), "nvl_s"), ((30, 5), "nvl_u"), ((35, 10), "nvl_p"),
];

/// The name that `-fsycl-targets` and `sycl-ls` have for it.
pub fn architecture(device: &Device) -> Option<String> {
    match (device.place().kind, device.get(OfDevice::IP_VERSION)) {
        (DeviceType::CPU, Some(8)) => Some("intel_cpu_spr".into()),
        (DeviceType::CPU, Some(9)) => Some("intel_cpu_gnr".into()),
        (DeviceType::CPU, Some(10)) => Some("intel_cpu_dmr".into()),
        (DeviceType::CPU, _) => Some("x86_64".into()),
        (DeviceType::GPU, Some(version)) => {
            let wanted = (version >> 22, version >> 14 & 0xff);
            let (_, name) = INTEL_GPUS.iter().find(|(version, _)| *version == wanted)?;
            Some(format!("intel_gpu_{name}"))
        }
        _ => None,
    }
}

/// The aspects of SYCL 2020 that it has.
pub fn aspects(device: &Device) -> Vec<&'static str> {
    let is = |kind| device.place().kind == kind;
    let has = |query| device.get(query).is_some_and(Bool::get);
    let usm = |query, flag| device.get(query).is_some_and(|flags: Usm| flags.contains(flag));
    let extensions = device.text(OfDevice::EXTENSIONS);
    let lists = |name| extensions.split_whitespace().any(|extension| extension == name);
    let queues = device.get(OfDevice::QUEUE_PROPERTIES).unwrap_or_default();
    let atomic = Usm::ATOMIC_CONCURRENT_ACCESS;
    let aspects = [
        ("cpu", is(DeviceType::CPU)),
        ("gpu", is(DeviceType::GPU)),
        ("accelerator", is(DeviceType::FPGA)),
        ("custom", is(DeviceType::CUSTOM)),
        ("fp16", lists("cl_khr_fp16")),
        ("fp64", lists("cl_khr_fp64")),
        ("atomic64", has(OfDevice::ATOMIC_64)),
        ("online_compiler", has(OfDevice::COMPILER_AVAILABLE)),
        ("online_linker", has(OfDevice::LINKER_AVAILABLE)),
        ("queue_profiling", queues.contains(QueueFlags::PROFILING_ENABLE)),
        ("usm_device_allocations", usm(OfDevice::USM_DEVICE_SUPPORT, Usm::ACCESS)),
        ("usm_host_allocations", usm(OfDevice::USM_HOST_SUPPORT, Usm::ACCESS)),
        ("usm_shared_allocations", usm(OfDevice::USM_SINGLE_SHARED_SUPPORT, Usm::ACCESS)),
        ("usm_system_allocations", usm(OfDevice::USM_SYSTEM_SHARED_SUPPORT, Usm::ACCESS)),
        ("usm_atomic_host_allocations", usm(OfDevice::USM_HOST_SUPPORT, atomic)),
        ("usm_atomic_shared_allocations", usm(OfDevice::USM_SINGLE_SHARED_SUPPORT, atomic)),
    ];
    aspects.into_iter().filter_map(|(name, has_it)| has_it.then_some(name)).collect()
}

/// In the usual groups of 8, 4, 4, 4 and 12 digits.
pub fn uuid(device: &Device) -> Option<String> {
    let digits = |(at, byte): (usize, &u8)| {
        format!("{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" })
    };
    Some(device.uuid()?.iter().enumerate().map(digits).collect())
}
