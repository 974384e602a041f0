//! What a report must know of a device, to say whether its advice holds there.

use super::{ask, below};
use ur_api::sys::{DeviceHandle, DeviceInfo, DeviceType};

/// Only a GPU has any but the first.
const COUNTS: [(&str, DeviceInfo); 3] = [
    ("compute_units", DeviceInfo::MAX_COMPUTE_UNITS),
    ("units_per_core", DeviceInfo::GPU_EU_COUNT_PER_SUBSLICE),
    ("simd_width", DeviceInfo::GPU_EU_SIMD_WIDTH),
];

/// Members of a JSON object, each after a comma. What the driver does not tell is left out.
///
/// # Safety
/// `device` must be null or live.
pub unsafe fn of(device: DeviceHandle) -> String {
    let get = below().urDeviceGetInfo;
    // SAFETY: the caller's promise, and the answers have these types.
    let (kind, is_unified): (_, Option<u8>) = unsafe {
        (ask(get, device, DeviceInfo::TYPE), ask(get, device, DeviceInfo::HOST_UNIFIED_MEMORY))
    };
    let (kind, counts) = match kind {
        Some(DeviceType::GPU) => ("gpu", &COUNTS[..]),
        Some(DeviceType::CPU) => ("cpu", &COUNTS[..1]),
        _ => ("other", &COUNTS[..1]),
    };
    let counts = counts.iter().filter_map(|(key, query)| {
        // SAFETY: the caller's promise, and each of these answers is a `u32`.
        let count: u32 = unsafe { ask(get, device, *query) }?;
        Some(format!(r#","{key}":{count}"#))
    });
    let is_discrete = kind != "cpu" && is_unified == Some(0);
    format!(r#","type":"{kind}","discrete":{is_discrete}{}"#, counts.collect::<String>())
}
