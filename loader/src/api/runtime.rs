use super::error::{Error, Result};
use super::handle::{Owned, list};
use super::info::{self, Answer, PlatformQuery, Query};
use crate::Device;
use crate::core::backends;
use std::sync::Arc;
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
    /// A missing or broken driver is no error: see [`Self::absent_backends`].
    pub fn new() -> Result<Self> {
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

    /// The backends that have no working driver, each with the reason.
    pub fn absent_backends(&self) -> Vec<(Backend, Error)> {
        let absence = |it: &backends::BuiltIn| Some((it.backend, (it.discover)().err()?.into()));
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
        info::decode::<T>(&self.answer(query.key())?)
    }

    /// OpenCL or Level Zero.
    pub fn backend(&self) -> Result<Backend> {
        self.info(PlatformQuery::BACKEND)
    }

    /// The platform's devices.
    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: the platform is live, and `list` passes as much room as it states.
        let handles = list(|room, first, count| unsafe {
            call!(urDeviceGetSelected(self.handle, DeviceType::ALL, room, first, count))
        })?;
        // SAFETY: root devices live as long as their platform.
        handles.into_iter().map(|handle| unsafe { Device::retain(handle, self) }).collect()
    }

    pub(super) fn answer(&self, query: PlatformInfo) -> Result<Vec<u8>> {
        // SAFETY: the platform is live, and `bytes` passes as much room as it states.
        info::bytes(|room, place, size| unsafe {
            call!(urPlatformGetInfo(self.handle, query, room, place, size))
        })
    }

    pub(super) fn adapter(&self) -> AdapterHandle {
        self.adapter.handle.get()
    }
}
