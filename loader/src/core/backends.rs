//! The adapters that are built in, and what became of each.

use rur_adapter_opencl::OpenCl;
use ur_api::adapter::Adapter;
use ur_api::sys::{AdapterHandle, Backend, Table};
use ur_api::{Error, Result, edge};

pub struct BuiltIn {
    pub backend: Backend,
    /// Opens the driver. The error says why the backend is absent; the list, why platforms are.
    pub discover: fn() -> Result<&'static [Error]>,
    /// A new reference to the adapter.
    pub(super) acquire: fn() -> AdapterHandle,
}

impl BuiltIn {
    const fn of<A: Adapter>() -> Self {
        Self {
            backend: A::BACKEND,
            discover: || A::discover().map(|found| found.broken.as_slice()),
            acquire: || AdapterHandle(edge::adapter_object::<A>().clone().into_handle()),
        }
    }
}

pub static ALL: [BuiltIn; 1] = [BuiltIn::of::<OpenCl>()];

#[inline]
pub(super) fn table(backend: Backend) -> Option<&'static Table> {
    static OPENCL: Table = edge::table::<OpenCl>();
    match backend {
        Backend::OPENCL => Some(&OPENCL),
        _ => None,
    }
}

/// The backends that have a platform. The log says why each other one has none.
pub(super) fn working() -> Vec<&'static BuiltIn> {
    let works = |adapter: &&BuiltIn| {
        let (backend, found) = (adapter.backend, (adapter.discover)());
        match &found {
            Ok(broken) => broken.iter().for_each(|cause| tracing::warn!("{backend:?}: {cause}")),
            Err(cause) => tracing::warn!("{backend:?} is absent: {cause}"),
        }
        found.is_ok()
    };
    ALL.iter().filter(works).collect()
}
