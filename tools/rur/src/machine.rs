//! The devices as `rur ls` and `rur doctor` see them: below the selectors, and with their labels.

#![allow(unsafe_code)]

use crate::wheel_driver;
use rur::core::ask::{self, Counted};
use rur::core::entry;
use rur::core::select::sycl::{self, AllowList};
use rur::core::select::{
    self, Chosen, DevicePosition, Root, Selection, Variable, backend_name, type_name,
};
use std::ffi::c_char;
use ur_api::Result;
use ur_api::query::{Decode, Queries, Query};
use ur_api::sys::{
    Backend, DeviceHandle, DeviceInfo, DeviceInitFlags, LoaderConfigHandle, PlatformInfo,
};

pub type OfDevice = Queries<DeviceInfo>;
pub type OfPlatform = Queries<PlatformInfo>;

pub const SELECTORS: [Variable; 2] = [Variable::Selector, Variable::Filter];

/// Shows this process the driver that `rur run` would add, and returns whether there is one.
///
/// # Safety
/// There must be no other thread.
pub unsafe fn add_wheel_driver() -> bool {
    // SAFETY: the caller's promise.
    wheel_driver::variable(None)
        .map(|(name, path)| unsafe { std::env::set_var(name, path) })
        .is_some()
}

/// Starts the loader, so that its log variables apply.
pub fn start() -> Result<()> {
    // SAFETY: the config is optional.
    ask::check(unsafe { entry::urLoaderInit(DeviceInitFlags::empty(), LoaderConfigHandle::NULL) })
}

/// A root device or a sub-device.
pub struct Device {
    held: Chosen,
    root: Root,
}

impl Device {
    /// Opens the backend's driver. The error says why it has no device.
    pub fn roots(backend: Backend) -> Result<Vec<Self>> {
        let hold = |root: Root| {
            // SAFETY: it is a root device.
            let device = unsafe { Counted::adopt(root.device()) };
            Self { held: Chosen { device, place: root.place.clone() }, root }
        };
        Ok(select::roots(backend)?.into_iter().map(hold).collect())
    }

    /// What `selection` takes of this device's root.
    pub fn choose(&self, selection: &Selection) -> Result<Vec<Self>> {
        Ok(self.relatives(selection.choose(&self.root)?))
    }

    /// The sub-devices that have labels. A driver that refuses to split has none.
    pub fn children(&self) -> Vec<Self> {
        self.relatives(self.held.children().unwrap_or_default())
    }

    fn relatives(&self, held: Vec<Chosen>) -> Vec<Self> {
        held.into_iter().map(|held| Self { held, root: self.root.clone() }).collect()
    }

    pub fn handle(&self) -> DeviceHandle {
        self.held.device.handle()
    }

    pub fn place(&self) -> &DevicePosition {
        &self.held.place
    }

    /// The line's beginning in `sycl-ls`, as in `[opencl:cpu][opencl:0]`.
    pub fn tags(&self) -> String {
        let place = self.place();
        format!("[{}:{}][{place}]", backend_name(place.backend), type_name(place.kind))
    }

    /// The rest of that line.
    pub fn title(&self) -> String {
        let platform = self.platform_text(OfPlatform::NAME);
        let [name, version, driver] =
            [OfDevice::NAME, OfDevice::VERSION, OfDevice::DRIVER_VERSION].map(|it| self.text(it));
        format!("{platform}, {name} {version} [{driver}]")
    }

    /// `None` if the driver has no answer.
    pub fn get<T: Decode + ?Sized>(&self, query: Query<DeviceInfo, T>) -> Option<T::Value> {
        T::decode(&self.bytes(query.key())?)
    }

    pub fn text(&self, query: Query<DeviceInfo, [c_char]>) -> String {
        self.get(query).unwrap_or_else(|| "unknown".into())
    }

    pub fn platform_text(&self, query: Query<PlatformInfo, [c_char]>) -> String {
        let text = self.platform_bytes(query.key()).and_then(|bytes| <[c_char]>::decode(&bytes));
        text.unwrap_or_else(|| "unknown".into())
    }

    pub fn bytes(&self, query: DeviceInfo) -> Option<Vec<u8>> {
        // SAFETY: `self` holds the device, and `answer` passes room as it states.
        ask::answer::<[u8]>(|room, value, size| unsafe {
            entry::urDeviceGetInfo(self.handle(), query, room, value, size)
        })
        .ok()
    }

    pub fn platform_bytes(&self, query: PlatformInfo) -> Option<Vec<u8>> {
        // SAFETY: platforms live for ever, and `answer` passes room as it states.
        ask::answer::<[u8]>(|room, value, size| unsafe {
            entry::urPlatformGetInfo(self.root.platform(), query, room, value, size)
        })
        .ok()
    }

    /// Some drivers fill in zeros for a device that has none.
    pub fn uuid(&self) -> Option<Vec<u8>> {
        self.get(OfDevice::UUID).filter(|uuid| uuid.iter().any(|byte| *byte != 0))
    }

    pub fn is_outside(&self, allow_list: Option<&AllowList>) -> bool {
        allow_list.is_some_and(|list| list.hides(&self.root))
    }

    pub fn root(&self) -> &Root {
        &self.root
    }

    /// Whether the libsycl of oneAPI 2025.3 skips its platform.
    pub fn is_banned(&self) -> bool {
        sycl::is_banned(&self.root)
    }
}

/// Names the allow list, and where it is set.
pub fn allow_list_source(list: &AllowList) -> String {
    let file = list.file.as_ref().map(|file| format!(" in {}", file.display()));
    format!("SYCL_DEVICE_ALLOWLIST{}", file.unwrap_or_default())
}
