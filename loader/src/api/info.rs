//! Queries, and the types of their answers.
//!
//! Each query of Unified Runtime is a constant of [`DeviceQuery`] or [`PlatformQuery`], under its C
//! name without the prefix: `UR_DEVICE_INFO_NAME` is `DeviceQuery::NAME`. Those that answer with a
//! handle cannot be asked: use [`Device::platform`](crate::Device::platform) and
//! [`Device::parent`](crate::Device::parent).

#![deny(unsafe_code)]

use super::error::Result;
use std::ffi::c_char;
use ur_api::query::Decode;
use ur_api::sys::{Backend, Bool};

pub use ur_api::query::{Queries, Query};
pub use ur_api::sys::{
    DeviceAffinityDomainFlags, DeviceCommandBufferUpdateCapabilityFlags, DeviceExecCapabilityFlags,
    DeviceFpCapabilityFlags, DeviceInfo, DeviceLocalMemType, DeviceMemCacheType, DevicePartition,
    DeviceThrottleReasonsFlags, DeviceType, DeviceUsmAccessCapabilityFlags,
    ExpDevice2dBlockArrayCapabilityFlags, KernelLaunchPropertiesFlags, MemoryOrderCapabilityFlags,
    MemoryScopeCapabilityFlags, PlatformInfo, QueueFlags,
};

/// The queries of [`Device::info`](crate::Device::info).
pub type DeviceQuery = Queries<DeviceInfo>;

/// The queries of [`Platform::info`](crate::Platform::info).
pub type PlatformQuery = Queries<PlatformInfo>;

/// The C type of an answer that has a Rust value. Other crates cannot implement it.
pub trait Answer: sealed::Sealed {
    /// `String` for text, `bool` for a truth value, `Vec` for a list, or else the type itself.
    type Value;

    #[doc(hidden)]
    fn value(bytes: &[u8]) -> Option<Self::Value>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! answers {
    ($($c:ty => $rust:ty, $convert:expr;)*) => {$(
        impl sealed::Sealed for $c {}

        impl Answer for $c {
            type Value = $rust;

            fn value(bytes: &[u8]) -> Option<$rust> {
                <$c>::decode(bytes).map($convert)
            }
        }
    )*};
    (lists: $($item:ty),*) => { answers!($([$item] => Vec<$item>, std::convert::identity;)*); };
    (unchanged: $($c:ty),*) => { answers!($($c => $c, std::convert::identity;)*); };
}

answers! {
    Bool => bool, Bool::get;
    [c_char] => String, std::convert::identity;
}
answers!(lists: u8, u32, usize, DevicePartition);
answers!(unchanged: i32, u32, u64, usize, [usize; 3], Backend, DeviceAffinityDomainFlags,
    DeviceCommandBufferUpdateCapabilityFlags, DeviceExecCapabilityFlags, DeviceFpCapabilityFlags,
    DeviceLocalMemType, DeviceMemCacheType, DeviceThrottleReasonsFlags, DeviceType,
    DeviceUsmAccessCapabilityFlags, ExpDevice2dBlockArrayCapabilityFlags,
    KernelLaunchPropertiesFlags, MemoryOrderCapabilityFlags, MemoryScopeCapabilityFlags, QueueFlags);

pub(super) fn decode<T: Answer + ?Sized>(bytes: &[u8]) -> Result<T::Value> {
    let odd = || ur_api::error!(INVALID_SIZE, "an answer of {} bytes is malformed", bytes.len());
    Ok(T::value(bytes).ok_or_else(odd)?)
}
