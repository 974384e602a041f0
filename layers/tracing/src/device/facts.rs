//! What a report must know of a device, to say whether its advice holds there.

use super::{ask, below};
use ur_api::sys::{DeviceHandle, DeviceInfo, DeviceType};

/// Members of a JSON object, each after a comma. What the driver does not tell is left out.
///
/// # Safety
/// `device` must be null or live.
pub unsafe fn of(device: DeviceHandle) -> String {
    let get = below().urDeviceGetInfo;
    // SAFETY: the caller's promise, and the answers have these types.
    let (kind, is_unified, counts) = unsafe {
        let counts = [
            ("compute_units", DeviceInfo::MAX_COMPUTE_UNITS),
            ("units_per_core", DeviceInfo::GPU_EU_COUNT_PER_SUBSLICE),
            ("simd_width", DeviceInfo::GPU_EU_SIMD_WIDTH),
        ];
        (
            ask(get, device, DeviceInfo::TYPE),
            ask::<_, _, u8>(get, device, DeviceInfo::HOST_UNIFIED_MEMORY),
            counts.map(|(key, query)| (key, ask::<_, _, u32>(get, device, query))),
        )
    };
    let kind = match kind {
        Some(DeviceType::CPU) => "cpu",
        Some(DeviceType::GPU) => "gpu",
        _ => "other",
    };
    let is_discrete = kind != "cpu" && is_unified == Some(0);
    let counts =
        counts.iter().filter_map(|(key, count)| Some(format!(r#","{key}":{}"#, (*count)?)));
    format!(r#","type":"{kind}","discrete":{is_discrete}{}"#, counts.collect::<String>())
}
