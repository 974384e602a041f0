use super::error::{Error, Result};
use super::handle::{Owned, list};
use super::info::{self, Answer, PlatformQuery, Query};
use crate::Device;
use crate::core::backends;
use crate::core::select::Selection;
use std::sync::Arc;
use ur_api::error;
use ur_api::sys::{
    AdapterHandle, Backend, DeviceInitFlags, DeviceType, LoaderConfigHandle, PlatformHandle,
    PlatformInfo,
};

/// The way in: it opens the drivers, and lists what they have.
///
/// Unified Runtime's variables apply as they do to a C program: `UR_ENABLE_LAYERS`, `UR_LOG_*`
/// and the device selectors. There may be several runtimes, which show the same devices.
#[derive(Clone, Debug)]
pub struct Runtime {
    _started: Arc<Started>,
    adapters: Vec<Arc<Adapter>>,
}

/// One count of `urLoaderInit`.
#[derive(Debug)]
struct Started;

impl Drop for Started {
    fn drop(&mut self) {
        // SAFETY: it takes no arguments.
        let _ = unsafe { call!(urLoaderTearDown()) };
    }
}

#[derive(Debug)]
struct Adapter {
    handle: Owned<AdapterHandle>,
    _started: Arc<Started>,
}

impl Runtime {
    /// A missing or broken driver is no error: see [`Self::absent_backends`]. A selector that does
    /// not parse is one.
    pub fn new() -> Result<Self> {
        Selection::read()?;
        // SAFETY: the config is optional.
        unsafe { call!(urLoaderInit(DeviceInitFlags::empty(), LoaderConfigHandle::NULL)) }?;
        let started = Arc::new(Started);
        // SAFETY: `list` passes as much room as it states.
        let handles = list(|room, first, count| unsafe { call!(urAdapterGet(room, first, count)) });
        let adapters = handles?.into_iter().map(|handle| {
            // SAFETY: each adapter comes with a reference.
            Arc::new(Adapter { handle: unsafe { Owned::new(handle) }, _started: started.clone() })
        });
        Ok(Self { adapters: adapters.collect(), _started: started })
    }

    /// The backends that have no working driver or that a selector excludes, each with the reason.
    pub fn absent_backends(&self) -> Vec<(Backend, Error)> {
        let selection = Selection::read().ok().flatten();
        let absence = |it: &backends::BuiltIn| {
            let reason = match &selection {
                Some(selection) if !selection.may_match(it.backend) => {
                    error!(DEVICE_NOT_FOUND, "{} excludes it", selection.variable.name())
                }
                _ => (it.discover)().err()?,
            };
            Some((it.backend, reason.into()))
        };
        backends::ALL.iter().filter_map(absence).collect()
    }

    /// The platforms of every backend.
    pub fn platforms(&self) -> Result<Vec<Platform>> {
        let mut platforms = Vec::new();
        for adapter in &self.adapters {
            // SAFETY: the adapter is live, and `list` passes as much room as it states.
            let handles = list(|room, first, count| unsafe {
                call!(urPlatformGet(adapter.handle.get(), room, first, count))
            })?;
            let platform = |handle| Platform { handle, adapter: adapter.clone() };
            platforms.extend(handles.into_iter().map(platform));
        }
        Ok(platforms)
    }

    /// The devices of every platform.
    pub fn devices(&self) -> Result<Vec<Device>> {
        let lists: Result<Vec<_>> = self.platforms()?.iter().map(Platform::devices).collect();
        Ok(lists?.concat())
    }
}

/// One driver of a backend. Only devices of the same platform can share a context.
#[derive(Clone, Debug)]
pub struct Platform {
    /// Platforms live as long as their adapter.
    handle: PlatformHandle,
    adapter: Arc<Adapter>,
}

impl PartialEq for Platform {
    fn eq(&self, other: &Self) -> bool {
        self.handle == other.handle
    }
}

impl Eq for Platform {}

impl Platform {
    /// Answers one of [`PlatformQuery`]'s queries.
    pub fn info<T: Answer + ?Sized>(&self, query: Query<PlatformInfo, T>) -> Result<T::Value> {
        // SAFETY: the platform is live, and `bytes` passes as much room as it states.
        info::decode::<T>(&crate::core::ask::bytes(|room, place, size| unsafe {
            call!(urPlatformGetInfo(self.handle, query.key(), room, place, size))
        })?)
    }

    /// OpenCL or Level Zero.
    pub fn backend(&self) -> Result<Backend> {
        self.info(PlatformQuery::BACKEND)
    }

    /// The platform's devices that `ONEAPI_DEVICE_SELECTOR` or `SYCL_DEVICE_FILTER` take: all, if
    /// neither is set.
    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: the platform is live, and `list` passes as much room as it states.
        let handles = list(|room, first, count| unsafe {
            call!(urDeviceGetSelected(self.handle, DeviceType::ALL, room, first, count))
        })?;
        // SAFETY: each sub-device comes with a reference, and root devices are not counted.
        let owned: Vec<_> = handles.into_iter().map(|it| unsafe { Owned::new(it) }).collect();
        owned.into_iter().map(|handle| Device::with_ancestors(handle, self)).collect()
    }

    pub(super) fn adapter(&self) -> AdapterHandle {
        self.adapter.handle.get()
    }
}
