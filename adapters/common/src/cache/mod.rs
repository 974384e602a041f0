//! Built programs on disk, so that a later process need not compile them. `docs/behaviour.md`
//! describes it for users.
//!
//! A [`Key`] is a hash of all that decides what a build gives. The cache never fails a build: what
//! cannot be read is built, and what cannot be written is left out.
//!
//! It keeps builds of SPIR-V, and links of compiled SPIR-V. It does not keep failed builds,
//! libraries, OpenCL C, or programs in an OpenCL context of several devices.

mod compiler;
mod entry;
mod key;
mod setting;
mod store;
#[cfg(test)]
mod tests;

pub use compiler::{Compiler, note_variables};
pub use entry::Entry;
pub use key::Key;
pub use setting::{VARIABLE, chosen_folder};
pub use store::{LIMIT, Store, Usage};

use std::ffi::CStr;
use std::io::Write;
use std::sync::LazyLock;
use ur_api::Result;
use ur_api::sys::Backend;

/// The cache as one device uses it.
pub struct Cache {
    store: &'static Store,
    backend: Backend,
    compiler: Compiler,
    /// Covers rur, the driver and the device.
    identity: Key,
}

impl Cache {
    /// `None` if it is switched off. `describe` gives what the driver says of itself and the device.
    pub fn open(
        backend: Backend,
        compiler: Compiler,
        describe: impl FnOnce() -> Result<Vec<String>>,
    ) -> Option<Self> {
        static STORE: LazyLock<Option<Store>> = LazyLock::new(|| {
            let report = |error: &ur_api::Error| {
                _ = writeln!(std::io::stderr(), "rur: {}; the cache is off", error.message());
            };
            Some(Store::new(chosen_folder().inspect_err(report).ok()??, LIMIT))
        });
        let store = STORE.as_ref()?;
        let rur = Key::of(env!("CARGO_PKG_VERSION")).with(entry::HEADER);
        let device = describe().ok()?.iter().fold(rur.with(backend.0.to_le_bytes()), Key::with);
        Some(Self { store, backend, compiler, identity: compiler.add_to(device)? })
    }

    /// The key of a build of `inputs`. `None` if the driver has to see this build.
    pub fn key(&self, inputs: Key, options: &CStr) -> Option<Key> {
        let key = self.identity.with(inputs).with(options.to_bytes());
        let may_skip = !compiler::uses_files(options.to_bytes());
        (may_skip && self.compiler.has_its_first_variables()).then_some(key)
    }

    /// What `restore` makes of the entry, unless there is none or the driver refuses it.
    pub fn load<T>(&self, key: Key, restore: impl FnOnce(Entry) -> Result<T>) -> Option<T> {
        let backend = self.backend.0;
        let restored = match self.store.read(key) {
            Ok(entry) => restore(entry?).map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        match &restored {
            Ok(_) => {
                ur_api::counters::count_cache_hit();
                tracing::info!(backend, "program cache: loaded {key}")
            }
            Err(cause) => tracing::warn!(backend, "program cache: cannot load {key}: {cause}"),
        }
        restored.ok()
    }

    pub fn save(&self, key: Key, entry: Result<Entry>) {
        let backend = self.backend.0;
        let entry = entry.map_err(|error| std::io::Error::other(error.to_string()));
        match entry.and_then(|entry| self.store.write(key, &entry)) {
            Ok(()) => tracing::info!(backend, "program cache: saved {key}"),
            Err(cause) => tracing::warn!(backend, "program cache: cannot save {key}: {cause}"),
        }
    }
}
