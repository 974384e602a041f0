//! The adapters that are built in, and what became of each.

use super::dispatch::DISPATCH;
use super::select::Selection;
use rur_adapter_level_zero::LevelZero;
use rur_adapter_opencl::OpenCl;
use ur_api::adapter::Adapter;
use ur_api::object::Tag;
use ur_api::sys::{AdapterHandle, Backend, Table};
use ur_api::{Error, Result, edge, error};

pub struct BuiltIn {
    pub backend: Backend,
    /// Opens the driver. The error says why the backend is absent; the list, why platforms are.
    pub discover: fn() -> Result<&'static [Error]>,
    object: fn() -> AdapterHandle,
}

impl BuiltIn {
    const fn of<A: Adapter>() -> Self {
        Self {
            backend: A::BACKEND,
            discover: || A::discover().map(|found| found.broken.as_slice()),
            object: || AdapterHandle(edge::adapter_object::<A>().as_ptr()),
        }
    }

    /// It is valid as long as the process runs, with or without a reference.
    pub fn handle(&self) -> AdapterHandle {
        (self.object)()
    }

    /// The handle, with a reference for the application.
    pub(super) fn acquire(&self) -> AdapterHandle {
        // SAFETY: the adapter lives for ever.
        unsafe { (DISPATCH.urAdapterRetain)(self.handle()) };
        self.handle()
    }
}

pub static ALL: [BuiltIn; 2] = [BuiltIn::of::<LevelZero>(), BuiltIn::of::<OpenCl>()];

#[inline]
pub(super) fn table(tag: Tag) -> Option<&'static Table> {
    static LEVEL_ZERO: Table = edge::table::<LevelZero>();
    static OPENCL: Table = edge::table::<OpenCl>();
    match tag {
        _ if tag.is_of(Backend::LEVEL_ZERO) => Some(&LEVEL_ZERO),
        _ if tag.is_of(Backend::OPENCL) => Some(&OPENCL),
        _ => None,
    }
}

pub fn find(backend: Backend) -> Result<&'static BuiltIn> {
    let found = ALL.iter().find(|adapter| adapter.backend == backend);
    found.ok_or_else(|| error!(DEVICE_NOT_FOUND, "rur has no adapter for {backend:?}"))
}

/// The backends that have a platform, of those that the selector variables could match. The log
/// says why each other one has none.
pub(super) fn working() -> Vec<&'static BuiltIn> {
    let works = |adapter: &&BuiltIn| {
        let (backend, found) = (adapter.backend, (adapter.discover)());
        match &found {
            Ok(broken) => broken.iter().for_each(|cause| tracing::warn!("{backend:?}: {cause}")),
            Err(cause) => tracing::warn!("{backend:?} is absent: {cause}"),
        }
        found.is_ok()
    };
    // A value that does not parse is reported by the calls that list devices.
    let selection = Selection::from_environment().ok().flatten();
    let is_wanted =
        |adapter: &&BuiltIn| selection.as_ref().is_none_or(|it| it.may_match(adapter.backend));
    ALL.iter().filter(is_wanted).filter(works).collect()
}
