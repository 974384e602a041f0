//! What the `rur` command needs beyond the public API. It may change in any release.

use super::error::Result;
use crate::{Device, Platform};
use ur_api::sys::{DeviceHandle, DeviceInfo, PlatformInfo};

/// The bytes of any query's answer.
pub fn device_answer(device: &Device, query: DeviceInfo) -> Result<Vec<u8>> {
    device.answer(query)
}

/// The bytes of any query's answer.
pub fn platform_answer(platform: &Platform, query: PlatformInfo) -> Result<Vec<u8>> {
    platform.answer(query)
}

/// It is live as long as `device`.
pub fn device_handle(device: &Device) -> DeviceHandle {
    device.handle()
}
